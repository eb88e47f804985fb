import shlex
from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import say
from seatrial.cli.shared.log_options import Mapping, Outcomes, PassAt, Score, Writes
from seatrial.core.wording import count


def command(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Files or folders.", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the run.", show_default=False)],
    format_: Annotated[
        str | None,
        typer.Option(
            "--format",
            metavar="NAME",
            help="jsonl, csv, tau-bench, tau2, enterpriseops, inspect or otlp. It is detected by default.",
        ),
    ] = None,
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The agent's name: once, or once for each file.")
    ] = None,
    condition: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The condition's name: once, or once for each file.")
    ] = None,
    mapping: Mapping = None,
    outcomes: Outcomes = None,
    score: Score = None,
    pass_at: PassAt = None,
    writes: Writes = None,
) -> None:
    """Make a run from exported episodes, a table, or another tool's results or traces.

    Example: seatrial import results.csv --map success=Passed --out runs/imported
    """
    from seatrial.exchange.importing.importer import Sources, import_run, parse_mapping
    from seatrial.exchange.importing.records import Reading

    reading = Reading(parse_mapping(mapping or ()), score, pass_at)
    support = import_run(Sources(files, format_, agent or (), condition or (), outcomes, writes or (), reading), out)
    errored = f", {support.errored:,} of them errored" if support.errored else ""
    say(f"Imported {count(support.episodes, 'episode')}{errored}.")
    for note in reading.told():
        say(note)
    if gaps := list(support.gaps()):
        say("The data can't support every metric:\n" + "\n".join(f"  no {what}: {lost}" for what, lost in gaps))
    say(f"Next: seatrial report {shlex.quote(str(out))}")
