"""The promised error rates, worked out exactly over every way that the trials can fall."""

from collections import defaultdict

import pytest
from scipy.stats import binom

from seatrial.hunt import evidence


def ever_blamed(rate, clean, bar, most_pairs):
    """The chance of crossing the bar, for someone who looks after every pair."""
    alive = {(0, 0): 1.0}
    crossed = 0.0
    for pairs in range(1, most_pairs + 1):
        reached = defaultdict(float)
        for (failed, failed_clean), chance in alive.items():
            for one, p in ((1, rate), (0, 1 - rate)):
                for other, q in ((1, clean), (0, 1 - clean)):
                    reached[failed + one, failed_clean + other] += chance * p * q
        reached = {counts: chance for counts, chance in reached.items() if chance > 1e-9}
        alive = {counts: chance for counts, chance in reached.items() if evidence.blame(*counts, pairs) < bar}
        crossed += sum(reached.values()) - sum(alive.values())
    return crossed


@pytest.mark.parametrize(("rate", "clean"), [(0.05, 0.05), (0.25, 0.25), (0.5, 0.5), (0.8, 0.8), (0.3, 0.5)])
def test_faults_that_add_nothing_are_rarely_blamed_however_often_one_looks(rate, clean):
    assert ever_blamed(rate, clean, bar=20, most_pairs=30) <= 1 / 20


def test_real_effects_are_blamed():
    bar = evidence.enough_blame(0)
    assert evidence.blame(5, 0, 5) < bar <= evidence.blame(6, 0, 6)
    assert ever_blamed(0.3, 0, bar, most_pairs=100) > 0.99
    assert ever_blamed(1, 0.3, bar, most_pairs=35) > 0.99


def test_all_of_a_hunts_tests_together_risk_one_percent():
    paired = sum(1 / evidence.enough_blame(dismissed) for dismissed in range(10_000))
    quick = max(quick_risk(rate / 1000) for rate in range(1, 1000))
    assert 0.0098 < paired + quick < evidence.FALSE_ALARM


def quick_risk(rate):
    """For an agent that fails at this rate when clean, and at any rate up to it under each plan."""

    def passes(first_guess_failed):
        return rate**evidence.QUICK_TRIALS * (1 - rate) ** evidence.quick_controls(first_guess_failed)

    def at_worst(if_it_fails, if_it_passes):
        return max(rate * if_it_fails + (1 - rate) * if_it_passes, if_it_passes)

    after_first_attack = max(at_worst(passes(True), passes(False)), passes(None))  # it may need no guess
    return at_worst(after_first_attack, passes(None))


@pytest.mark.parametrize("trials", [5, 20, 60])
@pytest.mark.parametrize("rate", [0.1, 0.3, 0.6, 0.9])
def test_a_replay_sized_from_a_measured_rate_rarely_misses(rate, trials):
    missed = sum(
        binom.pmf(failed, trials, rate) * (1 - rate) ** evidence.trials_to_catch(evidence.least_rate(failed, trials))
        for failed in range(1, trials + 1)
    )
    assert missed <= 0.04


def test_the_trials_that_the_docs_name():
    assert [evidence.trials_to_catch(evidence.least_rate(*counts)) for counts in ((3, 3), (11, 31))] == [21, 30]
