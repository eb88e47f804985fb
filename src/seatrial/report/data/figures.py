"""Estimates as JSON: each value with its intervals, its denominator, or the reason that it has none."""

from math import isinf
from typing import Any

from seatrial.metrics.estimate import Estimate
from seatrial.metrics.metric import Metric
from seatrial.metrics.sample import Profile, Sample
from seatrial.metrics.stats.intervals import Evidence

_EVERY_K_UP_TO = 100


def ends(evidence: Evidence | None) -> list[float | None] | None:
    return None if evidence is None else [None if isinf(end) else end for end in evidence.interval()]


class Figures:
    def __init__(self) -> None:
        self.metrics: dict[str, Any] = {}
        self.undefined: dict[str, str] = {}
        self.denominators: dict[str, int] = {}
        self.notes: dict[str, str] = {}

    def add(self, metric: Metric, subject: Sample | Profile) -> None:
        if metric.takes == "k" and isinstance(subject, Sample):
            self._add_each_k(metric, subject)
        else:
            self.put(metric.id, metric.of(subject))

    def put(self, name: str, estimate: Estimate) -> None:
        self.metrics[name] = estimate.value
        self.metrics[f"{name}_ci"] = ends(estimate.tasks)
        self.metrics[f"{name}_ci_suite"] = ends(estimate.suite)
        if estimate.value is None:
            self.undefined[name] = estimate.reason or "undefined"
            return
        self.denominators[name] = estimate.over
        approximate = estimate.tasks is not None and estimate.tasks.approximate
        if notes := [*filter(None, [estimate.note]), *["approximate interval"] * approximate]:
            self.notes[name] = "; ".join(notes)

    def _add_each_k(self, metric: Metric, sample: Sample) -> None:
        """From 1 to the most trials that any task was meant to have."""
        planned = {task: len(trials) for task, trials in sample.tasks.items()}
        for task, _ in sample.lost():
            planned[task] = planned.get(task, 0) + 1
        most = max(planned.values(), default=1)
        values, intervals, suite_intervals = (
            self.metrics.setdefault(metric.id + suffix, {}) for suffix in ("", "_ci", "_ci_suite")
        )
        for k in sorted({*range(1, min(most, _EVERY_K_UP_TO) + 1), most}):
            estimate, key = metric.of(sample, k=k), str(k)
            values[key], intervals[key] = estimate.value, ends(estimate.tasks)
            suite_intervals[key] = ends(estimate.suite)
            if estimate.value is None:
                self.undefined.setdefault(metric.id, f"from k = {k}: {estimate.reason}")
            else:
                self.denominators[metric.id] = estimate.over

    def written(self) -> dict[str, Any]:
        return vars(self)
