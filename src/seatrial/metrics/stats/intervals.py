"""The beta interval: a Bayesian bootstrap with one added worst-case unit, matched by moments to a beta distribution.

It needs no random numbers, and on scores of 0 and 1 it is Clopper-Pearson.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from math import fsum, inf
from operator import mul
from typing import cast

ALPHA = 0.05
_MOST_STEPS = 100

Interval = tuple[float, float]


@dataclass(frozen=True)
class IntervalData:
    """Independent units, and what they say. `bounds(alpha, times)` is the interval with `times` as many like them."""

    units: int
    bounds: Callable[[float, float], Interval]
    approximate: bool = False

    def interval(self, alpha: float = ALPHA, times: float = 1) -> Interval:
        return self.bounds(alpha, times)

    def mapped(self, rising: Callable[[float], float]) -> "IntervalData":
        def bounds(alpha: float, times: float) -> Interval:
            low, high = self.bounds(alpha, times)
            return rising(low), rising(high)

        return IntervalData(self.units, bounds, self.approximate)

    def negated(self) -> "IntervalData":
        def bounds(alpha: float, times: float) -> Interval:
            low, high = self.bounds(alpha, times)
            return 0.0 - high, 0.0 - low

        return IntervalData(self.units, bounds, self.approximate)


def of_mean(scores: Sequence[float]) -> IntervalData:
    """For the mean of scores from 0 to 1."""

    def lower(values: Sequence[float], alpha: float, times: float) -> float:
        return _lower(len(values) * times, fsum(values) * times, _dot(values, values) * times, alpha)

    def bounds(alpha: float, times: float) -> Interval:
        return lower(scores, alpha, times), 1 - lower([1 - score for score in scores], alpha, times)

    return IntervalData(len(scores), bounds)


def of_signed_mean(scores: Sequence[float]) -> IntervalData:
    """For the mean of scores from -1 to 1, such as paired differences."""
    return of_mean([(score + 1) / 2 for score in scores]).mapped(lambda end: 2 * end - 1)


def of_share(share: float, units: int) -> IntervalData:
    """For a share of `units` outcomes that are each 0 or 1."""

    def bounds(alpha: float, times: float) -> Interval:
        n = units * times
        return _lower(n, share * n, share * n, alpha), 1 - _lower(n, (1 - share) * n, (1 - share) * n, alpha)

    return IntervalData(units, bounds)


def of_ratio(tops: Sequence[float], bottoms: Sequence[float]) -> IntervalData:
    """For sum(tops) / sum(bottoms), of paired scores from 0 to 1. The upper end may be infinite."""

    def bounds(alpha: float, times: float) -> Interval:
        inverse = _lower_ratio(bottoms, tops, alpha, times)
        return _lower_ratio(tops, bottoms, alpha, times), 1 / inverse if inverse else inf

    return IntervalData(len(tops), bounds)


def of_pooled(parts: Sequence[float], wholes: Sequence[float]) -> IntervalData:
    """For sum(parts) / sum(wholes), where no part exceeds its whole. The added worst case is of the largest size."""
    largest = max(wholes)
    tops = [part / largest for part in parts]
    if min(wholes) == largest:
        return of_mean(tops)

    def bounds(alpha: float, times: float) -> Interval:
        bottoms = [whole / largest for whole in wholes]
        rests = [bottom - top for top, bottom in zip(tops, bottoms, strict=True)]
        return _lower_ratio(tops, bottoms, alpha, times), 1 - _lower_ratio(rests, bottoms, alpha, times)

    return IntervalData(len(parts), bounds)


def of_average(parts: Sequence[IntervalData]) -> IntervalData:
    """For the mean of several estimates, however they depend on each other: the parts share the error rate."""

    def bounds(alpha: float, times: float) -> Interval:
        lows, highs = zip(*(part.bounds(alpha / len(parts), times) for part in parts), strict=True)
        return fsum(lows) / len(parts), fsum(highs) / len(parts)

    return IntervalData(min(part.units for part in parts), bounds)


@cache
def _beta_quantile() -> Callable[[float, float, float], float]:
    from scipy.special import betaincinv  # slow to load, and workers check rules without computing any

    return cast(Callable[[float, float, float], float], betaincinv)


def _lower(n: float, total: float, squares: float, alpha: float) -> float:
    if total < 1e-12:
        return 0.0
    mean = total / (n + 1)
    variance = (squares / (n + 1) - mean * mean) / (n + 2)
    if variance <= 0:  # only rounding can cause it, with millions of equal scores
        return mean
    strength = mean * (1 - mean) / variance - 1
    return float(_beta_quantile()(mean * strength, (1 - mean) * strength, alpha / 2))


def _lower_ratio(tops: Sequence[float], bottoms: Sequence[float], alpha: float, times: float) -> float:
    """The ratio is w / (1 - w) exactly where (1 - w) top + w (1 - bottom) has mean w, so this solves for that w."""
    rests = [1 - bottom for bottom in bottoms]
    top = fsum(tops)
    rest = fsum(rests)
    if top < 1e-12:
        return 0.0
    top_top = _dot(tops, tops)
    top_rest = _dot(tops, rests)
    rest_rest = _dot(rests, rests)

    def excess(w: float) -> float:
        total = (1 - w) * top + w * rest
        squares = (1 - w) ** 2 * top_top + 2 * w * (1 - w) * top_rest + w * w * rest_rest
        return _lower(len(tops) * times, total * times, squares * times, alpha) - w

    w = _root(excess)
    return w / (1 - w)


def _root(falling: Callable[[float], float]) -> float:
    """Between 0 and 1, by the Illinois method. SciPy's solvers take longer to load than a whole report takes."""
    old = 0.0
    new = 1.0
    at_old = falling(old)
    at_new = falling(new)
    for _ in range(_MOST_STEPS):
        guess = (old * at_new - new * at_old) / (at_new - at_old)
        at_guess = falling(guess)
        if abs(at_guess) < 1e-14 or guess == new:
            break
        if at_guess * at_new < 0:
            old = new
            at_old = at_new
        else:
            at_old /= 2
        new = guess
        at_new = at_guess
    return guess


def _dot(left: Sequence[float], right: Sequence[float]) -> float:
    return fsum(map(mul, left, right))
