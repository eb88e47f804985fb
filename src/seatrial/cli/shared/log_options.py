"""Flags of the commands that read other tools' logs."""

from pathlib import Path
from typing import Annotated

import typer

Mapping = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="FIELD=NAME", help="Read a field from this column, key or attribute. Repeatable."),
]
Outcomes = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A table or JSON Lines that gives each episode's outcome.")
]
Score = Annotated[str | None, typer.Option(metavar="NAME", help="Which of several scores means success.")]
PassAt = Annotated[
    float | None, typer.Option(metavar="SCORE", help="The lowest score that is a success. The default is 1.")
]
Writes = Annotated[
    list[str] | None,
    typer.Option(metavar="TOOL", help="A tool, or glob, that writes, so that a repeat is a duplicate. Repeatable."),
]
