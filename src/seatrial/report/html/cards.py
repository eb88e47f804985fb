"""What an agent's card says beneath its verdict: why, the costliest fault, and what wasn't tested."""

from collections.abc import Iterator
from dataclasses import dataclass

from seatrial.core.text import count
from seatrial.report.html.fixes import Fix
from seatrial.report.html.status import Standing
from seatrial.report.sections import Entry
from seatrial.report.views.faults import costliest
from seatrial.report.views.summary import Report
from seatrial.report.views.verdicts import deciding_rules
from seatrial.store.case import Cases
from seatrial.store.coverage import HuntCoverage

_MOST_NAMED = 4


@dataclass(frozen=True)
class Card:
    standing: Standing
    reasons: list[list[Entry]]  # the rules that hold it back, each with its rulings
    regressions: list[list[Entry]]
    first_fix: int | None  # its place in the list of fixes
    costliest: str
    untested: list[str]


def card(standing: Standing, report: Report, fixes: list[Fix], cases: Cases, hunt: HuntCoverage | None) -> Card:
    agent = standing.agent
    return Card(
        standing,
        reasons=_reasons(standing.verdict) if standing.verdict else [],
        regressions=deciding_rules(standing.change["rules"]) if standing.change else [],
        first_fix=next((place for place, fix in enumerate(fixes) if fix.agent == agent), None),
        costliest=_costliest(agent, report, cases),
        untested=list(_untested(standing, report, hunt)),
    )


def _reasons(verdict: Entry) -> list[list[Entry]]:
    """Each of a hunt's cases and doubts is a reason of its own, though they fall under one rule."""
    by_rule = deciding_rules(verdict["blockers"], verdict["untested"])
    return [[each] for rulings in by_rule for each in rulings] if verdict["source"] == "hunt" else by_rule


def _costliest(agent: str, report: Report, cases: Cases) -> str:
    ranking = next((each for each in report["fault_ranking"] if each["agent"] == agent and each["by_kind"]), None)
    if ranking is not None:
        return f"{costliest(ranking) or 'No fault cost it any success'}."
    for case in cases.values():
        if case.agent == agent:
            faults = (f"`{fault.kind}`" + (f" on `{fault.tool}`" if fault.tool else "") for fault in case.faults)
            return f"{' with '.join(faults)}, which causes its gravest case."
    if any(each["agent"] == agent for each in report["adversarial"]):
        return "Not measured, since a search chose its episodes."
    return "Not measured: no episode with a fault has a clean twin."


def _untested(standing: Standing, report: Report, hunt: HuntCoverage | None) -> Iterator[str]:
    gaps = standing.verdict["untested"] if standing.verdict else []
    for gap in gaps:
        # The remedy comes first only for an agent that nothing else holds back.
        sentences = [gap["what"], gap["remedy"]] if standing.status == "inconclusive" else [gap["what"]]
        yield " ".join(sentence if sentence.endswith("...") else f"{sentence}." for sentence in sentences)
    if hunt is not None:
        if hunt.tasks_not_attacked:
            yield f"No fault reached {count(len(hunt.tasks_not_attacked), 'task')}."
        spared = hunt.tools_not_attacked
    else:
        tools = [tool for each in report["coverage"] if each["agent"] == standing.agent for tool in each["tools"]]
        met_any = any(tool["faults"] for tool in tools)
        spared = [tool["tool"] for tool in tools if met_any and not tool["faults"]]
    if spared:
        others = f" and {len(spared) - _MOST_NAMED:,} more" if spared[_MOST_NAMED:] else ""
        yield f"These tools met no fault: {', '.join(spared[:_MOST_NAMED])}{others}."
