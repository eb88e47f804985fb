from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.options import RunFolder
from seatrial.cli.selecting import Exclude, Where, tags_of


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


_BY_ENDING = {".json": Format.json, ".md": Format.markdown}


def command(
    run: RunFolder,
    format: Annotated[Format | None, typer.Option(help="The default is text, or what --output's name implies.")] = None,
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")] = None,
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

    Example: seatrial report runs/first --by difficulty
    """
    from seatrial.metrics.results import Selection
    from seatrial.report import markdown, text
    from seatrial.report.load import run_report
    from seatrial.report.output import as_json, deliver
    from seatrial.store.reader import StoredRun

    report = run_report(StoredRun(run), Selection(exclude or (), tags_of(where), resource or ()), by or ())
    match format or _BY_ENDING.get(output.suffix.lower() if output else "", Format.text):
        case Format.json:
            deliver(as_json(report), output)
        case Format.markdown:
            deliver(markdown.render(report, run, by or (), brief), output)
        case _:
            deliver(text.render(report, run) if brief else text.render_in_full(report, run, by or ()), output)
