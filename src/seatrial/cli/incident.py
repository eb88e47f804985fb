import shlex
from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.exits import say
from seatrial.cli.shared.log_options import Mapping, Outcomes, PassAt, Score, Writes


def command(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="Traces, rows or a run.", show_default=False)],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A folder for the draft suite.", show_default=False)],
    episode: Annotated[
        str | None, typer.Argument(metavar="[EPISODE]", help="A trace's or episode's id, unless only one failed.")
    ] = None,
    mask: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD", help="A key, or glob, to mask beside emails and secrets. Repeatable."),
    ] = None,
    writes: Writes = None,
    agent: Annotated[
        str | None, typer.Option(metavar="FILE.py:FN", help="Your agent. The default is a scripted stand-in.")
    ] = None,
    mapping: Mapping = None,
    outcomes: Outcomes = None,
    score: Score = None,
    pass_at: PassAt = None,
) -> None:
    """Turn a failed production trace into a draft suite, with its replies recorded and its errors as faults.

    Example: seatrial incident traces.jsonl --writes refund --mask name --out incidents/double-refund
    """
    from seatrial.exchange.importing.importer import parse_mapping
    from seatrial.exchange.importing.records import Reading
    from seatrial.production.incident.folder import choose, write_incident
    from seatrial.production.logs import read_log

    episodes = (each for each, _ in read_log(log, Reading(parse_mapping(mapping or ()), score, pass_at), outcomes))
    chosen = choose(episodes, episode, writes or (), log)
    for note in write_incident(chosen, out, mask or (), writes or (), agent):
        say(note)
    say(f"Next: read and edit the draft, then seatrial run {shlex.quote(str(out / 'suite.yaml'))}")
