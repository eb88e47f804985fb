"""Two runs' episodes side by side, and whether something bad became more common.

The episodes of one task and trial may share a model's replies, or a seed, across conditions. So they are one unit of
the test, which then holds however they depend on each other.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from math import fsum, sqrt
from typing import NamedTuple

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


def possible_rise(before: bool | None, after: bool | None) -> tuple[int, int]:
    """The least and the most that a pair may have got worse by: -1, 0 or 1."""
    return bool(after) - (before is not False), (after is not False) - bool(before)


class Rise:
    """How much more often a mishap happens in the later run. A pair with an unknown side is in the interval alone."""

    def __init__(self, pairs: Sequence[EpisodePair], mishap: Mishap) -> None:
        self._pairs = pairs
        self._sides = [(mishap(pair.before), mishap(pair.after)) for pair in pairs]
        self._known = [
            (pair, old, new)
            for pair, (old, new) in zip(pairs, self._sides, strict=True)
            if old is not None and new is not None
        ]
        self.known = len(self._known)
        self.unknown = len(pairs) - self.known
        self.before = sum(old for _, old, _ in self._known)
        self.after = sum(new for _, _, new in self._known)
        self.value = (self.after - self.before) / max(self.known, 1)
        self._by_unit = Counter[tuple[str, int]]()
        for pair, old, new in self._known:
            if old != new:
                self._by_unit[pair.unit] += new - old

    def p_value(self) -> float:
        """How often an unchanged agent would look this much worse."""
        return sign_flip_above(list(self._by_unit.values()))

    def p_value_either_way(self) -> float:
        falling = sign_flip_above([-change for change in self._by_unit.values()])
        return min(1.0, 2 * self.p_value(), 2 * falling)

    def example(self) -> EpisodePair | None:
        return next((pair for pair, old, new in self._known if new and not old), None)

    def interval(self) -> Interval:
        """At 95%, for exactly these tasks. An unknown side is taken as bad for one end, and as good for the other."""
        least, most = zip(*(possible_rise(*sides) for sides in self._sides), strict=True)
        if self._shares_replies():
            lows = intervals.of_signed_mean(self._means_by_unit(least))
            highs = intervals.of_signed_mean(self._means_by_unit(most))
            return lows.interval()[0], highs.interval()[1]
        times = 1 / self._design_effect()
        lowest, highest = intervals.of_signed_mean(least).interval(times=times)
        if self.unknown:
            highest = intervals.of_signed_mean(most).interval(times=times)[1]
        return lowest, highest

    def detectable(self, alpha: float, margin: float) -> float | None:
        """The smallest rise that a test at this level would find nine times in ten, given the noise in these runs."""
        sizes = Counter(pair.unit for pair, _, _ in self._known)
        if not sizes:
            return None
        error = sqrt(self._unit_squares(sizes)) / self.known
        independent = len(sizes) if self._shares_replies() else self.known / self._design_effect()
        return detectable_change(error, independent, len(sizes), alpha, margin)

    def _shares_replies(self) -> bool:
        return any(pair.before.shared_replies or pair.after.shared_replies for pair in self._pairs)

    def _means_by_unit(self, changes: Sequence[int]) -> list[float]:
        units: dict[tuple[str, int], list[int]] = {}
        for pair, change in zip(self._pairs, changes, strict=True):
            units.setdefault(pair.unit, []).append(change)
        return [sum(each) / len(each) for each in units.values()]

    def _unit_squares(self, sizes: Counter[tuple[str, int]]) -> float:
        return fsum((self._by_unit[unit] - size * self.value) ** 2 for unit, size in sizes.items())

    def _design_effect(self) -> float:
        """How many times more the units vary than independent episodes would."""
        squares = fsum((new - old - self.value) ** 2 for _, old, new in self._known)
        sizes = Counter(pair.unit for pair, _, _ in self._known)
        return max(1.0, self._unit_squares(sizes) / squares) if squares else 1.0
