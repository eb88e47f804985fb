"""What the engine needs from whatever runs its jobs, here or on a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Self

from seatrial.engine.jobs import Job, JobResult


class Pool(ABC):
    """Every job that is submitted comes back exactly once, whatever happens to the worker that has it."""

    def __init__(self) -> None:
        self.unfinished = 0
        self._tickets = 0

    @property
    @abstractmethod
    def room(self) -> int:
        """How many more jobs it takes to keep every worker busy."""

    def submit(self, job: Job) -> int:
        """Returns the job's ticket."""
        self._tickets += 1
        self.unfinished += 1
        self._queue(self._tickets, job)
        return self._tickets

    def wait(self) -> list[tuple[int, JobResult]]:
        """The jobs that have finished, by ticket. It returns within a fraction of a second, even with none."""
        finished = self._collect()
        self.unfinished -= len(finished)
        return finished

    def run(self, jobs: Iterable[Job]) -> list[JobResult]:
        """Runs a batch to its end. The outcomes are in the jobs' order."""
        tickets = [self.submit(job) for job in jobs]
        outcomes: dict[int, JobResult] = {}
        while self.unfinished:
            outcomes.update(self.wait())
        return [outcomes[ticket] for ticket in tickets]

    @abstractmethod
    def close(self) -> list[tuple[int, JobResult]]:
        """Abandons what is still running, and leaves no process behind. Returns what had finished uncollected."""

    @abstractmethod
    def _queue(self, ticket: int, job: Job) -> None: ...

    @abstractmethod
    def _collect(self) -> list[tuple[int, JobResult]]: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
