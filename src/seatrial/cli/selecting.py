"""Flags that choose which of a run's episodes count, and how a report on them is written."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from seatrial.core.errors import InputError

Exclude = Annotated[
    list[str] | None, typer.Option(metavar="TASK", help="Leave out a known-bad task, by id or glob. Repeatable.")
]
Where = Annotated[list[str] | None, typer.Option(metavar="TAG=VALUE", help="Only episodes with this tag. Repeatable.")]


Output = Annotated[Path | None, typer.Option(metavar="FILE", help="In place of standard output.")]


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"


def format_for(format: Format | None, output: Path | None) -> Format:
    by_ending = {".json": Format.json, ".md": Format.markdown}
    return format or by_ending.get(output.suffix.lower() if output else "", Format.text)


def tags_of(pairs: list[str] | None) -> dict[str, str]:
    tags: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--where takes TAG=VALUE, such as gym=itsm, not {pair!r}")
        if tags.setdefault(name, value) != value:
            raise InputError(f"--where names {name} twice, and an episode has one value of a tag")
    return tags
