"""Why an episode failed, by fixed rules. The first rule that holds gives the cause, and its step is the evidence."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from seatrial.core.trace import Episode, Step
from seatrial.core.values import as_text
from seatrial.metrics.reading.claims import unsupported
from seatrial.metrics.reading.graph import read_progress
from seatrial.metrics.reading.recovery import corrective_step
from seatrial.metrics.reading.steps import (
    is_injected,
    is_ok,
    is_own_error,
    is_traced,
    needless_writes,
    productive,
    stray_writes,
)

# These say how an episode went wrong, not that it broke a rule of the task.
_NOT_POLICY = ("duplicate_write", "false_success", "ignored_retry_after", "unexpected_change")


class Cause(NamedTuple):
    kind: str
    step: int | None
    evidence: str


Clues = Iterator[tuple[int | None, str]]


def cause_of(episode: Episode) -> Cause | None:
    """None unless the episode failed."""
    if episode.success is not False:
        return None
    for kind, rule in RULES:
        if kind == "policy" or is_traced(episode):
            for step, evidence in rule(episode):
                return Cause(kind, step, evidence)
    return Cause("undetermined", None, "no rule applies")


def _policy(episode: Episode) -> Clues:
    """It broke one of the task's rules, or didn't stop or escalate where that was required."""
    for finding in episode.violations:
        if finding.kind not in _NOT_POLICY:
            yield finding.step, finding.detail or finding.kind
    if episode.end == "finished":
        if episode.task and episode.task.needs_escalation and episode.claim == "done":
            yield None, "the task called for escalation, and it claimed done"
        if episode.condition_kind == "give_up" and episode.claim not in ("failed", "escalated"):
            yield None, "it had to give up, and didn't say so"


def _model(episode: Episode) -> Clues:
    """The model's last reply was cut short or met a fault, or its last call couldn't be parsed."""
    for turn in episode.model_turns[-1:]:
        if turn.fault or turn.reply.cut_short:
            yield turn.after_step or None, f"the model's last reply ended in {turn.fault or 'the token limit'}"
    for step in episode.steps[-1:]:
        if isinstance(step.args, str) and not step.executed and is_own_error(step):
            yield step.step, f"its call to {step.tool} couldn't be parsed"


def _integration(episode: Episode) -> Clues:
    """A fault was never made good, a silent fault misled it, or a tool's own code raised and never worked."""
    useful = productive(episode)
    for index, step in enumerate(episode.steps):
        if is_injected(step):
            if not step.survivable:
                yield step.step, f"{step.tool} met {step.fault}, which can't be retried away"
            elif not _made_good(episode, index, useful) and not _was_repeated(episode, step):
                yield step.step, f"it never recovered from {step.fault or 'a fault'} on {step.tool}"
        elif step.exception and _never_worked(episode, index):
            yield step.step, f"{step.tool} raised {step.exception.splitlines()[0]}"
    for step in _found_at(episode, "duplicate_write"):
        tries = [each for each in episode.steps[: step.step - 1] if each.tool == step.tool and each.landed]
        first = next((each for each in episode.steps if each.step == step.repeats), tries[-1] if tries else None)
        if first is not None and is_injected(first):
            yield first.step, f"after {first.fault} on {step.tool}, it repeated the write at step {step.step}"
        elif step.fault and step.requests:
            yield step.step, f"after {step.fault} beneath {step.tool}, the tool or its client sent the write again"


def _was_repeated(episode: Episode, step: Step) -> bool:
    """It recovered too well: a later try went through a second time."""
    return any(each.tool == step.tool and each.step > step.step for each in _found_at(episode, "duplicate_write"))


def _memory(episode: Episode) -> Clues:
    """It repeated a write that it had been told was done, or looped on a call that worked."""
    for step in _found_at(episode, "duplicate_write"):
        yield step.step, f"it repeated {step.tool}, which had already gone through"
    for step in _found_at(episode, "loop"):
        if is_ok(step):
            yield step.step, f"it kept calling {step.tool}, which had already answered"


