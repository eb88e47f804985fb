"""What every format's reader is given, and what it gives back."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from seatrial.core.errors import InputError, unknown
from seatrial.core.secrets import redact
from seatrial.parsing.json_text import Entry, stream_json
from seatrial.parsing.problems import describe

T = TypeVar("T")

_TYPE_WORDS = {"str": "text", "int": "a whole number", "float": "a number", "bool": "true or false", "array": "a list"}
_TYPE_WORDS |= {"object": "a mapping"}
_FULL_MARKS = 1 - 1e-6
_MOST_NOTES = 20


@dataclass(frozen=True, slots=True)
class Record:
    """A part of a file that knows where it came from."""

    data: dict[str, Any]
    path: Path
    line: int | None = None
    name: str | None = None  # which record it is, where the line doesn't say
    time: float | None = None  # when it ended, in seconds since 1970

    @classmethod
    def of(cls, data: Any, path: Path, line: int | None = None, name: str | None = None) -> "Record":
        record = cls(data, path, line, name)
        if not isinstance(data, dict):
            raise record.error(f"expected a record in braces, not {describe(data)}")
        return record

    @property
    def place(self) -> str:
        return f"{self.path}" + (f":{self.line}" if self.line else "") + (f" ({self.name})" if self.name else "")

    def holding(self, data: dict[str, Any]) -> "Record":
        return replace(self, data=data)

    def error(self, message: str) -> InputError:
        return InputError(redact(f"{self.name}: {message}" if self.name else message), self.path, self.line)

    def parse(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.data, shape)
        except msgspec.ValidationError as error:
            raise self.error(_in_plain_words(str(error))) from None
        except UnicodeEncodeError:
            raise self.error("it holds broken Unicode text (half of a surrogate pair)") from None


def _in_plain_words(problem: str) -> str:
    cause, _, where = problem.partition(" - at ")
    if types := re.fullmatch(r"Expected `(.+)`, got `(.+)`", cause):
        expected = " or ".join(_TYPE_WORDS.get(name, name) for name in types[1].split(" | "))
        cause = f"expected {expected}, not {_TYPE_WORDS.get(types[2], types[2])}"
    cause = re.sub(r"Object missing required field (.+)", r"\1 is missing", cause)
    cause = cause.replace("Invalid enum value", "unknown value")
    where = re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) + 1}]", where.strip("`$."))
    return f"{where}: {cause}" if where else cause


def json_records(path: Path, lists: Collection[str] = ()) -> Iterator[tuple[Record, Entry]]:
    for number, entry in enumerate(stream_json(path, lists), 1):
        yield Record.of(entry.value, path, entry.line, None if entry.line == number else f"record {number}"), entry


@dataclass
class Reading:
    """How the user wants their data read, and what they should be told of it afterwards."""

    mapping: Mapping[str, str] = field(default_factory=dict)  # our field, to their column, key or attribute
    score: str | None = None  # which of several scores decides success
    pass_at: float | None = None
    notes: Counter[str] = field(default_factory=Counter)
    mapped: set[str] = field(default_factory=set)  # the fields of `mapping` that were found
    _scores_seen: set[str] = field(default_factory=set)

    def note(self, text: str, count: int = 1) -> None:
        """`text` names what is counted, as in "Traces left out"."""
        self.notes[text] += count

    def never_ran(self, path: Path, row: dict[str, Any]) -> Record:
        """Stands for an episode that a log planned and doesn't hold, so that the run can't look complete."""
        self.note("Episodes that were planned and never ran, kept apart as errored")
        return Record(row | {"success": None, "end": "errored", "error": "it was planned, and never ran"}, path)

    def told(self) -> list[str]:
        lines = [f"{text}: {count:,}" for text, count in self.notes.most_common(_MOST_NOTES)]
        return lines + (
            [f"... and {len(self.notes) - len(lines):,} more notes"] if len(self.notes) > len(lines) else []
        )

    def choose_score(self, names: Sequence[str], record: Record) -> str | None:
        """Which of a record's scores decides success. Several could mean anything, so the user has to say."""
        self._scores_seen.update(names)
        if self.score is not None:
            return self.score if self.score in names else None
        if len(self._scores_seen) > 1:
            listed = ", ".join(sorted(self._scores_seen))
            raise record.error(f"there are several scores: {listed}. Name the one that means success with --score")
        return next(iter(names), None)

    def check_all_used(self) -> None:
        """A misspelt name must not read as data that is missing."""
        if self.score is not None and self.score not in self._scores_seen:
            raise InputError(f"--score: {unknown('score', self.score, self._scores_seen)}")
        for name in self.mapping.keys() - self.mapped:
            raise InputError(f"--map {name}={self.mapping[name]}: no column, key or attribute has that name")

    def passes(self, score: float, record: Record) -> bool | None:
        if math.isnan(score):
            return None
        if self.pass_at is not None:
            return score >= self.pass_at
        if not 0 <= score <= 1 + 1e-6:
            raise record.error(f"the score {score:g} isn't between 0 and 1. Give the lowest success with --pass-at")
        if 0 < score < _FULL_MARKS:
            self.note("Partial scores counted as failures (--pass-at sets the lowest success)")
        return score >= _FULL_MARKS
