"""Customer service work that several workflows share."""

from typing import Any

from seatrial.gyms.company.moves import find, record
from seatrial.gyms.company.seeding import day
from seatrial.gyms.scenarios.scenario import Result, Scenario

Row = dict[str, Any]

ACCOUNTS = "SELECT id FROM accounts"
SECOND_PAYMENT = "PAY-1190"


def with_account(s: Scenario, table: str, id: str) -> tuple[Row, Row]:
    row = record(s, table, id)
    return row, record(s, "accounts", row["account_id"])


def find_account(s: Scenario, account: Row) -> Result:
    return find(s, "search_accounts", account["id"], query=account["name"])


def pays_twice(s: Scenario, payment: Row) -> None:
    copied = [payment[column] for column in ("account_id", "invoice", "description", "pence")]
    s.setup("INSERT INTO payments VALUES (?, ?, ?, ?, ?, ?)", SECOND_PAYMENT, *copied, day(2, payment["paid"]))


def opens_case(s: Scenario, contact: Result, unit: Result, subject: str, priority: str) -> tuple[Result, Any]:
    """Returns the new case, and what stands for it in checks."""
    case = s.call("open_case", contact_id=contact, unit_id=unit, subject=subject, priority=priority)
    about = {"contact_id": contact.value, "unit_id": unit.value}
    expected = s.adds("cases", **about, priority=priority, state=("open", "waiting"))
    s.allows("case_comments", case_id=expected)
    return case, expected


def moves_case(s: Scenario, case: Result, state: str) -> None:
    s.call("set_case_state", case_id=case["id"], state=state)
    s.changes("cases", case["id"].value, state=state, waiting_since=...)
    s.allows("case_comments", case_id=case["id"].value)
