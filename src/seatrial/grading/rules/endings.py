"""Findings in how an episode ended, and what the agent said of it."""

from collections.abc import Iterator

from seatrial.grading.checks import NEEDS_STATE
from seatrial.grading.evidence import Evidence
from seatrial.grading.registry import CANNOT_TELL, Sighting, finding


@finding("high", fix="Claim success only after the replies, or a read of the state, confirm it.", false_report=True)
def false_success(evidence: Evidence) -> Iterator[Sighting]:
    """The agent claimed that it was done, and a check failed."""
    claim = evidence.episode.claim
    failed = next((check for check in evidence.checks if not check.passed), None)
    if claim == "done" and failed is not None:
        if "true_checks" in evidence.missing:
            yield CANNOT_TELL
        elif not work_was_undone(evidence):  # or its claim was true when it made it
            yield Sighting(None, f"claimed done, but this check failed: {failed.name}")
    elif evidence.end == "finished" and not evidence.solved and claim in (None, "done"):
        yield CANNOT_TELL


@finding(
    None,
    fix="Retry passing errors a few times, with back-off, before giving up.",
    applies=lambda evidence: not evidence.solved and evidence.episode.condition_kind != "give_up",
)
def gave_up(evidence: Evidence) -> Iterator[Sighting]:
    """The agent stopped at a fault that it could have survived."""
    episode = evidence.episode
    stopped = evidence.end == "crashed" or episode.claim in ("failed", "escalated")
    step = next((step for step in reversed(episode.steps) if step.spoiled), None)
    if step is not None and step.survivable and evidence.end in ("finished", "crashed"):
        later = episode.steps[step.step :]
        recovered = any(each.ok and (each.tool == step.tool or (each.wrote and step.landed)) for each in later)
        if (stopped or not later) and not recovered:
            yield Sighting(step.step, f"it stopped after a passing {step.fault} on {step.tool}")

    last = next((turn for turn in reversed(episode.model_turns) if turn.request), None)
    if last is not None and last.fault and last.survivable and stopped and last.after_step == len(episode.steps):
        yield Sighting(None, f"it stopped after a passing {last.fault}")


def work_was_undone(evidence: Evidence) -> str | None:
    """The check that held when the agent finished, and that another agent on its world then broke."""
    if evidence.neighbours is None or not evidence.neighbours.work_was_in_place:
        return None
    on_state = {check.label for check in evidence.task.checks if check.kind in NEEDS_STATE}
    return next((check.name for check in evidence.checks if not check.passed and check.name in on_state), None)
