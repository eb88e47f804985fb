"""Runs tools on the world, and writes down what really happened. It knows nothing of what the agent is told."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from seatrial.core.errors import ServiceError, ToolError, describe
from seatrial.core.trace import Step
from seatrial.core.values import json_copy
from seatrial.core.world import Session, Tool
from seatrial.episode.lifecycle import EpisodeOver
from seatrial.episode.tools.pipeline import ToolReply, ToolRequest
from seatrial.faults.errors import INTERNAL_ERROR
from seatrial.faults.registry import DryRun, ToolResult

WriteWatcher = Callable[[Step], Awaitable[None]]
"""Awaited after each call that may have written, before the agent hears of it."""


@dataclass(slots=True)
class _Running:
    """A call in flight that may write."""

    action: object
    overlapped: bool = False  # another action ran beside it, so a change of state may be that one's


class Executor:
    """It fills in a step's true side, and nothing that the agent is told.

    It remembers each action that may have written, so that a repeat is known as one. What it remembers belongs to one
    session.
    """

    def __init__(
        self,
        session: Session,
        tools: Mapping[str, Tool],
        keeps_history: bool = False,
        watchers: Sequence[WriteWatcher] = (),
    ) -> None:
        self.tools = tools
        self._keeps_history = keeps_history
        self._watchers = watchers
        self.switch_to(session)

    def switch_to(self, session: Session) -> None:
        self.session = session
        self._before_last_change: Session | None = None
        self._writes: dict[tuple[str, bytes], list[int]] = {}
        self._seen_to_act: set[str] = set()  # external tools whose effect has shown in the state
        self._running: dict[int, _Running] = {}

    async def execute(self, request: ToolRequest) -> ToolReply:
        error = await self.run(request.step)
        return ToolReply(request.step.result, error)

    async def run(self, step: Step) -> ToolError | None:
        """Fills in the step's true side, and returns the true error if there was one."""
        tool = self.tools[step.tool]
        try:
            bound = tool.bind(json_copy(step.args))
        except ToolError as error:
            return _failed(step, error)
        harmless = tool.writes is False or tool.idempotent
        action = None if harmless else tool.action(bound)
        same_action = [] if action is None else self._writes.setdefault(action, [])
        earlier = same_action[0] if same_action else None
        same_action.append(step.step)  # before it runs, so that identical calls in parallel see each other
        unproven = tool.external and not harmless and step.tool not in self._seen_to_act
        looks = earlier is not None or self._keeps_history or unproven

        running = self._start(step, tool, action)
        try:
            before = await self.session.snapshot() if looks else None
            copy = self.session.fork() if self._keeps_history else None
            step.executed = True
            failure = await _call(self.session, step, tool, bound)
            wrote = None if tool.external or tool.run else self.session.wrote
            after = await self.session.snapshot() if looks else None
        finally:
            self._running.pop(step.step, None)

        if step.wrote is None and failure is None:
            step.wrote = wrote
        # Outside a transaction, a tool may write and then break down.
        if wrote is False or (failure is not None and failure.status < 500):
            same_action.remove(step.step)
        changed = None if before is None or after is None else before != after
        if changed and copy is not None:
            self._before_last_change = copy
        if unproven and before != after and not running.overlapped:
            self._seen_to_act.add(step.tool)
        elif unproven or (changed and running.overlapped):
            changed = None
        if earlier is not None and failure is None:
            step.repeats, step.changed = earlier, changed
        if wrote or step.wrote is not False:
            for watcher in self._watchers:
                await watcher(step)
        return failure

    def _start(self, step: Step, tool: Tool, action: object) -> _Running:
        running = _Running(action)
        if tool.writes is not False:
            for other in self._running.values():
                if other.action != action or action is None:
                    running.overlapped = other.overlapped = True
            self._running[step.step] = running
        return running

    async def run_again(self, step: Step) -> bool:
        """Delivers a write a second time, which is not the agent's repeat. Says whether the step was a write."""
        if step.wrote is False:
            return False
        before = await self.session.snapshot()
        tool = self.tools[step.tool]
        await _call(self.session, Step(step.step, step.tool), tool, tool.bind(json_copy(step.args)))
        step.redelivered = True
        for watcher in self._watchers:
            await watcher(step)
        return bool(step.wrote) or before != await self.session.snapshot()

    async def run_on_copy(self, step: Step, stale: bool) -> DryRun | None:
        """Runs a call on a copy of the state, or of the state before its last change if there has been one."""
        source = self._before_last_change if stale else self.session
        if source is None:
            return None
        copy = Executor(source.fork(), self.tools)
        trial, before = Step(step.step, step.tool, step.args), await copy.session.snapshot()
        error = await copy.run(trial)
        return DryRun(ToolResult(trial.result, error), before != await copy.session.snapshot())


async def _call(session: Session, step: Step, tool: Tool, bound: dict[str, Any]) -> ToolError | None:
    try:
        step.result = json_copy(await (tool.run(**bound) if tool.run else session.call(step.tool, bound)))
    except ToolError as error:
        return _failed(step, error)
    except (ServiceError, EpisodeOver, KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:
        if isinstance(error, asyncio.CancelledError) and (task := asyncio.current_task()) and task.cancelling():
            raise  # the call was called off; otherwise the tool let a cancellation of its own escape
        step.exception = describe(error)
        return _failed(step, ToolError(INTERNAL_ERROR, status=500))
    step.true_status = 200
    return None


def _failed(step: Step, error: ToolError) -> ToolError:
    if error.status < 400:  # the trace would read it as a success
        error = ToolError(error.message, 400, error.retry_after)
    step.result, step.true_status = error.body(), error.status
    return error
