"""Drive work that several workflows share."""

from typing import Any

from seatrial.gyms.company.moves import find, find_all
from seatrial.gyms.scenarios.scenario import Result, Scenario

Row = dict[str, Any]

CURRENT = "SELECT id FROM files WHERE name LIKE '% 2026'"
WORKING_FOLDERS = "SELECT id FROM folders WHERE parent_id NOT NULL AND name != 'Archive'"


def document(file: Row) -> str:
    return str(file["name"]).removesuffix(" 2026")


def find_file(s: Scenario, file: Row) -> Result:
    return find(s, "search_files", file["id"], query=document(file))


def path(s: Scenario, folder_id: str) -> str:
    sql = "SELECT p.name || '/' || f.name AS path FROM folders f JOIN folders p ON p.id = f.parent_id WHERE f.id = ?"
    return str(s.row(sql, folder_id)["path"])


def shares(s: Scenario, file: Result, email: Result, role: str = "viewer") -> None:
    s.require(not s.rows("SELECT 1 FROM shares WHERE file_id = ? AND email = ?", file["id"].value, email.value))
    s.call("share_file", file_id=file["id"], email=email, role=role)
    s.adds("shares", file_id=file["id"].value, email=email.value, role=role, expires=None)


def unshares(s: Scenario, share: Result) -> None:
    s.call("unshare_file", file_id=share["file_id"], email=share["email"])
    s.removes("shares", file_id=share["file_id"].value, email=share["email"].value)


def hands_files_on(s: Scenario, owner: Result, heir: Result) -> None:
    files = s.rows("SELECT id FROM files WHERE owner_id = ? AND state = 'active'", owner.value)
    for found in find_all(s, "search_files", [each["id"] for each in files], owner_id=owner):
        s.call("transfer_file", file_id=found["id"], owner_id=heir)
        s.changes("files", found["id"].value, owner_id=heir.value)
