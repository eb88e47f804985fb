"""Finds how many requests a server takes at once, as TCP does: halve on a refusal, then creep back up."""

import asyncio
import math
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from seatrial.models.remote.failure import Failure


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
