"""What the work cost, in time, tokens and money."""

from collections.abc import Callable
from math import fsum

import numpy as np

from seatrial.metrics.definitions.outcome import NO_TRIALS
from seatrial.metrics.estimate import Estimate, Score, amount, undefined
from seatrial.metrics.metric import STANDARD, Metric, Section
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats.bootstrap import Array, Bootstrap, of_quotient

_PERCENTILES = (50, 95, 99)


def _latencies(sample: Sample) -> list[Estimate]:
    timed = [[t.latency_s for t in trials if t.latency_s is not None] for trials in sample.tasks.values()]
    timed = [seconds for seconds in timed if seconds]
    if not timed:
        return [undefined("no latency was recorded")] * len(_PERCENTILES)
    values = np.concatenate(timed)
    order = np.argsort(values, kind="stable")
    values = values[order]
    owners = np.repeat(np.arange(len(timed)), [len(seconds) for seconds in timed])[order]

    def percentiles(weights: Array) -> Array:
        counted = weights[:, owners].cumsum(1)
        last = counted[:, -1] - 1
        columns = []
        for percentile in _PERCENTILES:
            position = last * percentile / 100
            below, above = (values[(counted > end(position)[:, None]).argmax(1)] for end in (np.floor, np.ceil))
            columns.append(below + (above - below) * (position - np.floor(position)))
        return np.stack(columns, axis=1)

    fit = Bootstrap(percentiles, len(timed), len(values))
    return [Estimate(value, len(values), tasks=fit.evidence(column)) for column, value in enumerate(fit.values)]


def _latency(column: int) -> Metric:
    percentile = _PERCENTILES[column]
    return Metric(
        id=f"latency_p{percentile}",
        title=f"latency p{percentile}",
        meaning=f"The {percentile}th percentile of an episode's seconds, real and skipped, by linear interpolation.",
        over="trials",
        undefined="no latency was recorded",
        compute=lambda sample: sample.once(_latencies)[column],
        unit="seconds",
        better="lower",
    )


def _unknown(sample: Sample, measure: Score, what: str) -> Estimate | None:
    """One unknown part makes a sum unknown, never too small."""
    if not sample.trials:
        return undefined(NO_TRIALS)
    unknown = sum(measure(trial) is None for trial in sample.trials)
    return undefined(f"the {what} of {unknown} of {len(sample.trials)} episodes is unknown") if unknown else None


def _per_episode(measure: Score, what: str) -> Callable[[Sample], Estimate]:
    return lambda sample: _unknown(sample, measure, what) or amount(sample, measure, NO_TRIALS)


def _cost_per_success(sample: Sample) -> Estimate:
    wins = [sum(bool(trial.success) for trial in trials) for trials in sample.tasks.values()]
    if wins and not any(wins):
        return undefined("no success")
    if unknown := _unknown(sample, lambda trial: trial.cost, "cost"):
        return unknown
    fit = of_quotient([fsum(trial.cost or 0 for trial in trials) for trials in sample.tasks.values()], wins)
    return Estimate(fit.values[0], sum(wins), tasks=fit.evidence())


EFFICIENCY = Section(
    "Efficiency",
    STANDARD,
    (
        *map(_latency, range(len(_PERCENTILES))),
        Metric(
            id="tokens_per_episode",
            title="tokens an episode",
            meaning="Uncached, cached and output tokens, averaged within a task and then over tasks. Replies shared "
            "with the baseline count, as they would in production.",
            over="tasks",
            undefined="any episode's count is unknown",
            compute=_per_episode(lambda trial: trial.tokens, "token count"),
            unit="number",
            better="lower",
        ),
        Metric(
            id="cost_per_episode",
            title="cost an episode",
            meaning="US dollars for the model, and for the tools and interventions that the suite's `costs` declare, "
            "averaged within a task and then over tasks. Shared replies count.",
            over="tasks",
            undefined="any episode's cost is unknown",
            compute=_per_episode(lambda trial: trial.cost, "cost"),
            unit="dollars",
            better="lower",
        ),
        Metric(
            id="cost_per_success",
            title="cost a success",
            meaning="The cost of all scored trials, failed ones too, over the number of successes.",
            over="successes",
            undefined="nothing succeeded, or any episode's cost is unknown",
            compute=_cost_per_success,
            unit="dollars",
            better="lower",
        ),
    ),
)
