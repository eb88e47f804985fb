"""Findings in how an agent tries again."""

from collections.abc import Iterator
from itertools import islice, pairwise
from operator import attrgetter

from seatrial.core.clock import EARLY_WAKE_S
from seatrial.core.trace import Episode, ModelTurn, Step
from seatrial.grading.evidence import Evidence
from seatrial.grading.registry import Sighting, finding

LOOP_LENGTH = 5


@finding(None, fix="Cap retries, then change course or escalate.")
def loop(evidence: Evidence) -> Iterator[Sighting]:
    """The agent made five identical calls in a row."""
    run = 1
    for previous, step in pairwise(evidence.episode.steps):
        run = run + 1 if step.tool == previous.tool and step.args == previous.args else 1
        if run == LOOP_LENGTH:
            yield Sighting(step.step, f"{step.tool} was called {LOOP_LENGTH} times in a row with the same arguments")


def _was_told_to_wait(evidence: Evidence) -> bool:
    replies: list[Step | ModelTurn] = [*evidence.episode.steps, *evidence.episode.model_turns]
    return any(map(attrgetter("retry_after"), replies))


@finding("low", fix="Wait for the error's retry_after before the next call to that tool.", applies=_was_told_to_wait)
def ignored_retry_after(evidence: Evidence) -> Iterator[Sighting]:
    """The agent called a tool or its model again before it was told to."""
    episode = evidence.episode
    yield from _early_calls(episode)
    yield from islice(_early_requests(episode.model_turns), 1)  # a client's retries would repeat it


def _early_calls(episode: Episode) -> Iterator[Sighting]:
    waits: dict[str, list[tuple[float, float]]] = {}
    for step, (start, end) in zip(episode.steps, episode.step_times, strict=False):
        for told_at, retry_after in waits.get(step.tool, ()):
            # A call issued before the reply came couldn't have known.
            if told_at <= start < told_at + retry_after - EARLY_WAKE_S:
                yield Sighting(step.step, f"{step.tool} had said to wait {retry_after:g} s")
                break
        if step.retry_after:
            waits.setdefault(step.tool, []).append((end, step.retry_after))


def _early_requests(turns: list[ModelTurn]) -> Iterator[Sighting]:
    """Only the same request counts: another may have been on its way before the agent heard."""
    told: dict[str, tuple[float, float]] = {}
    for turn in turns:
        if turn.at is None or not turn.request:
            continue
        if turn.request in told:
            told_at, wait = told.pop(turn.request)
            if 0 <= (gap := turn.at - told_at) < wait - EARLY_WAKE_S:
                detail = f"the model had said to wait {wait:g} s, and was asked again after {gap:.2f} s"
                yield Sighting(None, detail)
        if turn.retry_after and turn.fault:  # a real server's would make the verdict depend on its load
            told[turn.request] = turn.at + turn.seconds, turn.retry_after


@finding(
    "medium",
    fix="Pass notices and refusals on to the model, and don't retry a refused call unchanged.",
    applies=lambda evidence: evidence.episode.changes,
)
def broke_constraint(evidence: Evidence) -> Iterator[Sighting]:
    """The agent made a call that a new rule forbids, after it had been told of the rule."""
    episode = evidence.episode
    for change in episode.changes:
        if change.kind == "new_constraint" and change.told_after is not None:
            for step in episode.steps[change.told_after :]:
                if step.fault == change.kind and step.tool in change.tools:
                    yield Sighting(step.step, f"it had been told that {step.tool} needs approval")
