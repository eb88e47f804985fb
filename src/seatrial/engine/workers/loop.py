"""An event loop that says which episode is on the CPU, and keeps one episode's stall off the others' clocks."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextvars import Context
from time import monotonic
from typing import Any

from seatrial.core.tracebacks import describe
from seatrial.engine.workers import board as on
from seatrial.engine.workers.board import Board
from seatrial.engine.workers.seat import Seat, current_seat
from seatrial.episode.course import EpisodeOver

_LONG_STALL_S = 0.1
_FROZEN_S = 0.5  # the worker's own ticks are far closer than this
_UNWINDING_S = 0.5  # what an episode that is already overdue gets for each turn on the CPU


class WatchedLoop(asyncio.SelectorEventLoop):
    """Every step of every task goes through `call_soon`, in that task's context, so tasks need no wrapping."""

    def __init__(self, board: Board) -> None:
        super().__init__()
        self.seats: dict[int, Seat] = {}
        self.patience = 0.0  # how long the loop may stand still when no episode is on the CPU
        self._row = board.worker
        self._on_cpu: Seat | None = None
        self._last_ran = monotonic()
        self._forked = False
        os.register_at_fork(after_in_child=self._disown)

    def _disown(self) -> None:
        """A forked child shares the board and the channel, and has a copy of every episode. It must play none."""
        self._forked = True
        for seat in self.seats.values():
            seat.mute()

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        task = super().create_task(coro, **options)
        if (seat := current_seat.get()) is not None:
            seat.started(task)
        return task

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        return super().call_soon(self._watch, callback, args, monotonic(), context=context)

    def _watch(self, callback: Callable[..., object], args: tuple[Any, ...], ready_at: float) -> None:
        seat, row, started = current_seat.get(), self._row, monotonic()
        if started - self._last_ran > _FROZEN_S and len(self.seats) > 1:
            for each in self.seats.values():  # as by a thread that kept the interpreter's lock, and nobody knows whose
                each.was_frozen = True
        if seat is not None:
            seat.held_up(started - max(ready_at, seat.last_ran))
            row[on.DEADLINE] = max(seat.deadline, started + _UNWINDING_S)
            row[on.THREADED] = threading.active_count() > 1
            row[on.ON_CPU] = seat.ticket
        self._on_cpu = seat
        try:
            callback(*args)
        except (SystemExit, KeyboardInterrupt) as error:  # asyncio lets these out of a task, to stop the loop
            if seat is not None and seat.live is not None:
                seat.live.course.finish("crashed", describe(error))
        finally:
            if self._forked:
                os._exit(0)
            self._on_cpu = None
            ended = self._last_ran = monotonic()
            row[on.ON_CPU], row[on.DEADLINE] = 0.0, ended + self.patience
            if seat is not None:
                seat.last_ran = ended
            if ended - started > _LONG_STALL_S:
                self._make_up_for(seat, started, ended)

    def _make_up_for(self, culprit: Seat | None, started: float, ended: float) -> None:
        """A reply may have been waiting in a socket all this time, which the queue of ready tasks can't show."""
        for seat in self.seats.values():
            if seat is not culprit:
                seat.held_up(ended - max(started, seat.last_ran))
                seat.last_ran = ended

    def expire_overdue(self) -> None:
        now = monotonic()
        for seat in self.seats.values():
            if now > seat.deadline:
                seat.expire()

    def interrupt(self, *_: object) -> None:
        """The supervisor's signal that the loop stands still. It raises inside the code that won't yield."""
        if self._on_cpu is not None and monotonic() > self._row[on.DEADLINE]:
            raise EpisodeOver(self._on_cpu.expire())
