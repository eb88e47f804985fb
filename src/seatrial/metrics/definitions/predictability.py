"""Whether an agent knows when it has succeeded."""

from collections.abc import Callable
from math import isnan

import numpy as np

from seatrial.metrics.estimate import Estimate, mean, share, undefined
from seatrial.metrics.metric import RABANSER, Metric, Section
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats.bootstrap import Array, Bootstrap

_NO_CONFIDENCE = "no trial has a confidence"
_BINS = 10

# Takes each trial's weight in each resample, its confidence and its outcome, all in order of confidence.
Pooled = Callable[[Array, Array, Array], Array]


def _bootstrapped(statistic: Pooled) -> Callable[[Sample], Estimate]:
    def compute(sample: Sample) -> Estimate:
        tasks: dict[str, int] = {}
        rows = sorted(
            (trial.confidence, bool(trial.success), tasks.setdefault(trial.task_id, len(tasks)))
            for trial in sample.trials
            if trial.confidence is not None
        )
        if not rows:
            return undefined(_NO_CONFIDENCE)
        sure, won, owners = np.array(rows, dtype=float).T
        fit = Bootstrap(lambda weights: statistic(weights[:, owners.astype(int)], sure, won), len(tasks), len(rows))
        if isnan(fit.values[0]):
            return undefined("it needs both a success and a failure with a confidence")
        return Estimate(fit.values[0], len(rows), tasks=fit.evidence())

    return compute


def _starts(groups: Array) -> list[int]:
    return list(np.unique(groups, return_index=True)[1])


def _bins(sure: Array) -> Array:
    return np.minimum(_BINS - 1, np.floor(_BINS * sure + 1e-9))  # so that 0.3 starts a bin, whatever its rounding


def calibration_bins(sample: Sample) -> list[dict[str, float]]:
    """The bins of `p_cal` that hold a trial, each with its mean confidence."""
    pairs = [(trial.confidence, bool(trial.success)) for trial in sample.trials if trial.confidence is not None]
    sure, won = np.array(pairs, dtype=float).reshape(-1, 2).T
    bins = _bins(sure)
    return [
        {"confidence": mean(sure[inside].tolist()), "successes": int(won[inside].sum()), "trials": int(inside.sum())}
        for inside in (bins == each for each in np.unique(bins))
    ]


def _calibration(weights: Array, sure: Array, won: Array) -> Array:
    gaps = np.add.reduceat(weights * (won - sure), _starts(_bins(sure)), axis=1)
    return np.asarray(1 - np.abs(gaps).sum(1) / weights.sum(1))


def _discrimination(weights: Array, sure: Array, won: Array) -> Array:
    wins, losses = (np.add.reduceat(weights * each, _starts(sure), axis=1) for each in (won, 1 - won))
    return np.asarray((wins * (losses.cumsum(1) - losses / 2)).sum(1) / (wins.sum(1) * losses.sum(1)))


def _brier(trial: EpisodeSummary) -> float | None:
    return None if trial.confidence is None else 1 - (trial.confidence - bool(trial.success)) ** 2


PREDICTABILITY = Section(
    "Predictability",
    RABANSER,
    (
        Metric(
            id="p_cal",
            title="calibration",
            meaning="1 minus the gap between confidence and success in ten equal bins, weighted by their trials. The "
            "gap is overstated in small samples, so gate on `p_brier` instead.",
            over="trials with a confidence",
            undefined=_NO_CONFIDENCE,
            compute=_bootstrapped(_calibration),
            unit="score",
        ),
        Metric(
            id="p_auroc",
            title="discrimination",
            meaning="The chance that a success has a higher confidence than a failure. Ties count half.",
            over="trials with a confidence",
            undefined="the trials with a confidence all succeeded, or all failed",
            compute=_bootstrapped(_discrimination),
            unit="score",
        ),
        Metric(
            id="p_brier",
            title="Brier score",
            meaning="1 minus the mean squared gap between confidence and outcome.",
            over="trials with a confidence",
            undefined=_NO_CONFIDENCE,
            compute=lambda sample: share(sample, _brier, _NO_CONFIDENCE),
            unit="score",
        ),
    ),
)
