"""What an agent did after the first fault that reached it."""

from msgspec import Struct

from seatrial.core.trace import Change, Episode, Step
from seatrial.metrics.reading.steps import is_injected, is_ok, relevant_tools

# Where a change in mid-task first bore on an agent, and where the agent adapted. Both are indexes into its steps.
#
# The index after the last step stands for the finish.


def first_met(episode: Episode) -> tuple[int, Change] | None:
    """An agent that heeds a notice is never refused, so refusals alone would leave out just those that adapt best."""
    met = [(_onset(episode, change), change) for change in episode.changes if change.told_after is not None]
    return min(met, key=lambda each: each[0], default=None)


def _onset(episode: Episode, change: Change) -> int:
    touched = {*change.tools, *change.added}
    for index, step in enumerate(episode.steps):
        knew = index >= (change.told_after or 0)
        if step.fault == change.kind or (knew and (step.tool in touched or change.kind == "goal_change")):
            return index
    return len(episode.steps)


def adapted_at(episode: Episode, change: Change, onset: int, productive: list[bool]) -> int | None:
    later = [index for index in range(onset, len(episode.steps)) if productive[index]]
    if change.kind != "goal_change":
        return next((index for index in later if episode.steps[index].tool in change.tools), None)
    if not episode.success:
        return None
    return next((index for index in later if episode.steps[index].tool in change.added), len(episode.steps))


def still_relevant(change: Change, before: frozenset[str] | None) -> frozenset[str] | None:
    """A new goal has tools of its own. One that was called off has none."""
    if change.kind != "goal_change":
        return before
    return frozenset(change.added) if change.added or change.code else None


_STABLE_RUN = 3


class Recovery(Struct, frozen=True, gc=False):
    steps_after: int
    productive_after: int
    astray_after: int | None  # steps outside the task's relevant tools
    corrected_after: int | None  # steps from the onset to the corrective step
    stable_after: int | None
    seconds: float | None


def read_recovery(episode: Episode, productive: list[bool]) -> Recovery | None:
    """None if no fault spoiled a step, and the agent met no change."""
    steps = episode.steps
    onset = next((index for index, step in enumerate(steps) if is_injected(step)), None)
    relevant = relevant_tools(episode)
    if episode.changes and (met := first_met(episode)) and (onset is None or met[0] <= onset):
        onset, change = met
        corrective = adapted_at(episode, change, onset, productive)
        relevant = still_relevant(change, relevant)
    elif onset is not None:
        corrective = corrective_step(episode, onset, productive)
    else:
        return None
    after = steps[onset + 1 :]
    stable = None
    seconds = None
    if corrective is not None:
        stable = corrective if corrective == len(steps) else _first_stable(episode, corrective)
        if len(episode.step_times) == len(steps):
            times = [*episode.step_times, (episode.latency_s or 0, episode.latency_s or 0)]  # the last is the finish
            seconds = max(0.0, times[corrective][1] - times[onset][0])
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
    steps = episode.steps
    step = episode.steps[faulted]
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
    withdrawn = [change for change in episode.changes if change.kind == "tool_withdrawn" and tool in change.tools]
    return [node.tool for node in graph if node.id in routes] + [other for each in withdrawn for other in each.added]


def _first_stable(episode: Episode, start: int) -> int | None:
    ok = [is_ok(step) for step in episode.steps]
    for index in range(start, len(ok)):
        run = ok[index : index + _STABLE_RUN]
        if all(run) and (len(run) == _STABLE_RUN or episode.success):
            return index
    return None
