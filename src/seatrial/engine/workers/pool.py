"""The supervisor: it keeps workers on this machine fed, watched and replaced."""

import select
import time
from collections import deque

from seatrial.core.errors import ServiceError
from seatrial.engine.experiment import Loader
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.pool import Pool
from seatrial.engine.workers.crash_recovery import how_it_died, what_next
from seatrial.engine.workers.process import WorkerProcess

_POLL_S = 0.05
_BATCH_S = 0.05  # with a long backlog, waking for every episode would cost more than the episode
_LONG_BACKLOG = 24
_CLOSING_S = 4.0
_MOST_IDLE_DEATHS = 3


class LocalPool(Pool):
    """Each unfinished job is in `_waiting`, in `_suspects` or with one worker.

    A suspect is given only to a worker that has no other job, and that worker gets no more until it is back. A dead
    worker's messages are all read before its jobs are queued again, so none is played twice for nothing.
    """

    def __init__(self, loader: Loader, workers: int = 1, concurrency: int = 8, look_ahead: bool = True) -> None:
        """Without `look_ahead`, a worker holds no more jobs than it is playing."""
        super().__init__()
        self._loader = loader
        self._size = workers
        self._concurrency = concurrency
        self._look_ahead = look_ahead
        self._workers: list[WorkerProcess] = []
        self._waiting: deque[tuple[int, Job]] = deque()
        self._suspects: deque[tuple[int, Job]] = deque()
        self._idle_deaths = 0

    @property
    def room(self) -> int:
        active = [worker for worker in self._workers if not worker.retiring]
        room = sum(map(self._room_in, active)) + (self._size - len(active)) * self._concurrency
        return max(room - len(self._waiting), 0)

    def _room_in(self, worker: WorkerProcess) -> int:
        if worker.retiring or (len(worker.jobs) == 1 and next(iter(worker.jobs.values())).alone):
            return 0
        return max(self._concurrency + (worker.pace if self._look_ahead else 0) - len(worker.jobs), 0)

    def _queue(self, ticket: int, job: Job) -> None:
        (self._suspects if job.alone else self._waiting).append((ticket, job))

    def _collect(self) -> list[tuple[int, JobResult]]:
        self._hand_out()
        if any(len(worker.jobs) >= self._concurrency + _LONG_BACKLOG for worker in self._workers):
            time.sleep(_BATCH_S)
        else:
            self._listen(_POLL_S)
        finished = []
        for worker in list(self._workers):
            dead = worker.process.poll() is not None  # first, so that all it sent before dying is read
            finished += worker.collect()
            while worker.doubted:
                self._suspects.append(worker.doubted.pop())
            if dead:
                self._replace(worker)
            elif worker.retiring and not worker.jobs:
                self._dismiss([worker])
            else:
                worker.watch()
        if finished:
            self._idle_deaths = 0
        return finished

    def _listen(self, seconds: float) -> None:
        poll = select.poll()
        for worker in self._workers:
            poll.register(worker.channel.socket, select.POLLIN)
        poll.poll(seconds * 1000)

    def _hand_out(self) -> None:
        # A retiring worker's place is filled at once, unless episodes must never overlap.
        counted = [each for each in self._workers if not each.retiring or self._size * self._concurrency == 1]
        for _ in range(min(self._size - len(counted), len(self._waiting) + len(self._suspects))):
            self._workers.append(WorkerProcess(self._loader, self._concurrency))
        ready = [worker for worker in self._workers if worker.ready and not worker.retiring]
        for left, worker in zip(range(len(ready), 0, -1), sorted(ready, key=self._room_in), strict=True):
            if self._suspects and not worker.jobs:
                worker.give([self._suspects.popleft()])
            elif count := min(self._room_in(worker), -(-len(self._waiting) // left)):
                worker.give([self._waiting.popleft() for _ in range(count)])

    def _replace(self, worker: WorkerProcess) -> None:
        self._workers.remove(worker)
        last_words = worker.bury()
        if not worker.shared.in_flight():
            self._idle_deaths += 1
            if self._idle_deaths >= _MOST_IDLE_DEATHS * self._size:
                raise ServiceError(f"workers keep dying before any episode starts: {how_it_died(worker, last_words)}")
        for ticket, job in reversed(what_next(worker, last_words)):
            (self._suspects if job.alone else self._waiting).appendleft((ticket, job))

    def _dismiss(self, workers: list[WorkerProcess]) -> list[tuple[int, JobResult]]:
        finished = []
        try:
            for worker in workers:
                worker.hang_up()
            deadline = time.monotonic() + _CLOSING_S
            for worker in workers:
                while worker.ready and not worker.channel.closed and time.monotonic() < deadline + worker.closing_s:
                    finished += worker.collect()
                    time.sleep(0.002)
        finally:
            for worker in workers:
                self._workers.remove(worker)
                worker.bury()
        return finished

    def close(self) -> list[tuple[int, JobResult]]:
        return self._dismiss(list(self._workers))
