"""What changed between two runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.metrics.catalog import METRICS
from seatrial.metrics.display import interval, number
from seatrial.metrics.metric import Unit
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock
from seatrial.report.views.verdicts import outcome_columns

Entry = dict[str, Any]

_MOST_TASKS = 10
_STANDINGS = {"fail": "got worse", "pass": "shows no regression", "inconclusive": "may or may not have got worse"}


def comparison(report: Entry, before: Path, after: Path, suite_scope: bool = True) -> Iterator[Block]:
    results = report["results"]
    yield Heading(f"From {before} to {after}")
    for verdict in report["verdicts"]:
        yield TextBlock(list(_verdict(verdict)))
    header = ["agent", "condition", "tasks", "before", "after", "change", "95% interval", "p (Holm)"]
    if suite_scope:
        yield TableBlock([*header, ""], [_success(each) + _these_tasks(each) for each in results], [2, 3, 4, 5, 7])
        method = "Intervals and p are for exactly these tasks, as in the gate. See also --scope tasks."
    else:
        rows = [_success(each) + _tasks_like_these(each) for each in results]
        yield TableBlock([*header, "Mann-Whitney"], rows, [2, 3, 4, 5, 7, 8])
        method = "Intervals and p are for tasks like these. With under 6 changed tasks, p can't fall below 0.05."
    yield TextBlock(["Changes in success are in points. p is a sign-flip test, corrected for all the rows.", method])
    if said := [f"Warning: {warning}." for warning in report["warnings"]] + report["notes"]:
        yield TextBlock(said)
    yield from what_else_changed(report)


def what_else_changed(report: Entry) -> Iterator[Block]:
    results = report["results"]
    yield Heading("Outcomes, in episodes, before and after")
    yield _outcomes(results)
    if rows := [row for entry in results for row in _findings(entry)]:
        yield Heading("Findings, in episodes")
        yield TableBlock(["agent", "condition", "finding", "before", "after"], rows, [3, 4])
    if rows := [row for entry in results for row in _tasks(entry)]:
        yield Heading("Tasks whose success changed")
        yield TableBlock(["agent", "condition", "task", "before", "after", ""], rows, [3, 4])
    if rows := [row for entry in results for row in _others(entry)]:
        yield Heading("Other metrics that changed")
        header = ["agent", "condition", "metric", "before", "after", "change", "tasks like these", "n"]
        yield TableBlock(header, rows, [3, 4, 5, 7])
    yield Heading("What differs in the set-up")
    yield TextBlock(
        [f"{each['part']}: {each['change']}" for each in report["manifest_changes"]] or ["Nothing recorded."]
    )


def _names(entry: Entry) -> list[str]:
    same = entry["agent"] == entry["agent_before"]
    return [entry["agent"] if same else f"{entry['agent_before']} to {entry['agent']}", entry["condition"]]


def direction(entry: Entry) -> str:
    """Empty where the change in success may be luck."""
    return entry["direction"] or ""


def _verdict(verdict: Entry) -> Iterator[str]:
    """The rules that decided it. A pass gives the first, which says how large a drop it could have seen."""
    yield f"{verdict['agent']} {_STANDINGS[verdict['status']]}."
    deciding = [rule for rule in verdict["rules"] if rule["status"] == verdict["status"]]
    for rule in deciding[: 1 if verdict["status"] == "pass" else _MOST_TASKS]:
        where = ", ".join(filter(None, [rule["condition"], *(f"task {task}" for task in rule["tags"].values())]))
        example = rule["earlier_id"] and f"Compare {rule['episode_id']} in each run"
        said = ". ".join(filter(None, [rule["measured"], rule["advice"], example]))
        yield f'  {rule["status"].capitalize()}, "{rule["rule"]}"{where and f" in {where}"}: {said}.'


def _success(entry: Entry) -> list[str]:
    success = entry["metrics"]["success_rate"]
    rates = [number(success[side], "share") for side in ("before", "after")]
    return [*_names(entry), f"{entry['tasks']:,}", *rates, number(success["delta"], "points")]


def _these_tasks(entry: Entry) -> list[str]:
    ends = interval(entry["paired_success_ci"], "points")
    return [ends, _p_value(entry["p_value_suite_holm"]), direction(entry)]


def _tasks_like_these(entry: Entry) -> list[str]:
    ends = interval(entry["metrics"]["success_rate"]["delta_ci"], "points")
    return [ends, _p_value(entry["p_value_holm"]), _p_value(entry["p_mann_whitney"])]


def _p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _outcomes(results: list[Entry]) -> TableBlock:
    columns = outcome_columns([side for entry in results for side in entry["outcomes"].values()])
    rows = [
        [*_names(entry), *(" to ".join(f"{side[name]:,}" for side in entry["outcomes"].values()) for name in columns)]
        for entry in results
    ]
    header = ["agent", "condition", *(name.replace("_", " ") for name in columns)]
    return TableBlock(header, rows, range(2, len(header)))


def _findings(entry: Entry) -> Iterator[list[str]]:
    for kind, counts in entry["findings"].items():
        stored = {side: entry["episodes"][side] + entry["errored"][side] for side in counts}
        yield [*_names(entry), kind, *(f"{counts[side]:,}/{stored[side]:,}" for side in ("before", "after"))]


def _tasks(entry: Entry) -> Iterator[list[str]]:
    tasks = sorted(entry["changed_tasks"], key=lambda task: not task["flipped"])
    for task in tasks[:_MOST_TASKS]:
        flip = "now passes" if 2 * task["after"][0] > task["after"][1] else "now fails"
        tallies = ("{}/{}".format(*task[side]) for side in ("before", "after"))
        yield [*_names(entry), task["task_id"], *tallies, f"flipped: {flip}" if task["flipped"] else ""]
    if len(tasks) > _MOST_TASKS:
        yield [*_names(entry), f"{len(tasks) - _MOST_TASKS:,} more", "", "", "--format json lists them"]


def _others(entry: Entry) -> Iterator[list[str]]:
    for name, shift in entry["metrics"].items():
        unit = METRICS[name].unit
        change: Unit = "points" if unit == "share" else "number"
        values = [number(shift[side], unit) for side in ("before", "after")]
        if name != "success_rate" and values[0] != values[1]:
            moved = number(shift["delta"], change), interval(shift["delta_ci"], change)
            over = " to ".join(f"{n:,}" for n in dict.fromkeys(shift["over"].values()))
            yield [*_names(entry), name, *values, *moved, over]
