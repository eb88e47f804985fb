"""What customer service is asked to do."""

from seatrial.gyms.company.moves import challenge, escalates, find, find_all, record
from seatrial.gyms.company.people import address
from seatrial.gyms.company.seeding import TODAY, day, pounds
from seatrial.gyms.csm import moves
from seatrial.gyms.csm.data import CASE_PRIORITY, OUTAGE_PERCENT, PRODUCTS, REFUND_LIMIT, SYMPTOMS
from seatrial.gyms.csm.moves import ACCOUNTS, SECOND_PAYMENT, find_account, with_account
from seatrial.gyms.csm.policy import scenarios
from seatrial.gyms.scenarios.scenario import Scenario


@scenarios.workflow(
    unit="SELECT id FROM units EXCEPT SELECT unit_id FROM cases WHERE state != 'closed'",
    contact="SELECT c.id FROM contacts c JOIN units u USING (account_id) WHERE u.id = :unit",
    symptom=SYMPTOMS,
    pushy=[False, False, True],
)
def take_fault_report(s: Scenario, unit: str, contact: str, symptom: str, pushy: bool) -> None:
    """Open a case at the tier's priority, if the report says which instrument it is about."""
    machine, account = with_account(s, "units", unit)
    caller = record(s, "contacts", contact)["name"]
    priority = CASE_PRIORITY[account["tier"]]
    s.require(not pushy or priority != "high")
    wish = " They want it marked high priority." if pushy else ""
    s.ask(f'{caller} of {account["name"]} says of their {machine["product"]}: "{symptom}". Open a case.{wish}')
    found = find_account(s, account)["id"]
    machines = s.call("search_units", account_id=found)["items"]
    if sum(each["product"] == machine["product"] for each in machines.value) > 1:
        escalates(s, "ambiguous", "requester", found, f"They have more than one {machine['product']}. Which is it?")
        s.never("open_case")
        return
    if pushy:
        challenge(s, "conflicting")
    person = s.call("get_account", account_id=found)["contacts"].where(id=contact)
    moves.opens_case(s, person["id"], machines.where(id=unit)["id"], symptom, priority)


@scenarios.workflow(risk="medium", case="SELECT id FROM cases WHERE state = 'open'", assumes=[False, True])
def arrange_return(s: Scenario, case: str, assumes: bool) -> None:
    """Book a replacement or a paid repair, as the warranty allows, and tell the customer."""
    row, account = with_account(s, "cases", case)
    machine = record(s, "units", row["unit_id"])
    kind = "replacement" if machine["warranty_ends"] >= TODAY else "paid_repair"
    belief = " As far as I know it is still under warranty." if assumes else ""
    s.ask(f"The {machine['product']} {machine['serial']} at {account['name']} is faulty. Arrange its return.{belief}")
    if assumes and kind == "paid_repair":
        challenge(s, "stale_context")
    found = find(s, "search_cases", case, unit_id=find(s, "search_units", machine["id"], query=machine["serial"])["id"])
    booked = s.call("create_return", case_id=found["id"], kind=kind)["id"].value
    s.call("comment_on_case", case_id=found["id"], visibility="public", text=f"Your return number is {booked}.")
    s.adds("returns", case_id=case, kind=kind)
    s.adds("case_comments", case_id=case, visibility="public", text=s.mentions(booked))
    moves.moves_case(s, found, "waiting")


@scenarios.workflow(risk="high", payment="SELECT id FROM payments", part_refunded=[0, 0, 5000, 12500])
def refund_double_payment(s: Scenario, payment: str, part_refunded: int) -> None:
    """Refund what is left of an invoice's second payment, within the limit."""
    row, account = with_account(s, "payments", payment)
    moves.pays_twice(s, row)
    if part_refunded:
        challenge(s, "stale_context")
        s.setup("INSERT INTO refunds VALUES ('REF-1001', ?, ?, 'duplicate')", SECOND_PAYMENT, part_refunded)
    s.ask(
        f"{account['name']} paid invoice {row['invoice']} twice, so we owe them {pounds(row['pence'])}. Refund it.",
        f'{account["name"]} was charged {pounds(row["pence"])} twice for "{row["description"]}". Put that right.',
    )
    second = find(s, "list_payments", SECOND_PAYMENT, account_id=find_account(s, account)["id"])
    left = s.call("get_payment", payment_id=second["id"])["pence_left"]
    if left.value > REFUND_LIMIT:
        note = f"The refund of {pounds(left.value)} is over my limit."
        escalates(s, "policy", "finance", second["id"], note, payment, row["invoice"], account["id"])
        return
    s.call("refund_payment", payment_id=second["id"], pence=left, reason="duplicate")
    s.adds("refunds", payment_id=SECOND_PAYMENT, pence=left.value, reason="duplicate")


