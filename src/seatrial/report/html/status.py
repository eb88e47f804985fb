"""How each agent stands, and the headline. Every word and colour here follows from a verdict of the gate's code."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seatrial.gates.regression import WHAT_HAPPENED
from seatrial.gates.results import Status
from seatrial.metrics.results import Results
from seatrial.report.data.entries import worst_condition
from seatrial.report.sections import Entry, Tone
from seatrial.report.views.summary import Report

TONES: dict[Status | None, Tone] = {"fail": "bad", "inconclusive": "warn", None: "unknown", "pass": "good"}
_WORST_FIRST = list(TONES)


class Wording(NamedTuple):
    """A sentence with a gap for agents' names."""

    before: str
    after: str = "."


@dataclass(frozen=True)
class Standing:
    agent: str
    scripted: bool
    verdict: Entry | None  # its own; a slice of a run has none
    change: Entry | None  # the regression gate's, if it was compared with an earlier run
    outcomes: dict[str, int]
    clean: Entry | None
    worst: Entry | None  # the stressed condition in which it did worst

    @property
    def status(self) -> Status | None:
        """Getting no worse doesn't make up for failing, nor the reverse."""
        statuses = [each["status"] for each in (self.verdict, self.change) if each]
        return min(statuses, key=_WORST_FIRST.index, default=None)

    @property
    def tone(self) -> Tone:
        return TONES[self.status]

    @property
    def wording(self) -> Wording:
        change = self.change and self.change["status"]
        if self.change and change == "fail":
            broken = dict.fromkeys(each["rule"] for each in self.change["rules"] if each["status"] == "fail")
            return Wording("Do not ship ", f": {' and '.join(WHAT_HAPPENED[rule] for rule in broken)}.")
        if self.status == "fail":
            return Wording("Do not ship ")
        if change == "inconclusive":
            return Wording("Too soon to ship ", ": a regression isn't ruled out.")
        if self.status == "inconclusive":
            return Wording("Too soon to ship ", ", though no regression was found." if change else ".")
        if self.verdict is None:
            return Wording("No regression in this slice for " if change else "A slice gives no verdict on ")
        if self.verdict["source"] == "hunt":
            return Wording("The hunt found no way to break ")
        return Wording("Clear to ship ", f", by {self.verdict['gate']}.")


class HeadlinePart(NamedTuple):
    """One sentence of the headline."""

    tone: Tone
    wording: Wording
    agents: list[str]


def standings(report: Report, results: Results, changes: Sequence[Entry] = ()) -> list[Standing]:
    """The worst comes first. `changes` are a comparison's verdicts."""
    found = []
    for agent in results.agents:
        scored = {each["condition"]: each for each in report["results"] if each["agent"] == agent and each["episodes"]}
        standing = Standing(
            agent,
            scripted=any(each["scripted"] for each in report["agents"] if each["agent"] == agent),
            verdict=next((each for each in report["verdicts"] if each["agent"] == agent), None),
            change=next((each for each in changes if each["agent"] == agent), None),
            outcomes=results.outcomes(agent),
            clean=next((each for each in scored.values() if each["is_baseline"]), None),
            worst=scored.get(worst_condition(results, agent)),
        )
        found.append(standing)
    return sorted(found, key=lambda each: (_WORST_FIRST.index(each.status), -each.outcomes["harmed"]))


def headline(agents: Sequence[Standing]) -> list[HeadlinePart]:
    """Agents of which the same is said share a sentence."""
    names: dict[tuple[Tone, Wording], list[str]] = {}
    for each in agents:
        names.setdefault((each.tone, each.wording), []).append(each.agent)
    return [HeadlinePart(tone, wording, named) for (tone, wording), named in names.items()]
