"""A run from start to end: the plan goes to a pool, and each outcome to the store."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from seatrial.engine.budget import Budget
from seatrial.engine.jobs import JobResult
from seatrial.engine.plan import Plan
from seatrial.engine.pool import Pool
from seatrial.store.writer import RunWriter

Sink = Callable[[JobResult], str | None]
"""Told of each episode once it is stored. It may end the run early, by returning why."""


def execute(plan: Plan, pool: Pool, writer: RunWriter, budget: Budget, sinks: Sequence[Sink] = ()) -> str | None:
    """Returns why it stopped before the plan's end, if it did. Ctrl-C stores what has finished, then propagates."""
    stopped = None
    with _interruption() as interrupted:
        while not interrupted.is_set():
            stopped = stopped or budget.exhausted
            if stopped is None:
                room = min(pool.room, budget.affordable - pool.unfinished)
                while room > 0 and (job := plan.take()):
                    pool.submit(job)
                    room -= 1
            if not pool.unfinished:
                return stopped if plan.take() else None
            outcomes = [outcome for _, outcome in pool.wait()]
            if outcomes:
                writer.add(outcome.row for outcome in outcomes)
            for outcome in outcomes:
                plan.finished(outcome)
                budget.charge(outcome)
                for sink in sinks:
                    stopped = sink(outcome) or stopped
        writer.add(outcome.row for _, outcome in pool.close())
    raise KeyboardInterrupt


@contextmanager
def _interruption() -> Iterator[threading.Event]:
    """Turns the first Ctrl-C or SIGTERM into a flag, so that it never falls between an episode and its record."""
    interrupted = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield interrupted
        return

    def note(*_: object) -> None:
        if interrupted.is_set():
            raise KeyboardInterrupt
        interrupted.set()

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler or signal.SIG_DFL)
