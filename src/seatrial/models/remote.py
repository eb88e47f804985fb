"""A real model: retries what passes, slows down when told to, and says whose fault the rest is."""

import asyncio
import math
import re
import time
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Self

from msgspec.structs import replace

from seatrial.core.errors import ContextOverflow, InputError, ModelError, RequestRejected, ServiceError
from seatrial.core.model import ModelReply, ModelRequest, RequestFiltered, ToolCall, Usage
from seatrial.core.secrets import MASK, redact
from seatrial.core.task import Task
from seatrial.models.codecs.base import MISSHAPEN, Codec, Json
from seatrial.models.codecs.tools import AcceptedTools
from seatrial.models.failure import PATIENCE, Failure
from seatrial.models.parameters import AcceptedParameters
from seatrial.models.servers import ModelServer

PREFLIGHT_ATTEMPTS = 3
PREFLIGHT_TIMEOUT = 15.0

_STALE_THINKING = re.compile(r"invalid `?signature`? in `?thinking`? block|bound to a different conversation", re.I)
_WORD = re.compile(r"[A-Za-z0-9]+")


class Throttle:
    """Finds how many requests a server takes at once, as TCP does: halve on a refusal, then creep back up.

    Requests are admitted in the order in which they came, and never more than the limit, which is at least 1.
    """

    def __init__(self) -> None:
        self._limit = math.inf
        self._in_flight = 0
        self._cuts = 0
        self._queue: deque[asyncio.Future[None]] = deque()

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._queue.append(turn)
        self._admit()
        try:
            await turn
            cuts = self._cuts
            yield
            if self._in_flight + 1 > self._limit:  # a limit that isn't being reached has not been shown too low
                self._limit += 1 / self._limit
        except Failure as failure:
            # A burst that was refused together is one signal, not many.
            if failure.rate_limited and cuts == self._cuts:
                self._limit = max(1, min(self._limit, self._in_flight) / 2)
                self._cuts += 1
            raise
        finally:
            if turn.cancelled() or not turn.done():
                turn.cancel()
            else:
                self._in_flight -= 1
                self._admit()

    def _admit(self) -> None:
        while self._queue and self._in_flight + 1 <= self._limit:
            turn = self._queue.popleft()
            if not turn.done():
                self._in_flight += 1
                turn.set_result(None)


