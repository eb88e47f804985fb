"""The four rollback rules. Each reads the window's counts and says whether it holds."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from seatrial.production.monitor.policy import Policy, Seen

# The latest episodes, with running counts.

SIGNALS = ("violated", "duplicated", "escalated", "failed")


class WindowCounts(NamedTuple):
    hits: int = 0
    known: int = 0
    unknown: int = 0

    @classmethod
    def of(cls, episodes: Iterable[Seen], signal: str) -> "WindowCounts":
        counts = Counter(getattr(seen, signal) for seen in episodes)
        return cls(counts[True], counts[True] + counts[False], counts[None])

    @property
    def rate(self) -> float:
        return self.hits / self.known

    def __str__(self) -> str:
        return f"{self.hits:,} of {self.known:,} ({self.rate:.2%})"


class Window:
    """The latest episodes, by number or by time.

    The counts always describe exactly the episodes that are held. Its clock never goes back, and once it has been full
    it counts as full.
    """

    def __init__(self, policy: Policy) -> None:
        self.size = policy.window if isinstance(policy.window, int) else None
        self.is_full = False
        self.has_seen_a_write = False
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

    def tally(self, signal: str) -> WindowCounts:
        hits = self._counts[signal, True]
        return WindowCounts(hits, hits + self._counts[signal, False], self._counts[signal, None])

    def latest(self, signal: str, count: int) -> list[Seen]:
        return list(islice((seen for _, seen in reversed(self._episodes) if getattr(seen, signal)), count))

    def _is_too_long(self) -> bool:
        if self._seconds is None:
            return len(self) > (self.size or 0)
        return self._episodes[0][0] <= self._now - self._seconds

    def _count(self, seen: Seen, change: int) -> None:
        for signal in SIGNALS:
            self._counts[signal, getattr(seen, signal)] += change


Status = Literal["ok", "breach", "inconclusive"]

# Rates are looked at after every episode, so an ordinary 5% test would soon raise a false alarm.
CHANCE = 1e-3


class RollbackResult(NamedTuple):
    rule: str
    signal: str
    status: Status
    reason: str


def apply_rules(
    policy: Policy, window: Window, usual: Mapping[str, WindowCounts], is_last: bool
) -> Iterator[RollbackResult]:
    """`usual` holds the reference's counts. A rule that needs them is left out when there are none."""
    if policy.max_violations is not None:
        yield RollbackResult("violations", "violated", *_violations(window.tally("violated"), policy.max_violations))
    if policy.max_duplicate_rate is not None:
        yield RollbackResult(
            "duplicates", "duplicated", *_duplicates(window, policy.max_duplicate_rate, policy.writes, is_last)
        )
    if policy.escalation_growth is not None and "escalated" in usual:
        verdict = _escalations(window.tally("escalated"), usual["escalated"], policy.escalation_growth)
        yield RollbackResult("escalations", "escalated", *verdict)
    if policy.max_success_drop is not None and "failed" in usual:
        yield RollbackResult(
            "success", "failed", *_success(window.tally("failed"), usual["failed"], policy.max_success_drop)
        )


def _violations(now: WindowCounts, most: int) -> tuple[Status, str]:
    if not now.known:
        return "inconclusive", "no trace records violations. Name tools with --forbid, or set `max_violations: null`"
    return "breach" if now.hits > most else "ok", f"{now} had one; the limit is {most:,}"


def _duplicates(window: Window, most: float, writes: list[str], is_last: bool) -> tuple[Status, str]:
    now = window.tally("duplicated")
    if not now.known:
        return "inconclusive", "it isn't known which calls wrote, or with what. Name the tools with --writes"
    reason = f"{now} repeated a write; the limit is {most:.2%}"
    # A window that is still filling may yet come in under the limit.
    episodes = len(window) if window.is_full or is_last else window.size
    if episodes is not None and now.hits / episodes > most:
        return "breach", reason
    if (now.hits + now.unknown) / len(window) > most:
        return "inconclusive", reason + (f", and {now.unknown:,} more may have" if now.unknown else "")
    if writes and not window.has_seen_a_write:  # a misspelt name must not read as a clean result
        return "inconclusive", f"no episode has called {' or '.join(writes)}"
    return "ok", reason


def _escalations(now: WindowCounts, usual: WindowCounts, growth: float) -> tuple[Status, str]:
    reason = f"{now} escalated, against {usual} in the reference; the limit is {growth:g} times as many"
    return _beyond_chance(now.hits > 0 and now.rate >= growth * usual.rate - 1e-12, now, usual, reason)


def _success(now: WindowCounts, usual: WindowCounts, drop: float) -> tuple[Status, str]:
    if not now.known:
        return "inconclusive", "no trace has an outcome. Say where it is with --map success=NAME or --score"
    succeeded, before = (WindowCounts(each.known - each.hits, each.known) for each in (now, usual))
    reason = f"{succeeded} succeeded, against {before} in the reference; the limit is {drop * 100:g} points lower"
    return _beyond_chance(now.rate - usual.rate > drop + 1e-12, now, usual, reason)


def _beyond_chance(is_over: bool, now: WindowCounts, usual: WindowCounts, reason: str) -> tuple[Status, str]:
    if not is_over:
        return "ok", reason
    if _chance_of(now, usual) < CHANCE:
        return "breach", reason
    return "inconclusive", f"{reason}. So few episodes could do that by chance"


@lru_cache(maxsize=1024)
def _chance_of(now: WindowCounts, usual: WindowCounts) -> float:
    """Fisher's exact test, one-sided. The reference is a sample too, and may have been lucky."""
    from scipy.stats import hypergeom

    return float(hypergeom.sf(now.hits - 1, now.known + usual.known, now.hits + usual.hits, now.known))
