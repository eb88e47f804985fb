"""Intervals and tests, against SciPy and against simulations in which the truth is known."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from support.made_up import episodes, verdict

from seatrial.metrics.stats import intervals
from seatrial.metrics.stats.betting import DECISIVE, Bet
from seatrial.metrics.stats.significance import holm, mann_whitney, sign_flip


def task_chances(rng, rate, correlation, shape):
    if correlation == 0:
        return np.full(shape, rate)
    strength = 1 / correlation - 1
    return rng.beta(rate * strength, (1 - rate) * strength, shape)


def coverage(evidence, truth):
    return np.mean([low <= truth <= high for low, high in (each.interval() for each in evidence)])


@pytest.mark.parametrize(("hits", "units"), [(0, 1), (1, 1), (7, 20), (20, 20), (499, 1000)])
def test_on_pass_or_fail_scores_the_interval_is_clopper_pearson(hits, units):
    exact = tuple(stats.binomtest(hits, units).proportion_ci())
    assert intervals.of_mean([1] * hits + [0] * (units - hits)).interval() == pytest.approx(exact, abs=1e-9)
    assert intervals.of_share(hits / units, units).interval() == pytest.approx(exact, abs=1e-9)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9, 0.98])
@pytest.mark.parametrize("correlation", [0, 0.4, 0.95])
def test_the_interval_covers_the_rate_of_tasks_like_these(rate, correlation):
    rng = np.random.default_rng(1)
    rates = rng.binomial(5, task_chances(rng, rate, correlation, (1000, 20))) / 5
    assert coverage(map(intervals.of_mean, rates.tolist()), rate) >= 0.94


@pytest.mark.parametrize(("rate", "kept"), [(0.5, 0.5), (0.9, 0.8), (0.95, 1.0)])
def test_paired_intervals_cover_the_change_and_the_retention(rate, kept):
    rng = np.random.default_rng(2)
    chances = task_chances(rng, rate, 0.4, (400, 20))
    clean, stressed = rng.binomial(5, chances) / 5, rng.binomial(5, chances * kept) / 5
    assert coverage(map(intervals.of_signed_mean, (stressed - clean).tolist()), rate * (kept - 1)) >= 0.94
    assert coverage(map(intervals.of_ratio, stressed.tolist(), clean.tolist()), kept) >= 0.94


def test_suite_scope_covers_the_rate_of_exactly_these_tasks():
    rng = np.random.default_rng(3)
    chances = task_chances(rng, 0.8, 0.4, 12)
    trials = rng.random((1000, 5, 12)) < chances
    assert coverage(map(intervals.of_mean, trials.reshape(1000, -1).astype(float).tolist()), chances.mean()) >= 0.94


@pytest.mark.parametrize("rate", [0.5, 0.95])
def test_a_pooled_share_is_covered_when_tasks_differ_in_size(rate):
    rng = np.random.default_rng(4)
    calls = rng.integers(1, 30, (400, 15))
    hits = rng.binomial(calls, task_chances(rng, rate, 0.6, calls.shape))
    assert coverage(map(intervals.of_pooled, hits.tolist(), calls.tolist()), rate) >= 0.94


@pytest.mark.parametrize("scope", ["suite", "tasks"])
def test_an_agent_just_under_the_limit_rarely_passes_the_gate(scope):
    rng, statuses = np.random.default_rng(5), Counter()
    fixed = np.linspace(0.5, 0.898, 20)
    for _ in range(200):
        chances = fixed if scope == "suite" else task_chances(rng, 0.699, 0.5, 20)
        outcomes = " ".join("".join(map(str, task)) for task in (rng.random((3, 20)) < chances).T.astype(int))
        statuses[verdict(episodes(outcomes), {"metric": "success_rate", "min": 0.7, "scope": scope}).status] += 1
    assert statuses["pass"] <= 0.05 * 200
    assert statuses["inconclusive"] > 150


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_an_agent_just_under_the_limit_rarely_passes_by_stopping_early(threshold):
    rng, wrong = np.random.default_rng(6), 0
    for scores in (rng.random((300, 200)) < threshold - 0.001).tolist():
        bet = Bet(threshold)
        for score in scores:
            bet.add(score)
            if bet.above >= DECISIVE:
                wrong += 1
                break
    assert wrong <= 0.05 * 300


@pytest.mark.parametrize(
    ("threshold", "fixed", "early"), [(0.8, 17, 24), (0.9, 36, 52), (0.95, 72, 106), (0.99, 368, 541)]
)
def test_how_many_flawless_units_a_limit_takes(threshold, fixed, early):
    assert intervals.of_share(1, fixed - 1).interval()[0] < threshold <= intervals.of_share(1, fixed).interval()[0]
    bet = Bet(threshold)
    while bet.above < DECISIVE:
        bet.add(1)
    assert bet.units == early


def test_the_sign_flip_test_agrees_with_scipy():
    few = [0.2, -0.4, 0.6, 0.6, 0, 1, 0.2, 0.4]
    exact = stats.permutation_test((few,), np.sum, permutation_type="samples").pvalue
    assert sign_flip(few) == pytest.approx(exact)
    assert sign_flip([1] * 30 + [-1] * 18) == pytest.approx(stats.binomtest(30, 48).pvalue, abs=0.01)
    assert sign_flip([0, 0]) == 1


def test_holm_and_mann_whitney():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert mann_whitney([1, 1], [1, 1, 1]) == 1
    assert mann_whitney([0.1, 0.2, 0.3], [0.7, 0.8, 0.9]) == pytest.approx(0.1)
