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
from typing import Any, NoReturn

from seatrial.core.errors import InputError
from seatrial.core.tracebacks import describe
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job, Outcome
from seatrial.engine.play import play
from seatrial.engine.workers import board as on
from seatrial.engine.workers.board import Board
from seatrial.engine.workers.capture import capture_prints, discard_raw_errors
from seatrial.engine.workers.channel import Channel
from seatrial.engine.workers.loop import WatchedLoop
from seatrial.engine.workers.seat import Seat, current_seat
from seatrial.engine.workers.tether import end_descendants
from seatrial.store.codec import Packer

TEARDOWN_S = 3.0
_TICK_S = 0.05
_GC_THRESHOLD = 20_000  # an episode is one cycle of short-lived objects, which the default would scan many times over
_LEAST_PATIENCE_S = 5.0
_exit = os._exit


class Worker:
    def __init__(self, experiment: Experiment, channel: Channel, board: Board, loop: WatchedLoop) -> None:
        self._experiment = experiment
        self._channel = channel
        self._board = board
        self._loop = loop
        self._packer = Packer()
        self._queue: deque[tuple[int, Job]] = deque()
        self._free_slots = list(range(board.slots))
        self._context = contextvars.copy_context()
        loop.patience = max(experiment.limits.seconds, _LEAST_PATIENCE_S)

    async def serve(self) -> None:
        """Until the supervisor hangs up. Then the worlds that are open get a moment to tear down."""
        loop, channel = self._loop, self._channel
        loop.add_reader(channel.socket, self._take_jobs)
        self._hung_up = loop.create_future()
        while not (await asyncio.wait([self._hung_up], timeout=_TICK_S))[0]:
            loop.expire_overdue()
        self._queue.clear()
        playing = [seat.task for seat in loop.seats.values()]
        for task in playing:
            task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(TEARDOWN_S):
                await asyncio.gather(*playing, return_exceptions=True)
                await asyncio.gather(*(a.aclose() for a in self._experiment.agents.values()), return_exceptions=True)
                await self._experiment.panel.aclose()

    def _take_jobs(self) -> None:
        for jobs in self._channel.receive():
            self._queue.extend(jobs)
        if self._channel.closed:
            self._loop.remove_reader(self._channel.socket)
            self._hung_up.set_result(None)
        self._fill_seats()

    def _fill_seats(self) -> None:
        while self._queue and self._free_slots and not self._channel.closed:
            ticket, job = self._queue.popleft()
            seat = Seat(ticket, self._free_slots.pop(), self._board, self._experiment.limits.seconds, self._spill)
            self._loop.seats[ticket] = seat
            context = self._context.copy()
            context.run(current_seat.set, seat)
            seat.task = self._loop.create_task(self._play(job, seat), context=context)

    async def _play(self, job: Job, seat: Seat) -> None:
        try:
            episode = await play(self._experiment, job, seat)
            outcome = Outcome.of(episode, self._packer)
        except BaseException as error:
            if not self._channel.closed:
                self._channel.send(("failed", f"an episode couldn't be recorded: {describe(error)}"))
            return
        if self._channel.closed:  # stopping may have spoiled it, and a resume plays it again
            return
        if seat.live is not None and seat.live.thread is not None:
            self._channel.send(("retire",))  # only the end of the process stops a thread
        if seat.was_frozen and episode.end in ("timed_out", "errored") and job.remains is None:
            self._channel.send(("doubted", seat.ticket))
        else:
            self._channel.send(("done", seat.ticket, tuple(outcome.row), *outcome[1:]))
        seat.leave()
        del self._loop.seats[seat.ticket]
        self._free_slots.append(seat.slot)
        self._fill_seats()

    def _spill(self, ticket: int, events: bytes) -> None:
        self._channel.send(("spill", ticket, events))


def _sign_exits(board: Board) -> None:
    """`os._exit` leaves no trace of its caller, and in a thread it needn't be the episode on the CPU."""
    worker = os.getpid()

    def signed_exit(status: int) -> NoReturn:
        seat = current_seat.get()
        if seat is not None and os.getpid() == worker:
            board.worker[on.EXITING] = seat.ticket
        _exit(status)

    os._exit = signed_exit


def _hide_others_tasks(ours: WatchedLoop) -> None:
    """An agent that tidies up by cancelling or awaiting `asyncio.all_tasks()` must reach only its own."""
    all_tasks = asyncio.all_tasks

    def own_tasks(loop: asyncio.AbstractEventLoop | None = None) -> set[asyncio.Task[Any]]:
        seat, tasks = current_seat.get(), all_tasks(loop)
        if seat is None or (loop or asyncio.get_running_loop()) is not ours:
            return tasks
        return {task for task in tasks if task in seat.agents_tasks}

    asyncio.all_tasks = own_tasks


def main(channel_fd: int, board_fd: int, slots: int) -> NoReturn:
    for fd in (channel_fd, board_fd):
        os.set_inheritable(fd, False)
    channel, board = Channel(socket.socket(fileno=channel_fd)), Board(slots, board_fd)
    faulthandler.enable(os.dup(2), all_threads=True)
    capture_prints()
    _sign_exits(board)
    loop = WatchedLoop(board)
    asyncio.set_event_loop(loop)
    _hide_others_tasks(loop)
    try:
        while not (first := channel.receive()) and not channel.closed:
            select.select([channel.socket], [], [])
        experiment = first[0]()
    except BaseException as error:
        reason = str(error) if isinstance(error, InputError) else describe(error)
        channel.send(("failed", f"a worker couldn't load the suite: {reason}"))
        _exit(1)

    discard_raw_errors()
    signal.signal(signal.SIGUSR1, loop.interrupt)
    sys.setswitchinterval(0.001)  # so that a spinning thread slows the others little
    gc.freeze()
    gc.set_threshold(_GC_THRESHOLD)
    worker = Worker(experiment, channel, board, loop)
    channel.send(("ready",))
    try:
        loop.run_until_complete(worker.serve())
    finally:
        end_descendants()
        _exit(0)  # a plain exit would wait for the agent's threads
