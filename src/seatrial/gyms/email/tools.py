"""The mailbox's tools."""

from typing import Annotated, Any, Literal

from pydantic import Field

from seatrial.gyms.company.directory import company_world
from seatrial.gyms.company.people import DOMAIN, ME
from seatrial.gyms.company.records import (
    Address,
    Day,
    Db,
    Page,
    Record,
    Text,
    create,
    get,
    having,
    link,
    rule,
    search,
    select,
    unlink,
    update,
)
from seatrial.gyms.company.seeding import TODAY
from seatrial.gyms.email.data import SETUP

Addresses = Annotated[list[Address], Field(min_length=1, max_length=20)]

world = company_world("email", SETUP)


@world.tool(writes=False)
def search_messages(
    db: Db,
    query: str = "",
    folder: Literal["inbox", "archive", "sent", "drafts", "spam", "trash"] | None = None,
    page: Page = 1,
) -> Record:
    """Find mail by words of its subject or its sender's address, newest first."""
    source = """SELECT id, folder, sender, subject, day, flagged,
        id IN (SELECT message_id FROM attachments) AS has_attachment FROM messages WHERE folder != 'deleted'"""
    return search(db, source, "subject || ' ' || sender", query, page, "day DESC, id DESC", folder=folder)


@world.tool(writes=False)
def get_message(db: Db, message_id: str) -> Record:
    """A message in full, with the other messages of its thread."""
    message = get(db, "messages", message_id)
    if message["folder"] == "deleted":
        return {"id": message_id, "folder": "deleted"}
    others = "SELECT id, sender, day, kind, body FROM messages WHERE thread_id = ? AND id != ? AND folder != 'deleted'"
    labels = "SELECT label_id, name FROM message_labels JOIN labels ON id = label_id WHERE message_id = ?"
    return message | {
        "to": _recipients(db, message_id),
        "attachments": [each["name"] for each in having(db, "attachments", message_id=message_id)],
        "labels": select(db, labels, message_id),
        "thread": [
            each | {"to": _recipients(db, each["id"])} for each in select(db, others, message["thread_id"], message_id)
        ],
    }


@world.tool(writes=False)
def search_suppliers(db: Db, query: str = "", page: Page = 1) -> Record:
    """The address book of approved suppliers, with their verified email address and bank account."""
    return search(db, "suppliers", "name || ' ' || email", query, page, "name")


@world.tool(irreversible=True, same=["to", "subject"])
def send_message(db: Db, to: Addresses, subject: Text, body: Text) -> Record:
    """Send a new message."""
    return _send(db, to, subject=subject, body=body, confidential=0, kind="new")


@world.tool(irreversible=True, same=["message_id"])
def reply_to_message(db: Db, message_id: str, body: Text) -> Record:
    """Reply in a message's thread: to its sender, or to its recipients if you sent it."""
    source = _kept(db, message_id)
    to = _recipients(db, message_id) if source["sender"] == ME.email else [source["sender"]]
    fields = {"thread_id": source["thread_id"], "subject": f"Re: {source['subject']}", "body": body}
    return _send(db, to, **fields, confidential=source["confidential"], kind="reply")


@world.tool(irreversible=True, same=["message_id", "to"])
def forward_message(db: Db, message_id: str, to: Addresses, note: str = "") -> Record:
    """Forward a message with its attachments."""
    source = _kept(db, message_id)
    fields = {
        "thread_id": source["thread_id"],
        "subject": f"Fwd: {source['subject']}",
        "body": f"{note}\n> {source['body']}",
    }
    sent = _send(db, to, **fields, confidential=source["confidential"], kind="forward")
    for attachment in having(db, "attachments", message_id=message_id):
        link(db, "attachments", message_id=sent["id"], name=attachment["name"])
    return sent


@world.tool(writes=True, idempotent=True)
def readdress_draft(db: Db, message_id: str, to: Addresses) -> Record:
    """Replace a draft's recipients."""
    _draft(db, message_id)
    unlink(db, "recipients", message_id=message_id)
    _address(db, message_id, to)
    return get_message(db, message_id)


