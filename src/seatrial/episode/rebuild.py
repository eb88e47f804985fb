"""Brings a fresh world to the state that an episode left, by running its executed steps again."""

from collections.abc import Mapping, Sequence

from seatrial.core.contract import TO_A_PERSON
from seatrial.core.task import CODE_EXECUTOR
from seatrial.core.trace import Step, in_order_run
from seatrial.core.world import Session, Tool
from seatrial.episode.tools.executor import Executor, WriteWatcher


async def rebuild(
    session: Session, tools: Mapping[str, Tool], steps: Sequence[Step], watchers: Sequence[WriteWatcher] = ()
) -> str | None:
    """Returns why the rebuilt state can't be trusted, if it can't. Otherwise it also works out each repeat afresh."""
    executor = Executor(session, tools, watchers=watchers)
    again = {}
    for step in in_order_run(steps):
        if not step.executed or (step.tool in (*TO_A_PERSON, CODE_EXECUTOR) and step.tool not in tools):
            continue
        if step.tool not in tools:
            return f"the world has no tool {step.tool!r} any more"
        rerun = Step(step.step, step.tool, step.args, wrote=tools[step.tool].writes)
        again[step.step] = rerun
        await executor.run(rerun)
        # A read may differ harmlessly, as one that tells the time does.
        if (rerun.true_status, rerun.result) != (step.true_status, step.result) and {rerun.wrote, step.wrote} != {
            False
        }:
            return f"step {step.step} ({step.tool}) gave another result when it was run again"
        if step.redelivered:
            await executor.run_again(rerun)
    for step in steps:
        if step.step in again:
            step.wrote = again[step.step].wrote
            step.repeats = again[step.step].repeats
            step.changed = again[step.step].changed
            if step.effects is None:  # it was stored before effects were
                step.effects = again[step.step].effects
    return None
