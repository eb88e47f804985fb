"""What an episode's parts share: its clock, its limits, its journal and how it ended."""

import asyncio
from collections.abc import Callable
from threading import get_ident
from time import monotonic
from typing import Any, NoReturn

from seatrial.core.condition import Limits
from seatrial.core.trace import End, ModelTurn, Step
from seatrial.episode.clock import Clock

_WARNINGS_AFTER_THE_END = 3


class EpisodeOver(BaseException):
    """Unwinds the agent when its episode has ended. It isn't an Exception, so retry loops let it through."""


class Journal:
    """Told of each event as it happens, so that a worker's death loses none. This one keeps nothing."""

    def step(self, step: Step, times: tuple[float, float]) -> None: ...

    def turn(self, turn: ModelTurn) -> None: ...

    def agent_running(self, running: bool) -> None:
        """Whether the code that runs next is the agent's, and not the world's or a check's."""

    def agent_thread(self) -> None:
        """Called from the thread that is about to run the agent."""


class Course:
    def __init__(self, limits: Limits, journal: Journal) -> None:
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
        self._thread = get_ident()

    def on_loop(self, callback: Callable[..., object], *args: Any) -> None:
        """Runs it on the episode's own thread: at once from there, and soon from any other."""
        if get_ident() == self._thread:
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

    async def refuse(self) -> NoReturn:
        """Answers a call made after the end. An agent that keeps catching that is parked, or it would spin for ever."""
        self._late_calls += 1
        if self._late_calls > _WARNINGS_AFTER_THE_END:
            await asyncio.get_running_loop().create_future()
        raise EpisodeOver(self.error)
