"""What changed between two runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from seatrial.metrics.catalog import METRICS
from seatrial.metrics.display import interval, number
from seatrial.metrics.metric import Unit
from seatrial.report.views.blocks import Block, Heading, TableBlock, TextBlock

Entry = dict[str, Any]

_SIGNIFICANT = 0.05
_MOST_TASKS = 10


def comparison(report: Entry, before: Path, after: Path) -> Iterator[Block]:
    results = report["results"]
    yield Heading(f"Success, from {before} to {after}")
    header = ["agent", "condition", "tasks", "before", "after", "change", "these tasks", "tasks like these"]
    yield TableBlock(
        [*header, "p (Holm)", "Mann-Whitney", ""], [_success(each) for each in results], [2, 3, 4, 5, 8, 9]
    )
    yield TextBlock(
        [
            "Changes are in points, paired by task, with 95% intervals.",
            "p is a sign-flip test on tasks, corrected for all the rows. With under 6 tasks it can't fall below 0.05.",
        ]
    )
    if said := [f"Warning: {warning}." for warning in report["warnings"]] + report["notes"]:
        yield TextBlock(said)
    yield from what_else_changed(report)


def what_else_changed(report: Entry) -> Iterator[Block]:
    results = report["results"]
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
    if entry["p_value_holm"] >= _SIGNIFICANT:
        return ""
    return "better" if entry["metrics"]["success_rate"]["delta"] > 0 else "worse"


def _success(entry: Entry) -> list[str]:
    success = entry["metrics"]["success_rate"]
    return [
        *_names(entry),
        f"{entry['tasks']:,}",
        number(success["before"], "share"),
        number(success["after"], "share"),
        number(success["delta"], "points"),
        interval(success["delta_ci_suite"], "points") or "unequal trials",
        interval(success["delta_ci"], "points"),
        number(entry["p_value_holm"], "score"),
        number(entry["p_mann_whitney"], "score"),
        direction(entry),
    ]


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
