"""One limit against one measurement. It passes or fails only when the whole interval is on one side."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from seatrial.core.text import count
from seatrial.gates.results import RuleResult, Status
from seatrial.metrics import display
from seatrial.metrics.estimate import Estimate, Scope
from seatrial.metrics.metric import Unit
from seatrial.metrics.stats.intervals import Interval, IntervalData

_MOST_TIMES = 10_000
_ROUNDING = 1e-12

Measure = Callable[[float | None], Estimate]
"""The estimate when trials with an unknown score are left out (None), or are given a score of 0 or 1."""


@dataclass(frozen=True)
class Limit:
    threshold: float
    at_least: bool

    def decide(self, interval: Interval) -> Status:
        low, high = interval if self.at_least else (-interval[1], -interval[0])
        threshold = (self.threshold if self.at_least else -self.threshold) - _ROUNDING
        return "pass" if low >= threshold else "fail" if high < threshold else "inconclusive"

    def times_needed(self, evidence: IntervalData) -> float | None:
        """How many times as much evidence of the same kind would decide it. None if no likely amount would."""
        low, high = 1.0, float(_MOST_TIMES)
        if self.decide(evidence.interval(times=high)) == "inconclusive":
            return None
        while high / low > 1.001:
            middle = (low * high) ** 0.5
            undecided = self.decide(evidence.interval(times=middle)) == "inconclusive"
            low, high = (middle, high) if undecided else (low, middle)
        return high


def hold(limit: Limit, measure: Measure, unit: Unit, over: str, scope: Scope, trials_a_task: int) -> RuleResult:
    estimate = measure(None)
    if estimate.value is None:
        return RuleResult("inconclusive", f"undefined: {estimate.reason}")
    value = display.number(estimate.value, unit)
    counted = f"over {estimate.over:,} {over}" + (f", {estimate.note}" if estimate.note else "")

    # A trial with no verdict counts against the agent for the lower end, and for it for the upper end.
    is_rate = unit in ("share", "score", "points", "ratio")
    extremes = (measure(0), measure(1)) if is_rate else (estimate, estimate)
    if not all(each.suite for each in extremes):
        scope = "tasks"
    worst, best = (each.evidence(scope)[0] for each in extremes)
    if worst is None or best is None:
        low, high = (estimate.value if each.value is None else each.value for each in extremes)
        status = limit.decide((min(low, high, estimate.value), max(low, high, estimate.value)))
        advice = "Episodes with no verdict could tip it" if status == "inconclusive" else None
        return RuleResult(status, f"{value} {counted}, a point with no interval", value=estimate.value, advice=advice)

    interval = worst.interval()[0], best.interval()[1]
    status, advice = limit.decide(interval), None
    if status == "inconclusive":
        advice = _advice(limit, estimate, extremes, scope, trials_a_task)
    how = f"{scope} scope" + (", approximate" if worst.approximate else "")
    measured = f"{value} {display.interval(interval, unit)} {counted}, {how}"
    return RuleResult(status, measured, value=estimate.value, interval=interval, scope=scope, advice=advice)


def _advice(limit: Limit, estimate: Estimate, extremes: tuple[Estimate, Estimate], scope: Scope, trials: int) -> str:
    worst, best = (each.evidence(scope)[0] for each in extremes)
    unknowns = extremes[0].value != extremes[1].value
    if unknowns and any(each and limit.decide(each.interval()) != "inconclusive" for each in (worst, best)):
        return "Episodes that errored, never ran or couldn't be checked could tip it; `seatrial run --resume` reruns"
    evidence, scope = estimate.evidence(scope)
    times = None if evidence is None else limit.times_needed(evidence)
    if evidence is None or times is None:
        return "It is so near the limit that no likely number of trials would decide it"
    if scope == "tasks":
        return f"About {count(max(1, ceil(evidence.units * (times - 1))), 'more task')} would decide it"
    more = max(1, ceil(trials * (times - 1)))
    return f"About {count(more, 'more trial')} of each task (--trials {trials + more}) would decide it"
