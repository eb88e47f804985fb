"""What a gate concluded: for each rule, agent and condition, for each agent, and as a whole."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from math import isinf
from typing import Any, Literal

from seatrial.core.text import count, printable
from seatrial.metrics.coverage import Untested
from seatrial.metrics.display import outcome_counts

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
    interval: tuple[float, float | None] | None = None
    scope: str | None = None
    advice: str | None = None  # what would decide it
    episode_id: str | None = None  # one that breaks the rule
    earlier_id: str | None = None  # its twin in the earlier run, which didn't
    detectable: float | None = None  # the change from the earlier run that would fail it nine times in ten

    @property
    def subject(self) -> str:
        names = [self.agent, self.condition, *(f"{name}={value}" for name, value in self.tags.items())]
        return ", ".join(name for name in names if name is not None) or "the run"

    @property
    def explanation(self) -> str:
        example = self.episode_id and f"For example: {self.episode_id}"
        return ". ".join(filter(None, (self.measured, self.advice, example)))

    def seeing(self, detectable: float | None, change: str) -> "RuleResult":
        """Says how large a `change` (a drop or a rise) it could have seen."""
        seen = f"a {change} of {count(round(100 * detectable), 'point')}" if detectable else f"no {change} of any size"
        return replace(self, measured=f"{self.measured}; could have seen {seen}", detectable=detectable)

    def written(self) -> dict[str, Any]:
        """As JSON, which has no infinity."""
        ends = self.interval and [None if end is None or isinf(end) else end for end in self.interval]
        return asdict(self) | {"interval": ends}


@dataclass(frozen=True)
class GateVerdict:
    rulings: list[RuleResult]
    notes: list[str] = field(default_factory=list)
    gate: str = "the gate"  # where its rules came from, in words
    outcomes: dict[str, dict[str, int]] = field(default_factory=dict)  # episodes, for each agent that was gated
    untested: list[Untested] = field(default_factory=list)

    @property
    def status(self) -> Status:
        statuses = {ruling.status for ruling in self.rulings}
        if "fail" in statuses:
            return "fail"
        return "pass" if statuses == {"pass"} else "inconclusive"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    def of_agent(self, agent: str) -> "GateVerdict":
        rulings = [ruling for ruling in self.rulings if ruling.agent in (None, agent)]
        rulings = rulings or [RuleResult("inconclusive", "no rule covers it", "a rule applies", agent)]
        return replace(self, rulings=rulings)

    @property
    def headline(self) -> str:
        counts = Counter(ruling.status for ruling in self.rulings)
        tally = f"{counts['pass']} passed, {counts['fail']} failed, {counts['inconclusive']} inconclusive"
        return f"Gate: {self.status.upper()} ({tally})"

    @property
    def agent_lines(self) -> list[str]:
        return [
            f"{agent}: {self.of_agent(agent).status.upper()}. Episodes: {outcome_counts(outcomes)}."
            for agent, outcomes in self.outcomes.items()
        ]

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
        lines += [*self.notes, *self.agent_lines, self.headline]
        # A name with a line break in it must not forge a line of the verdict.
        return printable("\n".join(line.replace("\n", "\\n") for line in lines))
