"""An episode's clock: real time, plus the time that sleeps and timeouts skip."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

MICROSECONDS = 1e6  # in a second
EARLY_WAKE_S = 1e-3  # a real sleep can end this much too soon

# Turns of the event loop that a sleeper lets pass, so that the agent's other branches reach their own sleeps first.
_SETTLING_TURNS = 6
_THREAD_GRACE_S = 0.01


class Clock:
    """It never runs backwards. `skipped` moves only as sleepers wake, earliest first, so it repeats exactly."""

    def __init__(self) -> None:
        self.started = monotonic()
        self.skipped = 0.0
        self.replayed = 0.0  # what shared model replies took when they were recorded
        self.held_up = 0.0  # real time lost to other episodes that blocked the worker
        self._grace = 0.0
        self._wakes: list[float] = []

    def now(self) -> float:
        return monotonic() - self.started + self.skipped + self.replayed

    def stamp(self) -> float:
        """`now`, as it is stored. Rounding to a number of digits would go through text, at many times the cost."""
        return round((monotonic() - self.started + self.skipped + self.replayed) * MICROSECONDS) / MICROSECONDS

    def latency(self) -> float:
        return max(self.now() - self.held_up, self.skipped + self.replayed)

    def expect_threads(self) -> None:
        """Calls that come from threads or sockets arrive some real time apart, so sleeps must wait for them."""
        self._grace = _THREAD_GRACE_S

    @contextmanager
    def alone(self) -> Iterator[None]:
        """While a caller blocks the event loop, nobody else can arrive or wake, so its sleeps wait for no one."""
        others = self._grace, self._wakes
        self._grace = 0.0
        self._wakes = []
        try:
            yield
        finally:
            self._grace, self._wakes = others

    async def sleep(self, seconds: float) -> None:
        """Sleeps that overlap in the agent overlap on the clock, and wake in order."""
        wake = self.skipped + seconds
        self._wakes.append(wake)
        try:
            if self._grace:
                await asyncio.sleep(self._grace)
            quiet = 0
            while quiet < _SETTLING_TURNS:
                await asyncio.sleep(0)
                quiet = quiet + 1 if wake <= min(self._wakes) else 0
        finally:
            self._wakes.remove(wake)
        self.skipped = max(self.skipped, wake)
