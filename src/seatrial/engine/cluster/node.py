"""The Ray actor: it unpacks the suite, and passes jobs to a worker of its own."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from seatrial.engine.cluster.shipment import Shipment
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.workers.pool import LocalPool


class Node:
    """A Ray actor with one worker of its own. Each job that it holds is in `_tickets` until its result is returned."""

    def __init__(self, shipment: Shipment, concurrency: int, look_ahead: bool, home: str | None) -> None:
        if home is not None:
            os.environ["HOME"] = home
        self._root = TemporaryDirectory(prefix="seatrial-")
        self._pool = LocalPool(shipment.unpack(Path(self._root.name).resolve()), 1, concurrency, look_ahead)
        self._tickets: dict[int, int] = {}  # the run's, by this pool's

    def exchange(self, jobs: list[tuple[int, Job]]) -> tuple[list[tuple[int, JobResult]], int]:
        """Takes jobs, and returns those that have finished and the room for more."""
        for ticket, job in jobs:
            self._tickets[self._pool.submit(job)] = ticket
        return self._by_run_ticket(self._pool.wait()), self._pool.room

    def close(self) -> list[tuple[int, JobResult]]:
        try:
            return self._by_run_ticket(self._pool.close())
        finally:
            self._root.cleanup()

    def _by_run_ticket(self, finished: list[tuple[int, JobResult]]) -> list[tuple[int, JobResult]]:
        return [(self._tickets.pop(ticket), outcome) for ticket, outcome in finished]
