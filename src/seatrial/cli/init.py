from pathlib import Path
from typing import Annotated

import typer


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write it.", show_default=False)] = Path(),
) -> None:
    """Write a small suite to edit: a world, tasks and an agent.

    Example: seatrial init my-suite
    """
    from shlex import quote

    from seatrial.suite.built_in.starter import write_starter

    files = write_starter(folder)
    suite = quote(str(folder / "suite.yaml"))
    print(f"Wrote {', '.join(str(file) for file in files)}. Next:\n  seatrial check {suite}\n  seatrial run {suite}")
