"""A run's report from first block to last."""

from collections.abc import Sequence
from pathlib import Path

from seatrial.report.views.blocks import Block
from seatrial.report.views.details import details
from seatrial.report.views.summary import Report, summary


def report_blocks(
    report: Report, run_path: Path, by: Sequence[str] = (), brief: bool = False, suite_scope: bool = False
) -> list[Block]:
    if suite_scope:
        lists = {key: [_in_suite_scope(entry) for entry in report[key]] for key in ("results", "slices", "reliability")}
        report = report | lists
    return [*summary(report, run_path, suite_scope), *(() if brief else details(report, by))]


def _in_suite_scope(entry: Report) -> Report:
    metrics = entry["metrics"]
    return entry | {"metrics": metrics | {key: metrics[f"{key}_suite"] for key in metrics if key.endswith("_ci")}}
