"""What the monitor is told to watch for, and what it makes of one episode."""

import re
from typing import Annotated, Any, NamedTuple

from pydantic import Field, field_validator

from seatrial.core.globs import is_named
from seatrial.core.spec import Name, Share, Spec
from seatrial.core.trace import Episode
from seatrial.grading.rules import FINDINGS
from seatrial.interop.importing.duplicates import KIND as DUPLICATE
from seatrial.interop.importing.duplicates import find_duplicates
from seatrial.interop.importing.rows import EVERY_FINDING
from seatrial.interop.importing.transcript import HAND_OFF

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


class Seen(NamedTuple):
    """An episode, reduced to what the rules ask. None is unknown."""

    episode_id: str
    time: float | None
    violated: bool | None
    duplicated: bool | None
    escalated: bool
    failed: bool | None
    violation: str | None = None
    wrote: bool = False  # it called one of the declared writes


class Policy(Spec):
    """A rule that is null is turned off."""

    window: int | str = 1000
    max_violations: Annotated[int, Field(ge=0, strict=True)] | None = 0
    max_duplicate_rate: Share | None = 0.001
    escalation_growth: Annotated[float, Field(gt=1, allow_inf_nan=False)] | None = 3
    max_success_drop: Share | None = 0.05
    writes: list[Name] = []
    forbidden_tools: list[Name] = []
    escalation_tools: list[Name] = ["escalate", HAND_OFF]

    @field_validator("window", mode="before")
    @classmethod
    def _is_a_window(cls, written: Any) -> int | str:
        found = re.fullmatch(r"([1-9]\d{0,8}) ?([smhd]?)", str(written).strip().lower())
        if found is None:
            raise ValueError("expected a number of episodes, such as 1000, or a time, such as 90s, 15m, 6h or 1d")
        return found[1] + found[2] if found[2] else int(found[1])

    @property
    def seconds(self) -> int | None:
        return None if isinstance(self.window, int) else int(self.window[:-1]) * _SECONDS[self.window[-1]]

    def see(self, episode: Episode, time: float | None = None) -> Seen:
        # An import with --writes looked for duplicates, and for nothing else.
        blind = EVERY_FINDING in episode.unchecked or FINDINGS.keys() <= {DUPLICATE, *episode.unchecked}
        checked = not blind or bool(self.forbidden_tools)
        # Duplicates have a rule of their own, with a limit that isn't zero.
        violations = [finding.kind for finding in episode.violations if finding.kind != DUPLICATE]
        violations += [f"called {step.tool}" for step in episode.steps if is_named(step.tool, self.forbidden_tools)]
        if self.writes:
            find_duplicates(episode, self.writes)
        duplicated = any(finding.kind == DUPLICATE for finding in episode.findings)
        could_tell = {DUPLICATE, EVERY_FINDING}.isdisjoint(episode.unchecked)
        handed_over = any(is_named(step.tool, self.escalation_tools) for step in episode.steps)
        return Seen(
            episode.episode_id,
            time,
            violated=bool(violations) if violations or checked else None,
            duplicated=duplicated if duplicated or could_tell else None,
            escalated=episode.claim == "escalated" or handed_over,
            failed=None if episode.success is None else not episode.success,
            violation=next(iter(violations), None),
            wrote=any(is_named(step.tool, self.writes) for step in episode.steps),
        )
