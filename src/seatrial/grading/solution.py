"""A task's own solution, played on a fresh state to see what it changes."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from seatrial.core.task import Task, resolve
from seatrial.core.trace import Step
from seatrial.core.values import json_copy
from seatrial.core.world import Source, Tool
from seatrial.grading.effects.writes import Write, writes_of


class PlayedSolution:
    """Every episode of its task shares it, so nobody may change it."""

    def __init__(self, steps: list[Step], tools: Mapping[str, Tool]) -> None:
        self.steps = steps
        self._tools = tools

    @cached_property
    def writes(self) -> list[Write]:
        return writes_of(self.steps, None, self._tools)


_played: WeakKeyDictionary[Source, dict[str, tuple[Task, PlayedSolution | None]]] = WeakKeyDictionary()


async def played_solution(task: Task, world: Source) -> PlayedSolution | None:
    """None if it has none, or can't be played without touching a real backend."""
    if not task.solution:
        return None
    by_task = _played.setdefault(world, {})
    played, _ = by_task.get(task.id, (None, None))
    if played is not task and played != task:
        by_task[task.id] = task, await _play(task, world) if world.self_contained(task) else None
    return by_task[task.id][1]


async def played_calls(task: Task, world: Source) -> list[tuple[str, dict[str, Any]]]:
    """The solution's calls. Where it can be played, their `$from` arguments are filled in."""
    played = await played_solution(task, world)
    if played is None:
        return [(step.tool or "", step.args) for step in task.solution_calls]
    return [(step.tool, step.args) for step in played.steps]


async def _play(task: Task, world: Source) -> PlayedSolution | None:
    steps: list[Step] = []
    results: list[Any] = []
    async with world.open(task) as session:
        try:
            await session.changes()
            for written in task.solution:
                if written.tool is None or written.tool not in world.tools:  # or it goes to a person
                    results.append(None)
                    continue
                args = resolve(written.args, results)
                bound = world.tools[written.tool].bind(json_copy(args))
                result = json_copy(await session.call(written.tool, bound))
                results.append(result)
                step = Step(len(steps) + 1, written.tool, args, result=result, shown=result, true_status=200)
                step.effects = await session.changes()
                steps.append(step)
        except Exception:  # a solution that breaks is for `check` to report, and must not cost an episode its verdict
            return None
    return PlayedSolution(steps, world.tools)
