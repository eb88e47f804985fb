"""A run's report from first block to last."""

from collections.abc import Sequence
from pathlib import Path

from seatrial.report.views.blocks import Block
from seatrial.report.views.details import details
from seatrial.report.views.readiness import readiness_details
from seatrial.report.views.summary import Report, summary


def report_blocks(
    report: Report, run_path: Path, by: Sequence[str] = (), brief: bool = False, suite_scope: bool = False
) -> list[Block]:
    report = in_suite_scope(report) if suite_scope else report
    more = () if brief else (*readiness_details(report.get("readiness")), *details(report, by))
    return [*summary(report, run_path, suite_scope), *more]


def in_suite_scope(report: Report) -> Report:
    return report | {key: [_rescoped(entry) for entry in report[key]] for key in ("results", "slices", "reliability")}


def _rescoped(entry: Report) -> Report:
    metrics = entry["metrics"]
    return entry | {"metrics": metrics | {key: metrics[f"{key}_suite"] for key in metrics if key.endswith("_ci")}}
