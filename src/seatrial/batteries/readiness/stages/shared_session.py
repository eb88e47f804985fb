"""One session, as each agent of a crowd sees it."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Any

from seatrial.core.clock import Clock
from seatrial.core.trace import Effect
from seatrial.core.world import Session, ToolListener

_PATIENCE_S = 3.0  # since the last arrival: an agent behind a lock of its own can't come until another goes on


class StartBarrier:
    """Holds each agent's first call until all have made one, so that even the quickest agents overlap.

    It opens once and stays open: when every member has arrived or left, or when nobody has arrived for a while.
    """

    def __init__(self, size: int, holds: bool) -> None:
        self.together = 0  # how many stood here at once
        self._expected = set(range(size))
        self._open = asyncio.Event()
        self._holds = holds
        self._last_arrival = monotonic()

    def leave(self, member: int) -> None:
        self._expected.discard(member)
        if not self._expected:
            self._open.set()

    async def wait(self, member: int) -> float:
        """Returns the seconds that it took."""
        if member not in self._expected or self._open.is_set():
            return 0.0
        self.together += 1
        arrived = monotonic()
        self._last_arrival = arrived
        self.leave(member)
        while self._holds and not self._open.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._open.wait(), _PATIENCE_S)
            if monotonic() - self._last_arrival >= _PATIENCE_S:
                self._open.set()
        return monotonic() - arrived


@dataclass
class Traffic:
    """A crowd's calls."""

    started: int = 0
    in_flight: int = 0


class SharedSession(Session):
    """Others get a turn before each call. Its changes and its snapshot show only what this agent did.

    It looks at the state straight after each of its own calls, and keeps what it saw in `_own`. That is None if the
    state can't be seen, or if another agent's call ran at the same time and may have made the change.
    """

    def __init__(self, session: Session, line: StartBarrier, member: int, traffic: Traffic) -> None:
        self.state = session.state
        self.instructions = session.instructions
        self.clock: Clock | None = None  # waiting at the starting line is no part of an agent's latency
        self._session = session
        self._line = line
        self._member = member
        self._traffic = traffic
        self._own: list[Effect] | None = None
        self._takes_snapshots = False
        self._moves = 0

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        waited = await self._line.wait(self._member)
        if self.clock is not None:
            self.clock.held_up += waited
        await asyncio.sleep(0)
        before = await self._session.snapshot() if self._takes_snapshots else None
        traffic = self._traffic
        had_company = traffic.in_flight > 0
        traffic.in_flight += 1
        traffic.started += 1
        number = traffic.started
        try:
            return await self._session.call(tool, bound)
        finally:
            traffic.in_flight -= 1
            self.wrote = self._session.wrote
            self._own = await self._session.changes()
            if self.wrote is None and (had_company or traffic.started != number):
                self._own = None
            self._moves += before is not None and before != await self._session.snapshot()

    async def changes(self) -> list[Effect] | None:
        own = self._own
        self._own = None if own is None else []
        return own

    async def snapshot(self) -> object | None:
        self._takes_snapshots = True
        return None if await self._session.snapshot() is None else self._moves

    def fork(self) -> Session | None:
        return self._session.fork()

    def follow_tools(self, listener: ToolListener) -> None:
        self._session.follow_tools(listener)

    def parts(self) -> Sequence[Session]:
        return self._session.parts()
