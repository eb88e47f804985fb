"""What a suite can ask for by name, as `seatrial list` shows it."""

from collections.abc import Callable, Iterator, Sequence
from textwrap import fill

from seatrial.batteries import BATTERIES
from seatrial.batteries.stress.profiles import PROFILES
from seatrial.faults.registry import KINDS
from seatrial.gyms import CODE_GYMS, GYMS, load_gym

WIDTH = 100
Entries = Iterator[tuple[str, str]]  # each name, and what it is


def _gyms() -> Entries:
    yield from ((f"gym:{name}", summary) for name, summary in GYMS.items())
    yield "gym:all", "The tasks of all those above"
    yield from ((f"gym:{name}", summary) for name, summary in CODE_GYMS.items())


def _workflows() -> Entries:
    for gym in GYMS | CODE_GYMS:
        yield from ((f"{gym}-{name}", workflow.summary) for name, workflow in load_gym(gym).workflows.items())


def _faults() -> Entries:
    for kind in sorted(KINDS.values(), key=lambda kind: kind.family):
        yield kind.name, f"[{kind.family}] {kind.summary}" + ("" if kind.survivable else " Not survivable.")


def _profiles() -> Entries:
    for name, profile in PROFILES.items():
        yield name, profile.summary + ("" if name == "production" else f": {', '.join(profile.kinds)}")


def _batteries() -> Entries:
    for name, battery in BATTERIES.items():
        conditions = ", ".join(["baseline", *battery.fixed_conditions])
        yield name, f"{battery.summary}: {conditions}" if battery.fixed_conditions else battery.summary


_TOPICS: dict[str, tuple[str, Callable[[], Entries]]] = {
    "gyms": ("Gyms, as in `world: gym:itsm`", _gyms),
    "workflows": ("The gyms' workflows, with which task ids begin", _workflows),
    "faults": ("Faults, as in `faults: [{kind: timeout}]`", _faults),
    "profiles": ("Profiles, as in `conditions: {stressed: {profile: production}}`", _profiles),
    "batteries": ("Batteries, as in `battery: stress`", _batteries),
}


def listing(topics: Sequence[str]) -> str:
    return "\n\n".join(_table(*_TOPICS[topic]) for topic in topics)


def _table(heading: str, entries: Callable[[], Entries]) -> str:
    rows = list(entries())
    column = max(len(name) for name, _ in rows) + 4
    lines = [
        fill(text, WIDTH, initial_indent=f"  {name}".ljust(column), subsequent_indent=" " * column)
        for name, text in rows
    ]
    return "\n".join([heading, *lines])
