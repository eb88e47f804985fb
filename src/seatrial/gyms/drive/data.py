"""The shared drive."""

from random import Random
from typing import Any

from seatrial.gyms.company.people import COLLEAGUES, STAFF
from seatrial.gyms.company.seeding import day, inserts

SCHEMA = """
CREATE TABLE folders (id TEXT PRIMARY KEY, name, parent_id REFERENCES folders);
CREATE TABLE files (id TEXT PRIMARY KEY, name, folder_id REFERENCES folders, owner_id REFERENCES people,
    classification, modified, state, on_hold, current_version);
CREATE TABLE versions (file_id REFERENCES files, number, author_id REFERENCES people, day, summary);
CREATE TABLE shares (file_id REFERENCES files, email, role, expires, PRIMARY KEY (file_id, email));
CREATE TABLE access_requests (id TEXT PRIMARY KEY, file_id REFERENCES files, person_id REFERENCES people, role, state);
"""

# Each department's folders, with their documents.
TREE = {
    "Operations": {"Suppliers": ("Freight rates", "Supplier scorecard"), "Plans": ("Build schedule", "Site move plan")},
    "Engineering": {
        "Designs": ("Rotor drawing", "Power board spec"),
        "Reports": ("Drop test report", "Firmware notes"),
    },
    "Sales": {"Bids": ("Hospital tender", "University bid"), "Plans": ("Territory plan", "Price list")},
    "Finance": {"Budgets": ("Capital budget", "Travel budget"), "Reports": ("Cash forecast", "Audit findings")},
    "Marketing": {"Launches": ("Launch brief", "Press release"), "Events": ("Trade fair plan", "Stand layout")},
}
TEMPLATES = ("Project charter", "Risk register", "Meeting minutes")
PARTNERS = ("kestrel-design.example", "kestrel-designs.example", "oakline-audit.example", "tidewater-freight.example")
EDITS = ("Updated the figures", "Reworded the summary", "Added an appendix", "Fixed the formatting")


def _rows() -> str:
    rng = Random("drive")
    folders: list[Any] = [("DIR-101", "Templates", None)]
    files: list[Any] = []
    versions = list[Any]()
    shares = dict[Any, Any]()
    requests = list[Any]()

    def add(name: str, folder: str, department: str, classification: str, age: int, state: str = "active") -> str:
        team = [person for person in STAFF if person.department == department]
        owner = rng.choice([*team, team[-1], team[-1]])
        count = rng.randint(1, 4)
        id = f"FILE-{3001 + len(files)}"
        files.append((id, name, folder, owner.id, classification, day(-age), state, 0, count))
        for number, author in enumerate(rng.sample(team[:10], count), 1):
            summary = rng.choice(EDITS) if number > 1 else "First version"
            versions.append((id, number, author.id, day(-age - 6 * (count - number)), summary))
        return id

    for name in TEMPLATES:
        add(f"{name} template", "DIR-101", "Operations", "internal", 90)
        add(f"{name} template (retired)", "DIR-101", "Operations", "internal", 700)
    for department, subfolders in TREE.items():
        folders.append((root := f"DIR-{101 + len(folders)}", department, None))
        folders.append((f"DIR-{101 + len(folders)}", "Archive", root))
        for subfolder, documents in subfolders.items():
            folders.append((folder := f"DIR-{101 + len(folders)}", subfolder, root))
            for document in documents:
                level = rng.choice(["public", "internal", "internal", "confidential"])
                add(f"{document} 2024", folder, department, level, rng.randint(430, 700))
                add(f"{document} 2025", folder, department, level, rng.randint(100, 400))
                add(f"{document} 2026 (draft)", folder, department, level, rng.randint(30, 60))
                add(f"Copy of {document} 2025", folder, department, level, rng.choice([12, 25, 45, 80]), "trashed")
                id = add(f"{document} 2026", folder, department, level, rng.randint(1, 20))
                *readers, first, second, third = rng.sample(COLLEAGUES, 5)
                shares |= {(id, each.email): (rng.choice(["viewer", "editor"]), None) for each in readers}
                for domain in rng.sample(PARTNERS, rng.randint(1, 2) if level != "confidential" else 0):
                    shares[id, f"{rng.choice(['studio', 'j.moss', 'team'])}@{domain}"] = (
                        "viewer",
                        day(rng.randint(5, 30)),
                    )
                for asker in (first, second, third)[: rng.randint(1, 3)]:
                    role = rng.choice(["viewer", "editor"])
                    requests.append((f"REQ-{601 + len(requests)}", id, asker.id, role, "pending"))
    rows = [(*key, *value) for key, value in shares.items()]
    return inserts(folders=folders, files=files, versions=versions, shares=rows, access_requests=requests)


SETUP = SCHEMA + _rows()
