"""A worker process: it loads the experiment, then plays the jobs that it is sent, many at a time."""

import asyncio
import contextvars
import faulthandler
import gc
import os
import select
import signal
import socket
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from seatrial.core.errors import InputError, describe
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.play import play
from seatrial.engine.workers import journal as on
from seatrial.engine.workers.capture import capture_prints, discard_raw_errors, warn_of_every_missing_await
from seatrial.engine.workers.channel import Channel
from seatrial.engine.workers.files import FileWatcher
from seatrial.engine.workers.journal import SharedJournal
from seatrial.engine.workers.loop import WatchedLoop
from seatrial.engine.workers.reaper import end_descendants
from seatrial.engine.workers.slot import WorkerSlot, current_slot
from seatrial.store.codec import Packer

TEARDOWN_S = 3.0
_TICK_S = 0.05
_GC_THRESHOLD = 20_000  # episodes in flight hold many short-lived objects, which the default would scan again and again
_LEAST_PATIENCE_S = 5.0
_exit = os._exit


class Worker:
    """Each job is in `_queue`, or else in one of the loop's slots. Its result is sent before its slot is freed."""

    def __init__(
        self, experiment: Experiment, channel: Channel, shared: SharedJournal, loop: WatchedLoop, files: FileWatcher
    ) -> None:
        self._files = files
        self._workdir = str(Path.cwd())
        self._experiment = experiment
        self._channel = channel
        self._shared = shared
        self._loop = loop
        self._packer = Packer()
        self._queue: deque[tuple[int, Job]] = deque()
        self._free_slots = list(range(shared.indexes))
        self._context = contextvars.copy_context()
        loop.patience = max(experiment.limits.seconds, _LEAST_PATIENCE_S)

    async def serve(self) -> None:
        """Until the supervisor hangs up. Then the worlds that are open get a moment to tear down."""
        loop = self._loop
        channel = self._channel
        loop.add_reader(channel.socket, self._take_jobs)
        self._hung_up = loop.create_future()
        while not (await asyncio.wait([self._hung_up], timeout=_TICK_S))[0]:
            loop.expire_overdue()
        self._queue.clear()
        playing = [slot.task for slot in loop.slots.values() if slot.task is not None]
        for task in playing:
            task.cancel()
        closing_s = max((agent.closing_s for agent in self._experiment.agents.values()), default=0.0)
        channel.send(("closing", closing_s))
        with suppress(TimeoutError):
            async with asyncio.timeout(TEARDOWN_S + closing_s):
                await asyncio.gather(*playing, return_exceptions=True)
                await asyncio.gather(*(a.aclose() for a in self._experiment.agents.values()), return_exceptions=True)
                await self._experiment.judges.aclose()

    def _take_jobs(self) -> None:
        for jobs in self._channel.receive():
            self._queue.extend(jobs)
        if self._channel.closed:
            self._loop.remove_reader(self._channel.socket)
            self._hung_up.set_result(None)
        self._fill_slots()

    def _fill_slots(self) -> None:
        while self._queue and self._free_slots and not self._channel.closed:
            ticket, job = self._queue.popleft()
            slot = WorkerSlot(
                ticket, self._free_slots.pop(), self._shared, self._experiment.limits.seconds, self._spill
            )
            self._loop.slots[ticket] = slot
            context = self._context.copy()
            context.run(current_slot.set, slot)
            slot.task = self._loop.create_task(self._play(job, slot), context=context)

    async def _play(self, job: Job, slot: WorkerSlot) -> None:
        try:
            episode = await play(self._experiment, job, slot)
            outcome = JobResult.of(episode, self._packer)
        except BaseException as error:
            if not self._channel.closed:
                self._channel.send(("failed", f"an episode couldn't be recorded: {describe(error)}"))
            return
        if self._channel.closed:  # stopping may have spoiled it, and a resume plays it again
            return
        if slot.live is not None and slot.live.thread is not None:
            self._channel.send(("retire",))  # only the end of the process stops a thread
        if slot.was_frozen and episode.end in ("timed_out", "errored") and job.partial is None:
            self._channel.send(("doubted", slot.ticket))
        else:
            spent = outcome.tokens_spent, outcome.cost_spent
            files = self._files.take(self._workdir)
            self._channel.send(("done", slot.ticket, tuple(outcome.row), outcome.success, *spent, files))
        slot.leave()
        del self._loop.slots[slot.ticket]
        self._free_slots.append(slot.index)
        self._fill_slots()

    def _spill(self, ticket: int, events: bytes) -> None:
        self._channel.send(("spill", ticket, events))


def _sign_exits(shared: SharedJournal) -> None:
    """`os._exit` leaves no trace of its caller, and in a thread it needn't be the episode on the CPU."""
    worker = os.getpid()

    def signed_exit(status: int) -> NoReturn:
        slot = current_slot.get()
        if slot is not None and os.getpid() == worker:
            shared.worker[on.EXITING] = slot.ticket
        _exit(status)

    os._exit = signed_exit


def _hide_others_tasks(ours: WatchedLoop) -> None:
    """An agent that tidies up by cancelling or awaiting `asyncio.all_tasks()` must reach only its own."""
    all_tasks = asyncio.all_tasks

    def own_tasks(loop: asyncio.AbstractEventLoop | None = None) -> set[asyncio.Task[Any]]:
        slot = current_slot.get()
        tasks = all_tasks(loop)
        if slot is None or (loop or asyncio.get_running_loop()) is not ours:
            return tasks
        return tasks & {task() for task in slot.agents_tasks}

    asyncio.all_tasks = own_tasks


def main(channel_fd: int, journal_fd: int, indexes: int) -> NoReturn:
    for fd in (channel_fd, journal_fd):
        os.set_inheritable(fd, False)
    channel = Channel(socket.socket(fileno=channel_fd))
    shared = SharedJournal(indexes, journal_fd)
    faulthandler.enable(os.dup(2), all_threads=True)
    capture_prints()
    _sign_exits(shared)
    loop = WatchedLoop(shared)
    asyncio.set_event_loop(loop)
    _hide_others_tasks(loop)
    files = FileWatcher()
    try:
        while not (first := channel.receive()) and not channel.closed:
            select.select([channel.socket], [], [])
        experiment = first[0]()
    except BaseException as error:
        reason = str(error) if isinstance(error, InputError) else describe(error)
        channel.send(("failed", f"a worker couldn't load the suite: {reason}"))
        _exit(1)

    discard_raw_errors()
    warn_of_every_missing_await()
    signal.signal(signal.SIGUSR1, loop.interrupt)
    sys.setswitchinterval(0.001)  # so that a spinning thread slows the others little
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    worker = Worker(experiment, channel, shared, loop, files)
    channel.send(("ready",))
    try:
        loop.run_until_complete(worker.serve())
    finally:
        end_descendants()
        _exit(0)  # a plain exit would wait for the agent's threads
