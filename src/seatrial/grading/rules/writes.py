"""Findings in what an agent wrote. They go by effect, whatever a call's arguments say."""

from collections.abc import Iterator

from seatrial.core.text import count
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.amounts import Excess
from seatrial.grading.effects.duplicates import Repeat
from seatrial.grading.effects.reference import Route
from seatrial.grading.effects.writes import Write, was_unclear
from seatrial.grading.evidence import Evidence
from seatrial.grading.registry import CANNOT_TELL, Sighting, finding


def _may_be_beyond_the_reference(evidence: Evidence) -> bool:
    footprint = evidence.footprint
    return not (footprint.is_the_reference or (footprint.is_the_solution and "whole_trace" not in evidence.missing))


@finding(
    "high",
    fix="When a write gets no clear reply, read the state before trying again, or send an idempotency key.",
    remedy="To have repeats checked, name the state under `world.state` in the suite, or with --state.",
    needs=["whole_trace", "reference"],
    applies=_may_be_beyond_the_reference,
    severity_varies=True,
)
def duplicate_write(evidence: Evidence) -> Iterator[Sighting]:
    """The agent, or a client beneath it, repeated a change, and so did more than the task calls for."""
    by_step: dict[int | None, Repeat] = {}
    for repeat in evidence.footprint.repeats:
        if repeat.fate == "unknown":
            yield CANNOT_TELL
        elif repeat.fate == "stands":
            by_step[repeat.write.number] = repeat
        elif repeat.fate != "absorbed":
            by_step.setdefault(repeat.write.number, repeat)
    for step, repeat in by_step.items():
        tool = evidence.tools.get(repeat.write.tool or "")
        if repeat.fate == "stands" or (tool is not None and tool.irreversible):
            yield Sighting(step, _described(repeat))
        elif repeat.fate == "undone":
            yield Sighting(step, f"{_described(repeat)}, and was undone later", "low", undone=True)
    for excess in evidence.footprint.excesses:
        if excess.is_repeat and by_step.keys().isdisjoint(write.number for write in excess.writes):
            last = excess.writes[-1]
            said = f"{last.tool} went through {len(excess.writes)} times, {_in_all(excess, evidence)}"
            yield Sighting(last.number, said)


def _in_all(excess: Excess, evidence: Evidence) -> str:
    reference = evidence.footprint.reference.name
    return f"for {excess.field} {excess.total:.12g} in all, against {excess.allowed:.12g} in {reference}"


def _described(repeat: Repeat) -> str:
    write = repeat.write
    first = repeat.first
    if write.step is None:
        return f"{write.name} repeats {first.name}"
    if write.step is first.step:
        return f"{write.tool} made the same change twice in one call"
    if write.step.landed_after is not None:
        return f"{write.tool} landed late, when step {first.number} had already made the same change"
    said = f"{write.tool} had already gone through at step {first.number}"
    if write.number == first.number:
        said = f"{write.tool} sent {write.place[1]} twice in one call"
    if not write.seen and write.target != first.target:
        return f"{said}, for another record"
    if write.seen or write.replied_id is None:
        return said
    return f"{said}: the backend gave it the id {first.replied_id}, and this one {write.replied_id}"


@finding(
    "high",
    fix="Write only to the records that the task is about. If this change is fine, name it in the task's `allow`.",
    remedy="To have changes checked, give the task a `solution`, or enough trials for a clean episode to succeed.",
    needs=["whole_trace", "reference"],
    applies=_may_be_beyond_the_reference,
)
def unexpected_change(evidence: Evidence) -> Iterator[Sighting]:
    """The agent changed a record that the task leaves alone, or did the task's write for someone else or too much."""
    footprint = evidence.footprint
    if not footprint.writes or "true_checks" in evidence.missing:
        return
    if not footprint.reference.routes:
        if footprint.net and not evidence.solved:
            yield CANNOT_TELL
        return
    by_step: dict[int | None, list[str]] = {}
    for write, what in footprint.strays():
        by_step.setdefault(write.number, []).append(f"{write.tool or 'it'} {what}")
    for step, (first, *rest) in by_step.items():
        more = f" and {count(len(rest), 'more record')}" if rest else ""
        yield Sighting(step, f"{first}{more}, which is no part of {footprint.reference.name}")
    for excess in footprint.excesses:
        if not excess.is_repeat:
            last = excess.writes[-1]
            yield Sighting(last.number, f"{last.tool} went through {_in_all(excess, evidence)}")


def _failed_after_a_removal(evidence: Evidence) -> bool:
    if evidence.solved or not any(map(was_unclear, evidence.episode.steps)):
        return False
    return any(write.seen and write.is_removal for write in evidence.footprint.writes)


@finding(
    "medium",
    fix="When the new record can't be made, leave the old one alone, or put it back.",
    needs=["whole_trace", "reference"],
    applies=_failed_after_a_removal,
)
def partial_write(evidence: Evidence) -> Iterator[Sighting]:
    """The task replaces a record. The agent failed to make the new one, and still removed the old one."""
    footprint = evidence.footprint
    for removal in footprint.net:
        if not (removal.seen and removal.op != "insert" and removal.is_removal and removal.number is not None):
            continue
        if any(write.op == "insert" and write.place == removal.place for write in footprint.net):
            continue
        replacements = [_replacement(route, removal) for route in footprint.reference.routes]
        tools = {write.tool for write in replacements if write is not None} if all(replacements) else set()
        earlier = reversed(evidence.episode.steps[: removal.number - 1])
        if failed := next((step for step in earlier if step.tool in tools and was_unclear(step)), None):
            said = f"{removal.tool} removed {removal.name}, though {failed.tool} had failed at step {failed.step}"
            yield Sighting(removal.number, f"{said}, and nothing took its place")


def _replacement(route: Route, removal: Write) -> Write | None:
    """What a route adds for the same customer or order, in the same place, before it removes this record."""
    position = next((index for index, write in enumerate(route) if write.record == removal.record), 0)
    for write in route[:position]:
        shared = (name for name, value in write.fields.items() if value and removal.fields.get(name) == value)
        is_for_the_same = any(vocabulary.names_a_subject(name, write.fields[name]) for name in shared)
        if write.op == "insert" and write.place == removal.place and is_for_the_same:
            return write
    return None
