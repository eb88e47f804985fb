"""What a hunt attacked and what it didn't, kept beside its episodes. Add fields with defaults, and rename none."""

from pathlib import Path

import msgspec
from msgspec import Struct

from seatrial.core.errors import InputError, ServiceError

COVERAGE = "coverage.json"

# What `LooseEnd.why` and the keys of `HuntCoverage.reached` mean.
WHY_NO_CASE = {
    "not_the_faults": "the task fails in this way without faults too, and fresh trials showed no rise with them",
    "too_rare": "fresh trials repeated it too seldom to confirm it",
    "not_again": "no fresh trial repeated it",
    "too_many_faults": "it takes more faults than a hunt combines",
    "unsurvivable": "the agent stopped and said so, at a write whose fate nothing is known to reveal, which is right",
    "claim_unread": "the agent stopped at a write with no clear reply, and its answer doesn't say how that went. "
    "Have it say so plainly, or give the suite a judge",
    "out_of_budget": "the budget ran out first; raise it",
    "errored": "the trials to confirm it errored",
    "no_faults": "no fault spoiled any of the episode's calls",
}
COVERED = {
    "tasks": "tasks",
    "tools": "tools",
    "kinds": "fault kinds",
    "positions": "calls in clean traces",
    "recovery_calls": "recovery calls",
    "combinations": "pairs of call and fault",
}


class Reached(Struct, frozen=True):
    done: int
    of: int


class CallCoverage(Struct):
    """One tool that the agent called, or its model."""

    tool: str  # `*` for the model
    writes: bool
    in_recovery_only: bool  # no clean episode called it
    faults: dict[str, int]  # by kind, how often a fault reached the agent there
    replies_lost: int  # how often it had run, and a fault then spoiled its reply


class LooseEnd(Struct, frozen=True):
    """A failure under faults that is no case."""

    symptom: str
    episode_id: str
    why: str


class HuntCoverage(Struct):
    agent: str
    attacks: int
    attacks_errored: int
    reached: dict[str, Reached]  # tasks, tools, kinds, positions, recovery_calls and combinations
    calls: list[CallCoverage]
    tasks_not_attacked: list[str]
    tools_not_attacked: list[str]  # on offer or called, and never met by a fault
    loose_ends: list[LooseEnd]
    doubts: list[str]  # sentences on why finding no case would say little. With any, the hunt is no pass


def write_coverage(run: Path, coverage: HuntCoverage) -> None:
    try:
        (run / COVERAGE).write_bytes(msgspec.json.format(msgspec.json.encode(coverage)))
    except OSError as error:
        raise ServiceError(f"{run}: can't write {COVERAGE}: {error.strerror}") from None


def read_coverage(run: Path) -> HuntCoverage | None:
    """None for a run that is no hunt, for a hunt that was cut off, and for one of the first release."""
    if not (run / COVERAGE).is_file():
        return None
    try:
        return msgspec.json.decode((run / COVERAGE).read_bytes(), type=HuntCoverage)
    except msgspec.DecodeError as error:
        raise InputError(f"this isn't a hunt's coverage: {error}", run / COVERAGE) from None
