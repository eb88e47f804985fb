"""The middleware that every episode has: one makes each call a step, and one lets it into the world."""

from collections.abc import Mapping
from time import monotonic
from typing import Any

from seatrial.core.current_call import CallPaused, request_scope
from seatrial.core.errors import ServiceError, ToolError, describe, unknown
from seatrial.core.trace import NO_REPLY, Episode, Step
from seatrial.core.values import json_copy
from seatrial.core.world import Tool
from seatrial.episode.lifecycle import Lifecycle
from seatrial.episode.tools.pipeline import Middleware, Next, ToolReply, ToolRequest, turn_down

_NEVER_ARRIVES = ("hang", "drop")
_UNSET = object()
_TRANSPORT_WAITS = ("late", *_NEVER_ARRIVES)


class RecordSteps(Middleware):
    """Numbers each call, and writes down what the agent was told.

    Steps are numbered in the order that they were issued, so `steps[n - 1]` is step n, and `times` runs beside it. A
    step that is still in flight has the status NO_REPLY. The listener hears of a step before the agent gets its reply.
    A call that pauses has not happened yet. Its step is taken back, or kept for it in `_paused` if later ones exist.
    """

    def __init__(self, lifecycle: Lifecycle) -> None:
        self.steps: list[Step] = []
        self.times: list[tuple[float, float]] = []
        self._paused: dict[int, tuple[str, Any]] = {}  # by step: the tool and arguments, as the agent sent them
        self._lifecycle = lifecycle
        self._limit = lifecycle.limits.steps
        self._now = lifecycle.clock.stamp

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        step = self._begin(request)
        if request.refusal is None:
            try:
                reply = await proceed(request)
            except CallPaused:
                self._pause(request)
                raise
        else:
            reply = turn_down(step, request.refusal)
        note_reply(step, reply)

        if request.on_wire and reply.fault is not None:
            note_delivery(step, reply.fault.deliver)
        self._stamp(step)
        if (reply.delay or step.retry_after is not None) and step.delivery not in _TRANSPORT_WAITS:
            # Even a sleep of 0 lets parallel calls be issued, so they don't seem to ignore a wait not yet heard of.
            await self._lifecycle.clock.sleep(reply.delay)
            self._stamp(step)
        return reply

    def record(self, episode: Episode) -> None:
        episode.steps = self.steps
        episode.step_times = self.times

    def _begin(self, request: ToolRequest) -> Step:
        if self._paused and self._resume(request):
            return request.step
        number = len(self.steps) + 1
        if number > self._limit:
            self._lifecycle.stop("out_of_budget", f"the agent asked for more than the limit of {self._limit} steps")
        step = Step(number, str(request.name), json_copy(request.args), executed=False, status=NO_REPLY)
        now = self._now()
        self.steps.append(step)
        self.times.append((now, now))
        request.step = step
        return step

    def _resume(self, request: ToolRequest) -> bool:
        for number, (name, args) in self._paused.items():
            if name == request.name and args == json_copy(request.args):
                del self._paused[number]
                request.step = Step(number, name, args, executed=False, status=NO_REPLY)
                self.steps[number - 1] = request.step
                return True
        return False

    def _pause(self, request: ToolRequest) -> None:
        self._paused[request.step.step] = request.name, json_copy(request.args)
        while self._paused.pop(len(self.steps), None):
            self.steps.pop()
            self.times.pop()

    def _stamp(self, step: Step) -> None:
        index = step.step - 1
        times = self.times[index][0], self._now()
        self.times[index] = times
        self._lifecycle.listener.step(step, times)


def note_reply(step: Step, reply: ToolReply) -> None:
    if reply.error is None:
        step.status = 200
        step.shown = reply.value
        reply.value = json_copy(reply.value)  # the agent may change its copy
    else:
        step.status = reply.error.status
        step.shown = reply.error.body()
        step.retry_after = reply.error.retry_after


def note_delivery(step: Step, delivery: str | None) -> None:
    step.delivery = delivery
    if delivery in _NEVER_ARRIVES:
        step.status = NO_REPLY
        step.shown = None
        step.retry_after = None
        step.spoiled = True


class EnterWorld(Middleware):
    """Turns down a call that fits no tool. Whatever breaks or hangs below it is not the agent's doing."""

    def __init__(self, lifecycle: Lifecycle, offered: Mapping[str, Tool]) -> None:
        self._lifecycle = lifecycle
        self._offered = offered

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        step = request.step
        name = request.name
        tool = self._offered.get(step.tool)
        if tool is None:
            return turn_down(step, ToolError(f"Not Found: {unknown('tool', name, self._offered)}", status=404))
        if not isinstance(step.args, dict):
            return turn_down(step, ToolError(f"The arguments of {name} must be a JSON object.", status=400))

        step.wrote = tool.writes
        lifecycle = self._lifecycle
        lifecycle.waiting_for[step.step] = f"the tool {name}", monotonic()
        lifecycle.listener.agent_running(False)
        # A request that the world makes is not the agent's.
        agents_scope = request_scope.get(None)
        was_watched = request_scope.get(_UNSET) is not None
        if was_watched:
            request_scope.set(None)
        try:
            return await proceed(request)
        except CallPaused:
            raise
        except ServiceError as error:
            lifecycle.stop("errored", f"the tool {name} failed: {error}")
        except Exception as error:
            lifecycle.stop("errored", f"a fault or the world failed at step {step.step}: {describe(error)}")
        finally:
            if was_watched:
                request_scope.set(agents_scope)
            del lifecycle.waiting_for[step.step]
            lifecycle.listener.agent_running(True)
