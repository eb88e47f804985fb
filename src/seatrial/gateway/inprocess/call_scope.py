"""A tool call whose own HTTP requests are watched, and the middleware that has its fault strike one of them."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from msgspec import convert

from seatrial.core.current_call import own_handling, tool_scope
from seatrial.core.errors import ToolError
from seatrial.core.secrets import redact
from seatrial.core.trace import Episode, ModelTranscript, Step
from seatrial.core.values import from_json, to_json
from seatrial.core.world import Source, Tool
from seatrial.episode.lifecycle import drive
from seatrial.episode.running import RunningEpisode
from seatrial.episode.tools.executor import Executor
from seatrial.episode.tools.faults import InjectFaults
from seatrial.episode.tools.pipeline import Middleware, Next, ToolReply, ToolRequest
from seatrial.faults.injector import DueFault, Injector
from seatrial.faults.registry import FaultKind
from seatrial.gateway.inprocess.hooks import install_hooks
from seatrial.worlds.functions import FunctionWorld
from seatrial.worlds.http.source import HttpSession, HttpSource
from seatrial.worlds.python import World


def has_python_tools(world: Source) -> bool:
    """Whether any tool is the user's own function, which may call a backend."""
    return any(isinstance(part, World) or (isinstance(part, FunctionWorld) and part.wraps) for part in world.parts())


@dataclass(slots=True, eq=False)
class CallScope:
    """`pending` is the call's own fault, until a request takes it. Once `ended`, no request is its child."""

    watch: "WatchRequests"
    step: Step
    pending: DueFault | None = None
    taken: bool = False
    has_replied: bool = False
    wrote_unseen: bool = False  # to a host that is neither on loopback nor named, so no fault could strike there
    faulted: list[tuple[Step, ToolReply]] = field(default_factory=list)  # the requests that met a fault

    @property
    def ended(self) -> bool:
        """A write that a fault held back runs once more, after its reply."""
        is_landing = self.step.landed_after is not None and self.step.true_status is None
        return self.has_replied and not is_landing

    @property
    def live(self) -> RunningEpisode:
        return self.watch.live

    @property
    def tool(self) -> Tool:
        return self.live.offered[self.step.tool]

    def add(self, request: Step) -> DueFault | None:
        """Numbers a request, and says which fault it meets. A tool may make several at once, from threads."""
        with self.watch.lock:
            self.step.requests = self.step.requests or []
            self.step.requests.append(request)
            request.step = len(self.step.requests)
            injector = self.watch.injector
            due = None if injector is None else injector.next(request.tool, self.step.step, beneath=True)
            return due or self._own_fault(request)

    def _own_fault(self, request: Step) -> DueFault | None:
        """It strikes the tool's first write, or the first request of a tool that only reads."""
        due = self.pending
        if due is None:
            return None
        if due.still_holds or due.resolved.fault.lasts == "forever":  # so a retry meets it too
            self.pending = replace(due, scheduled=False)
        if not request.wrote and self.watch.expects_a_write(self.step.tool):
            self.pending = due
            return None
        if self.pending is due:
            self.pending = None
        self.taken = True
        return due


class WatchRequests(Middleware):
    """Gives each call a scope, injects its faults, and fills in its step from the requests that it made.

    Requests arrive on the tool's own threads, so `lock` is held while one is numbered and asks the injector.
    """

    def __init__(self, live: RunningEpisode, injector: Injector | None) -> None:
        install_hooks()
        self.live = live
        self.injector = injector
        self.lock = threading.Lock()
        self.url_keys: set[str] = set()  # a client's errors quote the address, with any key that is in it
        self._faults = None if injector is None else FaultsBeneath(injector, live.executor, live.setup.canaries)
        self._executors: dict[HttpSource, Executor] = {}
        self.untested: set[str] = set()

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        call = CallScope(self, request.step)
        outer = tool_scope.get()
        tool_scope.set(call)
        try:
            reply = await (proceed(request) if self._faults is None else self._faults.handle(proceed, request))
        finally:
            call.has_replied = True
            tool_scope.set(outer)
        return reply if call.step.requests is None else _summed_up(call, reply)

    def record(self, episode: Episode) -> None:
        for executor in self._executors.values():
            drive(executor.land_late_writes())
        episode.untested_handling = sorted(self.untested)
        if self.url_keys:
            _mask(episode, self.url_keys)

    def executor_for(self, backend: HttpSource) -> Executor:
        """It runs the requests to one backend, and keeps what a fault leaves for a later one."""
        return self._executors.setdefault(backend, Executor(HttpSession(), backend.tools))

    def expects_a_write(self, tool: str) -> bool:
        known = self.requests_of(tool)
        return any(each.wrote for each in known) if known else self.live.offered[tool].writes is not False

    def requests_of(self, tool: str) -> list[Step]:
        """Those that it is known to make, from the clean episodes or else from earlier steps."""
        earlier = [step for step in self.live.steps if step.tool == tool and step.ok]
        return self._clean_requests.get(tool) or [each for step in earlier for each in step.requests or ()]

    @cached_property
    def _clean_requests(self) -> dict[str, list[Step]]:
        requests: dict[str, list[Step]] = {}
        for step in (step for episode in self.live.setup.clean for step in episode.steps):
            requests.setdefault(step.tool, []).extend(step.requests or ())
        return requests


