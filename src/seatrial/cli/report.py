from enum import StrEnum
from typing import Annotated

import typer

from seatrial.cli.shared.options import RunFolder
from seatrial.cli.shared.selecting import Exclude, FormatOrImplied, Output, Where, format_for, tags_of


class Scope(StrEnum):
    tasks = "tasks"
    suite = "suite"


def command(
    run: RunFolder,
    format: FormatOrImplied = None,
    output: Output = None,
    scope: Annotated[
        Scope, typer.Option(help="Show intervals for tasks like these, or for exactly this suite.")
    ] = Scope.tasks,
    brief: Annotated[bool, typer.Option("--brief", help="Only the first screen, in text or Markdown.")] = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="TAG", help="Slice by a tag, or by task_length. Repeatable.")
    ] = None,
    where: Where = None,
    exclude: Exclude = None,
    resource: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="For c_res, in place of tokens and latency_s. Repeatable.")
    ] = None,
) -> None:
    """Report on a run: success clean and stressed, harm, causes, the reliability profile and the scorecard.

    Example: seatrial report runs/first --by difficulty --output report.html
    """
    from seatrial.metrics.results import Selection
    from seatrial.report.load import run_report
    from seatrial.report.markdown import as_markdown
    from seatrial.report.output import as_json, deliver
    from seatrial.report.text import as_text
    from seatrial.report.views.whole import report_blocks
    from seatrial.store.reader import StoredRun

    chosen, selection = format_for(format, output), Selection(exclude or (), tags_of(where), resource or ())
    if chosen == "html":
        from seatrial.report.html.page import run_page

        deliver(run_page(StoredRun(run), selection, by or (), suite_scope=scope == "suite"), output)
        return
    report = run_report(StoredRun(run), selection, by or ())
    if chosen == "json":
        deliver(as_json(report), output)
    else:
        blocks = report_blocks(report, run, by or (), brief, suite_scope=scope == "suite")
        deliver((as_text if chosen == "text" else as_markdown)(blocks), output)
