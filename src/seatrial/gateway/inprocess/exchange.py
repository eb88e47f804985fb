"""One request that a hook has caught: it goes by the client's own transport, and comes back as its fault says.

So the client's certificates, proxies and connections are the real ones, and with no fault it gets the true reply.
"""

import asyncio
import math
import socket
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import partial
from typing import Any, Literal, NamedTuple

from seatrial.core.current_call import requests_of
from seatrial.core.errors import WorldError
from seatrial.core.trace import NO_REPLY, Step
from seatrial.episode.callers import Run, step_from_loop, step_from_thread
from seatrial.episode.lifecycle import EpisodeOver, drive
from seatrial.episode.running import RunningEpisode
from seatrial.episode.tools.pipeline import ToolRequest
from seatrial.episode.tools.steps import note_delivery, note_reply
from seatrial.faults.registry import Ending
from seatrial.gateway.backend.client import ForwardingClient
from seatrial.gateway.backend.forms import WireReply, wire_form
from seatrial.gateway.backend.steps import NOT_CARRIED_OUT, dry_run, take_step
from seatrial.gateway.inprocess.call_scope import CallScope, FaultsBeneath
from seatrial.worlds.http.abridging import credentials_of
from seatrial.worlds.http.messages import HttpReply, HttpRequest, NoReply, Send
from seatrial.worlds.http.source import HttpSource, Transit, backends_in, in_transit


class Arrival(NamedTuple):
    """What the client is to meet. With no `reply`, it raises its own error for that `ending`."""

    reply: HttpReply | None
    ending: Ending | Literal["timeout"]


class CaughtRequest:
    """`timeout` is how long the client would wait for a reply, in seconds, or None if it would wait for ever.

    `_failure` is what the client's transport really raised. It is raised again, unless a fault takes its place.
    """

    def __init__(
        self,
        live: RunningEpisode,
        call: CallScope | None,
        backend: HttpSource,
        request: HttpRequest,
        timeout: float | None,
    ) -> None:
        self._live = live
        self._call = call
        self._is_named = backend in backends_in(live.offered)
        self._backend = backend
        self._lifecycle = live.lifecycle
        self._request = request
        self._timeout = math.inf if timeout is None else timeout
        self._failure: Exception | None = None
        self._has_arrived = False  # its caller has gone on, and its client with it

    def take_sync(self, send: Callable[[], HttpReply]) -> Arrival:
        """Raises EpisodeOver, or the client's own error."""

        async def here() -> HttpReply:
            return send()

        if self._call is not None:  # it needs no event loop, which the tool may well be blocking
            return self._arrival(drive(self._as_child(self._call, here)))
        self._refuse_if_over()
        return self._arrival(step_from_thread(self._lifecycle, self._as_step, send))

    async def take(self, send: Callable[[], Awaitable[HttpReply]]) -> Arrival:
        if self._call is not None:
            return self._arrival(await self._as_child(self._call, send))
        self._refuse_if_over()
        return self._arrival(await step_from_loop(self._lifecycle, self._as_step, send))

    def _refuse_if_over(self) -> None:
        if self._lifecycle.end is not None:
            raise EpisodeOver(self._lifecycle.error)

    async def _as_step(self, send: Run) -> WireReply:
        return await take_step(self._live, self._backend, self._request, self._sender(send))

    async def _as_child(self, call: CallScope, send: Run) -> WireReply:
        live = call.live
        among_several = self._is_named and len(backends_in(live.offered)) > 1
        name, args = self._backend.as_call(self._request, among_several)
        tool = self._backend.tools[name]
        step = Step(0, name, args, executed=False, status=NO_REPLY, wrote=tool.writes and call.tool.writes is not False)
        call.watch.url_keys.update(
            key for key in credentials_of(self._request) if key in self._request.url.query_string
        )
        due = call.add(step)

        executor = call.watch.executor_for(self._backend)
        request = ToolRequest(name, args, over_http=True, dry_run=partial(_dry_run_beneath, call), step=step)
        transit = Transit(self._request, self._sender(send))
        token = in_transit.set(transit)
        try:
            if call.watch.injector is None:
                reply = await executor.execute(request)
            else:
                faults = FaultsBeneath(call.watch.injector, executor, live.setup.canaries)
                reply = await faults.meet_here(due, executor.execute, request)
        except WorldError as error:
            self._lifecycle.stop("errored", f"the tool {call.step.tool} failed: {error}")
        finally:
            in_transit.reset(token)

        step.repeats = None  # requests are numbered within their step, so a number could not say which
        note_reply(step, reply)
        form = wire_form(step, reply, transit)
        if reply.fault is not None:
            reply.struck = "named_backend" if self._is_named else "unnamed_backend"
            call.faulted.append((step, reply))
            note_delivery(step, reply.fault.deliver)
            self._lifecycle.clock.skipped += 0 if form.wait else reply.delay
        if step.delivery != "hang" and (form.reply is None or form.wait > self._timeout):
            note_delivery(step, "drop")
            step.spoiled = step.fault is not None
        if _never_connected(self._failure) or (transit.reply is not None and transit.reply.status in NOT_CARRIED_OUT):
            step.wrote = False
        return form

    def _sender(self, send: Run) -> Send:
        async def sent(request: HttpRequest) -> Any:
            if self._has_arrived:
                return _sent_late(request, self._backend)
            try:
                return await send()
            except Exception as error:
                if self._is_named and _never_connected(error):
                    reason = f"can't reach {self._request.url.origin()}. Start it, or correct its address"
                    raise WorldError(reason) from None
                self._failure = error
                raise NoReply from None

        return sent

    def _arrival(self, form: WireReply) -> Arrival:
        """A wait passes on the episode's clock, at no real cost, so a timeout can have its true form."""
        self._has_arrived = True
        waited = min(form.wait, self._timeout)
        if waited == math.inf:
            self._lifecycle.stop("timed_out", "the client has no timeout, and waited for a reply that never came")
        self._lifecycle.clock.skipped += waited
        if form.wait > self._timeout or (form.timed_out and self._timeout < math.inf):
            return Arrival(None, "timeout")
        if form.reply is None and self._failure is not None:
            raise self._failure
        return Arrival(form.reply, form.ending)


def _sent_late(request: HttpRequest, backend: HttpSource) -> HttpReply:
    """A write that a fault held back. It blocks, since whoever lands it may have no event loop to wait on."""

    async def send() -> HttpReply:
        async with aclosing(ForwardingClient()) as client:
            return await client.send(request, backend.authority)

    with requests_of(None), ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, send()).result()


def _dry_run_beneath(call: CallScope, step: Step, stale: bool) -> Any:
    return dry_run([each for parent in list(call.live.steps) for each in parent.requests or ()], step, stale)


def _never_connected(error: BaseException | None) -> bool:
    """Each client wraps the socket's error in its own."""
    while error is not None and not isinstance(error, ConnectionRefusedError | socket.gaierror):
        error = error.__cause__ or error.__context__
    return error is not None
