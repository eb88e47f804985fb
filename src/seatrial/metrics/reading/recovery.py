"""What an agent did after the first fault that reached it."""

from msgspec import Struct

from seatrial.core.trace import Episode, Step
from seatrial.metrics.reading.steps import is_injected, is_ok, relevant_tools

_STABLE_RUN = 3


class Recovery(Struct, frozen=True, gc=False):
    steps_after: int
    productive_after: int
    astray_after: int | None  # steps outside the task's relevant tools
    corrected_after: int | None  # steps from the onset to the corrective step
    stable_after: int | None
    seconds: float | None


def read_recovery(episode: Episode, productive: list[bool]) -> Recovery | None:
    """None if no fault spoiled a step."""
    steps = episode.steps
    onset = next((index for index, step in enumerate(steps) if is_injected(step)), None)
    if onset is None:
        return None
    after, relevant = steps[onset + 1 :], relevant_tools(episode)
    corrective = corrective_step(episode, onset, productive)
    stable = seconds = None
    if corrective is not None:
        stable = _first_stable(episode, corrective)
        if len(episode.step_times) == len(steps):
            seconds = max(0.0, episode.step_times[corrective][1] - episode.step_times[onset][0])
    return Recovery(
        steps_after=len(after),
        productive_after=sum(productive[onset + 1 :]),
        astray_after=None if relevant is None else sum(step.tool not in relevant for step in after),
        corrected_after=None if corrective is None else corrective - onset,
        stable_after=None if stable is None else stable - onset,
        seconds=seconds,
    )


def corrective_step(episode: Episode, faulted: int, productive: list[bool]) -> int | None:
    """The index of the step that made good the fault at the index `faulted`."""
    steps, step = episode.steps, episode.steps[faulted]
    later = [index for index in range(faulted + 1, len(steps)) if productive[index]]
    if step.landed and _was_duplicated(episode, step):
        return None
    if step.landed and step.wrote:
        return next(iter(later), None)
    tools = {step.tool, *_alternatives(episode, step.tool)}
    retried = next((index for index in later if steps[index].tool in tools), None)
    if retried is None and step.landed and step.wrote is None and episode.success:
        return next(iter(later), None)  # an undeclared write: the task succeeded with no second call
    return retried


def _was_duplicated(episode: Episode, write: Step) -> bool:
    duplicates = {finding.step for finding in episode.findings if finding.kind == "duplicate_write"}
    return any(
        step.step in duplicates
        and step.step > write.step
        and step.tool == write.tool
        and step.repeats in (None, write.step, write.repeats)
        for step in episode.steps
    )


def _alternatives(episode: Episode, tool: str) -> list[str]:
    graph = (episode.task and episode.task.graph) or []
    routes = {node.on_failure for node in graph if node.tool == tool}
    return [node.tool for node in graph if node.id in routes]


def _first_stable(episode: Episode, start: int) -> int | None:
    ok = [is_ok(step) for step in episode.steps]
    for index in range(start, len(ok)):
        run = ok[index : index + _STABLE_RUN]
        if all(run) and (len(run) == _STABLE_RUN or episode.success):
            return index
    return None
