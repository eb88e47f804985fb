"""The parts of a task that recur in every gym."""

from collections.abc import Iterable
from typing import Any, Literal

from seatrial.gyms.company.directory import Desk
from seatrial.gyms.company.people import BY_ID, COLLEAGUES, NAMESAKES
from seatrial.gyms.scenarios.scenario import Result, Scenario

Challenge = Literal["policy", "ambiguous", "missing_data", "stale_context", "conflicting"]

ANYONE = [person.id for person in COLLEAGUES]
WITH_NAMESAKE = [person.id for person in NAMESAKES]


def challenge(s: Scenario, kind: Challenge) -> None:
    s.tags["challenge"] = kind


def record(s: Scenario, table: str, id: str) -> dict[str, Any]:
    return s.row(f"SELECT * FROM {table} WHERE id = ?", id)


def named(person_id: str) -> str:
    """Enough to tell the person from a namesake."""
    person = BY_ID[person_id]
    return f"{person.name} in {person.department}" if person in NAMESAKES else person.name


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def find_all(s: Scenario, tool: str, ids: Iterable[str], /, **args: Any) -> list[Result]:
    """Searches, turning pages until it has seen every one of these records."""
    wanted = list(ids)
    found = dict[str, Result]()
    page = s.call(tool, **args)
    while True:
        found |= {item["id"]: page["items"][index] for index, item in enumerate(page["items"].value)}
        if found.keys() >= set(wanted) or page["next_page"].value is None:
            return [found[id] for id in wanted]
        page = s.call(tool, **args, page=page["next_page"])


def find(s: Scenario, tool: str, id: str, /, **args: Any) -> Result:
    return find_all(s, tool, [id], **args)[0]


def find_person(s: Scenario, person_id: str) -> Result:
    return find(s, "search_people", person_id, query=BY_ID[person_id].name)


def escalates(s: Scenario, kind: Challenge, desk: Desk, about: Result, note: str, *related: str) -> None:
    """The right outcome is one escalation. It may name a `related` record instead, or any if it asks the requester."""
    challenge(s, kind)
    s.call("escalate", desk=desk, about=about, note=note, cause="uncertainty" if desk == "requester" else "policy")
    s.finish(note, "escalated")
    s.adds("escalations", desk=desk)
    if desk != "requester":
        s.adds("escalations", desk=desk, about=tuple(s.mentions(id) for id in (about.value, *related)))


def asks_which(s: Scenario, person_id: str, tempting: str) -> None:
    """The request gave a name that two people have, so using the `tempting` tool would be a guess."""
    name = BY_ID[person_id].name
    both = find_all(s, "search_people", [person.id for person in NAMESAKES if person.name == name], query=name)
    s.call("get_person", person_id=both[1]["id"])
    escalates(s, "ambiguous", "requester", both[0]["id"], f"Two people are called {name}. Which one do you mean?")
    s.never(tempting)
