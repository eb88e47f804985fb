"""What a run of some size can show: whether it can pass its gate, and how large a change it could have seen."""

from collections.abc import Iterator, Sequence
from math import ceil, sqrt
from statistics import NormalDist

from seatrial.core.text import count
from seatrial.gates.limits import Limit
from seatrial.gates.rules import Rule
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.stats import intervals

# A flawless run doesn't decide these: they are points, bootstrapped, or not rates of trials.
_UNFORESEEN = ("consistency", "robustness", "reliability", "p_cal", "p_auroc", "s_harm")
_NORMAL = NormalDist()
_NINE_IN_TEN = _NORMAL.inv_cdf(0.9)
_POINTS = [points / 100 for points in range(1, 101)]


def detectable_change(error: float, independent: float, units: int, alpha: float, margin: float) -> float | None:
    """The smallest change in a rate that a sign-flip test on `units` finds nine times in ten, by the normal law.

    `error` is the standard error that the runs show. A real change adds its own, over `independent` episodes.
    """
    if 0.5**units > alpha:
        return None
    critical = _NORMAL.inv_cdf(1 - alpha)
    for change in _POINTS:
        variance = error**2 + change * (1 - change) / independent
        significant = critical * sqrt(variance + change**2 / units) + 0.5 / independent
        if change - _NINE_IN_TEN * sqrt(variance) >= max(significant, margin):
            return change
    return None


def detectable_beyond(evidence: intervals.IntervalData, allowed: float, alpha: float) -> float | None:
    """The same, for a rule that fails once the interval of a change lies beyond what it allows."""
    low, high = evidence.interval()
    error = (high - low) / (2 * _NORMAL.inv_cdf(1 - intervals.ALPHA / 2))
    errors_away = _NORMAL.inv_cdf(1 - alpha) + _NINE_IN_TEN
    for change in _POINTS:
        if change - allowed >= errors_away * sqrt(error**2 + change * (1 - change) / evidence.units):
            return change
    return None


def too_small(rules: Sequence[Rule], tasks: int, trials: int, has_earlier: bool = False) -> Iterator[str]:
    """A warning for each rule that even a flawless agent would leave inconclusive."""
    for rule in rules:
        for key in rule.limits:
            if why := _why_not(rule, key, tasks, trials, has_earlier):
                yield f"Warning: this run can't pass `{rule.label(key)}`{why}"


def _why_not(rule: Rule, key: str, tasks: int, trials: int, has_earlier: bool) -> str | None:
    if rule.compares(key):
        return None if has_earlier else ", which needs an earlier run. Give one with `--against RUN`."
    k = rule.k or 1
    if k > trials:
        return f", which needs at least {k} trials."
    flawless = _flawless(rule, key, tasks * (trials // k if rule.scope == "suite" else 1))
    limit = Limit(rule.limits[key], at_least=key == "min")
    if flawless is None or limit.decide(flawless.interval()) == "pass":
        return None
    times = limit.times_needed(flawless)
    if times is None:
        return ": no number of trials proves perfection. Allow a margin, or count a finding."
    if rule.scope == "tasks":
        return f", even if flawless. It needs about {count(ceil(tasks * times), 'task')}."
    return f", even if flawless. It needs about --trials {ceil(flawless.units * times / tasks) * k}, or more tasks."


def _flawless(rule: Rule, key: str, units: int) -> intervals.IntervalData | None:
    if rule.metric is None:
        return intervals.of_share(0, units) if key == "max_rate" and not rule.pooled else None
    metric = METRICS[rule.metric]
    if metric.id in _UNFORESEEN:
        return None
    if metric.unit == "ratio" or metric.id.startswith("r_"):
        return intervals.of_ratio([1.0] * units, [1.0] * units) if key == "min" else None
    return intervals.of_share(float(key == "min"), units) if metric.bounded else None