class RemoteModel:
    """It keeps nothing about an episode, so one serves them all. It does keep what the server has refused."""

    def __init__(self, server: ModelServer) -> None:
        self.name = server.settings.model
        self._server = server
        self._throttle = Throttle()
        self._parameters = AcceptedParameters()

    def for_task(self, task: Task) -> Self:
        return self

    async def aclose(self) -> None:
        await self._server.aclose()

    async def complete(self, request: ModelRequest) -> ModelReply:
        try:
            self._server.key()
        except InputError as error:
            raise ModelError(str(error)) from None
        self._server.open()  # its imports must not count as the server's time
        deadline = time.monotonic() + PATIENCE
        attempt = 1
        while True:
            try:
                reply = await self._attempt(request)
            except Failure as failure:
                pause = failure.pause(attempt)
                if failure.unparsed_call:
                    reply = ModelReply(tool_calls=(ToolCall("", "", self._reason(failure)),))
                elif attempt >= failure.attempts or time.monotonic() + pause > deadline:
                    raise self._verdict(failure, attempt) from None
                else:
                    await asyncio.sleep(pause)
                    attempt += 1
                    continue
            return replace(reply, tool_calls=_with_own_ids(reply, request), retries=attempt - 1)

    async def _attempt(self, request: ModelRequest) -> ModelReply:
        timeout = self._server.settings.timeout
        tools = AcceptedTools(request.tools, strict_arguments=self._server.codec.provider == "anthropic")
        try:
            async with self._throttle.slot(), asyncio.timeout(timeout):
                return tools.inward(await self._ask(tools.outward(request)))
        except TimeoutError:
            raise Failure(f"no reply within {timeout:g} s; `timeout` allows longer", timed_out=True) from None

    async def _ask(self, request: ModelRequest) -> ModelReply:
        """Asks again at once, in another form, for as long as the server names something that can be put otherwise."""
        server = self._server
        options = server.settings.options or {}
        while True:
            codec = server.codec
            wanted = {name: value for name, value in server.parameters(request).items() if name not in options}
            sent = self._parameters.fit(wanted)
            asked = codec.write_request(request)
            asked = codec.configured(asked, {"model": server.settings.model_name} | sent | options)
            try:
                reply = self._read(codec, await server.send(codec.route, asked), request)
                return replace(reply, left_out=self._parameters.left_out(wanted))
            except Failure as failure:
                if _STALE_THINKING.search(failure.text) and any(message.native for message in request.messages):
                    # Claude ties its thinking to the tools that it was shown, and those can change in mid-task.
                    request = replace(request, messages=[replace(each, native=None) for each in request.messages])
                elif not (server.change_codec(codec, failure) or self._parameters.learn(failure, sent)):
                    raise

    def _read(self, codec: Codec, body: Json, request: ModelRequest) -> ModelReply:
        try:
            reply = codec.read_turn(body)
        except MISSHAPEN:
            raise Failure(f"its reply is not in the shape of {codec.route}: {body}", 200) from None
        if reply.usage and body.get("system_fingerprint") == "fp_ollama":
            _refuse_truncation(request, reply.usage)
        settings = self._server.settings
        billed = settings.billed_as(self.name, body.get("model"), self._server.address)
        cost = settings.cost(reply.usage, billed, self._server.address, codec.hour_cache_writes(body))
        return replace(reply, cost=cost)

    def _verdict(self, failure: Failure, attempts: int) -> Exception:
        reason = self._reason(failure)
        if failure.cause == "overflow":
            return ContextOverflow(f"the conversation is too long for {self.name}: {reason}")
        tried = f" after {attempts} attempts" if attempts > 1 else ""
        message = f"{self.name} at {redact(self._server.address)} failed{tried}: {reason}"
        if failure.status == 404 and self._server.codec.route == "responses":
            message += (
                ". It was asked at /responses. If the server has no such route, give the agent `api: chat`, "
                "and a reasoning model also `options: {reasoning_effort: none}`"
            )
        if failure.cause == "refusal":
            return RequestFiltered(message, failure.filter or "content_filter")
        return RequestRejected(message) if failure.cause == "request" else ModelError(message)

    def _reason(self, failure: Failure) -> str:
        reason = redact(failure.reason)
        key = self._server.key()
        return (reason.replace(key, MASK) if key and len(key) >= 8 else reason)[:500]

    def preflight(self) -> None:
        server = type(self._server)(self._server.settings)  # its connections belong to another event loop
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop, as in a notebook
            thread.submit(asyncio.run, self._preflight(server)).result()

    async def _preflight(self, server: ModelServer) -> None:
        server.key()
        server.open()
        try:
            for attempt in range(1, PREFLIGHT_ATTEMPTS + 1):
                try:
                    return await asyncio.wait_for(server.check_model(), min(PREFLIGHT_TIMEOUT, server.settings.timeout))
                except TimeoutError:
                    raise self._verdict(Failure("it did not answer in time"), attempt) from None
                except ServiceError as error:  # a proxy or certificate variable that can't be used
                    raise InputError(str(error)) from None
                except Failure as failure:
                    self._refuse_bad_input(failure)
                    if not failure.timed_out and ((failure.status or 0) < 500 or failure.status == 501):
                        return None  # it is up, but doesn't list its models
                    if attempt == PREFLIGHT_ATTEMPTS:
                        raise self._verdict(failure, attempt) from None
                    await asyncio.sleep(failure.pause(attempt))
        finally:
            await server.aclose()

    def _refuse_bad_input(self, failure: Failure) -> None:
        server = self._server
        reason = self._reason(failure)
        where = redact(server.address)
        if failure.status is None and not failure.timed_out:
            raise InputError(f"can't reach {self.name} at {where} ({reason}); is the server running there?") from None
        # A key may be allowed to chat without being allowed to list models.
        if failure.status in (400, 401) and failure.cause == "account" and "scope" not in reason.lower():
            problem = "refused the key in {}" if server.key() else "needs a key, and the variable {} is not set"
            raise InputError(f"{self.name} at {where} {problem.format(server.key_variable)} ({reason})") from None


def _with_own_ids(reply: ModelReply, request: ModelRequest) -> tuple[ToolCall, ...]:
    """Results are matched by id, so a missing or reused one is replaced."""
    taken = {call.id for message in request.messages for call in message.tool_calls}
    calls: list[ToolCall] = []
    for call in reply.tool_calls:
        if not call.id or call.id in taken:
            call = replace(call, id=f"call_{len(request.messages)}_{len(calls)}")
        taken.add(call.id)
        calls.append(call)
    return tuple(calls)


def _refuse_truncation(request: ModelRequest, usage: Usage) -> None:
    """On its OpenAI-like route Ollama cuts a long conversation and says nothing. Fewer tokens than words prove it."""
    words = sum(len(_WORD.findall(message.content)) for message in request.messages)
    read = usage.total - usage.output
    if words > max(read, 1000):
        raise ContextOverflow(f"the conversation has {words} words, and Ollama cut it to {read} tokens")
