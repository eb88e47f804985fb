"""Built-in worlds that bring their own tasks. Each is loaded when it is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING

from seatrial.core.errors import InputError, unknown

if TYPE_CHECKING:
    from seatrial.gyms.scenarios.generator import Scenarios

GYMS = {
    "calendar": "Meetings, rooms, invitations and absences",
    "csm": "Customer service: cases, refunds, returns and subscriptions",
    "drive": "Files, versions, sharing and retention",
    "email": "A mailbox: replies, invoices, filters and phishing",
    "hr": "Leave, pay, hiring, training and leavers",
    "itsm": "An IT service desk: incidents, problems, changes and devices",
    "teams": "Team chat: members, channels, threads and polls",
    "hybrid": "Tasks that cross two or more of the others",
}
# These need the sandbox extra, so `gym:all` leaves them out.
CODE_GYMS = {"ledger": "Bookkeeping sums that need code_executor, and so the sandbox extra"}


def load_gym(name: str) -> "Scenarios":
    if name not in GYMS | CODE_GYMS:
        raise InputError(unknown("gym", name, [*GYMS, *CODE_GYMS, "all"]))
    scenarios: Scenarios = import_module(f"seatrial.gyms.{name}.workflows").scenarios
    return scenarios
