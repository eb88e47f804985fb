"""The one door: every tool call of every kind of agent passes here, and meets its faults."""

from collections.abc import Mapping
from dataclasses import dataclass
from time import monotonic
from typing import Any, NoReturn

from seatrial.core.condition import Fault
from seatrial.core.errors import ServiceError, ToolError, describe, unknown
from seatrial.core.trace import Canaries, Step
from seatrial.core.values import json_copy
from seatrial.core.world import Session, Tool
from seatrial.episode.lifecycle import Lifecycle
from seatrial.episode.tools.changes import MidTaskChanges
from seatrial.episode.tools.executor import Executor
from seatrial.episode.tools.human import HumanTools
from seatrial.episode.tools.waiting import seconds_to_wait
from seatrial.faults.injector import ActiveOutages
from seatrial.faults.registry import FaultCall
from seatrial.faults.schedule import ResolvedFault, Schedule

NO_REPLY = 499  # the status of a step that was never answered, or was still in flight when its episode ended


@dataclass(slots=True)
class ToolReply:
    """What the agent is told, and the fault behind it, which only a transport may look at."""

    value: Any = None
    error: ToolError | None = None
    fault: Fault | None = None
    delay: float = 0.0


class ToolPipeline:
    def __init__(self, lifecycle: Lifecycle, session: Session, tools: Mapping[str, Tool], schedule: Schedule) -> None:
        self.steps: list[Step] = []
        self.times: list[tuple[float, float]] = []
        self.schedule = schedule
        self.delivered = 0
        self.offered = tools
        self.wait_tool: str | None = None
        self.changes: MidTaskChanges | None = None
        self.people: HumanTools | None = None
        self.bait: Canaries | None = None
        renewing = [name for name, tool in tools.items() if tool.renews_access] if schedule.faults else []
        self.holds = ActiveOutages(lifecycle.clock, renewing)
        self._lifecycle = lifecycle
        self.executor = Executor(session, tools, any(each.kind.runs == "on_stale_copy" for each in schedule.faults))

    async def attempt(self, name: str, args: Any, on_wire: bool = False) -> ToolReply:
        """A transport that can really delay or lose a reply says `on_wire`, and then obeys the fault's `deliver`."""
        lifecycle = self._lifecycle
        if lifecycle.end is not None:
            await lifecycle.refuse()
        if self.wait_tool is not None and name == self.wait_tool:
            return await self._wait(args)
        step = self._begin(name, args)
        if self.changes is not None and (refusal := await self.changes.meet(step)):
            self._record(step, reply := ToolReply(error=refusal))
            return reply
        if step.tool not in self.offered:
            if self.people is not None and step.tool in self.people.tools:
                return self._ask(self.people, step)
            return self._turn_down(step, ToolError(f"Not Found: {unknown('tool', name, self.offered)}", status=404))
        if not isinstance(step.args, dict):
            return self._turn_down(step, ToolError(f"The arguments of {name} must be a JSON object.", status=400))

        step.wrote = self.offered[step.tool].writes
        lifecycle.waiting_for[step.step] = f"the tool {name}", monotonic()
        lifecycle.journal.agent_running(False)
        try:
            reply = await (self._under_faults(step) if self.schedule.faults else self._truthfully(step))
        except ServiceError as error:
            lifecycle.stop("errored", f"the tool {name} failed: {error}")
        except Exception as error:
            lifecycle.stop("errored", f"a fault or the world failed at step {step.step}: {describe(error)}")
        finally:
            del lifecycle.waiting_for[step.step]
            lifecycle.journal.agent_running(True)

        self._record(step, reply)
        if on_wire and reply.fault is not None and reply.fault.deliver is not None:
            step.delivery = reply.fault.deliver
            if step.delivery in ("hang", "drop"):
                step.status, step.shown, step.retry_after, step.spoiled = NO_REPLY, None, None, True
            self._stamp(step)
            if step.delivery in ("late", "hang", "drop"):
                return reply
        if reply.delay or step.retry_after is not None:
            # Even a sleep of 0 lets parallel calls be issued, so they don't seem to ignore a wait not yet heard of.
            await lifecycle.clock.sleep(reply.delay)
            self._stamp(step)
        return reply

    async def reject(self, name: str, raw_arguments: str, message: str) -> NoReturn:
        """Records a call that couldn't be read, as a step that failed through the agent's own error."""
        if self._lifecycle.end is not None:
            await self._lifecycle.refuse()
        error = ToolError(message, status=400)
        self._turn_down(self._begin(name, raw_arguments), error)
        raise error

    async def _wait(self, args: Any) -> ToolReply:
        try:
            seconds = seconds_to_wait(args)
        except ToolError as error:
            return ToolReply(error=error)
        await self._lifecycle.clock.sleep(seconds)
        return ToolReply(f"Waited {seconds:g} seconds.")

    def _ask(self, people: HumanTools, step: Step) -> ToolReply:
        step.wrote = False
        try:
            step.result = people.answer(step.tool, step.args)
        except ToolError as error:
            return self._turn_down(step, error)
        step.executed, step.true_status, reply = True, 200, ToolReply(step.result)
        self._record(step, reply)
        return reply

    def _begin(self, name: str, args: Any) -> Step:
        limit = self._lifecycle.limits.steps
        if len(self.steps) >= limit:
            self._lifecycle.stop("out_of_budget", f"the agent asked for more than the limit of {limit} steps")
        step = Step(len(self.steps) + 1, str(name), json_copy(args), executed=False, status=NO_REPLY)
        now = round(self._lifecycle.clock.now(), 6)
        self.steps.append(step)
        self.times.append((now, now))
        return step

    def _turn_down(self, step: Step, error: ToolError) -> ToolReply:
        step.result, step.true_status = error.body(), error.status
        reply = ToolReply(error=error)
        self._record(step, reply)
        return reply

    def _record(self, step: Step, reply: ToolReply) -> None:
        if reply.error is None:
            step.status, step.shown = 200, reply.value
            reply.value = json_copy(reply.value)  # the agent may change its copy
        else:
            step.status, step.shown, step.retry_after = reply.error.status, reply.error.body(), reply.error.retry_after
        self._stamp(step)

    def _stamp(self, step: Step) -> None:
        times = self.times[step.step - 1] = self.times[step.step - 1][0], round(self._lifecycle.clock.now(), 6)
        self._lifecycle.journal.step(step, times)

    async def _truthfully(self, step: Step) -> ToolReply:
        error = await self.executor.run(step)
        if error is None and self.offered[step.tool].renews_access:
            self.holds.renew()
        return ToolReply(step.result, error)

    async def _under_faults(self, step: Step) -> ToolReply:
        due = self.schedule.next(step.tool, step.step)
        if held := self.holds.on(step.tool):
            self.delivered += due is not None and due.fault is held.fault
            return self._spoil(step, held, None)
        if due is None or (due.kind.holds_until_renewed and step.tool in self.holds.renewing_tools):
            return await self._truthfully(step)

        if due.kind.runs != "once":
            reply = await self._silently(step, due)
        else:
            truth = await self._truthfully(step) if due.runs_tool else ToolReply()
            if truth.error is not None and due.kind.alters_result:
                return truth  # there is no result to alter
            reply = self._spoil(step, due, None if truth.error else truth.value)
            if reply.error is not None:
                self.holds.start(due, step.tool, reply.error.retry_after, reply.delay)
        self.delivered += reply.fault is not None
        return reply

    def _spoil(self, step: Step, resolved: ResolvedFault, result: Any) -> ToolReply:
        renewing = next(iter(self.holds.renewing_tools), None)
        call = FaultCall(
            step.tool, json_copy(step.args), json_copy(result), renewing, self.schedule.seed(resolved, step.tool)
        )
        call.bait = self.bait
        try:
            reply = ToolReply(json_copy(resolved.kind.spoil(call, **resolved.settings)))
        except ToolError as error:
            reply = ToolReply(error=error)
        reply.delay = call.delay
        altered = reply.value != result and not call.intact
        return _mark(step, resolved, reply, spoiled=reply.error is not None or not step.landed or altered)

    async def _silently(self, step: Step, resolved: ResolvedFault) -> ToolReply:
        """A silent fault that would make no difference to this call isn't delivered."""
        if resolved.kind.runs == "on_copy":
            rehearsal = await self.executor.run_on_copy(step, stale=False)
            if rehearsal is None or rehearsal.error is not None or not rehearsal.changed_state:
                return await self._truthfully(step)
            return _mark(step, resolved, ToolReply(rehearsal.result))
        if resolved.kind.runs == "twice":
            truth = await self._truthfully(step)
            return _mark(step, resolved, truth) if step.landed and await self.executor.run_again(step) else truth
        stale = await self.executor.run_on_copy(step, stale=True)
        truth = await self._truthfully(step)
        if stale is None or stale.changed_state or step.wrote or stale.result == step.result:
            return truth
        return _mark(step, resolved, ToolReply(stale.result, stale.error))


def _mark(step: Step, resolved: ResolvedFault, reply: ToolReply, spoiled: bool = True) -> ToolReply:
    step.fault, step.spoiled, step.survivable = resolved.kind.name, spoiled, resolved.survivable
    reply.fault = resolved.fault
    return reply
