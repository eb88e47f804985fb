"""Runs tools on the world, and writes down what really happened. It knows nothing of what the agent is told."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import Context, copy_context
from typing import Any

from msgspec import Struct

from seatrial.core.current_call import CallPaused, wrapped_call
from seatrial.core.effects import net
from seatrial.core.errors import ServiceError, ToolError, describe
from seatrial.core.trace import Effect, Step
from seatrial.core.values import json_copy
from seatrial.core.world import Session, Tool
from seatrial.episode.lifecycle import EpisodeOver
from seatrial.episode.tools.pipeline import ToolReply, ToolRequest
from seatrial.faults.errors import INTERNAL_ERROR
from seatrial.faults.registry import DryRun, FollowUp, ToolResult
from seatrial.grading.effects.writes import only_reads

WriteWatcher = Callable[[Step], Awaitable[None]]
"""Awaited after each call that may have written, before the agent hears of it."""


class _Running(Struct, gc=False):
    """A call in flight that may write."""

    action: object
    overlapped: bool = False  # another action ran beside it, so a change of state may be that one's
    had_company: bool = False  # any call that may write ran beside it, so its own effects may have gone to that one


class Executor:
    """It fills in a step's true side, and nothing that the agent is told.

    It remembers each action that may have written, so that a repeat is known as one. Every look at the state goes
    through `_note`, so `_effects` holds each change once, whether or not a step was seen to make it. A change belongs
    to the first call that ends after it. What it remembers belongs to one session.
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
        self._seen_to_act: set[str] = set()  # tools that the session doesn't vouch for, but whose effect has shown
        self._running: dict[int, _Running] = {}
        self._effects: list[Effect] = []
        self._lists_changes = False  # the session has been seen to, so it needs no snapshots
        self._wrote_unseen = False
        self._late: list[tuple[Step, Context]] = []  # writes that are held back, each with its caller's context
        self._last_step = 0
        self.follow_ups: list[tuple[Step, FollowUp]] = []  # each with the step whose fault left it

    async def execute(self, request: ToolRequest) -> ToolReply:
        step = request.step
        self._last_step = max(self._last_step, step.step)
        if self.follow_ups and (owed := self._followed_up(step, has_run=False)) is not None:
            return ToolReply(owed)
        error = await self.run(step)
        if self._late:
            await self.land_late_writes(step.tool)
        if self.follow_ups and error is None and (owed := self._followed_up(step, has_run=True)) is not None:
            return ToolReply(owed)
        return ToolReply(step.result, error)

    def _followed_up(self, step: Step, has_run: bool) -> Any:
        for cause, follow_up in self.follow_ups:
            owed = follow_up.amended(step) if has_run else follow_up.instead(step)
            if owed is not None:
                step.fault = cause.fault
                return owed
        return None

    async def run_later(self, step: Step) -> bool:
        if only_reads(self.tools[step.tool]):
            return False
        self._last_step = max(self._last_step, step.step)
        self._late.append((step, copy_context()))
        return True

    async def land_late_writes(self, tool: str | None = None) -> None:
        """Those to one tool, or all. Each runs as its caller sent it, though that caller has long stopped waiting."""
        due = [each for each in self._late if tool in (None, each[0].tool)]
        self._late = [each for each in self._late if tool not in (None, each[0].tool)]
        for step, context in due:
            tokens = [variable.set(value) for variable, value in context.items()]
            tokens.append(wrapped_call.set(None))
            step.landed_after = self._last_step
            try:
                await self.run(step)
            except ServiceError:  # it can't be run without its caller, so it was simply lost
                step.executed = False
            finally:
                for token in reversed(tokens):
                    token.var.reset(token)

    async def run(self, step: Step) -> ToolError | None:
        """Fills in the step's true side, and returns the true error if there was one."""
        tool = self.tools[step.tool]
        try:
            bound = tool.bind(json_copy(step.args))
        except ToolError as error:
            return _failed(step, error)
        action = None if tool.writes is False or tool.idempotent else tool.action(bound)
        same_action = [] if action is None else self._writes.setdefault(action, [])
        earlier = same_action[0] if same_action else None
        same_action.append(step.step)  # before it runs, so that identical calls in parallel see each other

        session = self.session
        if (session.moves_unasked or not self._lists_changes) and not self._running:
            self._note(await session.changes())  # what happened since the last call is no step's doing
        running = self._start(step, tool, action)
        before = None
        copy = None
        try:
            if earlier is not None or self._keeps_history:
                before = None if self._lists_changes else await session.snapshot()
                copy = session.fork() if self._keeps_history else None
            known = len(self._effects)
            step.executed = True
            failure = await _call(session, step, tool, bound)
            told = None if tool.external or tool.run else session.wrote
            step.effects = await self._effects_of(step, tool)
            changed = len(self._effects) > known if step.effects is not None else await self._differs(tool, before)
        except CallPaused:
            same_action.remove(step.step)  # resuming it is no repeat
            step.executed = False
            raise
        finally:
            self._running.pop(step.step, None)

        wrote = _wrote(told, step.effects, running)
        if step.wrote is None and (failure is None or wrote):
            step.wrote = wrote
        if step.effects is None and step.wrote is not False:
            self._wrote_unseen = True
        # Outside a transaction, a tool may write and then break down.
        if wrote is False or (failure is not None and failure.status < 500 and not wrote):
            same_action.remove(step.step)
        if changed and copy is not None:
            self._before_last_change = copy
        if earlier is not None and failure is None:
            step.repeats = earlier
            step.changed = _changed_again(changed, told, step.effects, running)
        if self._watchers and (wrote or step.wrote is not False):
            await self._tell_watchers(step)
        return failure

    async def run_again(self, step: Step) -> bool:
        """Delivers a write a second time, which is not the agent's repeat. Says whether the step was a write."""
        if step.wrote is False:
            return False
        tool = self.tools[step.tool]
        before = await self.session.snapshot() if step.effects is None else None
        try:
            await _call(self.session, Step(step.step, step.tool), tool, tool.bind(json_copy(step.args)))
        except CallPaused:  # it asks for approval each time, so a second delivery writes nothing
            return False
        step.redelivered = True
        effects = await self._effects_of(step, tool)
        if effects:
            step.effects = [*(step.effects or ()), *effects]
        await self._tell_watchers(step)
        return bool(step.wrote or effects or (step.effects is None and await self._differs(tool, before)))

    async def run_on_copy(self, step: Step, stale: bool) -> DryRun | None:
        """Runs a call on a copy of the state, or of the state before its last change if there has been one."""
        source = self._before_last_change if stale else self.session
        copy = None if source is None else source.fork()
        if copy is None:
            return None
        try:
            trial = Step(step.step, step.tool, step.args)
            before = None if self._lists_changes else await copy.snapshot()
            error = await Executor(copy, self.tools).run(trial)
            changed = bool(trial.effects) or (before is not None and before != await copy.snapshot())
        finally:
            await copy.aclose()
        return DryRun(ToolResult(trial.result, error), changed)

    async def net_effects(self) -> list[Effect] | None:
        """After a last look. With sources that can't be seen, it is what the others show, or None if that's nothing."""
        if self._late:
            await self.land_late_writes()
        self._note(await self.session.changes())
        if not self._lists_changes:
            return None
        effects = net(self._effects)
        return None if self._wrote_unseen and not effects else effects

    def _note(self, effects: list[Effect] | None) -> None:
        if effects is not None:
            self._lists_changes = True
            self._effects += effects

    async def _effects_of(self, step: Step, tool: Tool) -> list[Effect] | None:
        """For a call that has just ended."""
        if tool.run:
            return []
        effects: list[Effect] | None
        if tool.writes is False and self._running and self.session.wrote is None:
            effects = [] if self._lists_changes else None  # a change is far likelier to be that of a write in flight
        else:
            effects = await self.session.changes()
            self._note(effects)
        if self.session.sees(tool) or step.tool in self._seen_to_act:
            return effects
        running = self._running.get(step.step)
        if effects and not (running and running.overlapped):
            self._seen_to_act.add(step.tool)
        return effects or None

    async def _differs(self, tool: Tool, before: object) -> bool | None:
        """Whether the state changed while the call ran, for a source that has snapshots and can't list its changes."""
        if before is None or not self.session.sees(tool):
            return None
        after = await self.session.snapshot()
        return None if after is None else before != after

    def _start(self, step: Step, tool: Tool, action: object) -> _Running:
        running = _Running(action)
        if tool.writes is not False:
            for other in self._running.values():
                running.had_company = True
                other.had_company = True
                if other.action != action or action is None:
                    running.overlapped = True
                    other.overlapped = True
            self._running[step.step] = running
        return running

    async def _tell_watchers(self, step: Step) -> None:
        for watcher in self._watchers:
            await watcher(step)


def _wrote(told: bool | None, effects: list[Effect] | None, running: _Running) -> bool | None:
    """`told` is the session's own word, which also counts a write that left every record as it was."""
    if told is not None:
        return told or bool(effects)
    return None if effects is None or running.had_company else bool(effects)


def _changed_again(
    changed: bool | None, told: bool | None, effects: list[Effect] | None, running: _Running
) -> bool | None:
    if told is not None and effects is not None:  # such a session runs one call at a time, so its effects are exact
        return bool(effects)
    return None if changed and running.overlapped else changed


async def _call(session: Session, step: Step, tool: Tool, bound: dict[str, Any]) -> ToolError | None:
    try:
        step.result = json_copy(await (tool.run(**bound) if tool.run else session.call(step.tool, bound)))
    except ToolError as error:
        return _failed(step, error)
    except (ServiceError, CallPaused, EpisodeOver, KeyboardInterrupt, GeneratorExit):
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
    step.result = error.body()
    step.true_status = error.status
    return error
