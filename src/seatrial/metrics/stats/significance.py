"""Tests of whether a difference is more than luck."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist

import numpy as np

_ENUMERATED = 16
_DRAWS = 9_999
_COUNTED = 500


def sign_flip(differences: Sequence[float]) -> float:
    """The two-sided p-value for paired differences: how often random signs give a sum as large."""
    signed = np.array(sorted(each for each in differences if abs(each) > 1e-12))
    observed = abs(signed.sum()) - 1e-9
    if len(signed) <= _ENUMERATED:
        sums = np.zeros(1)
        for difference in signed:
            sums = np.concatenate([sums + difference, sums - difference])
        return float(np.mean(np.abs(sums) >= observed))
    # Equal sizes are flipped together, so the work grows with the distinct sizes and not with the tasks.
    rng = np.random.default_rng(0)
    sums = np.zeros(_DRAWS)
    for size, count in zip(*np.unique(np.abs(signed).round(14), return_counts=True), strict=True):
        sums += size * (2 * rng.binomial(count, 0.5, _DRAWS) - count)
    return (int(np.sum(np.abs(sums) >= observed)) + 1) / (_DRAWS + 1)


def sign_flip_above(differences: Sequence[int]) -> float:
    """The one-sided p-value for whole-number differences: how often random signs give a sum as high."""
    sizes = [abs(each) for each in differences if each]
    if len(sizes) > _COUNTED:
        return NormalDist().cdf((1 - sum(differences)) / sqrt(sum(size * size for size in sizes)))
    chances = np.zeros(sum(sizes) + 1)  # of each total of the sizes that get a plus sign
    chances[0] = 1
    for size in sizes:
        chances[size:] += chances[:-size].copy()
        chances /= 2
    return float(chances[sum(each for each in differences if each > 0) :].sum())


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's correction, in the order given."""
    adjusted = [0.0] * len(p_values)
    highest = 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, highest)
    return adjusted


def mann_whitney(left: Sequence[float], right: Sequence[float]) -> float:
    """The two-sided p-value for two sets of per-task means. It ignores the pairing, so it is a second opinion."""
    from scipy.stats import mannwhitneyu

    if len({*left, *right}) == 1:
        return 1.0
    return float(mannwhitneyu(left, right, alternative="two-sided").pvalue)