class FaultsBeneath(InjectFaults):
    """A call's fault strikes one of its requests where it can, and otherwise strikes above the tool. Never both.

    A fault that comes before the call can go beneath only if the tool is known to make requests, since the tool must
    run for that.
    """

    async def meet_here(self, due: DueFault | None, proceed: Next, request: ToolRequest) -> ToolReply:
        return await super().meet(due, proceed, request)

    async def meet(self, due: DueFault | None, proceed: Next, request: ToolRequest) -> ToolReply:
        call: CallScope = tool_scope.get()
        if due is None or request.over_http or not _happens_on_the_wire(due.resolved.kind):
            return await self.meet_here(due, proceed, request)
        runs_anyway = due.resolved.runs_tool and not due.still_holds
        if not runs_anyway and not call.watch.requests_of(call.step.tool):
            return await self._above(call, due, proceed, request)

        call.pending = due
        truth = await self.meet_here(None, proceed, request)
        if call.taken or call.faulted or not runs_anyway:
            return truth

        async def as_it_ran(_: ToolRequest) -> ToolReply:
            return truth

        return await self._above(call, due, as_it_ran, request)

    async def _above(self, call: CallScope, due: DueFault, proceed: Next, request: ToolRequest) -> ToolReply:
        """The tool's own code never meets this fault, so what it would have done about it has to be accounted for."""
        step = call.step
        kind = due.resolved.kind
        handling = own_handling.get()
        fault = kind.name, kind.family
        if handling is not None and not kind.alters_result and handling.is_out_of_reach(fault):
            call.watch.untested.add(step.tool)
            if due.resolved.fault.lasts == "forever":  # the episode would be judged as if the tool had been down
                reason = f"{step.tool} catches the exception for {kind.name} itself, and made no request to strike"
                call.live.lifecycle.stop("errored", reason)
            return await self.meet_here(None, proceed, request)

        reply = await self.meet_here(due, proceed, request)
        lost_a_write = step.landed and reply.error is not None and step.wrote is not False and not call.tool.idempotent
        if lost_a_write and (call.wrote_unseen or (handling is not None and handling.retries(fault))):
            call.watch.untested.add(step.tool)
        return reply


def _happens_on_the_wire(kind: FaultKind) -> bool:
    """An error or a broken reply does. A kind that edits a result, or reruns the call, is about the tool itself."""
    return kind.garbles or not (kind.alters_result or kind.runs_tool_itself)


def _summed_up(call: CallScope, reply: ToolReply) -> ToolReply:
    """Fills in a step from its requests. A fault that the tool got past by itself spoils nothing for the agent."""
    step = call.step
    requests = step.requests or []
    wrote = any(each.wrote and each.landed for each in requests)
    if wrote and not step.wrote:
        step.wrote = True
    if not call.faulted:
        return reply

    unmended = [pair for pair in call.faulted if _was_never_mended(pair[0], requests)]
    request, told = (unmended or call.faulted)[-1]
    step.fault = request.fault
    step.survivable = request.survivable
    step.spoiled = bool(unmended)
    if not unmended:
        return reply  # any error now is the backend's own

    step.exception = None  # the fault raised it, so it is no bug in the tool
    if request.landed:
        step.true_status = 200
        step.result = request.result
    elif not wrote and not step.effects:
        step.executed = False
        step.true_status = None
        step.result = None
    if reply.error is None:
        return reply
    error = told.error or ToolError("The backend's reply could not be read.", 502)
    return ToolReply(error=error, fault=told.fault, struck=told.struck)


def _was_never_mended(request: Step, requests: list[Step]) -> bool:
    tries = [each for each in requests[request.step :] if each.tool == request.tool]
    return request.spoiled and all(each.spoiled for each in tries)


def _mask(episode: Episode, keys: Iterable[str]) -> None:
    def masked(value: Any) -> Any:
        return from_json(redact(to_json(value).decode(), keys))

    for step in episode.steps:
        step.result = masked(step.result)
        step.shown = masked(step.shown)
        step.exception = masked(step.exception)
    episode.error = masked(episode.error)
    episode.output = masked(episode.output)
    episode.answer = masked(episode.answer)
    episode.transcript = convert(masked(episode.transcript), ModelTranscript | None)
