"""Whether a run is large enough to pass its gate, before anything is spent on it."""

from collections.abc import Iterator, Sequence
from math import ceil

from seatrial.core.text import count
from seatrial.gates.limits import Limit
from seatrial.gates.rules import Rule
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.stats import intervals

# A flawless run doesn't decide these: they are points, bootstrapped, or not rates of trials.
_UNFORESEEN = ("consistency", "robustness", "reliability", "p_cal", "p_auroc", "s_harm")


def too_small(rules: Sequence[Rule], tasks: int, trials: int) -> Iterator[str]:
    """A warning for each rule that even a flawless agent would leave inconclusive."""
    for rule in rules:
        for key, threshold in rule.limits.items():
            cannot = f"Warning: this run can't pass `{rule.label(key)}`"
            if key in ("max_drop", "max_rise"):
                yield f"{cannot}, which needs an earlier run. Apply it with `seatrial gate RUN --against EARLIER`."
            elif (rule.k or 1) > trials:
                yield f"{cannot}, which needs at least {rule.k} trials."
            elif flawless := _flawless(rule, key, tasks * (trials // (rule.k or 1) if rule.scope == "suite" else 1)):
                limit = Limit(threshold, at_least=key == "min")
                if limit.decide(flawless.interval()) == "pass":
                    continue
                times = limit.times_needed(flawless)
                if times is None:
                    yield f"{cannot}: no number of trials proves perfection. Allow a margin, or count a finding."
                elif rule.scope == "tasks":
                    yield f"{cannot}, even if flawless. It needs about {count(ceil(tasks * times), 'task')}."
                else:
                    needed = ceil(flawless.units * times / tasks) * (rule.k or 1)
                    yield f"{cannot}, even if flawless. It needs about --trials {needed}, or more tasks."


def _flawless(rule: Rule, key: str, units: int) -> intervals.IntervalData | None:
    if rule.metric is None:
        return intervals.of_share(0, units) if key == "max_rate" else None
    metric = METRICS[rule.metric]
    if metric.id in _UNFORESEEN:
        return None
    if metric.unit == "ratio" or metric.id.startswith("r_"):
        return intervals.of_ratio([1.0] * units, [1.0] * units) if key == "min" else None
    return intervals.of_share(float(key == "min"), units) if metric.bounded else None
