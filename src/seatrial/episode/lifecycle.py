"""What an episode's parts share: its clock, its limits, its listener, its thread and how it ended."""

import asyncio
import sys
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any, NoReturn, TypeVar

from seatrial.core.clock import Clock
from seatrial.core.condition import Limits
from seatrial.core.trace import End, ModelTurn, Step

Result = TypeVar("Result")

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

    def restart_deadline(self, extra: float) -> None:
        """The agent's time counts from now, with this many seconds more."""

    def agent_thread(self) -> None:
        """Called from the thread that is about to run the agent."""

    def holds_loop(self) -> bool:
        """Whether what the event loop is running belongs to this episode."""
        return True


class Lifecycle:
    """An episode ends once: the first `finish` stands, from whichever thread, and every later call is refused.

    All else that changes the episode happens on the thread of the event loop that made this. `on_loop`, `wait_for` and
    `from_other_loop` are the ways onto that thread.
    """

    def __init__(self, limits: Limits, listener: EpisodeListener) -> None:
        self.limits = limits
        self.listener = listener
        self.clock = Clock()
        self.end: End | None = None
        self.error: str | None = None
        self.latency = 0.0
        self.ended = asyncio.get_running_loop().create_future()
        self.waiting_for: dict[object, tuple[str, float]] = {}  # calls in flight: the service, and since when
        self.outage: str | None = None  # set while the last word from the agent's model server is a real failure
        self.agent_thread: threading.Thread | None = None  # where a plain function runs, until it returns
        self.loop = asyncio.get_running_loop()
        self._late_calls = 0
        self._thread = threading.get_ident()

    def is_on_loop(self) -> bool:
        return threading.get_ident() == self._thread

    def on_loop(self, callback: Callable[..., object], *args: Any) -> None:
        """Runs it on the episode's own thread: at once from there, and soon from any other."""
        if threading.get_ident() == self._thread:
            callback(*args)
        else:
            self.loop.call_soon_threadsafe(callback, *args)

    @contextmanager
    def before_the_clock(self, longest: float) -> Iterator[None]:
        """For getting the agent ready, which is no part of its time. The block keeps to `longest` by itself."""
        self.listener.restart_deadline(longest)
        try:
            yield
        finally:
            self.clock.started = monotonic()
            self.clock.held_up = 0.0
            self.listener.restart_deadline(0)

    def finish(self, end: End, error: str | None = None) -> None:
        """The first ending stands."""
        if self.end is not None:
            return
        if end == "finished" and monotonic() - self.clock.started - self.clock.held_up > self.limits.seconds:
            end = "timed_out"
            error = f"the agent finished, but after the limit of {self.limits.seconds:g} s"
        if self.outage is not None and end != "out_of_budget":
            end = "errored"
            error = self.outage
        self.end = end
        self.error = error
        self.latency = self.clock.latency()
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
        if waits_for_thread and self.listener.holds_loop() and not self.waiting_for:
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

    def note_thread(self) -> None:
        """A call from a thread that the agent started may have siblings, which sleeps must wait for."""
        if threading.current_thread() is not self.agent_thread:
            self.clock.expect_threads()

    async def from_other_loop(self, work: Coroutine[Any, Any, Result]) -> Result:
        """For an agent that runs an event loop of its own in a thread, as `asyncio.run` in a plain function does."""
        self.clock.expect_threads()
        call = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self.loop))
        try:
            while not (await asyncio.wait([call], timeout=DEADLOCK_S))[0]:
                self.break_deadlock()
        finally:
            call.cancel()
        return call.result()

    def wait_for(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Blocks a plain function until the work is done."""
        if not self.is_on_loop():
            self.note_thread()
            call = asyncio.run_coroutine_threadsafe(work, self.loop)
            while not call.done():
                try:
                    call.exception(DEADLOCK_S)
                except TimeoutError:
                    self.break_deadlock()
            return call.result()
        with self.clock.alone():
            return drive(work)


def drive(work: Coroutine[Any, Any, Result]) -> Result:
    """Finishes a coroutine without the event loop, which the caller is blocking."""
    try:
        while work.send(None) is None:
            pass
    except StopIteration as done:
        result: Result = done.value
        return result
    work.close()
    raise RuntimeError("this call has to wait, and would block the event loop; use `await env.call(...)` in async code")
