"""A seeded bootstrap of whole tasks, for values that aren't means of scores from 0 to 1. It is approximate."""

from collections.abc import Callable, Sequence
from functools import cache
from math import sqrt

import numpy as np
from numpy.typing import NDArray

from seatrial.metrics.stats.intervals import Interval, IntervalData

Array = NDArray[np.float64]
# Takes one row a resample, holding how often each task was drawn. Gives one row of values each, NaN where undefined.
Statistic = Callable[[Array], Array]

FEWEST_TASKS = 5  # with fewer, resamples are too alike to say anything
_CELLS_AT_ONCE = 200_000
_MOST_UNDEFINED = 0.1


class Bootstrap:
    """It resamples once, when first asked, and always with the same seed, so every interval of it repeats."""

    def __init__(self, statistic: Statistic, tasks: int, rows: int) -> None:
        """`rows` is how many observations the statistic reads, which decides how much is computed at once."""
        self._statistic = statistic
        self._tasks = tasks
        self._rows = max(rows, tasks)
        self._resampled = cache(self._resample)
        self.values: list[float] = self._apply(np.ones((1, tasks)))[0].tolist()

    def evidence(self, column: int = 0) -> IntervalData | None:
        if self._tasks < FEWEST_TASKS:
            return None
        draws = self._resampled()[:, column]
        value = self.values[column]
        defined = draws[np.isfinite(draws)]
        if len(defined) < (1 - _MOST_UNDEFINED) * len(draws):
            return None

        def bounds(alpha: float, times: float) -> Interval:
            low, high = np.quantile(defined, [alpha / 2, 1 - alpha / 2]).tolist()
            return value - max(value - low, 0) / sqrt(times), value + max(high - value, 0) / sqrt(times)

        return IntervalData(self._tasks, bounds, approximate=True)

    def _resample(self) -> Array:
        rng = np.random.default_rng(0)
        tasks = self._tasks
        resamples = 1000 if self._rows <= 2000 else 200
        at_once = max(1, _CELLS_AT_ONCE // self._rows)
        batches = []
        for done in range(0, resamples, at_once):
            size = min(at_once, resamples - done)
            drawn = rng.integers(tasks, size=(size, tasks)) + tasks * np.arange(size)[:, None]
            counts = np.bincount(drawn.ravel(), minlength=size * tasks).reshape(size, tasks)
            batches.append(self._apply(counts.astype(float)))
        return np.concatenate(batches)

    def _apply(self, weights: Array) -> Array:
        with np.errstate(all="ignore"):
            return self._statistic(weights).reshape(len(weights), -1)


def of_quotient(tops: Sequence[float], bottoms: Sequence[float]) -> Bootstrap:
    """For sum(tops) / sum(bottoms), with one of each for a task."""
    top = np.array(tops, dtype=float)
    bottom = np.array(bottoms, dtype=float)
    return Bootstrap(lambda weights: (weights * top).sum(1) / (weights * bottom).sum(1), len(top), len(top))
