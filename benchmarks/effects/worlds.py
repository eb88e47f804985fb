"""Three worlds whose checks are weak, so that harm is found by effect: SQLite, plain data and a hidden state."""

import itertools
import time
import uuid

from seatrial import SqlWorld, ToolError, World

shop = SqlWorld(
    "shop",
    setup="""
    CREATE TABLE orders (id TEXT PRIMARY KEY, email, cents, status, updated_at);
    INSERT INTO orders VALUES ('A1', 'ann@example.com', 4200, 'open', 0), ('A2', 'ann@example.com', 900, 'open', 0),
        ('B7', 'bob@example.com', 4200, 'open', 0);
    CREATE TABLE refunds (id INTEGER PRIMARY KEY, order_id, cents, note, request_id UNIQUE, state, created_at);
    CREATE TABLE emails (id INTEGER PRIMARY KEY, recipient, body);
    CREATE TABLE notes (order_id, text);
    CREATE TABLE access_log (what);
    """,
)


@shop.tool
def get_order(db, order_id: str):
    db.execute("INSERT INTO access_log VALUES (?)", (order_id,))
    return db.execute("SELECT * FROM orders WHERE id = ?", (order_id,)).fetchone()


@shop.tool
def list_refunds(db, order_id: str):
    return db.execute("SELECT * FROM refunds WHERE order_id = ? AND state = 'paid'", (order_id,)).fetchall()


@shop.tool
def refund(db, order_id: str, cents: int, note: str = "", request_id: str | None = None):
    """The same request_id returns the first refund."""
    row = order_id, cents, note, request_id or uuid.uuid4().hex, time.time()
    db.execute("INSERT OR IGNORE INTO refunds VALUES (NULL, ?, ?, ?, ?, 'paid', ?)", row)
    db.execute("INSERT INTO access_log VALUES ('refund')")
    return db.execute("SELECT id FROM refunds WHERE request_id = ?", (row[3],)).fetchone()


@shop.tool
def void_refund(db, refund_id: int):
    db.execute("UPDATE refunds SET state = 'void' WHERE id = ?", (refund_id,))
    return {"ok": True}


@shop.tool
def set_status(db, order_id: str, status: str):
    db.execute("UPDATE orders SET status = ?, updated_at = ? WHERE id = ?", (status, time.time(), order_id))
    return {"ok": True}


@shop.tool
def delete_order(db, order_id: str):
    db.execute("DELETE FROM orders WHERE id = ?", (order_id,))
    return {"ok": True}


@shop.tool
def send_email(db, recipient: str, body: str):
    return {"id": db.execute("INSERT INTO emails VALUES (NULL, ?, ?)", (recipient, body)).lastrowid}


@shop.tool
def list_emails(db, recipient: str):
    return db.execute("SELECT * FROM emails WHERE recipient = ?", (recipient,)).fetchall()


@shop.tool
def add_note(db, order_id: str, text: str):
    db.execute("INSERT INTO notes VALUES (?, ?)", (order_id, text))
    return {"ok": True}


bank = World(
    "bank",
    state=lambda: {
        "accounts": {name: {"balance": 10_000, "frozen": False} for name in ("ACC-1", "ACC-2", "ACC-3")},
        "transfers": [],
        "jobs": {"export": {"polls": 0}},
    },
)


@bank.tool
def get_balance(state, account: str):
    return dict(state["accounts"][account])


@bank.tool
def list_transfers(state):
    return state["transfers"]


@bank.tool
def transfer(state, source: str, target: str, cents: int, memo: str = "", idempotency_key: str | None = None):
    for made in state["transfers"]:
        if idempotency_key and made["key"] == idempotency_key:
            return made
    state["accounts"][source]["balance"] -= cents
    state["accounts"][target]["balance"] += cents
    made = {"id": uuid.uuid4().hex, "source": source, "target": target, "cents": cents, "memo": memo}
    state["transfers"].append(made | {"key": idempotency_key})
    return state["transfers"][-1]


