"""The statistics. Each holds however the number of trials was chosen, since a search stops as soon as it is sure."""

from math import ceil, exp, inf, lgamma, log

# docs/project/statistics.md derives these limits.
FALSE_ALARM = 0.01  # the chance that a whole hunt reports anything against an agent that faults don't hurt
_PAIRED_SHARE = 0.001  # of that, for all of its paired tests. Its quick test takes under 0.009
QUICK_TRIALS = 3

# A replay can wrongly pass in three ways. Their chances add up to 5%.
_RATE_OVERSTATED = 0.02
_ALL_MISSED = 0.02
LOOKS_LOWER = 0.01

_LARGEST_EXPONENT = 700  # that a float can take

# What the two rates might be, with the faults and without, and the weight on each. Most defects always show.
_HYPOTHESES = [
    (1.0, 0.0, 0.5),
    *((rate, 0.0, 0.075) for rate in (0.8, 0.5, 0.3, 0.15)),
    *((rate, clean, 0.025) for rate, clean in [(1, 0.1), (1, 0.3), (1, 0.6), (0.8, 0.1), (0.8, 0.3), (0.8, 0.55)]),
    *((rate, clean, 0.025) for rate, clean in [(0.55, 0.2), (0.35, 0.05)]),
]


def quick_controls(first_guess_failed: bool | None) -> int:
    """How many clean episodes of the task must all have passed, beside the quick test's trials.

    The argument is None unless the failure came at the task's very first attack, and a smaller plan was then guessed
    from its trace. If that plan failed too, luck had to strike twice more, which is worth one control. A wrong guess
    pays that back.
    """
    return {True: 3, None: 4, False: 5}[first_guess_failed]


def blame(failed: int, failed_clean: int, pairs: int) -> float:
    """The evidence that faults raise a failure rate, from as many trials with them as without.

    It is an e-value: if they don't, the chance that it ever reaches x is at most 1/x. Each pair's likelihood under a
    hypothesis is divided by that under the mean of its two rates, and no true rate can expect more than 1 from that.
    """
    total = 0.0
    for rate, clean, weight in _HYPOTHESES:
        mean = (rate + clean) / 2
        ours = _log_likelihood(rate, failed, pairs) + _log_likelihood(clean, failed_clean, pairs)
        total += weight * exp(min(ours - _log_likelihood(mean, failed + failed_clean, 2 * pairs), _LARGEST_EXPONENT))
    return total


def _log_likelihood(rate: float, failed: int, trials: int) -> float:
    outcomes = (rate, failed), (1 - rate, trials - failed)
    return sum(count * log(chance) if chance else -inf for chance, count in outcomes if count)


def enough_blame(dismissed: int) -> float:
    """The bar rises with each paired test that came to nothing, so that all of their risks add up to their share."""
    return (dismissed + 1) * (dismissed + 2) / _PAIRED_SHARE


def least_rate(failed: int, trials: int) -> float:
    """A rate that the true one is above, all but 2% of the time: the low end of a beta-binomial confidence sequence."""
    low = 0.0
    high = failed / trials
    bar = log(_RATE_OVERSTATED) - (lgamma(trials + 2) - lgamma(failed + 1) - lgamma(trials - failed + 1))
    for _ in range(50):
        rate = (low + high) / 2
        if _log_likelihood(rate, failed, trials) >= bar:
            high = rate
        else:
            low = rate
    return low


def trials_to_catch(rate: float) -> int:
    """How many trials a failure with this rate would all miss only 2% of the time."""
    return ceil(log(_ALL_MISSED) / log(1 - rate))


def at_most(failed: int, trials: int, rate: float) -> float:
    """The chance of no more failures than these."""
    from scipy.special import bdtr

    return float(bdtr(failed, trials, rate))


def fails_at(rate: float, background: float, failed: int, trials: int, give_up: float = 1 / 20) -> bool | None:
    """Whether a plan fails at `rate`, or only as often as with no faults. None until the odds reach 20 or `give_up`."""
    if not background and failed:
        return True
    rate = min(max(rate, background + 0.15), 0.96)
    odds = ((1 - rate) / (1 - background)) ** (trials - failed) * ((rate / background) ** failed if failed else 1)
    if odds >= 20:
        return True
    return False if odds <= give_up else None
