"""A real model: retries what passes, slows down when told to, and says whose fault the rest is."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Self

from msgspec.structs import replace

from seatrial.core.errors import ContextOverflow, InputError, ModelError, RequestRejected
from seatrial.core.model import ModelReply, ModelRequest
from seatrial.core.secrets import MASK, redact
from seatrial.core.task import Task
from seatrial.models.remote.api import Api, tool_calls
from seatrial.models.remote.failure import PATIENCE, Failure

# Finds how many requests a server takes at once, as TCP does: halve on a refusal, then creep back up.


class Throttle:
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


PREFLIGHT_ATTEMPTS = 3
PREFLIGHT_TIMEOUT = 15.0


class RemoteModel:
    """It keeps nothing about an episode, so one serves them all."""

    def __init__(self, api: Api) -> None:
        self.name = api.settings.model
        self._api = api
        self._throttle = Throttle()

    def for_task(self, task: Task) -> Self:
        return self

    async def aclose(self) -> None:
        await self._api.aclose()

    async def complete(self, request: ModelRequest) -> ModelReply:
        try:
            _ = self._api.client  # importing an SDK takes seconds, which must not count as the server's
        except InputError as error:
            raise ModelError(str(error)) from None
        deadline = time.monotonic() + PATIENCE
        attempt = 1
        while True:
            try:
                return replace(await self._attempt(request), retries=attempt - 1)
            except Failure as failure:
                if failure.unparsed_call:
                    calls = tool_calls(request, [(None, None, self._reason(failure))])
                    return ModelReply(tool_calls=calls, retries=attempt - 1)
                pause = failure.pause(attempt)
                if attempt >= failure.attempts or time.monotonic() + pause > deadline:
                    raise self._verdict(failure, attempt) from None
            await asyncio.sleep(pause)
            attempt += 1

    async def _attempt(self, request: ModelRequest) -> ModelReply:
        timeout = self._api.settings.timeout
        try:
            # The clients time each read, so a server that trickles would never time out.
            async with self._throttle.slot(), asyncio.timeout(timeout):
                return await self._api.chat(request)
        except TimeoutError:
            raise Failure(f"no reply within {timeout:g} s; `timeout` allows longer", timed_out=True) from None

    def _verdict(self, failure: Failure, attempts: int) -> Exception:
        tried = f" after {attempts} attempts" if attempts > 1 else ""
        message = f"{self.name} at {redact(self._api.address)} failed{tried}: {self._reason(failure)}"
        if failure.overflowed:
            return ContextOverflow(f"the conversation is too long for {self.name}: {self._reason(failure)}")
        return RequestRejected(message) if failure.status in (400, 422) else ModelError(message)

    def _reason(self, failure: Failure) -> str:
        reason, key = redact(failure.reason), self._api.key()
        return (reason.replace(key, MASK) if key and len(key) >= 8 else reason)[:500]

    def preflight(self) -> None:
        with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop, as in a notebook
            thread.submit(asyncio.run, self._preflight(type(self._api)(self._api.settings))).result()

    async def _preflight(self, api: Api) -> None:
        _ = api.client
        try:
            for attempt in range(1, PREFLIGHT_ATTEMPTS + 1):
                try:
                    return await asyncio.wait_for(api.check_model(), min(PREFLIGHT_TIMEOUT, api.settings.timeout))
                except TimeoutError:
                    raise self._verdict(Failure("it did not answer in time"), attempt) from None
                except Failure as failure:
                    self._refuse_bad_input(failure)
                    if not failure.timed_out and ((failure.status or 0) < 500 or failure.status == 501):
                        return None  # it is up, but doesn't list its models
                    if attempt == PREFLIGHT_ATTEMPTS:
                        raise self._verdict(failure, attempt) from None
                    await asyncio.sleep(failure.pause(attempt))
        finally:
            await api.aclose()

    def _refuse_bad_input(self, failure: Failure) -> None:
        api, reason = self._api, self._reason(failure)
        where = redact(api.address)
        if failure.status is None and not failure.timed_out:
            raise InputError(f"can't reach {self.name} at {where} ({reason}); is the server running there?") from None
        # A key may be allowed to chat without being allowed to list models.
        if failure.status == 401 and "scope" not in reason.lower():
            problem = "refused the key in {}" if api.key() else "needs a key, and the variable {} is not set"
            raise InputError(f"{self.name} at {where} {problem.format(api.key_variable)} ({reason})") from None
