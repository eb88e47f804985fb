"""A run from start to end: the plan goes to a pool, and each outcome to the store."""

import re
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from seatrial.engine.budget import Budget
from seatrial.engine.jobs import JobResult
from seatrial.engine.plan import Plan
from seatrial.engine.pool import Pool

Store = Callable[[Sequence[JobResult]], None]
Sink = Callable[[JobResult], str | None]
"""Told of each episode once it is stored. It may end the run early, by returning why."""
Chore = Callable[[], object]
"""A short piece of work that needs no episode. It may never be done, since it is only for when none is coming in."""

SAME_ERRORS = 10
_SAME_ERRORS_SPAN = 3  # tasks or trials, so that one broken task isn't taken for a broken set-up
_PARTICULARS = re.compile(r"\S*\d\S*")  # ids, ports and times, which differ between two errors of one kind


class FirstErrors:
    """Gives up on an agent whose first episodes all error in the same way, since the rest would only do the same.

    An agent leaves `_watched` for good at its first episode that is scored, or that errors in another way.
    """

    def __init__(self, agents: Iterable[str], scored: Iterable[str] = ()) -> None:
        """`scored` names the agents that already have a scored episode, as in a resume."""
        self._agents = set(agents)
        self._watched: dict[str, list[tuple[str, str, int]]] = {agent: [] for agent in self._agents - set(scored)}
        self.given_up: dict[str, str] = {}  # by agent, its error

    def note(self, outcome: JobResult) -> None:
        row = outcome.row
        errors = self._watched.pop(row.agent, None)
        if errors is None or not row.errored:
            return
        message = (outcome.episode().error or "").strip().partition("\n")[0]
        errors.append((_PARTICULARS.sub("", message.replace(row.task_id, "")), row.task_id, row.trial))
        if errors[-1][0] != errors[0][0]:
            return
        if len(errors) >= SAME_ERRORS and len(set(errors)) >= _SAME_ERRORS_SPAN:
            self.given_up[row.agent] = message[:300].rstrip(".")
        else:
            self._watched[row.agent] = errors

    @property
    def reason(self) -> str | None:
        said = [f"the first episodes of {agent} all errored alike ({error})" for agent, error in self.given_up.items()]
        return "; ".join(said) or None

    @property
    def none_left(self) -> bool:
        return bool(self.given_up) and self.given_up.keys() == self._agents


def execute(
    plan: Plan,
    pool: Pool,
    store: Store,
    budget: Budget,
    errors: FirstErrors,
    sinks: Sequence[Sink] = (),
    chores: Iterable[Chore] = (),
) -> str | None:
    """Returns why it stopped before the plan's end, if it did. Ctrl-C stores what has finished, then propagates."""
    stopped = None
    passed_over = False
    undone = iter(chores)
    with _interruption() as interrupted:
        while not interrupted.is_set():
            stopped = stopped or budget.exhausted
            if stopped is None and not errors.none_left:
                passed_over |= _start(plan, pool, min(pool.room, budget.affordable - pool.unfinished), errors)
            if not pool.unfinished:
                return (errors.reason or stopped) if passed_over or plan.take() else None
            outcomes = [outcome for _, outcome in pool.wait()]
            if outcomes:
                store(outcomes)
            elif chore := next(undone, None):
                chore()
            for outcome in outcomes:
                plan.finished(outcome)
                budget.charge(outcome)
                errors.note(outcome)
                for sink in sinks:
                    stopped = sink(outcome) or stopped
        store([outcome for _, outcome in pool.close()])
    raise KeyboardInterrupt


def _start(plan: Plan, pool: Pool, room: float, errors: FirstErrors) -> bool:
    """Fills the room. Returns whether it passed over a job of an agent that was given up on."""
    passed_over = False
    while room > 0 and (job := plan.take()):
        if job.agent in errors.given_up:
            passed_over = True
        else:
            pool.submit(job)
            room -= 1
    return passed_over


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
