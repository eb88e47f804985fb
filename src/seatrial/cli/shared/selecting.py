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


class ReportFormat(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    html = "html"


FormatOrImplied = Annotated[
    ReportFormat | None,
    typer.Option(
        metavar="NAME", help="text, json, markdown or html. The default is text, or what --output's name implies."
    ),
]


RulesFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A list of rules. The default is the suite's own gate.")
]
Preset = Annotated[
    str | None, typer.Option(metavar="NAME", help="read-only, reversible, bounded-write, autonomous or readiness.")
]


def rules_of(rules: Path | None, preset: str | None) -> Path | str | None:
    if rules is not None and preset is not None:
        raise InputError("give --rules or --preset, not both")
    return rules or preset


def format_for(format: ReportFormat | None, output: Path | None) -> ReportFormat:
    by_ending = {".json": "json", ".md": "markdown", ".html": "html", ".htm": "html"}
    return format or ReportFormat(by_ending.get(output.suffix.lower() if output else "", "text"))


def tags_of(pairs: list[str] | None) -> dict[str, str]:
    tags: dict[str, str] = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--where takes TAG=VALUE, such as gym=itsm, not {pair!r}")
        if tags.setdefault(name, value) != value:
            raise InputError(f"--where names {name} twice, and an episode has one value of a tag. Keep one")
    return tags
