"""What a gate concluded: for each rule, agent and condition, and as a whole."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal

from seatrial.core.text import printable
from seatrial.metrics.stats.intervals import Interval

Status = Literal["pass", "fail", "inconclusive"]
EXIT_CODES: dict[Status, int] = {"pass": 0, "fail": 1, "inconclusive": 3}


@dataclass(frozen=True)
class RuleResult:
    """One limit, held against one agent under one condition."""

    status: Status
    measured: str  # the value with its interval and denominator, or why there is none
    rule: str = ""
    agent: str | None = None
    condition: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    value: float | None = None
    interval: Interval | None = None
    scope: str | None = None
    advice: str | None = None  # what would decide it
    episode_id: str | None = None  # one that breaks the rule

    @property
    def subject(self) -> str:
        names = [self.agent, self.condition, *(f"{name}={value}" for name, value in self.tags.items())]
        return ", ".join(name for name in names if name is not None) or "the run"

    @property
    def explanation(self) -> str:
        example = self.episode_id and f"For example: {self.episode_id}"
        return ". ".join(filter(None, (self.measured, self.advice, example)))


@dataclass(frozen=True)
class GateVerdict:
    rulings: list[RuleResult]
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> Status:
        statuses = {ruling.status for ruling in self.rulings}
        return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "inconclusive"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def headline(self) -> str:
        counts = Counter(ruling.status for ruling in self.rulings)
        tally = f"{counts['pass']} passed, {counts['fail']} failed, {counts['inconclusive']} inconclusive"
        return f"Gate: {self.status.upper()} ({tally})"

    @property
    def text(self) -> str:
        lines = []
        for rule in dict.fromkeys(ruling.rule for ruling in self.rulings):
            lines.append(rule)
            lines += [
                f"  {each.status if each.status == 'pass' else each.status.upper():<4}  {each.subject}: "
                + each.explanation
                for each in self.rulings
                if each.rule == rule
            ]
        # A name with a line break in it must not forge a line of the verdict.
        return printable("\n".join(line.replace("\n", "\\n") for line in (*lines, *self.notes, self.headline)))
