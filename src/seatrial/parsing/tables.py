"""CSV and TSV as people really save them, a row at a time."""

import csv
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError
from seatrial.core.secrets import redact
from seatrial.parsing import cells
from seatrial.parsing.json_text import parse_json
from seatrial.parsing.text import MAX_BYTES, open_text

TABLE_ENDINGS = (".csv", ".tsv", ".tab")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines


def squashed(name: str) -> str:
    """What `Task ID`, `taskId` and `task_id` have in common."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name)).casefold()


def tag_named(title: str) -> str | None:
    """`area`, for a column called `tags.area`, `Tag: Area` or the like."""
    found = re.fullmatch(r"tags?[.:_ ]\s*(.+)", title, re.IGNORECASE)
    return found[1].lower() if found else None


class Table:
    """`known` names the columns that the caller understands: they show which row is the header, and a title that is
    one of them in other spelling gets that name. `numeric` names those that show which decimal mark the table uses.
    `renames` gives, for a known name, the title that it has in this table.
    """

    def __init__(
        self, path: Path, known: Collection[str], numeric: Collection[str] = (), renames: Mapping[str, str] = {}
    ) -> None:
        self.path = path
        self._known = {squashed(name): name for name in known}
        self._known |= {squashed(title): name for name, title in renames.items()}
        self._numeric = numeric
        csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))
        self._separator, self.header_line, self._titles = self._find_header()
        spellings = [squashed(title) for title in self._titles]
        self.renamed = {name for name, title in renames.items() if squashed(title) in spellings}
        for name in self.renamed:
            if squashed(renames[name]) != squashed(name) and self._known.get(squashed(name)) == name:
                self._known[squashed(name)] = f"original {name}"  # a column that has the name already gives way
        self._names = [self._known.get(squashed(title), title) for title in self._titles]
        self.columns = [name for name in self._names if name]
        for name in self.columns:
            if self.columns.count(name) > 1:
                raise self.error(f"two columns are called {name!r}")

    def error(self, message: str) -> InputError:
        return InputError(redact(message), self.path, self.header_line)

    def __iter__(self) -> Iterator["Row"]:
        for line, values in self._records():
            written = [value.strip() for value in values]
            if not any(written) or written == ["```"] or written == self._titles:
                continue
            if any(written[len(self._names) :]):
                problem = f"this row has {len(values)} cells and the header has {len(self._names)}"
                raise InputError(f"{problem}. Put quotes around a cell that holds {self._separator!r}", self.path, line)
            # A first column with no title is a data frame's index.
            for position, (name, value) in enumerate(zip(self._names, written, strict=False), 1):
                if value and not name and position > 1:
                    raise InputError(
                        f"column {position} holds a value but has no title. Name it in the first row", self.path, line
                    )
            yield Row(self, line, {name: value for name, value in zip(self._names, values, strict=False) if name})

    def _records(self) -> Iterator[tuple[int, list[str]]]:
        with open_text(self.path, newline="") as text:
            line = self.header_line
            source = islice(text, line - 1, None)
            reader = csv.reader(source, delimiter=self._separator, skipinitialspace=True, strict=True)
            try:
                for values in reader:
                    if line > self.header_line:
                        yield line, values
                    line = self.header_line + reader.line_num
            except csv.Error as error:
                cause = 'a quote is never closed, or a quote inside a quoted cell isn\'t doubled ("")'
                raise InputError(str(error) if "limit" in str(error) else cause, self.path, line) from None

    def _find_header(self) -> tuple[str, int, list[str]]:
        with open_text(self.path, newline="") as text:
            lines = [text.readline(1 << 16).lstrip("\ufeff") for _ in range(_HEADER_WITHIN)]
        candidates = []
        for number, line in enumerate(lines, 1):
            for separator in _SEPARATORS:
                with suppress(csv.Error):
                    titles = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                    if any(titles := [title.strip() for title in titles]):
                        candidates.append((separator, number, titles))
        if not candidates:
            raise InputError("the file is empty", self.path)

        def fit(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int]:
            _, number, titles = candidate
            known = len({squashed(title) for title in titles} & self._known.keys())
            return (known, -number, len(titles)) if known else (0, sum(map(bool, titles)), -number)

        return max(candidates, key=fit)

    def decimal_mark(self, column: str, text: str) -> str | None:
        """What the column's other numbers use, or else the table's."""
        marks = self._marks.get(column) or {mark for name in self._numeric for mark in self._marks.get(name, ())}
        if not marks and "." in text and self._separator != ";":
            return "."
        return next(iter(marks)) if len(marks) == 1 else None

    @cached_property
    def _marks(self) -> dict[str, set[str]]:
        marks: dict[str, set[str]] = {}
        for row in self:
            for name, text in row.raw.items():
                if len(text) < 40 and ("." in text or "," in text) and len(found := cells.readings(text.strip())) == 1:
                    marks.setdefault(name, set()).update(found)
        return marks


@dataclass(frozen=True)
class Row:
    table: Table
    line: int
    raw: dict[str, str]  # by column, exactly as saved

    def text(self, column: str) -> str:
        return self.raw.get(column, "").strip()

    def holding(self, column: str, text: str) -> "Row":
        """The row with only this text in it, to read a cell once something has been taken off it."""
        return Row(self.table, self.line, {column: text})

    def number(self, column: str, whole: bool = False) -> int | float | None:
        if cells.is_nothing(text := self.text(column)):
            return None
        integers = [value for value in cells.readings(text).values() if value % 1 == 0] if whole else []
        if len(set(integers)) == 1:
            return int(integers[0])
        try:
            value = cells.number(text, lambda: self.table.decimal_mark(column, text))
        except ValueError as error:
            raise self.error(str(error), column) from None
        if whole and value % 1:
            raise self.error(f"expected a whole number, not {text!r}", column)
        return int(value) if whole else value

    def json(self, column: str) -> Any:
        try:
            return parse_json(self.text(column), None)[0]
        except InputError as error:
            raise self.error(error.message, column) from None

    def error(self, message: str, column: str | None = None) -> InputError:
        return InputError(redact(f"{column}: {message}" if column else message), self.table.path, self.line)
