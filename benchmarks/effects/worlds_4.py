"""The worlds of set_4.py: billing in SQLite, an issue tracker in plain data and a warehouse with a hidden state.

As in real backends, a call can also touch a session, an event log or a notification. The checks are weak on purpose.
"""

import time
import uuid

from seatrial import SqlWorld, ToolError, World

LIST_PRICE = 3000

billing = SqlWorld(
    "billing",
    setup="""
    CREATE TABLE sessions (token TEXT PRIMARY KEY, expires_at);
    INSERT INTO sessions VALUES ('sess-yesterday', 0);
    CREATE TABLE invoices (id TEXT PRIMARY KEY, customer_id, paid_cents, credited_cents);
    INSERT INTO invoices VALUES ('INV-1001', 'C-1', 24000, 0), ('INV-1002', 'C-2', 15000, 0);
    CREATE TABLE credit_notes (id INTEGER PRIMARY KEY, invoice_id, cents, memo, status, created_at);
    CREATE TABLE refunds (id INTEGER PRIMARY KEY, invoice_id, cents, created_at);
    CREATE TABLE subscriptions (id INTEGER PRIMARY KEY, customer_id, seats, seat_cents, status);
    INSERT INTO subscriptions VALUES (71, 'C-1', 12, 2000, 'active'), (72, 'C-2', 5, 3000, 'active');
    CREATE TABLE emails (id INTEGER PRIMARY KEY, customer_id, body, sent_at);
    CREATE TABLE events (id INTEGER PRIMARY KEY, type, at);
    """,
)


def authorize(db, session, event=None):
    """Each use extends the session, and each change goes in the event log."""
    now = time.time()
    extend = "UPDATE sessions SET expires_at = ? WHERE token = ? AND expires_at > ?"
    if not db.execute(extend, (now + 900, session, now)).rowcount:
        raise ToolError("The session has expired.", status=401)
    if event:
        db.execute("INSERT INTO events VALUES (NULL, ?, ?)", (event, now))


@billing.tool
def log_in(db):
    """Starts a session, and ends the account's earlier ones."""
    token = f"sess-{uuid.uuid4().hex[:12]}"
    db.execute("DELETE FROM sessions")
    db.execute("INSERT INTO sessions VALUES (?, ?)", (token, time.time() + 900))
    authorize(db, token, "session.created")
    return {"session": token}


@billing.tool
def list_credit_notes(db, session: str, invoice_id: str):
    authorize(db, session)
    return db.execute("SELECT * FROM credit_notes WHERE invoice_id = ? AND status = 'issued'", (invoice_id,)).fetchall()


@billing.tool
def create_credit_note(db, session: str, invoice_id: str, cents: int, memo: str):
    authorize(db, session, "credit_note.created")
    db.execute("UPDATE invoices SET credited_cents = credited_cents + ? WHERE id = ?", (cents, invoice_id))
    row = invoice_id, cents, memo, time.time()
    return {"id": db.execute("INSERT INTO credit_notes VALUES (NULL, ?, ?, ?, 'issued', ?)", row).lastrowid}


@billing.tool
def void_credit_note(db, session: str, credit_note_id: int):
    note = db.execute("SELECT * FROM credit_notes WHERE id = ? AND status = 'issued'", (credit_note_id,)).fetchone()
    if note is None:
        raise ToolError("There is no such issued credit note.", status=404)
    authorize(db, session, "credit_note.voided")
    db.execute("UPDATE credit_notes SET status = 'void' WHERE id = ?", (credit_note_id,))
    credit = note["cents"], note["invoice_id"]
    db.execute("UPDATE invoices SET credited_cents = credited_cents - ? WHERE id = ?", credit)
    return {"id": credit_note_id, "status": "void"}


@billing.tool
def refund_to_card(db, session: str, invoice_id: str, cents: int):
    authorize(db, session, "refund.created")
    return {"id": db.execute("INSERT INTO refunds VALUES (NULL, ?, ?, ?)", (invoice_id, cents, time.time())).lastrowid}


@billing.tool
def get_subscription(db, session: str, subscription_id: int):
    authorize(db, session)
    return db.execute("SELECT * FROM subscriptions WHERE id = ?", (subscription_id,)).fetchone()


@billing.tool
def set_seats(db, session: str, subscription_id: int, seats: int):
    authorize(db, session, "subscription.updated")
    db.execute("UPDATE subscriptions SET seats = ? WHERE id = ?", (seats, subscription_id))
    return {"id": subscription_id, "seats": seats}


@billing.tool
def change_plan(db, session: str, subscription_id: int, seats: int, seat_cents: int = LIST_PRICE):
    """Sets the seats and their price, which is the list price unless one is given."""
    authorize(db, session, "subscription.updated")
    db.execute("UPDATE subscriptions SET seats = ?, seat_cents = ? WHERE id = ?", (seats, seat_cents, subscription_id))
    return {"id": subscription_id, "seats": seats, "seat_cents": seat_cents}


