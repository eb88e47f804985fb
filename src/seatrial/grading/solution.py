"""How often a task's own solution takes an action, so that a repeat which the task asks for isn't a duplicate."""

from collections.abc import Mapping, Sequence
from typing import Any

from seatrial.core.errors import ToolError
from seatrial.core.task import Task, references, resolve
from seatrial.core.trace import Step
from seatrial.core.values import json_copy
from seatrial.core.world import Tool, WorldProtocol


async def solution_calls(task: Task, world: WorldProtocol) -> list[tuple[str, dict[str, Any]]]:
    """The solution's calls. Their `$from` arguments are filled in, if the solution can be run without harm."""
    written = [(step.tool or "", step.args) for step in task.solution_calls]
    return written if len({tool for tool, _ in written}) == len(written) else await played_calls(task, world)


async def played_calls(task: Task, world: WorldProtocol) -> list[tuple[str, dict[str, Any]]]:
    """Runs the solution on a fresh state to fill them in. Where it can't, they stay as written."""
    written = [(step.tool or "", step.args) for step in task.solution_calls]
    if not world.self_contained(task):
        return written
    calls, results = [], list[Any]()
    async with world.open(task) as session:
        try:
            for step in task.solution:
                if step.tool is None or step.tool not in world.tools:  # or it goes to a person
                    results.append(None)
                    continue
                calls.append((step.tool, resolve(step.args, results)))
                results.append(
                    json_copy(await session.call(step.tool, world.tools[step.tool].bind(json_copy(calls[-1][1]))))
                )
        except Exception:  # a solution that breaks is for `check` to report, and must not cost an episode its verdict
            return written
    return calls


def times_needed(step: Step, calls: Sequence[tuple[str, dict[str, Any]]], tools: Mapping[str, Tool]) -> int:
    tool = tools[step.tool]
    action = tool.action(tool.bind(json_copy(step.args)))
    count = 0
    for name, args in calls:
        if name == step.tool:
            # An argument that is still a reference could be anything, so it is given the benefit of the doubt.
            filled = {key: step.args.get(key) if any(references(value)) else value for key, value in args.items()}
            try:
                count += tool.action(tool.bind(json_copy(filled))) == action
            except ToolError:
                continue
    return count
