from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.selecting import Exclude, FormatOrImplied, Output, Where, format_for, tags_of


def command(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="The earlier run's folder.", show_default=False)],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The later run's folder.", show_default=False)],
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this agent. Given twice: BEFORE's, then AFTER's.")
    ] = None,
    where: Where = None,
    exclude: Exclude = None,
    format: FormatOrImplied = None,
    output: Output = None,
) -> None:
    """Compare two runs task by task, or two agents of one run.

    In HTML, it is AFTER's whole report with the comparison in it.

    Example: seatrial compare runs/first runs/second
    """
    from seatrial.metrics.results import Selection
    from seatrial.report.data.comparison import comparison_report
    from seatrial.report.markdown import as_markdown
    from seatrial.report.output import as_json, deliver
    from seatrial.report.text import as_text
    from seatrial.report.views.comparison import comparison
    from seatrial.store.reader import StoredRun
    from seatrial.verdict.compare import compare

    selection = Selection(exclude or (), tags_of(where))
    report = comparison_report(compare(StoredRun(before), StoredRun(after), agent or (), selection))
    chosen, blocks = format_for(format, output), comparison(report, before, after)
    if chosen == "html":
        from seatrial.report.html.page import Earlier, run_page

        deliver(run_page(StoredRun(after), selection, comparison=Earlier(before, report)), output)
        return
    deliver(as_json(report) if chosen == "json" else (as_text if chosen == "text" else as_markdown)(blocks), output)
