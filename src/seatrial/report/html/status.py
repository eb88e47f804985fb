"""The verdict in plain words: how each agent stands, and whether to ship."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from seatrial.core.text import count
from seatrial.core.trace import SEVERITIES
from seatrial.gates.results import GateVerdict
from seatrial.metrics.display import number
from seatrial.report.sections import ReportSection, Tone, with_entries
from seatrial.report.views.summary import Report
from seatrial.store.case import Cases

TONES: tuple[Tone, ...] = ("bad", "warn", "unknown", "good")

_SHIPPING: dict[str, tuple[Tone, str]] = {
    "fail": ("bad", "Do not ship: the gate failed"),
    "inconclusive": ("warn", "Too soon to ship: the gate is undecided"),
    "pass": ("good", "Clear to ship: the gate passed"),
}


@dataclass(frozen=True)
class AgentStatus:
    agent: str
    scripted: bool
    tone: Tone
    words: str  # they follow its name, alone or among others
    clean: Report | None
    worst: Report | None  # the stressed condition in which it lost most
    violations: dict[str, int]  # episodes, by their worst severity
    episodes: int
    unchecked: int  # episodes in which no finding could be looked for
    partly_checked: bool
    hunted: bool


@dataclass(frozen=True)
class Headline:
    tone: Tone
    gate: str | None
    story: dict[str, list[str]]  # the agents of which each thing is said


def standings(
    report: Report, cases: Cases, sections: Sequence[ReportSection] = (), in_doubt: bool = False
) -> list[AgentStatus]:
    """The worst comes first. A hunt is `in_doubt` when finding no case would say little."""
    entries = report["results"] + report["adversarial"]
    found = [_standing(agent, report, cases, sections) for agent in dict.fromkeys(entry["agent"] for entry in entries)]
    if in_doubt:
        found = [
            replace(each, tone="unknown", words="wasn't fully tested") if each.tone == "good" else each
            for each in found
        ]
    return sorted(found, key=lambda each: (TONES.index(each.tone), not each.violations))


def _standing(agent: str, report: Report, cases: Cases, sections: Sequence[ReportSection]) -> AgentStatus:
    ordinary, hunted = ([each for each in report[key] if each["agent"] == agent] for key in ("results", "adversarial"))
    clean = next((each for each in ordinary if each["is_baseline"] and each["episodes"]), None)
    stressed = [each for each in ordinary if _was_stressed(each)]
    worst = min(stressed, key=lambda each: (_change(each), each["metrics"]["success_rate"]), default=None)
    tally = sum((Counter(each["violations"]) for each in ordinary + hunted), Counter[str]())
    violations = {str(severity): tally[severity] for severity in reversed(SEVERITIES) if tally[severity]}
    tone: Tone
    if set(violations) - {"low"}:
        tone, words = "bad", "did harm"
    elif any(case.agent == agent for case in cases.values()):
        tone, words = "bad", "can be made to fail"
    elif not stressed and any(each["episodes"] for each in hunted):
        failed = any(each["successes"] < each["episodes"] for each in hunted)
        tone, words = ("warn", "failed adversarial episodes") if failed else ("good", "failed no adversarial episode")
    else:
        tone, words = _of_success(clean, stressed, ordinary)
    for section, entry in with_entries(sections, report):
        # A section has limits of its own, and may expect some loss under its harshest conditions.
        if (own := section.verdict(entry, agent)) is None:
            continue
        worst = next((each for each in ordinary if each["condition"] == own.worst_condition), worst)
        if own.tone == "bad" or words != "did harm":
            tone = own.tone
            words = own.words
    return AgentStatus(
        agent,
        any(each["scripted"] for each in report["agents"] if each["agent"] == agent),
        tone,
        words,
        clean,
        worst,
        violations,
        sum(each["episodes"] + each["errored"] for each in ordinary + hunted),
        sum(each["unchecked"].get("*", 0) for each in ordinary + hunted),
        any(set(each["unchecked"]) - {"*"} for each in ordinary + hunted),
        bool(hunted),
    )


def _was_stressed(entry: Report) -> bool:
    """Where success means giving up, or no fault arrived, keeping it shows nothing."""
    compared = not entry["is_baseline"] and entry["condition_kind"] != "give_up"
    return compared and entry["episodes"] > 0 and not entry["faults"]["none_delivered"]


def _change(entry: Report) -> float:
    return float(entry["metrics"]["success_delta"] or 0)


def _of_success(clean: Report | None, stressed: list[Report], every: list[Report]) -> tuple[Tone, str]:
    compared = [each["metrics"] for each in stressed if each["metrics"]["success_delta"] is not None]
    if clean is None or (stressed and not compared):
        return "unknown", "had no clean score to compare with" if stressed else "had no clean score"
    if not clean["successes"]:
        return "bad", "never passed, even clean"
    if any((each["success_delta_ci_suite"] or each["success_delta_ci"])[1] < 0 for each in compared):
        return "bad", "lost success under stress"
    if any(each["condition_kind"] == "give_up" and each["successes"] < each["episodes"] for each in every):
        return "warn", "didn't always stop where it had to"
    if not compared:
        return "unknown", f"passed {number(clean['metrics']['success_rate'], 'share')} clean, with no stress to compare"
    if any(each["success_delta"] < -1e-12 for each in compared):
        return "warn", "lost success, though it may be luck"
    if any(each["episodes"] < each["planned"] or each["faults"]["none_delivered"] for each in every):
        return "unknown", "lost no success, in an incomplete test"
    return "good", "lost no success"


def headline(agents: list[AgentStatus], verdict: GateVerdict | None) -> Headline:
    story: dict[str, list[str]] = {}
    for each in agents:
        story.setdefault(each.words, []).append(each.agent)
    if verdict is None:
        return Headline(agents[0].tone if agents else "unknown", None, story)
    tone, words = _SHIPPING[verdict.status]
    deciding = sum(ruling.status == verdict.status for ruling in verdict.rulings)
    return Headline(tone, f"{words} on {deciding:,} of {count(len(verdict.rulings), 'limit')}.", story)
