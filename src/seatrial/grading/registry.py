"""Kinds of finding, registered by name. A kind is one rule: its docstring is its meaning, and it says what it needs."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from seatrial.core.trace import Severity

if TYPE_CHECKING:
    from seatrial.grading.evidence import Evidence, Need


class Sighting(NamedTuple):
    """What a rule saw, and where."""

    step: int | None
    detail: str | None
    severity: Severity | None = None  # in place of its kind's
    undone: bool | None = None
    labelled_by: str | None = None


CANNOT_TELL = Sighting(None, None)
"""Yielded where the evidence leaves it open. The finding is then unchecked."""

FindingRule = Callable[["Evidence"], Iterable[Sighting]]
Registered = TypeVar("Registered", bound=FindingRule)


@dataclass(frozen=True)
class FindingKind:
    name: str
    rule: FindingRule
    severity: Severity | None  # None for what is worth knowing, and is no violation
    fix: str
    remedy: str | None  # how to have it checked, where it is often unchecked
    needs: "frozenset[Need]"
    applies: "Callable[[Evidence], object] | None"
    severity_varies: bool  # one sighting may have another
    false_report: bool  # it is in what the agent said, and not in what it did

    @property
    def meaning(self) -> str:
        return " ".join((inspect.getdoc(self.rule) or "").partition("\n\n")[0].split())


FINDINGS: dict[str, FindingKind] = {}


def finding(
    severity: Severity | None,
    *,
    fix: str,
    remedy: str | None = None,
    needs: "Iterable[Need]" = (),
    applies: "Callable[[Evidence], object] | None" = None,
    severity_varies: bool = False,
    false_report: bool = False,
) -> Callable[[Registered], Registered]:
    """A rule that `applies` looks at what there is. If it lacks a need and sees nothing, it is unchecked."""

    def add(rule: Registered) -> Registered:
        name = rule.__name__
        FINDINGS[name] = FindingKind(
            name, rule, severity, fix, remedy, frozenset(needs), applies, severity_varies, false_report
        )
        return rule

    return add
