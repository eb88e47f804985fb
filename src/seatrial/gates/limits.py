"""One limit against one measurement. It passes or fails only when the whole interval is on one side."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil

from seatrial.core.text import count
from seatrial.gates.results import RuleResult, Status
from seatrial.metrics import display
from seatrial.metrics.estimate import Estimate, Scope
from seatrial.metrics.metric import Unit
from seatrial.metrics.sample import AgentSamples, Sample
from seatrial.metrics.stats.intervals import ALPHA, Interval, IntervalData

MOST_ERRORED = 0.1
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
        if low >= threshold:
            return "pass"
        return "fail" if high < threshold else "inconclusive"

    def weigh(self, worst: IntervalData, best: IntervalData, alpha: float, times: float = 1) -> Status:
        """A gate needs every rule to pass and only one to fail, so a failure alone must meet the stricter `alpha`."""
        status = self.decide((worst.interval(times=times)[0], best.interval(times=times)[1]))
        if status == "fail" and alpha < ALPHA:
            return self.decide((worst.interval(alpha, times)[0], best.interval(alpha, times)[1]))
        return status

    def times_needed(self, evidence: IntervalData, alpha: float = ALPHA) -> float | None:
        """How many times as much evidence of the same kind would decide it. None if no likely amount would."""
        low = 1.0
        high = float(_MOST_TIMES)
        if self.weigh(evidence, evidence, alpha, high) == "inconclusive":
            return None
        while high / low > 1.001:
            middle = (low * high) ** 0.5
            if self.weigh(evidence, evidence, alpha, middle) == "inconclusive":
                low = middle
            else:
                high = middle
        return high


def hold(limit: Limit, measure: Measure, unit: Unit, over: str, scope: Scope, trials: int, alpha: float) -> RuleResult:
    """`trials` is how many each task had, and `alpha` the level that a failure must meet."""
    estimate = measure(None)
    if estimate.value is None:
        return RuleResult("inconclusive", f"undefined: {estimate.reason}")
    value = display.number(estimate.value, unit)
    counted = f"over {count(estimate.over, over.removesuffix('s'))}" + (f", {estimate.note}" if estimate.note else "")

    # A trial with no verdict counts against the agent for the lower end, and for it for the upper end.
    is_rate = unit in ("share", "score", "points", "ratio")
    extremes = (measure(0), measure(1)) if is_rate else (estimate, estimate)
    if not all(each.suite for each in extremes):
        scope = "tasks"
    worst, best = (each.evidence(scope)[0] for each in extremes)
    if worst is None or best is None:
        values = [estimate.value, *(each.value for each in extremes if each.value is not None)]
        status = limit.decide((min(values), max(values)))
        advice = "Episodes with no verdict could tip it" if status == "inconclusive" else None
        return RuleResult(status, f"{value} {counted}, a point with no interval", value=estimate.value, advice=advice)

    interval = worst.interval()[0], best.interval()[1]
    status = limit.weigh(worst, best, alpha)
    advice = None
    if status == "inconclusive":
        unknowns = extremes[0].value != extremes[1].value
        if unknowns and any(limit.weigh(each, each, alpha) != "inconclusive" for each in (worst, best)):
            advice = (
                "Episodes that errored, never ran or couldn't be checked could tip it; `seatrial run --resume` reruns"
            )
        else:
            advice = _more_needed(limit, estimate, scope, trials, alpha)
        if limit.decide(interval) == "fail":
            advice = f"Among so many limits, one may miss this far by luck. {advice}"
    how = f"{scope} scope" + (", approximate" if worst.approximate else "")
    measured = f"{value} {display.interval(interval, unit)} {counted}, {how}"
    return RuleResult(status, measured, value=estimate.value, interval=interval, scope=scope, advice=advice)


def _more_needed(limit: Limit, estimate: Estimate, scope: Scope, trials: int, alpha: float) -> str:
    evidence, scope = estimate.evidence(scope)
    times = None if evidence is None else limit.times_needed(evidence, alpha)
    if evidence is None or times is None:
        return "It is so near the limit that no likely number of trials would decide it"
    if scope == "tasks":
        return f"About {count(max(1, ceil(evidence.units * (times - 1))), 'more task')} would decide it"
    more = max(1, ceil(trials * (times - 1)))
    return f"About {count(more, 'more trial')} of each task (--trials {trials + more}) would decide it"


def withheld(ruling: RuleResult, subject: Sample | AgentSamples) -> RuleResult:
    """A pass means nothing if the stress never came, or if too much of the run broke."""
    if ruling.status != "pass":
        return ruling
    for sample in subject.samples if isinstance(subject, AgentSamples) else [subject]:
        if sample.delivered_no_fault:
            advice = f"No fault reached the agent under {sample.condition}, so it wasn't tested"
            return replace(ruling, status="inconclusive", advice=advice)
        if len(sample.errored) > MOST_ERRORED * len(sample.stored):
            errored = f"{len(sample.errored):,} of {count(len(sample.stored), 'episode')}"
            advice = f"{errored} under {sample.condition} errored; `seatrial run --resume` reruns them"
            return replace(ruling, status="inconclusive", advice=advice)
    return ruling
