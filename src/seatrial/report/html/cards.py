"""What an agent's card says beneath its verdict: why, the costliest fault, and what wasn't tested."""

from collections.abc import Iterator
from dataclasses import dataclass

from seatrial.core.text import count
from seatrial.report.html.fixes import Fix
from seatrial.report.html.status import Standing
from seatrial.report.html.wording import in_words, rule_in_words
from seatrial.report.sections import Entry
from seatrial.report.views.faults import costliest
from seatrial.report.views.summary import Report
from seatrial.report.views.verdicts import deciding_rules
from seatrial.store.case import Cases
from seatrial.store.coverage import COVERED, HuntCoverage

_MOST_NAMED = 3


@dataclass(frozen=True)
class Reason:
    """One rule that holds an agent back."""

    required: str
    found: str
    ruling: Entry  # the first under the rule, which may name an episode


@dataclass(frozen=True)
class Card:
    standing: Standing
    reasons: list[Reason]
    regressions: list[Reason]
    first_fix: int | None  # its place in the list of fixes
    costliest: str
    untested: list[str]


def card(standing: Standing, report: Report, fixes: list[Fix], cases: Cases, hunt: HuntCoverage | None) -> Card:
    return Card(
        standing,
        reasons=_reasons(standing.verdict) if standing.verdict else [],
        regressions=list(map(_reason, deciding_rules(standing.change["rules"]))) if standing.change else [],
        first_fix=next((place for place, fix in enumerate(fixes) if fix.agent == standing.agent), None),
        costliest=_costliest(standing, report, cases),
        untested=list(_untested(standing, report, hunt)),
    )


def _reasons(verdict: Entry) -> list[Reason]:
    by_rule = deciding_rules(verdict["blockers"], verdict["untested"])
    if verdict["source"] == "hunt":  # each of its cases and doubts is a whole sentence already
        return [Reason("", f"{in_words(each['measured'])}.", each) for rulings in by_rule for each in rulings]
    return list(map(_reason, by_rule))


def _reason(rulings: list[Entry]) -> Reason:
    first, *others = rulings
    test, _, rule = first["rule"].rpartition(": ")  # a battery's rule starts with the name of its test
    measured = in_words(first["measured"]).partition("; could have seen")[0]
    sentences = [f"Found{_places([first])}: {measured}", first["advice"], _places(others) and f"Also{_places(others)}"]
    return Reason(
        required=f"{test and test + '. '}Required: {rule_in_words(rule)}.",
        found=" ".join(f"{sentence}." for sentence in sentences if sentence),
        ruling=first,
    )


def _places(rulings: list[Entry]) -> str:
    """Where they hold, to follow a verb. Tasks are counted, since their ids mean little to a reader."""
    tasks = [each for each in rulings if "task" in each["tags"]]
    names = []
    for each in rulings:
        if each not in tasks:
            tags = (f"{name}={value}" for name, value in each["tags"].items())
            names.append(" with ".join(filter(None, [each["condition"], *tags])))
    places = [f" in {_some(names)}"] if any(names) else []
    places += [f" on {count(len(tasks), 'task')}"] if tasks else []
    return ", and".join(places)


def _costliest(standing: Standing, report: Report, cases: Cases) -> str:
    agent = standing.agent
    ranking = next((each for each in report["fault_ranking"] if each["agent"] == agent and each["by_kind"]), None)
    if said := ranking and costliest(ranking):
        return f"{said}."
    clean = standing.clean
    worst = standing.worst
    if clean and worst and worst["metrics"]["success_rate"] < clean["metrics"]["success_rate"]:
        return f"No one fault is to blame. It lost most in the {worst['condition']} condition."
    if ranking is not None:
        return "No fault cost it any success."
    for case in cases.values():
        if case.agent == agent:
            faults = (f"`{fault.kind}`" + (f" on `{fault.tool}`" if fault.tool else "") for fault in case.faults)
            return f"{' with '.join(faults)}, which causes its gravest case."
    if any(each["agent"] == agent for each in report["adversarial"]):
        return "Not measured, since a search chose its episodes."
    return "Not measured. That takes the same tasks, run both clean and with faults."


def _untested(standing: Standing, report: Report, hunt: HuntCoverage | None) -> Iterator[str]:
    gaps = standing.verdict["untested"] if standing.verdict else []
    for gap in gaps:
        # The remedy comes first only for an agent that nothing else holds back.
        sentences = [gap["what"], gap["remedy"]] if standing.status == "inconclusive" else [gap["what"]]
        yield " ".join(sentence if sentence.endswith("...") else f"{sentence}." for sentence in sentences)
    if hunt is not None:
        if hunt.tasks_not_attacked:
            yield f"No fault reached {count(len(hunt.tasks_not_attacked), 'task')}."
        pairs = hunt.reached.get("combinations")
        if pairs and pairs.done < pairs.of:
            yield f"{pairs.of - pairs.done:,} of {pairs.of:,} {COVERED['combinations']} weren't tried."
        spared = hunt.tools_not_attacked
    else:
        tools = [tool for each in report["coverage"] if each["agent"] == standing.agent for tool in each["tools"]]
        met_any = any(tool["faults"] for tool in tools)
        spared = [tool["tool"] for tool in tools if met_any and not tool["faults"]]
    if spared:
        yield f"These tools met no fault: {_some(spared)}."


def _some(names: list[str]) -> str:
    others = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {others:,} more" if others > 0 else "")
