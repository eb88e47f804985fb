"""A betting test of a mean against a threshold. By Ville's inequality it may be checked after every score."""

from math import exp, fsum, log

_STAKES = (0.1, 0.3, 0.5, 0.7, 0.9)
DECISIVE = 40  # an error rate of 2.5% each way


class Bet:
    """Scores run from 0 to 1, and must be fed in an order that doesn't depend on them.

    Each stake's wealth starts at 1, and can't be expected to grow unless the mean is on the side that it bets on.
    """

    def __init__(self, threshold: float) -> None:
        if not 0 < threshold < 1:
            raise ValueError("the threshold must be strictly between 0 and 1")
        self.threshold = threshold
        self.units = 0
        self._above = [0.0] * len(_STAKES)  # logarithms of wealth, which would overflow
        self._below = [0.0] * len(_STAKES)

    def add(self, lowest: float, highest: float | None = None) -> None:
        """A score that is only known to lie in a range counts against both bets."""
        h = self.threshold
        highest = lowest if highest is None else highest
        self.units += 1
        for index, stake in enumerate(_STAKES):
            self._above[index] += log(1 + stake * (lowest - h) / h)
            self._below[index] += log(1 + stake * (h - highest) / (1 - h))

    @property
    def above(self) -> float:
        """The evidence that the mean is above the threshold."""
        return _wealth(self._above)

    @property
    def below(self) -> float:
        return _wealth(self._below)


def _wealth(logarithms: list[float]) -> float:
    return fsum(exp(min(each, 700)) for each in logarithms) / len(logarithms)