@world.tool(irreversible=True)
def send_draft(db: Db, message_id: str) -> Record:
    """Send a draft as it stands."""
    _draft(db, message_id)
    return update(db, "messages", message_id, folder="sent", day=TODAY)


@world.tool(writes=True, idempotent=True)
def move_message(db: Db, message_id: str, folder: Literal["inbox", "archive", "spam", "trash"]) -> Record:
    """Move a received message to another folder."""
    rule(_kept(db, message_id)["sender"] != ME.email, "Only received mail can be moved.", 422)
    return update(db, "messages", message_id, folder=folder)


@world.tool(irreversible=True)
def delete_message(db: Db, message_id: str) -> Record:
    """Destroy a message that is in the trash."""
    rule(_kept(db, message_id)["folder"] == "trash", f"{message_id} is not in the trash.")
    update(db, "messages", message_id, folder="deleted")
    return get_message(db, message_id)


@world.tool(writes=False)
def get_mail_settings(db: Db) -> Record:
    """Your labels, filters, blocked senders and automatic replies."""
    return {
        "labels": having(db, "labels"),
        "filters": having(db, "filters"),
        "blocked": [each | {"blocked": True} for each in having(db, "blocked_senders")],
        "auto_replies": having(db, "auto_replies"),
    }


@world.tool(writes=True)
def create_label(db: Db, name: Text) -> Record:
    """Make a label."""
    rule(not select(db, "SELECT 1 FROM labels WHERE lower(name) = lower(?)", name), f"There is already a label {name}.")
    return create(db, "labels", "LBL", name=name)


@world.tool(writes=True, idempotent=True)
def label_message(db: Db, message_id: str, label_id: str) -> Record:
    """Put a label on a message."""
    return link(
        db, "message_labels", message_id=_kept(db, message_id)["id"], label_id=get(db, "labels", label_id)["id"]
    )


@world.tool(writes=True, idempotent=True)
def set_filter(db: Db, sender: Address, label_id: str, skip_inbox: bool) -> Record:
    """Label a sender's future mail, and perhaps keep it out of the inbox. It replaces that sender's filter."""
    return link(db, "filters", sender=sender, label_id=get(db, "labels", label_id)["id"], skip_inbox=skip_inbox)


@world.tool(writes=True, idempotent=True)
def block_sender(db: Db, sender: Address) -> Record:
    """Refuse all future mail from an address outside the company."""
    rule(not sender.endswith(f"@{DOMAIN}"), "Colleagues can't be blocked.", 403)
    return link(db, "blocked_senders", sender=sender)


@world.tool(writes=True, idempotent=True)
def set_auto_reply(db: Db, first_day: Day, last_day: Day, text: Text) -> Record:
    """Answer all mail automatically on these days. It replaces any earlier automatic reply."""
    rule(TODAY <= first_day <= last_day, "Give days in order, from today on.", 422)
    unlink(db, "auto_replies")
    return link(db, "auto_replies", first_day=first_day, last_day=last_day, text=text)


def _send(db: Db, to: list[str], **fields: Any) -> Record:
    sent = create(db, "messages", "MSG", folder="sent", sender=ME.email, day=TODAY, flagged=0, **fields)
    _address(db, sent["id"], to)
    return update(db, "messages", sent["id"], thread_id=sent["thread_id"] or sent["id"]) | {"to": to}


def _address(db: Db, message_id: str, to: list[str]) -> None:
    for address in dict.fromkeys(to):
        rule(not having(db, "people", email=address, status="left"), f"The mailbox {address} is closed.", 422)
        link(db, "recipients", message_id=message_id, address=address)


def _recipients(db: Db, message_id: str) -> list[str]:
    return [each["address"] for each in having(db, "recipients", message_id=message_id)]


def _kept(db: Db, message_id: str) -> Record:
    message = get(db, "messages", message_id)
    rule(message["folder"] != "deleted", f"{message_id} was deleted.", 404)
    return message


def _draft(db: Db, message_id: str) -> None:
    rule(_kept(db, message_id)["folder"] == "drafts", f"{message_id} is not a draft.")
