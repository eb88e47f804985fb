from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import say
from seatrial.cli.shared.options import RunFolder


def command(
    run: RunFolder,
    format_: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="jsonl|json|csv|steplog|otlp",
            help="A line for each episode (the default), a file for each, a table of all steps, a line for each "
            "decision, or traces.",
        ),
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="PATH", help="A file, or for json a folder. The default is standard output.")
    ] = None,
    otlp_endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="Send the traces to this OTLP/HTTP endpoint instead.")
    ] = None,
) -> None:
    """Write a run's episodes out, for other tools.

    Example: seatrial export runs/first --format csv --output steps.csv
    """
    from seatrial.core.errors import InputError
    from seatrial.exchange.exporting.exporter import export_run, send_run
    from seatrial.store.reader import StoredRun

    stored = StoredRun(run)
    if otlp_endpoint is None:
        export_run(stored, format_, output)
    elif output is None and format_ in (None, "otlp"):
        say(f"Sent {send_run(stored, otlp_endpoint):,} traces.")
    else:
        raise InputError("--otlp-endpoint sends traces and writes no file, so leave out --format and --output")
    if (planned := stored.manifest.planned or 0) > len(stored):
        say(f"The run holds only {len(stored):,} of its {planned:,} episodes.")
