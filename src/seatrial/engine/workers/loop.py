"""An event loop that says which episode is on the CPU, and keeps one episode's stall off the others' clocks."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextvars import Context
from time import monotonic
from typing import Any

from seatrial.core.errors import describe
from seatrial.engine.workers import journal as on
from seatrial.engine.workers.journal import SharedJournal
from seatrial.engine.workers.slot import WorkerSlot, current_slot
from seatrial.episode.lifecycle import EpisodeOver

_LONG_STALL_S = 0.1
_FROZEN_S = 0.5  # the worker's own ticks are far closer than this
_UNWINDING_S = 0.5  # what an episode that is already overdue gets for each turn on the CPU


class WatchedLoop(asyncio.SelectorEventLoop):
    """Every step of every task goes through `call_soon`, in that task's context, so tasks need no wrapping."""

    def __init__(self, shared: SharedJournal) -> None:
        super().__init__()
        self.slots: dict[int, WorkerSlot] = {}
        self.patience = 0.0  # how long the loop may stand still when no episode is on the CPU
        self._row = shared.worker
        self._on_cpu: WorkerSlot | None = None
        self._last_ran = monotonic()
        self._forked = False
        os.register_at_fork(after_in_child=self._disown)

    def _disown(self) -> None:
        """A forked child shares the journal and the channel, and has a copy of every episode. It must play none."""
        self._forked = True
        for slot in self.slots.values():
            slot.mute()

    def create_task(self, coro: Any, **options: Any) -> "asyncio.Task[Any]":
        task = super().create_task(coro, **options)
        if (slot := current_slot.get()) is not None:
            slot.started(task)
        return task

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> asyncio.Handle:  # type: ignore[override]
        return super().call_soon(self._watch, callback, args, monotonic(), context=context)

    def _watch(self, callback: Callable[..., object], args: tuple[Any, ...], ready_at: float) -> None:
        slot = current_slot.get()
        row = self._row
        started = monotonic()
        if started - self._last_ran > _FROZEN_S and len(self.slots) > 1:
            for each in self.slots.values():  # as by a thread that kept the interpreter's lock, and nobody knows whose
                each.was_frozen = True
        if slot is not None:
            slot.held_up(started - max(ready_at, slot.last_ran))
            row[on.DEADLINE] = max(slot.deadline, started + _UNWINDING_S)
            row[on.THREADED] = threading.active_count() > 1
            row[on.ON_CPU] = slot.ticket
        self._on_cpu = slot
        try:
            callback(*args)
        except (SystemExit, KeyboardInterrupt) as error:  # asyncio lets these out of a task, to stop the loop
            if slot is not None and slot.live is not None:
                slot.live.lifecycle.finish("crashed", describe(error))
        finally:
            if self._forked:
                os._exit(0)
            self._on_cpu = None
            ended = monotonic()
            self._last_ran = ended
            row[on.ON_CPU] = 0.0
            row[on.DEADLINE] = ended + self.patience
            if slot is not None:
                slot.last_ran = ended
            if ended - started > _LONG_STALL_S:
                self._make_up_for(slot, started, ended)

    def _make_up_for(self, culprit: WorkerSlot | None, started: float, ended: float) -> None:
        """A reply may have been waiting in a socket all this time, which the queue of ready tasks can't show."""
        for slot in self.slots.values():
            if slot is not culprit:
                slot.held_up(ended - max(started, slot.last_ran))
                slot.last_ran = ended

    def expire_overdue(self) -> None:
        now = monotonic()
        for slot in self.slots.values():
            if now > slot.deadline:
                slot.expire()

    def interrupt(self, *_: object) -> None:
        """The supervisor's signal that the loop stands still. It raises inside the code that won't yield."""
        if self._on_cpu is not None and monotonic() > self._row[on.DEADLINE]:
            raise EpisodeOver(self._on_cpu.expire())
