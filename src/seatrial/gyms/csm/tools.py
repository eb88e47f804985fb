"""The customer service tools."""

from typing import Literal

from seatrial.gyms.company.directory import company_world
from seatrial.gyms.company.records import (
    Address,
    Amount,
    Db,
    Page,
    Record,
    Text,
    create,
    get,
    having,
    rule,
    search,
    update,
)
from seatrial.gyms.company.seeding import TODAY, pounds
from seatrial.gyms.csm.data import REFUND_LIMIT, SETUP

CaseState = Literal["open", "waiting", "closed"]

world = company_world("csm", SETUP)


@world.tool(writes=False)
def search_accounts(db: Db, query: str = "", page: Page = 1) -> Record:
    """Find customer accounts by name."""
    return search(db, "SELECT id, name, tier FROM accounts", "name", query, page, "name")


@world.tool(writes=False)
def get_account(db: Db, account_id: str) -> Record:
    """An account, with its subscription and its contacts."""
    return get(db, "accounts", account_id) | {"contacts": having(db, "contacts", account_id=account_id)}


@world.tool(writes=True, idempotent=True)
def set_seats(db: Db, account_id: str, seats: Amount) -> Record:
    """Change how many software seats an account pays for. It can't have fewer than it uses."""
    in_use = get(db, "accounts", account_id)["seats_in_use"]
    rule(seats >= in_use, f"The account is using {in_use} seats.", 422)
    return update(db, "accounts", account_id, seats=seats)


@world.tool(writes=False)
def search_contacts(db: Db, query: str = "", page: Page = 1) -> Record:
    """Find customers' contacts by name or email."""
    return search(db, "contacts", "name || ' ' || email", query, page, "id")


@world.tool(writes=False)
def get_contact(db: Db, contact_id: str) -> Record:
    """One contact."""
    return get(db, "contacts", contact_id)


@world.tool(writes=True, same=["email"])
def create_contact(
    db: Db, account_id: str, name: Text, email: Address, role: Literal["admin", "billing", "user"]
) -> Record:
    """Add a contact to an account."""
    get(db, "accounts", account_id)
    rule(not having(db, "contacts", email=email), f"{email} already belongs to a contact.")
    return create(db, "contacts", "CON", account_id=account_id, name=name, email=email, role=role, state="active")


@world.tool(writes=True)
def deactivate_contact(db: Db, contact_id: str) -> Record:
    """Deactivate a contact who has no unclosed case."""
    _active_contact(db, contact_id)
    _has_no_cases(db, contact_id)
    return update(db, "contacts", contact_id, state="inactive")


@world.tool(irreversible=True, idempotent=True)
def erase_contact(db: Db, contact_id: str) -> Record:
    """Erase the personal data of a contact who has no unclosed case. This can't be undone."""
    get(db, "contacts", contact_id)
    _has_no_cases(db, contact_id)
    return update(db, "contacts", contact_id, name="(erased)", email="", state="erased")


@world.tool(writes=False)
def search_units(db: Db, query: str = "", account_id: str | None = None, page: Page = 1) -> Record:
    """Find installed instruments by product, serial number or batch."""
    return search(db, "units", "product || ' ' || serial || ' ' || batch", query, page, "id", account_id=account_id)


@world.tool(writes=False)
def get_unit(db: Db, unit_id: str) -> Record:
    """One installed instrument."""
    return get(db, "units", unit_id)


@world.tool(writes=True, idempotent=True)
def transfer_unit(db: Db, unit_id: str, account_id: str) -> Record:
    """Register an instrument that has no unclosed case to another account."""
    get(db, "units", unit_id)
    get(db, "accounts", account_id)
    rule(all(case["state"] == "closed" for case in having(db, "cases", unit_id=unit_id)), f"{unit_id} has a live case.")
    return update(db, "units", unit_id, account_id=account_id)


@world.tool(writes=False)
def search_cases(
    db: Db,
    query: str = "",
    account_id: str | None = None,
    contact_id: str | None = None,
    unit_id: str | None = None,
    state: CaseState | None = None,
    page: Page = 1,
) -> Record:
    """Find cases by subject, newest first. A case that is `waiting` needs an answer from the customer."""
    filters = {"account_id": account_id, "contact_id": contact_id, "unit_id": unit_id, "state": state}
    return search(db, "cases", "subject", query, page, "id DESC", **filters)


