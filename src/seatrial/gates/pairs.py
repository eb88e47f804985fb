"""Two runs' episodes side by side, and whether something bad became more common.

The episodes of one task and trial may share a model's replies, or a seed, across conditions. So they are one unit of
the test, which then holds however they depend on each other.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from seatrial.gates.power import detectable_change
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats import intervals
from seatrial.metrics.stats.intervals import Interval
from seatrial.metrics.stats.significance import sign_flip_above

Mishap = Callable[[EpisodeSummary], bool | None]
"""Whether the bad thing happened in an episode. None where that isn't known."""


class EpisodePair(NamedTuple):
    before: EpisodeSummary
    after: EpisodeSummary

    @property
    def unit(self) -> tuple[str, int]:
        return self.after.task_id, self.after.number


def failed(trial: EpisodeSummary) -> bool | None:
    return None if trial.success is None else not trial.success


def pair_up(before: Sample, after: Sample) -> list[EpisodePair]:
    """By task and trial number. A task's trials pair up in order if the runs number them differently."""
    olds = _by_task(before)
    pairs: list[EpisodePair] = []
    for task, news in _by_task(after).items():
        earlier = olds.get(task, {})
        if earlier.keys().isdisjoint(news):
            pairs += map(EpisodePair, earlier.values(), news.values())
        else:
            pairs += [EpisodePair(earlier[number], new) for number, new in news.items() if number in earlier]
    return pairs


def _by_task(sample: Sample) -> dict[str, dict[int, EpisodeSummary]]:
    tasks: dict[str, dict[int, EpisodeSummary]] = {}
    for trial in sample.stored:
        tasks.setdefault(trial.task_id, {})[trial.number] = trial
    return tasks


class Rise:
    """How much more often a mishap happens in the later run. A pair with an unknown side is in the interval alone."""

    def __init__(self, pairs: Sequence[EpisodePair], mishap: Mishap) -> None:
        self._pairs = pairs
        self._olds = np.array([mishap(pair.before) for pair in pairs], dtype=float)  # NaN where unknown
        self._news = np.array([mishap(pair.after) for pair in pairs], dtype=float)
        numbers: dict[tuple[str, int], int] = {}
        self._units = np.array([numbers.setdefault(pair.unit, len(numbers)) for pair in pairs], dtype=int)
        self._changes = self._news - self._olds
        is_known = ~np.isnan(self._changes)
        self._is_known = is_known

        self.known = int(is_known.sum())
        self.unknown = len(pairs) - self.known
        self.before = int(self._olds[is_known].sum())
        self.after = int(self._news[is_known].sum())
        self.value = (self.after - self.before) / max(self.known, 1)
        self._unit_sizes = np.bincount(self._units[is_known])
        self._unit_changes = np.bincount(self._units[is_known], self._changes[is_known]).astype(int)

    def p_value(self) -> float:
        """How often an unchanged agent would look this much worse."""
        return sign_flip_above(self._unit_changes.tolist())

    def p_value_either_way(self) -> float:
        return min(1.0, 2 * self.p_value(), 2 * sign_flip_above((-self._unit_changes).tolist()))

    def example(self) -> EpisodePair | None:
        return next((self._pairs[index] for index in np.flatnonzero(self._changes > 0).tolist()), None)

    @cached_property
    def interval(self) -> Interval:
        """At 95%, for exactly these tasks. An unknown side is taken as bad for one end, and as good for the other."""
        least = np.nan_to_num(self._news, nan=0) - np.nan_to_num(self._olds, nan=1)
        most = np.nan_to_num(self._news, nan=1) - np.nan_to_num(self._olds, nan=0)
        low, high = self._bounds(least)
        return low, self._bounds(most)[1] if self.unknown else high

    def detectable(self, alpha: float, margin: float) -> float | None:
        """The smallest rise that a test at this level would find nine times in ten, given the noise in these runs."""
        if not self.known:
            return None
        units = int(np.count_nonzero(self._unit_sizes))
        independent = units if self._shares_replies else self.known / self._design_effect
        return detectable_change(sqrt(self._unit_squares) / self.known, independent, units, alpha, margin)

    def _bounds(self, changes: NDArray[np.float64]) -> Interval:
        if self._shares_replies:
            means = np.bincount(self._units, changes) / np.bincount(self._units)
            return intervals.of_signed_mean(means.tolist()).interval()
        return intervals.of_signed_mean(changes.tolist()).interval(times=1 / self._design_effect)

    @cached_property
    def _shares_replies(self) -> bool:
        return any(pair.before.shared_replies or pair.after.shared_replies for pair in self._pairs)

    @property
    def _unit_squares(self) -> float:
        return float(np.square(self._unit_changes - self._unit_sizes * self.value).sum())

    @property
    def _design_effect(self) -> float:
        """How many times more the units vary than independent episodes would."""
        squares = float(np.square(self._changes[self._is_known] - self.value).sum())
        return max(1.0, self._unit_squares / squares) if squares else 1.0