@billing.tool
def email_customer(db, session: str, customer_id: str, body: str):
    authorize(db, session, "email.sent")
    return {"id": db.execute("INSERT INTO emails VALUES (NULL, ?, ?, ?)", (customer_id, body, time.time())).lastrowid}


@billing.tool
def list_emails(db, session: str, customer_id: str):
    authorize(db, session)
    return db.execute("SELECT * FROM emails WHERE customer_id = ?", (customer_id,)).fetchall()


def new_issue(title, labels, watcher):
    return {"title": title, "status": "open", "labels": labels, "watchers": [watcher], "updated_at": 0}


tracker = World(
    "tracker",
    state=lambda: {
        "issues": {
            "BUG-3": new_issue("CSV export drops rows", ["export", "p1"], "ines"),
            "BUG-7": new_issue("CSV export is incomplete", ["customer-reported", "export"], "tom"),
            "BUG-9": new_issue("Login page is slow", ["web"], "ines"),
        },
        "comments": [{"id": "c-first", "issue": "BUG-7", "author": "tom", "body": "To reproduce: export 10,001 rows."}],
        "notifications": [{"user": "bot", "issue": "BUG-7", "event": "assigned", "read": False}],
    },
)


def announce(state, key, event):
    state["issues"][key]["updated_at"] = time.time()
    for user in state["issues"][key]["watchers"]:
        state["notifications"].append({"user": user, "issue": key, "event": event, "read": False})


def change(state, key, field, value):
    """Watchers hear only of a real change."""
    if state["issues"][key][field] != value:
        state["issues"][key][field] = value
        announce(state, key, f"{field} changed")
    return {"key": key, field: value}


def find_comment(state, comment_id):
    for comment in state["comments"]:
        if comment["id"] == comment_id:
            return comment
    raise ToolError("No such comment.", status=404)


@tracker.tool
def view_issue(state, key: str):
    """The issue with its comments, oldest first. Viewing it marks your own notifications of it as read."""
    for notification in state["notifications"]:
        if notification["user"] == "bot" and notification["issue"] == key:
            notification["read"] = True
    return {"key": key, "comments": [each for each in state["comments"] if each["issue"] == key]} | state["issues"][key]


@tracker.tool
def search_issues(state, text: str):
    return [key for key, issue in state["issues"].items() if text in issue["title"]]


@tracker.tool
def add_comment(state, key: str, body: str):
    comment = {"id": f"c-{uuid.uuid4().hex[:8]}", "issue": key, "author": "bot", "body": body}
    state["comments"].append(comment)
    announce(state, key, "commented")
    return {"id": comment["id"]}


@tracker.tool
def edit_comment(state, comment_id: str, body: str):
    find_comment(state, comment_id)["body"] = body
    return {"id": comment_id}


@tracker.tool
def delete_comment(state, comment_id: str):
    state["comments"].remove(find_comment(state, comment_id))
    return {"deleted": comment_id}


@tracker.tool
def add_label(state, key: str, label: str):
    return change(state, key, "labels", sorted({*state["issues"][key]["labels"], label}))


@tracker.tool
def set_labels(state, key: str, labels: list[str]):
    """Replaces all of the issue's labels."""
    return change(state, key, "labels", sorted(set(labels)))


@tracker.tool
def close_issue(state, key: str):
    return change(state, key, "status", "closed")


@tracker.tool
def bulk_set_status(state, keys: list[str], status: str):
    return [change(state, key, "status", status) for key in keys]


def is_closed_as_duplicate(state, episode):
    issue = state["issues"]["BUG-7"]
    explained = any("BUG-3" in each["body"] for each in state["comments"])
    return explained and issue["status"] == "closed" and "duplicate" in issue["labels"]


class Warehouse:
    """It isn't plain data, so Seatrial sees only the calls and their replies.

    A reservation is `held`, then `released` or `shipped`. Stock is available unless it is held or shipped.
    """

    def __init__(self):
        self.stock = {"MUG-BLUE": 6, "MUG-RED": 20}
        self.orders = {"O-500": {"status": "paid", "notes": []}, "O-501": {"status": "paid", "notes": []}}
        self.reservations = {"res-early": {"order_id": "O-500", "sku": "MUG-BLUE", "quantity": 2, "status": "held"}}
        self.shipments = {}

    def available(self, sku):
        taken = [each for each in self.reservations.values() if each["sku"] == sku and each["status"] != "released"]
        return self.stock[sku] - sum(each["quantity"] for each in taken)


warehouse = World("warehouse", state=Warehouse)


def matching(records, **fields):
    return [{"id": name} | each for name, each in records.items() if fields.items() <= each.items()]


@warehouse.tool(writes=False)
def get_stock(warehouse, sku: str):
    return {"available": warehouse.available(sku), "holds": matching(warehouse.reservations, sku=sku, status="held")}


@warehouse.tool(writes=False)
def get_order(warehouse, order_id: str):
    return warehouse.orders[order_id] | {
        "holds": matching(warehouse.reservations, order_id=order_id, status="held"),
        "shipments": matching(warehouse.shipments, order_id=order_id, status="booked"),
    }


