"""What an episode's parts share: its clock, its limits, its journal and how it ended."""

import asyncio
from time import monotonic
from typing import NoReturn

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
        self._late_calls = 0

    def finish(self, end: End, error: str | None = None) -> None:
        """The first ending stands."""
        if end == "finished" and monotonic() - self.clock.started - self.clock.held_up > self.limits.seconds:
            end, error = "timed_out", f"the agent finished, but after the limit of {self.limits.seconds:g} s"
        if self.end is None:
            self.end, self.error, self.latency = end, error, self.clock.latency()
            if not self.ended.done():
                self.ended.set_result(None)

    def stop(self, end: End, error: str) -> NoReturn:
        self.finish(end, error)
        raise EpisodeOver(error)

    def expire(self) -> None:
        """Ends the episode at its deadline. A service that used up most of the time takes the blame."""
        limit = self.limits.seconds
        for service, since in self.waiting_for.values():
            if monotonic() - since > limit / 2:
                return self.finish("errored", f"{service} had not answered when the limit of {limit:g} s ran out")
        return self.finish("timed_out", f"the agent was still running after the limit of {limit:g} s")

    async def refuse(self) -> NoReturn:
        """Answers a call made after the end. An agent that keeps catching that is parked, or it would spin for ever."""
        self._late_calls += 1
        if self._late_calls > _WARNINGS_AFTER_THE_END:
            await asyncio.get_running_loop().create_future()
        raise EpisodeOver(self.error)
