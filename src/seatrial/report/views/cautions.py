"""What a reader must know before trusting a report's numbers."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from seatrial.core.text import count, first_of
from seatrial.grading.rules import FINDINGS
from seatrial.metrics.display import number
from seatrial.report.views.labels import who_labelled

_LOW_EXPOSURE = 0.25
_ENDS = {"crashed": "crashed", "timed_out": "timed out", "out_of_budget": "ran out of budget"}


def cautions(report: dict[str, Any]) -> Iterator[str]:
    yield from _scripted(report)
    yield from who_labelled(report["labels"])
    yield from _narrowed(report)
    yield from _weak_stress(report["results"])
    yield from _stacked_retries(report["results"])
    yield from _breakdowns(report)
    yield from _not_looked_for(sum((Counter(entry["unchecked"]) for entry in report["results"]), Counter[str]()))
    if report["timing_dependent"]:
        yield f"{count(report['timing_dependent'], 'episode')} depended on real timing, and may not repeat exactly."


def _scripted(report: dict[str, Any]) -> Iterator[str]:
    if scripted := [each["agent"] for each in report["agents"] if each["scripted"]]:
        yield f"Scripted, not a language model: {', '.join(scripted)}. A script plays each task's own solution."
        if any(each["agent"] in scripted and each["condition_kind"] in ("env", "prompt") for each in report["results"]):
            yield "A script never reads the prompt or adapts to a tool, so rephrase can't hurt it and reshape stops it."


def _narrowed(report: dict[str, Any]) -> Iterator[str]:
    """Whatever makes the numbers speak of less than they seem to."""
    if tasks := report["judged_by_clean_runs"]:
        meaning = 'success means "same as the clean runs", which is not "correct"'
        yield f"For {count(len(tasks), 'task')} with no checks, {meaning}: {first_of(tasks, 5)}."
    if excluded := report["excluded_tasks"]:
        yield f"Left out by name ({count(sum(excluded.values()), 'episode')}): {', '.join(excluded)}."
    if report["until_decided"]:
        yield "The run drew tasks until its gate was decided. Trust the gate: these intervals assume a fixed size."
    if report["where"]:
        yield f"Only episodes tagged {', '.join(f'{name}={value}' for name, value in report['where'].items())}."


def _stacked_retries(results: list[dict[str, Any]]) -> Iterator[str]:
    for entry in results:
        if (sent := entry["metrics"].get("requests_per_fault")) is not None:
            stacked = " The official clients' default retries stop at 3." * (sent > 3)
            yield f"{entry['agent']} sent {sent:,.1f} requests for each model fault in {entry['condition']}.{stacked}"


def _breakdowns(report: dict[str, Any]) -> Iterator[str]:
    for each in report["unfinished_episodes"]:
        episodes = count(each["episodes"], "episode")
        example = each["message"] and f" Such as: {each['message']}"
        if each["end"] == "errored":
            yield f"Warning: {episodes} of {each['agent']} errored, through no fault of its own, and are in no rate."
            yield from [example.strip()] * bool(example)
        else:
            yield f"{each['agent']} {_ENDS[each['end']]} in {episodes}, counted as failures.{example}"
    for each in report["raising_tools"]:
        episodes = count(each["episodes"], "episode")
        yield f"Warning: the tool {each['tool']}'s own code raised in {episodes}: {each['message']}"


def _not_looked_for(unchecked: Counter[str]) -> Iterator[str]:
    """One line for all the kinds that were missed in as many episodes."""
    if blind := unchecked.pop("*", 0):
        yield f"No finding could be looked for in {count(blind, 'episode')}."
    for blind in sorted(set(unchecked.values()), reverse=True):
        kinds = sorted(kind for kind in unchecked if unchecked[kind] == blind)
        others = sorted(FINDINGS.keys() - kinds)
        if 0 < len(others) < len(kinds) and FINDINGS.keys() >= set(kinds):
            yield f"No finding but {', '.join(others)} could be looked for in {count(blind, 'episode')}."
        else:
            yield f"{', '.join(kinds)} couldn't be looked for in {count(blind, 'episode')}."
            yield from (FINDINGS[kind].remedy or "" for kind in kinds if kind in FINDINGS and FINDINGS[kind].remedy)


def _weak_stress(results: list[dict[str, Any]]) -> Iterator[str]:
    untested: dict[str, list[str]] = {}
    for entry in results:
        exposure = entry["metrics"]["fault_exposure"]
        if entry["faults"]["none_delivered"]:
            untested.setdefault(entry["condition"], []).append(entry["agent"])
        elif exposure is not None and exposure < _LOW_EXPOSURE and entry["condition_kind"] == "fault":
            share = number(exposure, "share")
            yield f"Only {share} of {entry['agent']}'s episodes met a fault in {entry['condition']}."
    for condition, agents in untested.items():
        yield f"Warning: {condition} delivered no fault to {', '.join(agents)}. That can't pass a gate."