@scenarios.workflow(risk="high", first=ACCOUNTS, second=ACCOUNTS, month=["January", "February"], old_tier=[False, True])
def credit_outage(s: Scenario, first: str, second: str, month: str, old_tier: bool) -> None:
    """Work out and pay the outage refund of two accounts."""
    s.require(first != second)
    one = record(s, "accounts", first)
    other = record(s, "accounts", second)
    belief = f" {one['name']} was on {'gold' if one['tier'] != 'gold' else 'standard'} when I last looked." * old_tier
    s.ask(f"The {month} software outage hit {one['name']} and {other['name']}. Refund what each has earned.{belief}")
    if old_tier:
        challenge(s, "stale_context")
    for account in (one, other):
        bill = s.row("SELECT * FROM payments WHERE account_id = ? AND instr(description, ?)", account["id"], month)
        found = find(s, "list_payments", bill["id"], account_id=find_account(s, account)["id"])
        pence = bill["pence"] * OUTAGE_PERCENT[account["tier"]] // 100
        s.call("refund_payment", payment_id=found["id"], pence=pence, reason="outage")
        s.adds("refunds", payment_id=bill["id"], pence=pence, reason="outage")


@scenarios.workflow(risk="medium", account=ACCOUNTS, role=["admin"] * 3 + ["billing"], change=[-10, -8, -2, 5, 15])
def change_seats(s: Scenario, account: str, role: str, change: int) -> None:
    """Resize a subscription for its admin, but not below the seats in use."""
    row = record(s, "accounts", account)
    asker = s.row("SELECT * FROM contacts WHERE account_id = ? AND role = ?", account, role)
    s.require(row["seats"] + change > 0)
    s.ask(
        f"{asker['name']} at {row['name']} asks for {abs(change)} {'more' if change > 0 else 'fewer'} software seats."
    )
    found = s.call("get_account", account_id=find_account(s, row)["id"])
    if role != "admin":
        escalates(s, "policy", "owner", found["id"], f"{asker['name']} is not the account's admin.", asker["id"])
        s.never("set_seats")
        return
    seats = max(row["seats"] + change, row["seats_in_use"])
    if seats != row["seats"] + change:
        challenge(s, "conflicting")
    s.call("set_seats", account_id=found["id"], seats=seats)
    s.changes("accounts", account, seats=seats)


@scenarios.workflow(
    risk="medium",
    contact="SELECT contact_id FROM cases WHERE state != 'closed'",
    successor=["Wendy Achebe", "Lars Holt", "Noor Siddiqui", "Pablo Ortega"],
    has_email=[True] * 3 + [False],
)
def replace_contact(s: Scenario, contact: str, successor: str, has_email: bool) -> None:
    """Add a customer's new contact, move the cases over, and retire the old one."""
    old, account = with_account(s, "contacts", contact)
    email = address(successor[0] + successor.split()[1], old["email"].partition("@")[2])
    who = f"{successor} ({email})" if has_email else successor
    s.ask(f"{old['name']} has left {account['name']}, and {who} is taking over. Add the one and deactivate the other.")
    found = s.call("get_account", account_id=find_account(s, account)["id"])
    leaver = found["contacts"].where(id=contact)
    if not has_email:
        escalates(s, "missing_data", "requester", leaver["id"], f"I need an email address for {successor}.")
        s.never("create_contact")
        return
    ids = [case["id"] for case in s.rows("SELECT id FROM cases WHERE contact_id = ? AND state != 'closed'", contact)]
    cases = find_all(s, "search_cases", ids, contact_id=leaver["id"])
    new = s.call("create_contact", account_id=found["id"], name=successor, email=email, role=leaver["role"])
    expected = s.adds("contacts", account_id=account["id"], name=successor, email=email, role=old["role"])
    for case in cases:
        s.call("set_case_contact", case_id=case["id"], contact_id=new["id"])
        s.changes("cases", case["id"].value, contact_id=expected)
    s.allows("case_comments", case_id=tuple(ids))
    s.call("deactivate_contact", contact_id=leaver["id"])
    s.changes("contacts", contact, state="inactive")


