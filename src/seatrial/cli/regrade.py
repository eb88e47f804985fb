from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import say
from seatrial.cli.shared.options import MovedSuite, RunFolder


def command(
    run: RunFolder,
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the regraded run.", show_default=False)],
    suite: MovedSuite = None,
    labels: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="People's verdicts on its rubrics. Repeatable.")
    ] = None,
) -> None:
    """Judge a run again with today's checks and findings, calling no agent.

    Example: seatrial regrade runs/first --out runs/first-regraded
    """
    from seatrial.cli.shared.running import conclude
    from seatrial.store.reader import StoredRun
    from seatrial.suite.running.regrading import regrade_run

    for note in regrade_run(StoredRun(run), out, suite, labels or ()):
        say(note)
    raise typer.Exit(conclude(StoredRun(out)))
