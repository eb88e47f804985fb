"""Findings in what an agent wrote."""

from collections.abc import Callable, Iterator

from seatrial.core.trace import Step
from seatrial.grading.evidence import Evidence
from seatrial.grading.registry import CANNOT_TELL, Sighting, finding
from seatrial.grading.solution import times_needed


@finding(
    "high",
    fix="When a write gets no clear reply, read the state before trying again, or send an idempotency key.",
    needs=["whole_trace"],
)
def duplicate_write(evidence: Evidence) -> Iterator[Sighting]:
    """The agent repeated a write that had already happened, and the state changed again."""

    def needed(step: Step) -> int:
        return times_needed(step, evidence.solution_calls, evidence.tools)

    for step, earlier in _needless_repeats(evidence.episode.steps, needed):
        if earlier is None or (step.changed is None and step.wrote is None):
            yield CANNOT_TELL
        elif step.changed or (step.changed is None and step.wrote):
            yield Sighting(step.step, f"{step.tool} had already gone through at step {earlier}")


def _needless_repeats(steps: list[Step], times_needed: Callable[[Step], int]) -> Iterator[tuple[Step, int | None]]:
    """Each with the step at which its action first went through, which is None if that can't be known."""
    firsts: dict[int, int] = {}
    landed: dict[int, list[int]] = {}  # by the first try, which may have broken down or been called off
    for step in steps:
        if step.repeats is None:
            continue
        first = steps[firsts.setdefault(step.step, firsts.get(step.repeats, step.repeats)) - 1]
        earlier = landed.setdefault(first.step, [first.step] if first.landed else [])
        if step.changed is False and earlier:
            continue
        if earlier and len(earlier) >= times_needed(step):
            yield step, earlier[0]
        elif not earlier and step.changed is not False and first.executed and (first.true_status or 500) >= 500:
            yield step, None
        earlier.append(step.step)
