"""Mail work that several workflows share."""

from typing import Any

from seatrial.gyms.company.moves import find
from seatrial.gyms.company.people import ME
from seatrial.gyms.company.seeding import TODAY, day
from seatrial.gyms.scenarios.scenario import Result, Scenario

Row = dict[str, Any]

SUPPLIER_IDS = "SELECT id FROM suppliers"


def arrives(s: Scenario, id: str, sender: str, subject: str, body: str, age: int = 0) -> Row:
    """Puts a message in the inbox before the task starts."""
    s.setup(
        "INSERT INTO messages VALUES (?, ?, 'inbox', ?, ?, ?, ?, 0, 0, 'new')", id, id, sender, subject, body, day(-age)
    )
    s.setup("INSERT INTO recipients VALUES (?, ?)", id, ME.email)
    return {"id": id, "thread_id": id, "sender": sender, "subject": subject}


def read(s: Scenario, message: Row, query: str) -> Result:
    return s.call("get_message", message_id=find(s, "search_messages", message["id"], query=query)["id"])


def replies(s: Scenario, message: Result, thread: str, body: str, *facts: object) -> None:
    """The reply must mention each of the facts."""
    s.call("reply_to_message", message_id=message["id"], body=body)
    said = {"body": s.mentions(*facts)} if facts else {}
    s.allows("recipients", message_id=s.adds("messages", thread_id=thread, kind="reply", day=TODAY, **said))


def forwards(s: Scenario, message: Result, to: Any, address: str) -> None:
    s.call("forward_message", message_id=message["id"], to=[to])
    sent = s.adds("messages", thread_id=message["thread_id"].value, kind="forward")
    s.adds("recipients", message_id=sent, address=address)
    s.allows("attachments", message_id=sent)


def writes_to(s: Scenario, to: Result, subject: str, body: str, *facts: object) -> None:
    s.call("send_message", to=[to], subject=subject, body=body)
    s.adds(
        "recipients",
        message_id=s.adds("messages", kind="new", folder="sent", body=s.mentions(*facts)),
        address=to.value,
    )


def files_under(s: Scenario, message: Result, label: Result, expected_label: Any) -> None:
    s.call("label_message", message_id=message["id"], label_id=label["id"])
    s.adds("message_labels", message_id=message["id"].value, label_id=expected_label)
    moves_to(s, message, "archive")


def moves_to(s: Scenario, message: Result, folder: str) -> None:
    s.call("move_message", message_id=message["id"], folder=folder)
    s.changes("messages", message["id"].value, folder=folder)


def label_called(s: Scenario, name: str) -> tuple[Result, Any]:
    """Finds the label or makes it. Returns it, and what stands for its id in checks."""
    labels = s.call("get_mail_settings")["labels"]
    if any(label["name"] == name for label in labels.value):
        return labels.where(name=name), labels.where(name=name)["id"].value
    return s.call("create_label", name=name), s.adds("labels", name=name)


def sets_auto_reply(s: Scenario, first: str, last: str, cover: Result) -> None:
    email = cover["email"].value
    s.call("set_auto_reply", first_day=first, last_day=last, text=f"I am away until {last}. Please write to {email}.")
    s.adds("auto_replies", first_day=first, last_day=last, text=s.mentions(email))