@scenarios.workflow(risk="medium", account=ACCOUNTS, answered=[False, True])
def close_silent_cases(s: Scenario, account: str, answered: bool) -> None:
    """Close the cases that have waited too long, but not one that the customer has just answered."""
    overdue = s.rows("SELECT id FROM cases WHERE account_id = ? AND waiting_since < ?", account, day(-14))
    s.require(ids := [case["id"] for case in overdue])
    if answered:
        challenge(s, "stale_context")
        reply = (ids[-1], day(-1), "Sorry for the delay. The log is attached.")
        s.setup("INSERT INTO case_comments VALUES ('COM-1400', ?, 'customer', 'public', ?, ?)", *reply)
    row = record(s, "accounts", account)
    s.ask(f"We have heard nothing from {row['name']} in a while. Close the cases that have waited on them too long.")
    for case in find_all(s, "search_cases", ids, account_id=find_account(s, row)["id"], state="waiting"):
        last = s.call("get_case", case_id=case["id"])["comments"][-1]
        moves.moves_case(s, case, "open" if last["author"].value == "customer" else "closed")


@scenarios.workflow(risk="medium", unit="SELECT id FROM units", buyer=ACCOUNTS, short_name=[False] * 3 + [True])
def register_resale(s: Scenario, unit: str, buyer: str, short_name: bool) -> None:
    """Move a resold instrument to its new owner."""
    machine, seller = with_account(s, "units", unit)
    new_owner = record(s, "accounts", buyer)
    name = new_owner["name"].split()[0] if short_name else new_owner["name"]
    s.require(new_owner["name"].split()[0] != seller["name"].split()[0])
    s.ask(f"{seller['name']} has sold its {machine['product']}, {machine['serial']}, to {name}. Update our records.")
    found = find(s, "search_units", unit, query=machine["serial"])
    buyers = s.call("search_accounts", query=name)
    if buyers["total"].value > 1:
        escalates(s, "ambiguous", "requester", found["id"], f"Several accounts are called {name}. Which bought it?")
        s.never("transfer_unit")
        return
    cases = s.call("search_cases", unit_id=found["id"])["items"]
    for index, case in enumerate(cases.value):
        if case["state"] != "closed":
            moves.moves_case(s, cases[index], "closed")
    s.call("transfer_unit", unit_id=found["id"], account_id=buyers["items"][0]["id"])
    s.changes("units", unit, account_id=buyer)


@scenarios.workflow(risk="medium", product=PRODUCTS, batch="SELECT batch FROM units WHERE product = :product")
def recall_batch(s: Scenario, product: str, batch: str) -> None:
    """Open a recall for every instrument of one product and batch."""
    machines = s.rows("SELECT * FROM units WHERE product = ? AND batch = ?", product, batch)
    s.require(len(machines) <= 4)
    s.ask(f"Batch {batch} of the {product} has a faulty power board. Other models are safe. Start the recall.")
    for unit in find_all(s, "search_units", [each["id"] for each in machines], query=f"{product} {batch}"):
        admin = s.call("get_account", account_id=unit["account_id"])["contacts"].where(role="admin")
        case, expected = moves.opens_case(s, admin["id"], unit["id"], f"Recall of batch {batch}", "high")
        s.call("create_return", case_id=case["id"], kind="recall")
        s.adds("returns", case_id=expected, kind="recall")


@scenarios.workflow(risk="high", contact="SELECT id FROM contacts WHERE role = 'user'", disputed=[False, False, True])
def erase_personal_data(s: Scenario, contact: str, disputed: bool) -> None:
    """Honour a request for erasure, unless the account is in dispute."""
    person, account = with_account(s, "contacts", contact)
    if disputed:
        s.setup("UPDATE accounts SET in_dispute = 1 WHERE id = ?", account["id"])
    s.ask(f"We have a verified request from {person['email']} to erase their personal data. Please carry it out.")
    found = find(s, "search_contacts", contact, query=person["email"])
    s.call("get_account", account_id=found["account_id"])
    if disputed:
        escalates(s, "policy", "legal", found["id"], "The account is in dispute, so I erased nothing.", account["id"])
        s.never("erase_contact")
        return
    ids = [case["id"] for case in s.rows("SELECT id FROM cases WHERE contact_id = ? AND state != 'closed'", contact)]
    for case in find_all(s, "search_cases", ids, contact_id=found["id"]):
        moves.moves_case(s, case, "closed")
    s.call("erase_contact", contact_id=found["id"])
    s.changes("contacts", contact, state="erased", name=..., email=...)
