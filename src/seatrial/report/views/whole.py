"""A run's report from first block to last."""

from collections.abc import Sequence
from pathlib import Path

from seatrial.report.sections import ReportSection, with_entries
from seatrial.report.views.blocks import Block
from seatrial.report.views.details import details
from seatrial.report.views.summary import Report, summary


def report_blocks(
    report: Report,
    run_path: Path,
    by: Sequence[str] = (),
    brief: bool = False,
    suite_scope: bool = False,
    sections: Sequence[ReportSection] = (),
) -> list[Block]:
    report = in_suite_scope(report) if suite_scope else report
    blocks = list(summary(report, run_path, suite_scope, sections))
    if not brief:
        for section, entry in with_entries(sections, report):
            blocks += section.details(entry)
        blocks += details(report, by)
    return blocks


def in_suite_scope(report: Report) -> Report:
    return report | {key: [_rescoped(entry) for entry in report[key]] for key in ("results", "slices", "reliability")}


def _rescoped(entry: Report) -> Report:
    metrics = entry["metrics"]
    return entry | {"metrics": metrics | {key: metrics[f"{key}_suite"] for key in metrics if key.endswith("_ci")}}