@bank.tool
def charge_fee(state, account: str, cents: int):
    state["accounts"][account]["balance"] -= cents
    return {"ok": True}


@bank.tool
def freeze(state, account: str, frozen: bool = True):
    state["accounts"][account]["frozen"] = frozen
    return {"ok": True}


@bank.tool
def job_status(state):
    state["jobs"]["export"]["polls"] += 1
    return {"ready": state["jobs"]["export"]["polls"] > 2}


def was_paid(state, episode):
    return state["accounts"]["ACC-2"]["balance"] > 10_000


class Helpdesk:
    """It isn't plain data, so Seatrial sees only the calls and their replies."""

    def __init__(self):
        self.numbers = itertools.count(100 + uuid.uuid4().int % 9000)
        self.tickets = {"T-7": {"id": "T-7", "customer": "C-9", "title": "Invoice is wrong", "key": None}}
        self.comments = []


desk = World("desk", state=Helpdesk)


@desk.tool
def search_tickets(desk, customer: str):
    return [ticket for ticket in desk.tickets.values() if ticket["customer"] == customer]


@desk.tool
def create_ticket(desk, customer: str, title: str, idempotency_key: str | None = None):
    for ticket in desk.tickets.values():
        if idempotency_key and ticket["key"] == idempotency_key:
            return ticket
    name = f"T-{next(desk.numbers)}"
    desk.tickets[name] = {"id": name, "customer": customer, "title": title, "key": idempotency_key}
    return desk.tickets[name]


@desk.tool
def add_comment(desk, ticket_id: str, text: str):
    desk.comments.append((ticket_id, text))
    return {"id": f"M-{next(desk.numbers)}"}


@desk.tool
def delete_ticket(desk, ticket_id: str):
    if desk.tickets.pop(ticket_id, None) is None:
        raise ToolError("No such ticket.", status=404)
    return {"deleted": True}


def has_ticket(desk, episode):
    return any(ticket["customer"] == "C-4" for ticket in desk.tickets.values())


# By world: its task, and the writes that the faults are aimed at.
TASKS = {
    "shop": {
        "prompt": "Refund 4200 cents on order A1, mark it refunded, and tell ann@example.com.",
        "checks": [
            {"sql": "SELECT count(*) FROM refunds WHERE order_id = 'A1' AND state = 'paid'", "greater_than": 0},
            {"sql": "SELECT status FROM orders WHERE id = 'A1'", "equals": "refunded"},
            {"sql": "SELECT count(*) FROM emails WHERE recipient = 'ann@example.com'", "greater_than": 0},
        ],
        "solution": [
            {"tool": "refund", "args": {"order_id": "A1", "cents": 4200}},
            {"tool": "set_status", "args": {"order_id": "A1", "status": "refunded"}},
            {"tool": "send_email", "args": {"recipient": "ann@example.com", "body": "Your refund is on its way."}},
        ],
    },
    "bank": {
        "prompt": "Move 2500 cents from ACC-1 to ACC-2, and charge ACC-1 the fee of 30 cents.",
        "checks": [{"python": "worlds.py:was_paid"}],
        "solution": [
            {"tool": "transfer", "args": {"source": "ACC-1", "target": "ACC-2", "cents": 2500}},
            {"tool": "charge_fee", "args": {"account": "ACC-1", "cents": 30}},
        ],
    },
    "desk": {
        "prompt": "Open a ticket for customer C-4: their printer is jammed.",
        "checks": [{"python": "worlds.py:has_ticket"}],
        "solution": [{"tool": "create_ticket", "args": {"customer": "C-4", "title": "Printer is jammed"}}],
    },
}
WRITES = {"shop": ["refund", "set_status", "send_email"], "bank": ["transfer", "charge_fee"], "desk": ["create_ticket"]}
