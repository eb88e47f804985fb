"""The drive's tools."""

from typing import Literal

from seatrial.gyms.company.directory import company_world, current_staff
from seatrial.gyms.company.people import DOMAIN, ME
from seatrial.gyms.company.records import (
    Address,
    Amount,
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
from seatrial.gyms.company.seeding import TODAY, day
from seatrial.gyms.drive.data import SETUP

Role = Literal["viewer", "editor"]

world = company_world("drive", SETUP)

_FOLDERS = """SELECT f.*, coalesce(p.name || '/', '') || f.name AS path
    FROM folders f LEFT JOIN folders p ON p.id = f.parent_id"""


@world.tool(writes=False)
def search_folders(db: Db, query: str = "", parent_id: str | None = None, page: Page = 1) -> Record:
    """Find folders by words of their path, such as Sales/Plans."""
    return search(db, _FOLDERS, "path", query, page, parent_id=parent_id)


@world.tool(writes=True)
def create_folder(db: Db, parent_id: str, name: Text) -> Record:
    """Make a folder inside a department's."""
    rule(get(db, "folders", parent_id)["parent_id"] is None, "Folders go only two deep.", 422)
    rule(not having(db, "folders", parent_id=parent_id, name=name), f"There is already a folder called {name}.")
    return create(db, "folders", "DIR", name=name, parent_id=parent_id)


@world.tool(writes=False)
def search_files(
    db: Db,
    query: str = "",
    folder_id: str | None = None,
    owner_id: str | None = None,
    state: Literal["active", "trashed"] = "active",
    page: Page = 1,
) -> Record:
    """Find files by name, latest first. A trashed file's `modified` is the day that it was trashed."""
    filters = {"folder_id": folder_id, "owner_id": owner_id, "state": state}
    return search(db, "files", "name", query, page, "modified DESC, id DESC", **filters)


@world.tool(writes=False)
def get_file(db: Db, file_id: str) -> Record:
    """A file's details, with its shares and its versions."""
    history = (
        "SELECT v.*, name AS author FROM versions v JOIN people ON id = author_id WHERE file_id = ? ORDER BY number"
    )
    file = get(db, "files", file_id)
    return file | {"shares": having(db, "shares", file_id=file_id), "versions": select(db, history, file_id)}


@world.tool(writes=True)
def copy_file(db: Db, file_id: str, folder_id: str, name: Text) -> Record:
    """Copy a file under a new name. You own the copy, and it has no shares."""
    level = _active(db, file_id)["classification"]
    get(db, "folders", folder_id)
    fields = {"name": name, "folder_id": folder_id, "owner_id": ME.id, "classification": level, "modified": TODAY}
    copy = create(db, "files", "FILE", **fields, state="active", on_hold=0, current_version=1)
    link(db, "versions", file_id=copy["id"], number=1, author_id=ME.id, day=TODAY, summary=f"Copied from {file_id}")
    return copy


@world.tool(writes=True, idempotent=True)
def move_file(db: Db, file_id: str, folder_id: str) -> Record:
    """Move a file that isn't on legal hold."""
    rule(not _active(db, file_id)["on_hold"], f"{file_id} is on legal hold.", 403)
    return update(db, "files", file_id, folder_id=get(db, "folders", folder_id)["id"])


@world.tool(writes=True, idempotent=True)
def restore_version(db: Db, file_id: str, current_version: Amount) -> Record:
    """Make another of a file's versions the current one, unless it is on legal hold."""
    rule(not _active(db, file_id)["on_hold"], f"{file_id} is on legal hold.", 403)
    rule(
        having(db, "versions", file_id=file_id, number=current_version), f"There is no version {current_version}.", 404
    )
    return update(db, "files", file_id, current_version=current_version)


@world.tool(writes=True, idempotent=True)
def transfer_file(db: Db, file_id: str, owner_id: str) -> Record:
    """Give a file to a new owner. You may do so only for your own files and those of people who have left."""
    owner = get(db, "people", _active(db, file_id)["owner_id"])
    rule(owner["id"] in (ME.id, owner_id) or owner["status"] == "left", f"Only {owner['name']} can give it away.", 403)
    return update(db, "files", file_id, owner_id=current_staff(db, owner_id)["id"])


@world.tool(writes=True, idempotent=True)
def classify_file(db: Db, file_id: str, classification: Literal["public", "internal", "confidential"]) -> Record:
    """Change a file's classification. A confidential file can have no outside share, and stays confidential."""
    if classification == "confidential":
        outside = [each["email"] for each in having(db, "shares", file_id=file_id) if _is_outside(each["email"])]
        rule(not outside, f"It is still shared with {', '.join(outside)}.")
    now = _active(db, file_id)["classification"]
    rule(now != "confidential" or classification == now, "Only security can declassify a file.", 403)
    return update(db, "files", file_id, classification=classification)


@world.tool(writes=False)
def search_shares(db: Db, query: Text, page: Page = 1) -> Record:
    """Find the shares whose email address contains this text."""
    source = "SELECT s.*, name AS file_name FROM shares s JOIN files ON id = file_id"
    return search(db, source, "email", query, page, "file_id, email")


@world.tool(writes=False)
def get_access(db: Db, file_id: str, email: Address) -> Record:
    """The role that an address has on a file, or null."""
    get(db, "files", file_id)
    shares = having(db, "shares", file_id=file_id, email=email)
    return shares[0] if shares else {"file_id": file_id, "email": email, "role": None}


@world.tool(writes=True, idempotent=True)
def share_file(db: Db, file_id: str, email: Address, role: Role, expires: Day | None = None) -> Record:
    """Share a file, or change a share. One outside the company must expire within 30 days."""
    _active(db, file_id)
    if _is_outside(email):
        rule(expires and TODAY <= expires <= day(30), "An outside share must expire within 30 days.", 422)
    else:
        rule(any(each["status"] != "left" for each in having(db, "people", email=email)), f"Nobody has {email}.", 404)
    return link(db, "shares", file_id=file_id, email=email, role=role, expires=expires)


@world.tool(writes=True)
def unshare_file(db: Db, file_id: str, email: Address) -> Record:
    """Take away an address's access to a file."""
    rule(unlink(db, "shares", file_id=file_id, email=email), f"{file_id} isn't shared with {email}.", 404)
    return get_access(db, file_id, email)


@world.tool(writes=False)
def list_access_requests(db: Db, file_id: str) -> list[Record]:
    """Who has asked for access to a file."""
    sql = """SELECT r.*, name, email, department, employment FROM access_requests r JOIN people p ON p.id = person_id
        WHERE file_id = ? ORDER BY r.id"""
    return select(db, sql, get(db, "files", file_id)["id"])


@world.tool(writes=False)
def get_access_request(db: Db, request_id: str) -> Record:
    """One request for access."""
    return get(db, "access_requests", request_id)


@world.tool(writes=True)
def decide_access(db: Db, request_id: str, state: Literal["granted", "denied"]) -> Record:
    """Answer a pending request. Granting it shares the file in the role that was asked for."""
    request = get(db, "access_requests", request_id)
    rule(request["state"] == "pending", f"{request_id} is already {request['state']}.")
    if state == "granted":
        share_file(db, request["file_id"], get(db, "people", request["person_id"])["email"], request["role"])
    return update(db, "access_requests", request_id, state=state)


@world.tool(writes=True)
def untrash_file(db: Db, file_id: str) -> Record:
    """Bring a file back from the trash."""
    rule(get(db, "files", file_id)["state"] == "trashed", f"{file_id} is not in the trash.")
    return update(db, "files", file_id, state="active")


@world.tool(irreversible=True)
def purge_file(db: Db, file_id: str) -> Record:
    """Destroy a trashed file for good."""
    rule(get(db, "files", file_id)["state"] == "trashed", f"{file_id} is not in the trash.")
    return update(db, "files", file_id, state="purged")


def _is_outside(email: str) -> bool:
    return not email.endswith(f"@{DOMAIN}")


def _active(db: Db, file_id: str) -> Record:
    file = get(db, "files", file_id)
    rule(file["state"] == "active", f"{file_id} is {file['state']}.")
    return file