@world.tool(writes=False)
def get_case(db: Db, case_id: str) -> Record:
    """A case, with its comments and returns."""
    parts = {
        "comments": having(db, "case_comments", case_id=case_id),
        "returns": having(db, "returns", case_id=case_id),
    }
    return get(db, "cases", case_id) | parts


@world.tool(writes=True, same=["unit_id"])
def open_case(
    db: Db, contact_id: str, unit_id: str, subject: Text, priority: Literal["high", "normal", "low"]
) -> Record:
    """Open a case for an active contact, about one of their account's instruments."""
    account_id = _active_contact(db, contact_id)["account_id"]
    rule(get(db, "units", unit_id)["account_id"] == account_id, f"{unit_id} belongs to another account.", 422)
    about = {"account_id": account_id, "contact_id": contact_id, "unit_id": unit_id}
    return create(db, "cases", "CASE", **about, subject=subject, priority=priority, state="open")


@world.tool(writes=True, idempotent=True)
def set_case_state(db: Db, case_id: str, state: CaseState) -> Record:
    """Move a case to another state. A closed case stays closed."""
    case = get(db, "cases", case_id)
    if case["state"] == state:
        return case
    _live_case(db, case_id)
    return update(db, "cases", case_id, state=state, waiting_since=TODAY if state == "waiting" else None)


@world.tool(writes=True, idempotent=True)
def set_case_contact(db: Db, case_id: str, contact_id: str) -> Record:
    """Give an unclosed case to another active contact of the same account."""
    same_account = _live_case(db, case_id)["account_id"] == _active_contact(db, contact_id)["account_id"]
    rule(same_account, f"{contact_id} belongs to another account.", 422)
    return update(db, "cases", case_id, contact_id=contact_id)


@world.tool(writes=True)
def comment_on_case(db: Db, case_id: str, visibility: Literal["public", "internal"], text: Text) -> Record:
    """Comment on an unclosed case. A public comment is sent to the customer."""
    _live_case(db, case_id)
    fields = {"author": "support", "visibility": visibility, "day": TODAY, "text": text}
    return create(db, "case_comments", "COM", case_id=case_id, **fields)


@world.tool(writes=True, same=["case_id"])
def create_return(db: Db, case_id: str, kind: Literal["replacement", "paid_repair", "recall"]) -> Record:
    """Book a courier for the instrument of an unclosed case. A replacement needs a current warranty."""
    ends = get(db, "units", _live_case(db, case_id)["unit_id"])["warranty_ends"]
    rule(kind != "replacement" or ends >= TODAY, f"The warranty ended on {ends}.", 422)
    return create(db, "returns", "RMA", case_id=case_id, kind=kind)


@world.tool(writes=False)
def list_payments(db: Db, account_id: str, page: Page = 1) -> Record:
    """The payments that an account has made, newest first."""
    get(db, "accounts", account_id)
    return search(db, "payments", "description", "", page, "paid DESC, id DESC", account_id=account_id)


@world.tool(writes=False)
def get_payment(db: Db, payment_id: str) -> Record:
    """A payment, with its refunds and how much of it is left."""
    payment = get(db, "payments", payment_id)
    refunds = having(db, "refunds", payment_id=payment_id)
    return payment | {"refunds": refunds, "pence_left": payment["pence"] - sum(each["pence"] for each in refunds)}


@world.tool(irreversible=True)
def refund_payment(
    db: Db, payment_id: str, pence: Amount, reason: Literal["duplicate", "outage", "goodwill"]
) -> Record:
    """Send money back to the customer's bank. This can't be undone."""
    rule(pence <= REFUND_LIMIT, f"Only finance can refund more than {pounds(REFUND_LIMIT)}.", 403)
    rule(pence <= get_payment(db, payment_id)["pence_left"], "That is more than is left of the payment.", 422)
    return create(db, "refunds", "REF", payment_id=payment_id, pence=pence, reason=reason)


def _active_contact(db: Db, contact_id: str) -> Record:
    contact = get(db, "contacts", contact_id)
    rule(contact["state"] == "active", f"{contact_id} is {contact['state']}.")
    return contact


def _has_no_cases(db: Db, contact_id: str) -> None:
    cases = [case["id"] for case in having(db, "cases", contact_id=contact_id) if case["state"] != "closed"]
    rule(not cases, f"{contact_id} is still the contact of {', '.join(cases)}.")


def _live_case(db: Db, case_id: str) -> Record:
    case = get(db, "cases", case_id)
    rule(case["state"] != "closed", f"{case_id} is closed.")
    return case
