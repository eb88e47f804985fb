"""One session, as each agent of a crowd sees it."""

import asyncio
from contextlib import suppress
from time import monotonic
from typing import Any

from seatrial.core.world import Session
from seatrial.episode.clock import Clock

_PATIENCE_S = 3.0  # since the last arrival: an agent behind a lock of its own can't come until another goes on


class StartingLine:
    """Holds each agent's first call until all have made one, so that even the quickest agents overlap."""

    def __init__(self, size: int, holds: bool) -> None:
        self.together = 0  # how many stood here at once
        self._expected = set(range(size))
        self._open = asyncio.Event()
        self._holds = holds
        self._last_arrival = monotonic()

    def leave(self, seat: int) -> None:
        self._expected.discard(seat)
        if not self._expected:
            self._open.set()

    async def wait(self, seat: int) -> float:
        """Returns the seconds that it took."""
        if seat not in self._expected or self._open.is_set():
            return 0.0
        self.together += 1
        arrived = self._last_arrival = monotonic()
        self.leave(seat)
        while self._holds and not self._open.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._open.wait(), _PATIENCE_S)
            if monotonic() - self._last_arrival >= _PATIENCE_S:
                self._open.set()
        return monotonic() - arrived


class SharedSession:
    """Others get a turn before each call. Its snapshot moves only with this agent's own changes."""

    def __init__(self, session: Session, line: StartingLine, seat: int) -> None:
        self.state = session.state
        self.wrote: bool | None = None
        self.clock: Clock | None = None  # waiting at the starting line is no part of an agent's latency
        self._session = session
        self._line = line
        self._seat = seat
        self._looks = 0  # the executor looks before a call and after it
        self._changes = 0

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        waited = await self._line.wait(self._seat)
        if self.clock is not None:
            self.clock.held_up += waited
        await asyncio.sleep(0)
        watched = self._looks % 2
        before = await self._session.snapshot() if watched else None
        try:
            return await self._session.call(tool, bound)
        finally:
            self.wrote = self._session.wrote
            self._changes += bool(watched and before != await self._session.snapshot())

    async def snapshot(self) -> object | None:
        self._looks += 1
        return None if await self._session.snapshot() is None else self._changes

    def fork(self) -> Session:
        return self._session.fork()
