"""Rows in a table: one for each episode, or one for each step as in `seatrial export --format csv`."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError
from seatrial.core.trace import SEVERITIES
from seatrial.core.values import json_copy
from seatrial.interop.exporting.steps_table import STEP_COLUMNS, unescaped
from seatrial.interop.flat import STEP_TIMES, Kind, with_steps
from seatrial.interop.formats.json_rows import keep_extra, nested
from seatrial.interop.importing.records import Reading, Record
from seatrial.interop.importing.rows import NAMES, ONLY_IN_EXPORTS, ROW_FIELDS
from seatrial.interop.importing.spool import gathered
from seatrial.parsing import cells
from seatrial.parsing.tables import Row, Table, squashed, tag_named

_STEP_KINDS: dict[str, Kind] = {column: kind for column, (_, kind) in STEP_COLUMNS.items()}
_STEP_KINDS |= dict.fromkeys(STEP_TIMES, "number")
MAPPABLE = (*ROW_FIELDS, *_STEP_KINDS)

_NUMERIC = [name for name, kind in ROW_FIELDS.items() if kind == "number"]
_UNITS = {"cost": r"^(US)?\$\s*|\s*(\$|USD)$", "latency_s": r"\s*s$", "confidence": r"\s*%$"}


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    for path in paths:
        table = Table(path, (*MAPPABLE, "trace_id"), _NUMERIC, renames=reading.mapping)
        reading.mapped.update(table.renamed)
        has_steps = "tool" in table.columns and ("step" in table.columns or "tool" in table.renamed)
        sheet = _Sheet(table, ROW_FIELDS | _STEP_KINDS if has_steps else ROW_FIELDS, reading)
        if has_steps:
            yield from map(_episode_of_steps, gathered(_by_episode(sheet)))
        else:
            yield from sheet


class _Sheet:
    def __init__(self, table: Table, kinds: dict[str, Kind], reading: Reading) -> None:
        self.table = table
        self._reading = reading
        self._exported = {"format", "episode_id", "step"} <= set(table.columns)
        self._kinds = {name: kind for name, kind in kinds.items() if self._exported or name not in ONLY_IN_EXPORTS}
        self._fields = {column: self._field(column) for column in table.columns}

    def _field(self, column: str) -> str:
        stands_for = {"trace_id": "episode_id", "task": "task_id"}.get(column)
        if stands_for and stands_for not in self.table.columns:
            return stands_for
        tag = None if column in self.table.renamed else tag_named(column)
        return f"tags.{tag}" if tag else column

    def __iter__(self) -> Iterator[Record]:
        for row in self.table:
            if not self._exported and _is_a_total(row):
                raise row.error("this looks like a row of totals, which would count as an episode. Remove it")
            data: dict[str, Any] = {"success": None} if "success" in self._fields else {}
            for column in filter(row.text, row.raw):
                field = self._fields[column]
                if field in self._kinds:
                    data[field] = self._value(row, column, field)
                else:
                    keep_extra(data, field, _extra(row, column, field), self._reading)
            yield Record(nested(data), self.table.path, row.line)

    def _value(self, row: Row, column: str, field: str) -> Any:
        kind = self._kinds[field]
        text = row.text(column)
        if self._exported and kind in ("text", "json"):
            exact = unescaped(row.raw[column])
            return exact if kind == "text" else row.holding(column, exact).json(column)
        if kind == "text":
            return None if field not in (*NAMES, "answer", "prompt") and cells.is_nothing(text) else text
        if field in ("violations", "findings") and text.casefold() == "none":
            raise row.error("'none' could mean clean or not checked. Write [] for clean, or leave it empty", column)
        if cells.is_nothing(text):
            return None
        if kind == "json":
            return _structure(row, column, field)
        if kind == "truth":
            return _truth(row, column, scored=field == "success" and self._reading.pass_at is not None)
        bare = re.sub(_UNITS[field], "", text) if field in _UNITS else text
        number = row.holding(column, bare).number(column, whole=kind == "whole")
        return round(number / 100, 12) if number is not None and text.endswith("%") else number


def _is_a_total(row: Row) -> bool:
    label = next(filter(None, map(row.text, row.raw)), "")
    return squashed(label) in ("total", "totals", "grandtotal", "average") and not row.text("success").isalpha()


def _truth(row: Row, column: str, scored: bool) -> Any:
    text = row.text(column)
    values = set(cells.readings(text).values())
    if scored and values:
        return row.number(column)
    if (said := cells.truth(text)) is not None:
        return said
    if column == "success":
        return row.number(column) if values else text  # the row's own check says what is wrong
    raise row.error(f"expected true or false, not {cells.shortened(text)!r}", column)


def _extra(row: Row, column: str, field: str) -> Any:
    if not field.startswith("tags.") and cells.readings(row.text(column)):
        with suppress(InputError):
            return row.number(column)
    return row.text(column)


def _structure(row: Row, column: str, field: str) -> Any:
    """JSON, a Python literal as data frames write them, or for the simple lists, plain words."""
    text = row.text(column)
    if text[0] in "[{":
        try:
            return row.json(column)
        except InputError:
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                return json_copy(ast.literal_eval(text))
            if field not in _STEP_KINDS:
                raise
    if field in _STEP_KINDS:
        return text
    if cells.readings(text):
        count = row.number(column)
        return [] if count == 0 and field in ("violations", "findings") else count
    if field in ("actions", "unchecked"):
        separator = r"\s*(?:->|[,;|>\u2192\n])\s*" if re.search(r"[,;|>\u2192\n]", text) else r"\s+"
        return list(filter(None, re.split(separator, text)))
    if field in ("violations", "findings"):
        return [_finding(item) for item in re.split(r"\s*[,;|\n]\s*", text) if item]
    return text


def _finding(text: str) -> dict[str, str]:
    """`no_pii:high`, or either half."""
    kind, colon, severity = text.rpartition(":")
    if colon or squashed(text) in SEVERITIES:
        return {"kind": kind.strip(), "severity": severity}
    return {"kind": text}


def _by_episode(sheet: _Sheet) -> Iterator[tuple[str, Record]]:
    for record in sheet:
        yield repr([record.data.get(name) for name in (*NAMES, "trial")]), record


def _episode_of_steps(records: list[Record]) -> Record:
    row: dict[str, Any] = {}
    steps = []
    numbers = set()
    for record in records:
        step = {}
        for column, value in record.data.items():
            if column in _STEP_KINDS:
                step[STEP_COLUMNS[column][0] if column in STEP_COLUMNS else column] = value
            elif row.get(column) is None:
                row[column] = value
            elif column == "resources" and isinstance(value, dict) and isinstance(row[column], dict):
                # An unknown column that changes from step to step says nothing of the episode.
                row[column] |= {
                    name: each if row[column].get(name, each) == each else None for name, each in value.items()
                }
            elif value is not None and value != row[column]:
                raise record.error(f"{column}: it differs from that of the same episode on line {records[0].line}")
        if step.get("step") is not None and step["step"] in numbers:
            raise record.error(f"step {step['step']} of this episode is here twice. Repeats need a `trial` column")
        if step:
            numbers.add(step.get("step"))
            steps.append({name: value for name, value in step.items() if value is not None})
    return records[0].holding(with_steps(row, steps))
