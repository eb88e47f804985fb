"""The order in which a run's episodes start, so that any part of a run covers tasks and conditions evenly."""

import random
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import product

from seatrial.core.trace import BASELINE
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job, JobResult
from seatrial.store.codec import without_transcript

Key = tuple[str, str, str, int]  # agent, task, condition, trial
Twins = tuple[str, str, int, Collection[str]]  # agent, task, trial, and the conditions to run it under


class Plan:
    """Trial by trial, tasks in a seeded order. A job that shares its baseline's replies waits for that baseline."""

    def __init__(
        self,
        experiment: Experiment,
        scored: Collection[Key],
        stored: Callable[[Key], bytes | None],
        order: Iterable[Twins] | None = None,
    ) -> None:
        """`order` gives other episodes to run. It is read no further ahead than jobs are taken."""
        self._experiment = experiment
        self._scored = scored
        self._stored = stored
        self._alone = {name for name, each in experiment.conditions.items() if experiment.stage(each).alone}
        self._jobs = self._in_order(self._evenly() if order is None else order)
        self._waiting: dict[Key, list[Job]] = {}
        self._released: deque[Job] = deque()

    def take(self) -> Job | None:
        """None when nothing can start now."""
        return self._released.popleft() if self._released else next(self._jobs, None)

    def finished(self, outcome: JobResult) -> None:
        row = outcome.row
        # A resume plays an errored baseline again, and the replies of the first try would then be nobody's.
        recorded = None if row.errored else without_transcript(row.packed)
        for job in self._waiting.pop((row.agent, row.task_id, row.condition, row.trial), ()):
            self._released.append(job._replace(recorded=recorded))

    def _evenly(self) -> Iterator[Twins]:
        tasks = list(self._experiment.tasks)
        random.Random(self._experiment.seed).shuffle(tasks)
        for trial, task, agent in product(range(self._experiment.trials), tasks, self._experiment.agents):
            yield agent, task, trial, self._experiment.conditions

    def _in_order(self, order: Iterable[Twins]) -> Iterator[Job]:
        for twins in order:
            yield from self._twins(*twins)

    def _twins(self, agent: str, task: str, trial: int, conditions: Collection[str]) -> list[Job]:
        experiment = self._experiment
        keys = [(agent, task, condition, trial) for condition in conditions]
        jobs = [Job(*key, alone=key[2] in self._alone) for key in keys if key not in self._scored]
        if not jobs or not experiment.share_prefix or experiment.agents[agent].model is None:
            return jobs
        baseline = agent, task, BASELINE, trial
        if jobs[0].condition != BASELINE:
            stored = self._stored(baseline)
            recorded = None if stored is None else without_transcript(stored)
            return [job._replace(recorded=recorded) for job in jobs]
        self._waiting[baseline] = jobs[1:]
        return jobs[:1]
