from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import say
from seatrial.cli.shared.options import MovedSuite, RunFolder


def command(
    run: RunFolder,
    output: Annotated[Path, typer.Option(metavar="FILE", help="A new CSV file.", show_default=False)],
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only this many episodes, by the seed.")
    ] = None,
    suite: MovedSuite = None,
) -> None:
    """Write a sheet on which people judge a run's episodes by its rubrics. `regrade --labels` reads it back.

    Example: seatrial labels runs/first --output ana.csv --sample 50
    """
    from seatrial.store.reader import StoredRun
    from seatrial.suite.load import load_suite
    from seatrial.suite.running.labels import write_sheet
    from seatrial.suite.running.manifests import source_of

    stored = StoredRun(run)
    rows = write_sheet(stored, load_suite(source_of(stored, suite)).experiment, sample, output)
    say(f"Wrote {rows:,} rows to {output}. Fill the verdict column with pass or fail.")
