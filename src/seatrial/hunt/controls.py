"""What a search has seen of each task with no faults."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Protocol

from seatrial.store.case import TrialCount

_LIKE_OTHERS = 5  # what other tasks' clean rate counts for, in episodes


class Keyed(Protocol):
    @property
    def key(self) -> tuple[str, str]: ...


class CleanControls:
    """Every scored episode that had no faults is counted here once, whatever it was played for, and none is dropped."""

    def __init__(self) -> None:
        self.all_passed = True
        self._episodes = Counter[tuple[str, str]]()
        self._shown = defaultdict[tuple[str, str], Counter[str]](Counter)

    def add(self, task: Keyed, symptoms: Iterable[str]) -> None:
        self._episodes[task.key] += 1
        self._shown[task.key].update(symptoms)
        self.all_passed = self.all_passed and not self._shown[task.key]

    def played(self, task: Keyed) -> int:
        return self._episodes[task.key]

    def share(self, task: Keyed, symptom: str) -> float:
        """Of the task's clean episodes so far, those that showed it."""
        return self._shown[task.key][symptom] / max(self.played(task), 1)

    def noise(self, task: Keyed, symptom: str) -> float:
        """The same, as an estimate: a task with few clean episodes is taken to be like others that sometimes pass."""
        alike = [key for key, episodes in self._episodes.items() if self._shown[key][symptom] < episodes]
        usual = sum(self._shown[key][symptom] for key in alike) / max(sum(self._episodes[key] for key in alike), 1)
        return (self._shown[task.key][symptom] + _LIKE_OTHERS * usual) / (self.played(task) + _LIKE_OTHERS)

    def count(self, task: Keyed, symptom: str) -> TrialCount | None:
        played = self.played(task)
        return TrialCount(failed=self._shown[task.key][symptom], trials=played) if played else None
