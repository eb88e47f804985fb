from pathlib import Path
from typing import Annotated

import typer

from seatrial.cli.shared.options import SuiteFile


def command(
    suite: SuiteFile,
    task: Annotated[str | None, typer.Option(metavar="ID", help="The default is the first.")] = None,
    condition: Annotated[
        str | None, typer.Option(metavar="NAME", help="The default is the first that isn't the baseline.")
    ] = None,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Whose model, deliver and wait to use. The default is the first.")
    ] = None,
    trial: Annotated[int, typer.Option(metavar="N", min=0, help="The first episode's trial, which seeds it.")] = 0,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The default is any free one.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder for the record. The default is under runs/.")
    ] = None,
) -> None:
    """Keep a faulty gateway up, to try an agent by hand, and record what happens.

    It prints the addresses as shell variables. Type the agent's answer to end an episode and start a fresh one.

    Example: seatrial serve suite.yaml --condition lost-reply
    """
    from seatrial.cli.shared import serving
    from seatrial.suite.load import Source, load_suite

    tasks, agents, conditions = ([] if name is None else [name] for name in (task, agent, condition))
    serving.attend(load_suite(Source(suite, None, tasks, agents, conditions)), out, port, trial)
