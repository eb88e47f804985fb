"""The few shapes that a report is made of. They hold plain text, which each printer escapes in its own way."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class TextBlock:
    lines: Sequence[str]


@dataclass(frozen=True)
class TableBlock:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    numeric: Sequence[int] = ()  # the columns to align right


@dataclass(frozen=True)
class Command:
    purpose: str
    words: Sequence[str]

    @classmethod
    def of(cls, purpose: str, command: str, *arguments: object) -> "Command":
        given = [str(argument) for argument in arguments]
        return cls(purpose, ["seatrial", command, *["--"] * any(word.startswith("-") for word in given), *given])

    @property
    def line(self) -> str:
        return shlex.join(self.words)


Block = Heading | TextBlock | TableBlock | Command
