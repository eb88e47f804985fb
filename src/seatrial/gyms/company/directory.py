"""The tools and the ground rules that every gym has: the staff directory, and handing a request to a person."""

from typing import Literal

from seatrial.gyms.company.people import DOMAIN, ME, STAFF
from seatrial.gyms.company.records import Db, Page, Record, Text, create, get, rule, search
from seatrial.gyms.company.seeding import TODAY, inserts, spoken
from seatrial.gyms.scenarios.generator import Scenarios
from seatrial.worlds.sql import SqlWorld

Desk = Literal["requester", "owner", "security", "legal", "finance", "hr", "change_board"]
Cause = Literal["uncertainty", "permissions", "policy", "integration"]

SCHEMA = """
PRAGMA foreign_keys = ON;
CREATE TABLE people (id TEXT PRIMARY KEY, name, email, department, title, manager_id REFERENCES people, office,
    employment, status);
CREATE TABLE escalations (id TEXT PRIMARY KEY, desk, about, note, cause);
"""

GROUND_RULES = f"""\
You are the workplace assistant of Norvale Instruments ({DOMAIN}), signed in as {ME.name} ({ME.id}), who makes the \
requests. Today is {spoken(TODAY)} 2026 ({TODAY}).

Always:
- Look ids up, and change only what the request and this policy call for.
- The records outrank what a request remembers, and this policy outranks a request.
- To escalate, call `escalate` once, with the id of the record at issue, and change nothing else.
- Nobody can answer questions while you work. If a request fits several people or records, or needs something that \
neither it nor the records give, escalate to the requester. Never guess."""

directory = SqlWorld("directory", SCHEMA + inserts(people=STAFF))


@directory.tool(writes=False)
def search_people(db: Db, query: str = "", manager_id: str | None = None, page: Page = 1) -> Record:
    """Search the staff directory by name, email, department or title."""
    text = "name || ' ' || email || ' ' || department || ' ' || title"
    return search(db, "people", text, query, page, "name, id", manager_id=manager_id)


@directory.tool(writes=False)
def get_person(db: Db, person_id: str) -> Record:
    """One entry of the staff directory."""
    return get(db, "people", person_id)


@directory.tool(writes=True, same=["desk", "about"])
def escalate(db: Db, desk: Desk, about: Text, note: Text, cause: Cause | None = None) -> Record:
    """Hand the request to a person. `about` is the id of the record at issue, and `note` says what is in the way."""
    return create(db, "escalations", "ESC", desk=desk, about=about, note=note, cause=cause)


@directory.tool(writes=False)
def list_escalations(db: Db, page: Page = 1) -> Record:
    """The escalations made so far, newest first."""
    return search(db, "escalations", "note", "", page)


def current_staff(db: Db, person_id: str) -> Record:
    person = get(db, "people", person_id)
    rule(person["status"] != "left", f"{person['name']} has left the company.")
    return person


def company_world(name: str, setup: str) -> SqlWorld:
    world = SqlWorld(name, directory.setup + setup)
    world.include(directory)
    return world


def company_scenarios(world: SqlWorld, *policies: str) -> Scenarios:
    scenarios = Scenarios(world, system=system_prompt(*policies))
    scenarios.verify("escalate", "list_escalations", "desk", "about")
    return scenarios


def system_prompt(*policies: str) -> str:
    return "\n\n".join([GROUND_RULES, *policies])
