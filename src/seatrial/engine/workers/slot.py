"""An episode's place in a worker: its deadline, and its part of the shared journal."""

import asyncio
from collections.abc import Callable
from contextvars import ContextVar
from threading import get_ident
from time import monotonic
from typing import Any
from weakref import ref

from msgspec.structs import astuple

from seatrial.core.trace import ModelTurn, Step
from seatrial.core.values import to_json
from seatrial.engine.workers import journal as on
from seatrial.engine.workers.journal import SharedJournal
from seatrial.episode.lifecycle import EpisodeListener
from seatrial.episode.output import KEPT_AT_EACH_END
from seatrial.episode.running import EpisodeWatch, RunningEpisode

LEAST_FOR_WORLD_S = 30.0  # for setting up, and for checks, however little time the agent gets

current_slot: ContextVar["WorkerSlot | None"] = ContextVar("current_slot", default=None)


class _Gone(EpisodeListener):
    def holds_loop(self) -> bool:
        return False


class WorkerSlot(EpisodeWatch):
    """Only the event loop's thread writes to its row and its journal, and nothing does once it is `_left`.

    `deadline` is the agent's while it is `_playing`, and otherwise that of the world's set-up, checks or teardown.
    """

    def __init__(
        self, ticket: int, index: int, shared: SharedJournal, limit: float, spill: Callable[[int, bytes], None]
    ) -> None:
        self.ticket = ticket
        self.index = index
        self.task: asyncio.Task[None] | None = None
        self.live: RunningEpisode | None = None
        self.agents_tasks: list[ref[asyncio.Task[Any]]] = []
        self.was_frozen = False
        self.last_ran = monotonic()
        self._for_world = max(limit, LEAST_FOR_WORLD_S)
        self.deadline = self.last_ran + self._for_world
        self._playing = False
        self._left = False
        self._printed = 0
        self._turns = 0
        self._used = 0
        self._spill = spill
        self._worker = shared.worker
        self._journal = shared.journal(index)
        self._row = shared.row(index)
        for place in (on.USED, on.AGENT_RUNNING, on.THREAD, on.ORIGIN):
            self._row[place] = 0.0
        self._row[on.TICKET] = ticket

    def leave(self) -> None:
        """The slot goes to another episode, so whatever the agent left running must write no more."""
        self._row[on.TICKET] = 0.0
        self.mute()
        # With no cycle left, the episode is freed at once, and its memory is used again while it is still in the cache.
        self.task = None
        if self.live is not None:
            self.live.lifecycle.listener = _Gone()

    def mute(self) -> None:
        self._left = True

    def started(self, task: "asyncio.Task[Any]") -> None:
        if self._playing:
            self.agents_tasks.append(ref(task))

    def held_up(self, seconds: float) -> None:
        """Time that other episodes took from this one counts toward neither its deadline nor its latency."""
        self.deadline += seconds
        if self.live is not None:
            self.live.lifecycle.clock.held_up += seconds

    def expire(self) -> str:
        """Ends whatever has outlasted the deadline, and says what that was."""
        self.deadline = monotonic() + self._for_world
        if self.live is not None and (self._playing or self._left):
            self.live.lifecycle.expire()
            return str(self.live.lifecycle.error)
        whose = "the world's set-up" if self.live is None else "the checks or the world's teardown"
        reason = f"{whose} took more than {self._for_world:g} s"
        if self.task is not None:
            self.task.cancel(reason)
        return reason

    def agent_started(self, live: RunningEpisode) -> None:
        self.live = live
        self._playing = True
        self.deadline = live.lifecycle.clock.started + live.lifecycle.limits.seconds
        self._row[on.ORIGIN] = live.lifecycle.clock.started
        self.told()

    def restart_deadline(self, extra: float) -> None:
        if self.live is not None and self._playing:
            self._row[on.ORIGIN] = monotonic()
            self.deadline = monotonic() + self.live.lifecycle.limits.seconds + extra

    def agent_ended(self) -> None:
        self._playing = False
        self.deadline = monotonic() + self._for_world
        self._worker[on.DEADLINE] = self.deadline

    def agent_running(self, running: bool) -> None:
        if not self._left:
            self._row[on.AGENT_RUNNING] = running

    def agent_thread(self) -> None:
        if not self._left:
            self._row[on.THREAD] = get_ident()

    def holds_loop(self) -> bool:
        return bool(self._worker[on.ON_CPU] == self.ticket)

    def step(self, step: Step, times: tuple[float, float]) -> None:
        if self._left:
            return
        self._row[on.ORIGIN] = monotonic() - times[1]
        self._note(("step", astuple(step), times))  # the fields' names would be most of it
        if step.fault is not None and self.live is not None:
            self._note(("faults", self.live.fault_counts))

    def turn(self, turn: ModelTurn) -> None:
        self._turns += 1
        self._note(("turn", self._turns, turn))
        if turn.fault is not None and self.live is not None:
            self._note(("faults", self.live.fault_counts))

    def told(self) -> None:
        if (live := self.live) is not None:
            self._note(("faults", live.fault_counts))
            if live.changes is not None:
                self._note(("changes", live.changes.records, live.changes.notices))

    def printed(self, text: str, in_loop: bool) -> None:
        if self.live is not None:
            self.live.output.write(text)
        if in_loop and self._printed < KEPT_AT_EACH_END:  # the journal has one writer, the event loop's thread
            self._note(("output", self._printed, text[:KEPT_AT_EACH_END]))
            self._printed += len(text)

    def _note(self, event: tuple[Any, ...]) -> None:
        """Each event says its own position, so one that is both spilled and still in the journal counts once."""
        if self._left:
            return
        line = to_json(event) + b"\n"
        end = self._used + len(line)
        if end > on.JOURNAL_BYTES:
            self._spill(self.ticket, bytes(self._journal[: self._used]) + line)
            end = 0
        else:
            self._journal[self._used : end] = line
        self._used = end
        self._row[on.USED] = end
