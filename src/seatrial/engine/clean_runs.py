"""A task's clean episodes, which its other episodes are judged against."""

from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import islice

from seatrial.core.task import Task
from seatrial.core.trace import BASELINE, CLEAN_TRIALS, Episode
from seatrial.engine.experiment import Experiment
from seatrial.store.codec import unpack


def clean_trials_needed(experiment: Experiment, task_id: str) -> int:
    """How many clean trials must be in before the task's other episodes can be judged."""
    task = experiment.tasks[task_id]
    has_own_reference = task.checks and task.solution and experiment.worlds[task_id].self_contained(task)
    return 0 if has_own_reference else CLEAN_TRIALS


def clean_trials_for(task: Task, first: int, trial: int, is_clean: bool) -> list[int]:
    """Which clean trials an episode is judged against: the task's `first` few, and its own clean twin."""
    if not task.checks:
        return list(range(min(first, trial) if is_clean else first))
    return [] if is_clean else sorted({*range(first), trial})


class StoredCleanRuns:
    """The clean episodes of a run that is over. `find` gives one by its agent, task and trial, if there is one."""

    def __init__(self, experiment: Experiment, trials: int, find: Callable[[str, str, int], Episode | None]) -> None:
        self._experiment = experiment
        self._trials = trials
        self._find = find
        self._successes = lru_cache(maxsize=64)(self._first_successes)

    def of(self, episode: Episode) -> list[Episode]:
        """Those that it was judged against. If none of them succeeded, the first that did."""
        task = self._experiment.tasks[episode.task_id]
        first = clean_trials_needed(self._experiment, task.id)
        trials = clean_trials_for(task, first, episode.trial, episode.condition == BASELINE)
        clean = list(filter(None, (self._find(episode.agent, task.id, trial) for trial in trials)))
        if first and task.checks and not any(each.success for each in clean):
            return self._successes(episode.agent, task.id)
        return clean

    def _first_successes(self, agent: str, task_id: str) -> list[Episode]:
        clean = (self._find(agent, task_id, trial) for trial in range(self._trials))
        return list(islice((each for each in clean if each is not None and each.success), CLEAN_TRIALS))


def unpacked(packed: Iterable[bytes]) -> list[Episode]:
    """They are shared by every episode that reads them, so nobody may change one."""
    return [_unpack(each) for each in packed]


_unpack = lru_cache(maxsize=64)(unpack)
