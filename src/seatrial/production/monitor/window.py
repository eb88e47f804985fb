"""The latest episodes, with running counts."""

from collections import Counter, deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from seatrial.production.monitor.policy import Policy, Seen

SIGNALS = ("violated", "duplicated", "escalated", "failed")


class Tally(NamedTuple):
    hits: int = 0
    known: int = 0
    unknown: int = 0

    @classmethod
    def of(cls, episodes: Iterable[Seen], signal: str) -> "Tally":
        counts = Counter(getattr(seen, signal) for seen in episodes)
        return cls(counts[True], counts[True] + counts[False], counts[None])

    @property
    def rate(self) -> float:
        return self.hits / self.known

    def __str__(self) -> str:
        return f"{self.hits:,} of {self.known:,} ({self.rate:.2%})"


class Window:
    def __init__(self, policy: Policy) -> None:
        self.size = policy.window if isinstance(policy.window, int) else None
        self.is_full = self.has_seen_a_write = False
        self._seconds = policy.seconds
        self._episodes: deque[tuple[float, Seen]] = deque()
        self._counts: Counter[tuple[str, bool | None]] = Counter()
        self._now = 0.0

    def __len__(self) -> int:
        return len(self._episodes)

    def add(self, seen: Seen) -> None:
        self._now = max(self._now, seen.time or 0)  # a late arrival doesn't turn the clock back
        self._episodes.append((self._now, seen))
        self._count(seen, 1)
        self.has_seen_a_write |= seen.wrote
        while self._is_too_long():
            self._count(self._episodes.popleft()[1], -1)
            self.is_full = True
        self.is_full |= len(self) == self.size

    def tally(self, signal: str) -> Tally:
        hits = self._counts[signal, True]
        return Tally(hits, hits + self._counts[signal, False], self._counts[signal, None])

    def latest(self, signal: str, count: int) -> list[Seen]:
        return list(islice((seen for _, seen in reversed(self._episodes) if getattr(seen, signal)), count))

    def _is_too_long(self) -> bool:
        if self._seconds is None:
            return len(self) > (self.size or 0)
        return self._episodes[0][0] <= self._now - self._seconds

    def _count(self, seen: Seen, change: int) -> None:
        for signal in SIGNALS:
            self._counts[signal, getattr(seen, signal)] += change
