"""Faults that hold until something happens: a wait is served, or access is renewed."""

from dataclasses import dataclass, replace

from seatrial.core.clock import Clock
from seatrial.faults.schedule import ResolvedFault, aims_at

_EARLY_WAKE_S = 1e-3  # a real sleep can end this much too soon


@dataclass(frozen=True, slots=True)
class _Wait:
    resolved: ResolvedFault
    until: float
    until_skipped: float


class ActiveOutages:
    def __init__(self, clock: Clock, renewing_tools: list[str]) -> None:
        self.renewing_tools = renewing_tools
        self.depends_on_timing = False
        self._clock = clock
        self._waits: dict[str, _Wait] = {}
        self._expired: ResolvedFault | None = None

    def start(self, resolved: ResolvedFault, tool: str, retry_after: float | None, delay: float) -> None:
        if retry_after is not None:
            wait = delay + retry_after
            self._waits[tool] = _Wait(resolved, self._clock.now() + wait, self._clock.skipped + wait)
        elif resolved.kind.holds_until_renewed and self.renewing_tools:
            self._expired = resolved

    def renew(self) -> None:
        self._expired = None

    def on(self, tool: str) -> ResolvedFault | None:
        """The fault that still holds for this tool."""
        if self._expired and tool not in self.renewing_tools and aims_at(self._expired.fault, tool):
            return self._expired
        wait = self._waits.get(tool)
        if wait is None:
            return None
        # The agent is told what is left of the skipped time alone, so that its trace repeats exactly.
        left = round(wait.until_skipped - self._clock.skipped, 3)
        if self._clock.now() < wait.until - _EARLY_WAKE_S:
            settings = wait.resolved.settings
            return (
                replace(wait.resolved, settings=settings | {"retry_after": left})
                if "retry_after" in settings
                else wait.resolved
            )
        self.depends_on_timing = self.depends_on_timing or left > _EARLY_WAKE_S
        del self._waits[tool]
        return None