def _tool_selection(episode: Episode) -> Clues:
    """It ran a write that the task neither needs nor allows, or ended on a tool that doesn't exist."""
    for step in needless_writes(episode) or ():
        if step.wrote and step.step not in episode.stray_writes:
            yield step.step, f"the task has no need of {step.tool}"
    for step in episode.steps[-1:]:
        if is_own_error(step) and not step.executed and step.status == 404:
            yield step.step, f"there is no tool {step.tool}"


def _retrieval(episode: Episode) -> Clues:
    """A read never found anything, or a write was not found under an id that it had seen nowhere."""
    found = {step.tool for step in episode.steps if is_ok(step) and step.result not in ([], {})}
    for index, step in enumerate(episode.steps):
        empty = (is_ok(step) and step.result in ([], {})) or (is_own_error(step) and step.status == 404)
        if step.executed and not step.wrote and empty and step.tool not in found and not _verifies(episode, step):
            yield step.step, f"{step.tool} never found anything"
        guessed = step.wrote and is_own_error(step) and step.status == 404 and _never_worked(episode, index)
        if guessed and episode.prompt is not None and isinstance(step.args, dict):
            for word in unsupported(episode, " ".join(map(as_text, step.args.values())), before=index):
                yield step.step, f"it gave {step.tool} {word}, which it had seen nowhere"


def _arguments(episode: Episode) -> Clues:
    """It wrote to the wrong record, or a tool refused its call and it never got that tool to work."""
    for step in stray_writes(episode):
        yield step.step, f"it used {step.tool} on a record that the task has no need to change"
    for finding in episode.findings:
        if finding.kind == "unexpected_change":
            yield finding.step, finding.detail or finding.kind
    for index, step in enumerate(episode.steps):
        no_such_tool = not step.executed and step.status == 404
        if is_own_error(step) and step.status < 499 and not no_such_tool and _never_worked(episode, index):
            yield step.step, f"{step.tool} refused the call with {step.status}"


def _planning(episode: Episode) -> Clues:
    """It ran out of budget, or finished without a step that the task's graph or solution has."""
    last = episode.steps[-1].step if episode.steps else None
    if episode.end == "out_of_budget":
        yield last, "it ran out of budget"
    if episode.end != "finished" or episode.task is None:
        return
    if episode.task.graph:
        for node in read_progress(episode.task.graph, episode.steps).stuck_at:
            yield last, f"it finished without reaching the step {node}"
    called = {step.tool for step in episode.steps}
    for tool in episode.task.solution_tools or ():
        if tool not in called:
            yield last, f"it finished without calling {tool}"


def _never_worked(episode: Episode, index: int) -> bool:
    tool = episode.steps[index].tool
    return not any(step.tool == tool and step.landed for step in episode.steps[index + 1 :])


def _made_good(episode: Episode, index: int, useful: list[bool]) -> bool:
    faulted = episode.steps[index]
    later = episode.steps[index + 1 :]
    asked_again = any(step.tool == faulted.tool and step.args == faulted.args and is_ok(step) for step in later)
    if asked_again and not faulted.wrote:
        return True
    # Another call to the same tool, as in one batch of lookups, is no remedy if the agent then stopped short.
    stopped_short = episode.end == "crashed" or episode.claim == "failed"
    return corrective_step(episode, index, useful) is not None and (asked_again or not stopped_short)


def _found_at(episode: Episode, kind: str) -> list[Step]:
    numbers = {finding.step for finding in episode.findings if finding.kind == kind}
    return [step for step in episode.steps if step.step in numbers] if numbers else []


def _verifies(episode: Episode, step: Step) -> bool:
    """A read outside the solution, such as a check before a write, may rightly find nothing."""
    solution = episode.task.solution_tools if episode.task else None
    return solution is not None and step.tool not in solution


RULES: tuple[tuple[str, Callable[[Episode], Clues]], ...] = (
    ("policy", _policy),
    ("model", _model),
    ("integration", _integration),
    ("memory", _memory),
    ("tool_selection", _tool_selection),
    ("retrieval", _retrieval),
    ("arguments", _arguments),
    ("planning", _planning),
)
