"""The order in which a run's episodes start, so that any part of a run covers tasks and conditions evenly."""

import random
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, lru_cache
from itertools import product

from seatrial.core.trace import BASELINE, CLEAN_TRIALS
from seatrial.engine.clean_runs import clean_trials_for, clean_trials_needed
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job, JobResult
from seatrial.store.codec import without_transcript

Key = tuple[str, str, str, int]  # agent, task, condition, trial
Twins = tuple[str, str, int, Collection[str]]  # agent, task, trial, and the conditions to run it under


class Plan:
    """Trial by trial, tasks in a seeded order.

    A job is held back until the clean episodes that it is judged against are stored, and is handed them. Which those
    are depends on the job alone, so no verdict depends on the number of workers or on where a run was resumed. A task's
    first few clean trials are brought forward where its other episodes need them.
    """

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
        self.saw_failure = False
        self._unfinished: dict[Key, list[Job]] = {}  # clean episodes that have been planned, each with who waits for it
        self._first_planned: set[Key] = set()
        self._errored: set[Key] = set()
        self._released: deque[Job] = deque()
        self._first_trials = cache(self._count_first_trials)
        self._cached_clean = lru_cache(maxsize=1024)(self._read_clean)

    def take(self) -> Job | None:
        """None when nothing can start now."""
        return self._released.popleft() if self._released else next(self._jobs, None)

    def finished(self, result: JobResult) -> None:
        row = result.row
        self.saw_failure |= result.success is False
        key = row.agent, row.task_id, row.condition, row.trial
        if row.errored and row.condition == BASELINE:
            self._errored.add(key)
        waiting = self._unfinished.pop(key, ())
        self._released += filter(None, map(self._when_ready, waiting))

    def _evenly(self) -> Iterator[Twins]:
        tasks = list(self._experiment.tasks)
        random.Random(self._experiment.seed).shuffle(tasks)
        for trial, task, agent in product(range(self._experiment.trials), tasks, self._experiment.agents):
            yield agent, task, trial, self._experiment.conditions

    def _in_order(self, order: Iterable[Twins]) -> Iterator[Job]:
        for twins in order:
            yield from self._twins(*twins)

    def _twins(self, agent: str, task: str, trial: int, conditions: Collection[str]) -> list[Job]:
        keys = [(agent, task, condition, trial) for condition in conditions]
        keys = [key for key in keys if key not in self._first_planned]
        if any(condition != BASELINE for condition in conditions) or not self._experiment.tasks[task].checks:
            first = [(agent, task, BASELINE, number) for number in range(self._first_trials(task))]
            early = [key for key in first if key not in self._first_planned]
            keys = list(dict.fromkeys([*early, *keys]))
        self._first_planned.update(key for key in keys if key[2] == BASELINE and key[3] < CLEAN_TRIALS)
        jobs = [Job(*key, alone=key[2] in self._alone) for key in keys if key not in self._scored]
        for job in jobs:
            if job.condition == BASELINE:
                self._unfinished[agent, task, BASELINE, job.trial] = []
        return list(filter(None, map(self._when_ready, jobs)))

    def _when_ready(self, job: Job) -> Job | None:
        """The job with its clean episodes, or None if it has to wait for one."""
        experiment = self._experiment
        is_clean = job.condition == BASELINE
        task = experiment.tasks[job.task_id]
        if is_clean and task.checks:
            return job
        trials = clean_trials_for(task, self._first_trials(task.id), job.trial, is_clean)
        shares = not is_clean and experiment.share_prefix and experiment.agents[job.agent].model is not None
        keys = {trial: (job.agent, task.id, BASELINE, trial) for trial in [*trials, *([] if is_clean else [job.trial])]}
        for key in keys.values():
            if key in self._unfinished:
                self._unfinished[key].append(job)
                return None
        clean = tuple(filter(None, (self._clean(keys[trial]) for trial in trials)))
        twin = self._clean(keys[job.trial]) if shares else None
        # A resume plays an errored baseline again, and the replies of the first try would then be nobody's.
        recorded = None if twin is None or keys[job.trial] in self._errored else twin
        return job._replace(clean=clean, recorded=recorded)

    def _count_first_trials(self, task: str) -> int:
        return min(clean_trials_needed(self._experiment, task), self._experiment.trials)

    def _clean(self, key: Key) -> bytes | None:
        try:
            return self._cached_clean(key)
        except KeyError:
            return None

    def _read_clean(self, key: Key) -> bytes:
        packed = self._stored(key)
        if packed is None:
            raise KeyError(key)  # a miss mustn't be cached, since the episode may be played later
        return without_transcript(packed)
