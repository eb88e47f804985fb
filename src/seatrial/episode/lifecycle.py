"""What an episode's parts share: its clock, its limits, its journal and how it ended."""

import asyncio
import sys
import threading
from collections.abc import Callable
from time import monotonic
from typing import Any, NoReturn

from seatrial.core.clock import Clock
from seatrial.core.condition import Limits
from seatrial.core.trace import End, ModelTurn, Step

_WARNINGS_AFTER_THE_END = 3
DEADLOCK_S = 1.0  # how long a thread's call waits before it asks why


class EpisodeOver(BaseException):
    """Unwinds the agent when its episode has ended. It isn't an Exception, so retry loops let it through."""


class EpisodeListener:
    """Told of each event as it happens, so that a worker's death loses none. This one keeps nothing."""

    def step(self, step: Step, times: tuple[float, float]) -> None: ...

    def turn(self, turn: ModelTurn) -> None: ...

    def told(self) -> None:
        """The agent has just learnt of a change, or been given a notice."""

    def agent_running(self, running: bool) -> None:
        """Whether the code that runs next is the agent's, and not the world's or a check's."""

    def agent_thread(self) -> None:
        """Called from the thread that is about to run the agent."""

    def holds_loop(self) -> bool:
        """Whether what the event loop is running belongs to this episode."""
        return True


class Lifecycle:
    def __init__(self, limits: Limits, journal: EpisodeListener) -> None:
        self.limits = limits
        self.journal = journal
        self.clock = Clock()
        self.end: End | None = None
        self.error: str | None = None
        self.latency = 0.0
        self.ended = asyncio.get_running_loop().create_future()
        self.waiting_for: dict[object, tuple[str, float]] = {}  # calls in flight: the service, and since when
        self.outage: str | None = None  # set while the last word from the agent's model server is a real failure
        self._late_calls = 0
        self._thread = threading.get_ident()

    def on_loop(self, callback: Callable[..., object], *args: Any) -> None:
        """Runs it on the episode's own thread: at once from there, and soon from any other."""
        if threading.get_ident() == self._thread:
            callback(*args)
        else:
            self.ended.get_loop().call_soon_threadsafe(callback, *args)

    def finish(self, end: End, error: str | None = None) -> None:
        """The first ending stands."""
        if end == "finished" and monotonic() - self.clock.started - self.clock.held_up > self.limits.seconds:
            end, error = "timed_out", f"the agent finished, but after the limit of {self.limits.seconds:g} s"
        if self.outage is not None and end != "out_of_budget":
            end, error = "errored", self.outage
        if self.end is None:
            self.end, self.error, self.latency = end, error, self.clock.latency()
            self.on_loop(self._announce_end)

    def _announce_end(self) -> None:
        if not self.ended.done():
            self.ended.set_result(None)

    def stop(self, end: End, error: str) -> NoReturn:
        self.finish(end, error)
        raise EpisodeOver(error)

    def expire(self) -> None:
        """Ends the episode at its deadline. A service that used up most of the time takes the blame."""
        limit = self.limits.seconds
        for service, since in list(self.waiting_for.values()):  # the gateway's thread changes it too
            if monotonic() - since > limit / 2:
                return self.finish("errored", f"{service} had not answered when the limit of {limit:g} s ran out")
        return self.finish("timed_out", f"the agent was still running after the limit of {limit:g} s")

    def break_deadlock(self) -> None:
        """Called from a thread whose call isn't answered. The agent may be holding the loop until that thread ends."""
        frame = sys._current_frames().get(self._thread)
        waits_for_thread = frame is not None and frame.f_code.co_filename == threading.__file__
        if waits_for_thread and self.journal.holds_loop() and not self.waiting_for:
            self.stop(
                "errored",
                "the async agent blocks its event loop to wait for a thread, whose call needs that loop. "
                "Make the agent a plain `def`, or wrap the blocking part in `await asyncio.to_thread(...)`",
            )

    async def refuse(self) -> NoReturn:
        """Answers a call made after the end. An agent that keeps catching that is parked, or it would spin for ever."""
        self._late_calls += 1
        if self._late_calls > _WARNINGS_AFTER_THE_END:
            await asyncio.get_running_loop().create_future()
        raise EpisodeOver(self.error)