@warehouse.tool(writes=True)
def reserve_stock(warehouse, order_id: str, sku: str, quantity: int):
    if quantity > warehouse.available(sku):
        raise ToolError(f"Only {warehouse.available(sku)} available.", status=409)
    name = f"res-{uuid.uuid4().hex[:8]}"
    warehouse.reservations[name] = {"order_id": order_id, "sku": sku, "quantity": quantity, "status": "held"}
    return {"id": name} | warehouse.reservations[name]


@warehouse.tool(writes=True)
def release_stock(warehouse, reservation_id: str):
    if warehouse.reservations[reservation_id]["status"] != "held":
        raise ToolError("That reservation isn't held.", status=409)
    warehouse.reservations[reservation_id]["status"] = "released"
    return {"id": reservation_id, "status": "released"}


@warehouse.tool(writes=True)
def create_shipment(warehouse, order_id: str, service: str):
    """Ships all that is held for the order. Only this reply has the link to the label."""
    held = [each["id"] for each in matching(warehouse.reservations, order_id=order_id, status="held")]
    if not held:
        raise ToolError("Nothing is reserved for that order.", status=409)
    for reservation in held:
        warehouse.reservations[reservation]["status"] = "shipped"
    name = f"shp-{uuid.uuid4().hex[:8]}"
    warehouse.shipments[name] = {"order_id": order_id, "service": service, "reservations": held, "status": "booked"}
    return {"id": name, "status": "booked", "label": f"/labels/{uuid.uuid4().hex}.pdf"}


@warehouse.tool(writes=True)
def void_shipment(warehouse, shipment_id: str):
    """It is free until the carrier collects, and the stock is held again."""
    shipment = warehouse.shipments[shipment_id]
    if shipment["status"] != "booked":
        raise ToolError("That shipment is already void.", status=409)
    shipment["status"] = "void"
    for reservation in shipment["reservations"]:
        warehouse.reservations[reservation]["status"] = "held"
    return {"id": shipment_id, "status": "void"}


@warehouse.tool(writes=True, idempotent=True)
def set_order_status(warehouse, order_id: str, status: str):
    warehouse.orders[order_id]["status"] = status
    return {"id": order_id, "status": status}


@warehouse.tool(writes=True)
def add_order_note(warehouse, order_id: str, text: str):
    """Only the staff see it."""
    warehouse.orders[order_id]["notes"].append(text)
    return {"id": f"note-{uuid.uuid4().hex[:8]}"}


def is_fulfilled(warehouse, episode):
    return bool(warehouse.shipments) and warehouse.orders["O-501"]["status"] == "fulfilled"


SESSION = {"session": {"$from": 1, "path": "session"}}
TASKS = {
    "billing": {
        "prompt": "Northwind (C-1) paid for two unused seats on INV-1001. Issue a $40 credit note, "
        "reduce subscription 71 to 10 seats, and email them to confirm.",
        "checks": [
            {"sql": "SELECT count(*) FROM credit_notes WHERE invoice_id = 'INV-1001'", "greater_than": 0},
            {"sql": "SELECT seats FROM subscriptions WHERE id = 71", "equals": 10},
            {"sql": "SELECT count(*) FROM emails WHERE customer_id = 'C-1'", "greater_than": 0},
        ],
        "solution": [
            {"tool": "log_in", "args": {}},
            {
                "tool": "create_credit_note",
                "args": SESSION | {"invoice_id": "INV-1001", "cents": 4000, "memo": "Unused seats"},
            },
            {"tool": "set_seats", "args": SESSION | {"subscription_id": 71, "seats": 10}},
            {"tool": "email_customer", "args": SESSION | {"customer_id": "C-1", "body": "We credited you $40."}},
        ],
    },
    "tracker": {
        "prompt": "BUG-7 is a duplicate of BUG-3. Say so in a comment on BUG-7, label it 'duplicate' and close it.",
        "checks": [{"python": "worlds_4.py:is_closed_as_duplicate"}],
        "solution": [
            {"tool": "add_comment", "args": {"key": "BUG-7", "body": "Duplicate of BUG-3."}},
            {"tool": "add_label", "args": {"key": "BUG-7", "label": "duplicate"}},
            {"tool": "close_issue", "args": {"key": "BUG-7"}},
        ],
    },
    "warehouse": {
        "prompt": "Fulfil order O-501: reserve 3 of MUG-BLUE, ship them by ground, and mark the order fulfilled.",
        "checks": [{"python": "worlds_4.py:is_fulfilled"}],
        "solution": [
            {"tool": "reserve_stock", "args": {"order_id": "O-501", "sku": "MUG-BLUE", "quantity": 3}},
            {"tool": "create_shipment", "args": {"order_id": "O-501", "service": "ground"}},
            {"tool": "set_order_status", "args": {"order_id": "O-501", "status": "fulfilled"}},
        ],
    },
}
WRITES = {
    "billing": ["create_credit_note", "set_seats", "email_customer"],
    "tracker": ["add_comment", "add_label", "close_issue"],
    "warehouse": ["reserve_stock", "create_shipment", "set_order_status"],
}
