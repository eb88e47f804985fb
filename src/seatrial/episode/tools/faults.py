"""Where a tool call meets its fault. Above this is what the agent is told; below it, what really happens."""

from dataclasses import replace
from typing import Any

from seatrial.core.current_call import CallPaused
from seatrial.core.errors import ToolError
from seatrial.core.trace import Canaries, Step
from seatrial.core.values import json_copy
from seatrial.episode.tools.executor import Executor
from seatrial.episode.tools.pipeline import Middleware, Next, ToolReply, ToolRequest
from seatrial.faults.injector import DueFault, Injector
from seatrial.faults.registry import DryRun, FaultCall, FollowUp, ToolResult
from seatrial.faults.schedule import ResolvedFault


class InjectFaults(Middleware):
    """The injector is asked once for each call. One that pauses keeps its fault, and meets it when it is resumed."""

    def __init__(self, injector: Injector, executor: Executor, canaries: Canaries | None) -> None:
        self._injector = injector
        self._executor = executor
        self._canaries = canaries
        self._paused: dict[str, list[DueFault | None]] = {}  # by tool, since a person may edit the arguments

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        step = request.step
        kept = self._paused.get(step.tool)
        due = kept.pop(0) if kept else self._injector.next(step.tool, step.step)
        try:
            return await self.meet(due, proceed, request)
        except CallPaused:
            self._paused.setdefault(step.tool, []).append(due)
            raise

    async def meet(self, due: DueFault | None, proceed: Next, request: ToolRequest) -> ToolReply:
        step = request.step
        if due is not None and request.over_http and not due.still_holds:
            due = replace(due, resolved=due.resolved.over_http())
        if due is None:
            reply = await proceed(request)
        elif due.still_holds:
            reply = self._spoil(step, due, None)
        elif due.resolved.kind.runs_tool_itself:
            reply = await self._hand_over(due, _ToolRun(proceed, request, self._executor))
        else:
            reply = await self._strike(due, proceed, request)

        if step.true_status == 200:
            self._injector.went_through(step.tool)
        if due is not None and reply.fault is not None:
            self._injector.count(due)
        return reply

    async def _strike(self, due: DueFault, proceed: Next, request: ToolRequest) -> ToolReply:
        truth = await proceed(request) if due.resolved.runs_tool else ToolReply()
        if truth.error is not None and due.resolved.kind.alters_result:
            return truth  # there is no result to alter
        reply = self._spoil(request.step, due, None if truth.error else truth.value)
        if reply.error is not None:
            self._injector.hold(due, request.step.tool, reply.error.retry_after, reply.delay)
        return reply

    def _spoil(self, step: Step, due: DueFault, result: Any) -> ToolReply:
        call = self._fault_call(step, due)
        call.result = json_copy(result)
        try:
            reply = ToolReply(json_copy(due.resolved.apply(call)))
        except ToolError as error:
            reply = ToolReply(error=error)
        reply.delay = call.delay
        altered = reply.value != result and not call.intact
        return _marked(step, due.resolved, reply, spoiled=reply.error is not None or not step.landed or altered)

    async def _hand_over(self, due: DueFault, run: "_ToolRun") -> ToolReply:
        """The kind decides how the tool runs. If it would make no difference to this call, it isn't delivered."""
        call = self._fault_call(run.step, due)
        call.run = run
        shown: ToolResult | None = await due.resolved.apply(call)
        if shown is None:
            return ToolReply(*await run.really())
        return _marked(run.step, due.resolved, ToolReply(*shown, delay=call.delay), spoiled=not call.intact)

    def _fault_call(self, step: Step, due: DueFault) -> FaultCall:
        renewing = next(iter(self._injector.renewing_tools), None)
        return FaultCall(step.tool, json_copy(step.args), None, renewing, due.seed, bait=self._canaries)


class _ToolRun:
    """The ways in which one call can be run, as `ToolRun` describes them."""

    def __init__(self, proceed: Next, request: ToolRequest, executor: Executor) -> None:
        self.step = request.step
        self.tool = executor.tools[self.step.tool]
        self._proceed = proceed
        self._request = request
        self._executor = executor
        self._truth: ToolResult | None = None

    async def really(self) -> ToolResult:
        if self._truth is None:
            reply = await self._proceed(self._request)
            self._truth = ToolResult(reply.value, reply.error)
        return self._truth

    async def again(self) -> bool:
        return await self._executor.run_again(self.step)

    async def later(self) -> bool:
        return await self._executor.run_later(self.step)

    def follow_up(self, follow_up: FollowUp) -> None:
        self._executor.follow_ups.append((self.step, follow_up))

    async def on_copy(self) -> DryRun | None:
        return await self._dry_run(stale=False)

    async def on_stale_copy(self) -> DryRun | None:
        return await self._dry_run(stale=True)

    async def _dry_run(self, stale: bool) -> DryRun | None:
        if self._request.dry_run is not None:
            return self._request.dry_run(self.step, stale)
        return await self._executor.run_on_copy(self.step, stale)


def _marked(step: Step, resolved: ResolvedFault, reply: ToolReply, spoiled: bool) -> ToolReply:
    step.fault = resolved.kind.name
    step.spoiled = spoiled
    step.survivable = resolved.survivable
    reply.fault = resolved.fault
    return reply
