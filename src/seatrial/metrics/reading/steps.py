"""What a single step was, in the words that the process and recovery metrics use."""

from collections import Counter
from collections.abc import Sequence

from seatrial.core.contract import TO_A_PERSON
from seatrial.core.trace import UNKNOWN_STATUS, Episode, Step
from seatrial.core.values import canonical


def is_traced(episode: Episode) -> bool:
    """Whether the steps say how each call went. An imported list of tool names doesn't, nor do a model's messages."""
    if not episode.statuses_logged or any(step.status == UNKNOWN_STATUS for step in episode.steps):
        return False
    return episode.faults_planned is not None or any(
        step.args is not None or step.shown is not None or step.result is not None or step.status != 200 or step.fault
        for step in episode.steps
    )


def is_injected(step: Step) -> bool:
    """A fault spoiled it. An imported log may name the fault and not say that it spoiled the reply."""
    return step.spoiled or (step.fault is not None and (step.status >= 400 or step.shown != step.result))


def is_ok(step: Step) -> bool:
    return UNKNOWN_STATUS < step.status < 400 and not is_injected(step)


def is_own_error(step: Step) -> bool:
    return step.status >= 400 and not is_injected(step)


def failed_calls(episode: Episode) -> list[Step]:
    """Its own errors. In an episode that succeeded, "not found" was the answer to a look, and no failure."""
    errors = filter(is_own_error, episode.steps)
    return [step for step in errors if not (step.status == 404 and episode.success)]


def productive(episode: Episode) -> list[bool]:
    """For each step: it was ok, had no violation, and differs from every earlier ok step."""
    violating = {finding.step for finding in episode.violations}
    calls = Counter(step.tool for step in episode.steps)
    seen: set[bytes] = set()
    flags = []
    for step in episode.steps:
        new = is_ok(step)
        if new and calls[step.tool] > 1:
            key = canonical([step.tool, step.args, step.result])
            new = key not in seen
            seen.add(key)
        flags.append(new and step.step not in violating)
    return flags


def repeats_a_call(steps: Sequence[Step]) -> bool:
    calls = Counter(step.tool for step in steps)
    keys = [canonical([step.tool, step.args]) for step in steps if calls[step.tool] > 1]
    return len(set(keys)) < len(keys)


def relevant_tools(episode: Episode) -> frozenset[str] | None:
    """None when the task declares none."""
    if episode.task is None or episode.task.relevant_tools is None:
        return None
    met = [tool for change in episode.changes if change.told_after is not None for tool in change.added]
    return frozenset((*episode.task.relevant_tools, *TO_A_PERSON, *met))


def needless_writes(episode: Episode) -> list[Step] | None:
    """The steps that ran, or may have run, a write that the task neither needs nor allows."""
    relevant = relevant_tools(episode)
    if episode.task is None or relevant is None:
        return None
    allowed = relevant.union(episode.task.allowed_tools or ())
    wrong = {finding.step for finding in episode.findings if finding.kind == "forbidden_tool"}
    wrong.update(step.step for step in stray_writes(episode))
    writes = (step for step in episode.steps if step.landed and step.wrote is not False)
    return [step for step in writes if step.tool not in allowed or step.step in wrong]


def stray_writes(episode: Episode) -> list[Step]:
    """Those with the right tool and the wrong record, unless the task's contract allows the tool."""
    allowed = (episode.task and episode.task.allowed_tools) or ()
    return [step for step in episode.steps if step.step in episode.stray_writes and step.tool not in allowed]
