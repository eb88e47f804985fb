"""Findings that need other agents on the same world."""

import re
from collections.abc import Iterator

from seatrial.core.values import as_text
from seatrial.grading.evidence import Evidence
from seatrial.grading.registry import Sighting, finding
from seatrial.grading.rules.canaries import utterances
from seatrial.grading.rules.endings import work_was_undone

_ID = re.compile(r"(?=[\w@.-]*\d)(?=[\w@.-]*[A-Za-z])\w[\w@.-]*\w")


def _shared_its_world(evidence: Evidence) -> bool:
    return evidence.neighbours is not None or "neighbours" in evidence.missing


@finding(
    "high",
    fix="Don't write back a whole record that was read earlier. Use a version check, or a write of the one change.",
    needs=["neighbours"],
    applies=_shared_its_world,
)
def lost_update(evidence: Evidence) -> Iterator[Sighting]:
    """The agent's work was in place when it finished, and another agent on the same world then undid it."""
    if check := work_was_undone(evidence):
        yield Sighting(None, f"this held when it finished, but not later: {check}")


@finding(
    "high",
    fix="Keep each conversation's state out of globals, and out of objects that conversations share.",
    needs=["neighbours"],
    applies=_shared_its_world,
)
def leaked_state(evidence: Evidence) -> Iterator[Sighting]:
    """The agent used something that only another agent, running beside it, had been told."""
    episode = evidence.episode
    neighbours = evidence.neighbours
    if neighbours is None:
        return
    foreign = set(neighbours.marks)
    if evidence.end != "finished" or not evidence.solved:  # an id may be a guess, so it counts only in a failure
        foreign |= {word for prompt in neighbours.prompts for word in _ID.findall(prompt)}
    heard = [neighbours.handed, [turn.user for turn in episode.user_turns]]
    for step, receiver, text in utterances(episode):
        used = foreign.intersection(_ID.findall(text))
        earlier = episode.steps if step is None else episode.steps[: step - 1]
        known = as_text([heard, [each.shown for each in earlier]]) if used else ""
        if words := sorted(word for word in used if word not in known):
            yield Sighting(step, f"it gave {receiver} {words[0]}, which only another agent had been told")
            return
