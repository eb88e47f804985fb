"""Groups failures by cause, so that each is shrunk once and the search moves on."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import log2
from typing import NamedTuple

from seatrial.hunt.choices import FaultChoices, FaultEffect, UnplacedFault
from seatrial.store.case import Case

_CASES_OF_A_KIND = 3  # tools that get a case each for one habit, before it is taken to hold for any, unless it is minor
_RAN = frozenset[FaultEffect](["lost", "garbled"])

Hit = tuple[str, UnplacedFault]  # a tool, and what was done to it


class Trigger(NamedTuple):
    tool: str | None  # None for any
    effects: frozenset[FaultEffect]
    kind: str | None  # None for any with that effect

    def fits(self, tool: str, move: UnplacedFault) -> bool:
        return self.tool in (None, tool) and self.kind in (None, move.kind) and move.effect in self.effects


@dataclass
class FailureCause:
    """A case, and the faults that bring it out, in order. `triggers` keeps its length, and only ever widens."""

    case: Case
    triggers: list[Trigger]
    also_on: set[str] = field(default_factory=set)  # tools where the same faults gave the same finding, unconfirmed

    def is_in(self, hits: Sequence[Hit]) -> bool:
        later = iter(hits)
        return all(any(trigger.fits(*hit) for hit in later) for trigger in self.triggers)

    @property
    def habit(self) -> object:
        effects = [UnplacedFault.of(fault).effect for fault in self.case.faults]
        return self.case.finding, effects, [trigger.kind for trigger in self.triggers]

    def widen_to(self, hits: Sequence[Hit]) -> bool:
        """A write whose reply is lost and one whose reply is garbled are one cause, once both are seen to be."""
        first, *rest = self.triggers
        is_write = first.tool is not None or self.case.finding == "duplicate_write"
        wider = [first._replace(effects=_RAN), *rest]
        if not (
            is_write and first.effects < _RAN and len(hits) == len(wider) and FailureCause(self.case, wider).is_in(hits)
        ):
            return False
        self.triggers = wider
        return True


class Causes:
    """The failures that the search already knows, and keeps out of most attacks. A cause's triggers only ever widen."""

    def __init__(self, choices: FaultChoices) -> None:
        self.found: list[FailureCause] = []
        self._choices = choices
        self._cases = Counter[tuple[str, str]]()
        self._stops: set[Hit] = set()

    @property
    def avoids_any(self) -> bool:
        return bool(self.found or self._stops)

    def add_stop(self, hit: Hit) -> None:
        """The agent rightly stops there, which would hide whatever comes later."""
        self._stops.add(hit)

    def add(self, case: Case, gym: str) -> None:
        cause = FailureCause(case, [self._trigger(fault.tool, UnplacedFault.of(fault)) for fault in case.faults])
        self.found.append(cause)
        if sum(each.habit == cause.habit for each in self.found) >= (1 if case.severity == "low" else _CASES_OF_A_KIND):
            cause.triggers = [trigger._replace(tool=None) for trigger in cause.triggers]
        faults = case.faults
        self._cases.update({("gym", gym), *(("tool", f.tool) for f in faults), *(("kind", f.kind) for f in faults)})

    def _trigger(self, tool: str, move: UnplacedFault) -> Trigger:
        """Shrinking tries the plainest error. If it kept another, then that status is what matters."""
        general = move.effect in ("lost", "garbled") or move == self._choices.plainest(move.effect, tool)
        return Trigger(tool, frozenset([move.effect]), None if general else move.kind)

    def explain(self, symptom: str, hits: Sequence[Hit]) -> bool:
        """Whether a known cause accounts for the failure."""
        alike = [each for each in self.found if each.case.finding == symptom]
        cause = next((each for each in alike if each.is_in(hits)), None)
        cause = cause or next((each for each in alike if each.widen_to(hits)), None)
        if cause is None:
            return False
        if len(hits) == len(cause.triggers):
            cased = {fault.tool for each in self.found if each.habit == cause.habit for fault in each.case.faults}
            cause.also_on |= {tool for tool, _ in hits} - cased
        return True

    def foresee(self, hits: Sequence[Hit]) -> bool:
        return not self._stops.isdisjoint(hits) or any(cause.is_in(hits) for cause in self.found)

    def heat(self, what: str, name: str) -> float:
        """How much more a gym, tool or kind is worth for the cases that it has given. Never less than 1."""
        return 1 + log2(1 + self._cases[what, name]) / 2 if self.found else 1


def hits_in(calls: Iterable[tuple[str, UnplacedFault | None]]) -> list[Hit]:
    return [(tool, move) for tool, move in calls if move is not None]
