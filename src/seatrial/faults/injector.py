"""Which fault each call meets: the one that its schedule starts, or one that still holds from before."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from seatrial.core.clock import EARLY_WAKE_S, Clock
from seatrial.faults.schedule import EpisodeRandom, ResolvedFault, Schedule, aims_at


class FaultCounts(NamedTuple):
    assigned: str | None = None
    planned: int | None = None
    delivered: int | None = None


@dataclass(frozen=True, slots=True)
class DueFault:
    """A fault that a call is about to meet."""

    resolved: ResolvedFault
    seed: bytes
    scheduled: bool  # the schedule has it at this call, so it counts as delivered
    still_holds: bool = False  # the call came too early, or before access was renewed


@dataclass(frozen=True, slots=True)
class _Wait:
    resolved: ResolvedFault
    until: float
    until_skipped: float


class Injector:
    """One episode's faults on one target, such as its tools or its model.

    `next` is asked once for every call, faulted or not, since the schedule counts calls. A fault that holds (a wait
    that isn't served yet, or access that isn't renewed) comes before one that is newly due. `delivered` never exceeds
    `planned`, because a call that only runs into a fault that holds is counted in neither.
    """

    def __init__(
        self, faults: Sequence[ResolvedFault], draws: EpisodeRandom, clock: Clock, renewing_tools: Sequence[str] = ()
    ) -> None:
        self.renewing_tools = renewing_tools
        self.delivered = 0
        self.depends_on_timing = False  # real waiting decided whether a fault still held
        self._schedule = Schedule(faults, draws)
        self._clock = clock
        self._waits: dict[str, _Wait] = {}
        self._expired: ResolvedFault | None = None
        self._size_limit: ResolvedFault | None = None
        self._size_limit_was_hit = False

    @property
    def planned(self) -> int:
        return self._schedule.planned

    def next(self, tool: str, step: int, size: int = 0, beneath: bool = False) -> DueFault | None:
        """`beneath` is for a request that a tool makes, whose call has been asked about already."""
        due = self._schedule.next(tool, step, beneath)
        if due is not None and due.size_limit is not None:
            self._size_limit = due
            due = None
        if held := self._holding(tool, beneath):
            scheduled = due is not None and due.fault is held.fault
            return DueFault(held, self._schedule.seed(held, tool), scheduled, still_holds=True)
        if due is None:
            return self._outgrown(tool, size)
        if due.kind.holds_until_renewed and tool in self.renewing_tools:
            return None
        return DueFault(due, self._schedule.seed(due, tool), scheduled=True)

    def count(self, due: DueFault) -> None:
        """The fault has reached the agent."""
        self.delivered += due.scheduled

    def hold(self, due: DueFault, tool: str, retry_after: float | None, delay: float) -> None:
        """Keeps a fault that gave an error in force, if that error asks for a wait or for new access."""
        if retry_after is not None:
            wait = delay + retry_after
            self._waits[tool] = _Wait(due.resolved, self._clock.now() + wait, self._clock.skipped + wait)
        elif due.resolved.kind.holds_until_renewed and self.renewing_tools:
            self._expired = due.resolved

    def went_through(self, tool: str) -> None:
        if tool in self.renewing_tools:
            self._expired = None

    def _outgrown(self, tool: str, size: int) -> DueFault | None:
        limit = self._size_limit
        if limit is None or size <= (limit.size_limit or 0):
            return None
        first = not self._size_limit_was_hit
        self._size_limit_was_hit = True
        return DueFault(limit, self._schedule.seed(limit, tool), scheduled=first)

    def _holding(self, tool: str, beneath: bool) -> ResolvedFault | None:
        if self._expired and tool not in self.renewing_tools and aims_at(self._expired.fault, tool, beneath):
            return self._expired
        wait = self._waits.get(tool)
        if wait is None:
            return None
        # The agent is told what is left of the skipped time alone, so that its trace repeats exactly.
        left = round(wait.until_skipped - self._clock.skipped, 3)
        if self._clock.now() >= wait.until - EARLY_WAKE_S:
            self.depends_on_timing = self.depends_on_timing or left > EARLY_WAKE_S
            del self._waits[tool]
            return None
        if "retry_after" not in wait.resolved.settings:
            return wait.resolved
        return replace(wait.resolved, settings=wait.resolved.settings | {"retry_after": left})
