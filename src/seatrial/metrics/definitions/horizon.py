"""How long a task, in a person's minutes, the agent can be trusted with."""

from math import isfinite, log

import numpy as np

from seatrial.metrics.estimate import Estimate, mean, undefined
from seatrial.metrics.metric import Metric, Section
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats.bootstrap import Array, Bootstrap

_CHANCES = (50, 80)
_NEWTON_STEPS = 50


def fit_curve(weights: Array, x: Array, rates: Array) -> tuple[Array, Array]:
    """Intercepts and slopes of a logistic curve, one for each row of weights. NaN where no best curve exists."""
    wins = weights * rates > 0
    losses = weights * (1 - rates) > 0
    overlap = _reaches_past(wins, losses, x) & _reaches_past(losses, wins, x)
    intercepts, slopes = np.full((2, len(weights)), np.nan)
    weights = weights[overlap]
    centre = x.mean()
    x = x - centre
    a, b = np.zeros((2, len(weights)))
    for _ in range(_NEWTON_STEPS):
        chance = 1 / (1 + np.exp(-a[:, None] - b[:, None] * x))
        errors = weights * (rates - chance)
        spreads = weights * chance * (1 - chance)
        g0 = errors.sum(1)
        g1 = errors @ x
        h0 = spreads.sum(1)
        h1 = spreads @ x
        h2 = spreads @ (x * x)
        step_a, step_b = np.array([h2 * g0 - h1 * g1, h0 * g1 - h1 * g0]) / (h0 * h2 - h1 * h1)
        a = a + step_a
        b = b + step_b
        if not np.any(np.abs(step_a) + np.abs(step_b) > 1e-9):
            break
    intercepts[overlap] = a - b * centre
    slopes[overlap] = b
    return intercepts, slopes


def _reaches_past(these: np.ndarray, those: np.ndarray, x: Array) -> np.ndarray:
    return np.asarray(np.where(these, x, -np.inf).max(1) > np.where(those, x, np.inf).min(1))


def _horizons(sample: Sample) -> list[Estimate]:
    timed = [
        (minutes, mean(bool(trial.success) for trial in trials))
        for trials in sample.tasks.values()
        if (minutes := next((trial.human_minutes for trial in trials if trial.human_minutes), 0)) > 0
    ]
    if len({minutes for minutes, _ in timed}) < 2:
        return [undefined("fewer than two distinct `human_minutes`")] * len(_CHANCES)
    minutes, rates = np.array(timed).T

    def horizons(weights: Array) -> Array:
        a, b = fit_curve(weights, np.log2(minutes), rates)
        odds = np.array([log(chance / (100 - chance)) for chance in _CHANCES])
        return np.where(b[:, None] < -1e-9, np.exp2((odds - a[:, None]) / b[:, None]), np.nan)

    fit = Bootstrap(horizons, len(timed), len(timed))
    estimates = []
    for column, value in enumerate(fit.values):
        if isfinite(value):
            note = None if minutes.min() <= value <= minutes.max() else "outside the tasks' own durations"
            estimates.append(Estimate(value, len(timed), tasks=fit.evidence(column), note=note))
        else:
            estimates.append(undefined("success doesn't fall gradually as tasks get longer"))
    return estimates


def _horizon(column: int) -> Metric:
    chance = _CHANCES[column]
    return Metric(
        id=f"time_horizon_{chance}",
        title=f"time horizon at {chance}%",
        meaning=f"The length of task, in a person's minutes, at which success falls to {chance}%. It comes from a "
        "logistic curve in log2(`human_minutes`), fitted by maximum likelihood with tasks weighted equally.",
        over="tasks with `human_minutes`",
        undefined="there are fewer than two durations, one outcome, a perfect split, or no fall with length",
        compute=lambda sample: sample.once(_horizons)[column],
        unit="minutes",
    )


HORIZON = Section("Time horizon", "After METR, without its penalty term.", tuple(map(_horizon, range(len(_CHANCES)))))
