"""A run's report from first block to last."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seatrial.report.sections import ReportSection, with_entries
from seatrial.report.views.blocks import Block
from seatrial.report.views.details import details
from seatrial.report.views.summary import Report, summary
from seatrial.report.views.verdicts import tool_coverage


def report_blocks(
    report: Report,
    run_path: Path,
    by: Sequence[str] = (),
    brief: bool = False,
    suite_scope: bool = True,
    sections: Sequence[ReportSection] = (),
) -> list[Block]:
    report = in_suite_scope(report) if suite_scope else report
    blocks = list(summary(report, run_path, suite_scope, sections))
    if not brief:
        for section, entry in with_entries(sections, report):
            blocks += section.details(entry)
        blocks += tool_coverage(report["coverage"])
        blocks += details(report, by)
    return blocks


def in_suite_scope(report: Report) -> Report:
    return report | {key: [_rescoped(entry) for entry in report[key]] for key in ("results", "slices", "reliability")}


def _rescoped(entry: Report) -> Report:
    metrics = entry["metrics"]
    return entry | {
        "metrics": metrics
        | {key: _either(metrics[f"{key}_suite"], metrics[key]) for key in metrics if key.endswith("_ci")}
    }


def _either(suite: Any, tasks: Any) -> Any:
    """As the gate does, it falls back on tasks like these where there is no interval for exactly these tasks."""
    if isinstance(suite, dict):
        return {k: _either(ends, tasks[k]) for k, ends in suite.items()}
    return suite or tasks
