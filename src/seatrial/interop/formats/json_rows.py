"""Seatrial's own rows, or anyone's, as JSON Lines or a JSON list."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from seatrial.core.values import dig, is_number
from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.interop.importing.rows import ONLY_IN_EXPORTS, ROW_FIELDS
from seatrial.parsing.tables import squashed

LISTS = ("episodes", "trials", "rows")  # keys under which one object may hold all the rows

_BY_SPELLING = {squashed(name): name for name in ROW_FIELDS} | {"traceid": "episode_id"}


def recognises(first: dict[str, Any], head: dict[str, Any]) -> bool:
    return not {"taskid", "success"}.isdisjoint(map(squashed, first))


def field_named(key: str, exported: bool = False) -> str | None:
    name = key if key in ROW_FIELDS else _BY_SPELLING.get(squashed(key))
    return name if exported or name not in ONLY_IN_EXPORTS else None


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    for path in paths:
        for record, _ in json_records(path, LISTS):
            if not any(record.data.get(key) == [] for key in LISTS):
                yield as_row(record, reading)


def as_row(record: Record, reading: Reading) -> Record:
    row: dict[str, Any] = {}
    for key, value in record.data.items():
        name = field_named(key, exported="format" in record.data)
        if key in reading.mapping.values() and name != key:
            continue
        if name is not None and (name == key or name not in record.data):
            row[name] = value
        elif value is not None:
            keep_extra(row, key, value, reading)
    for name, key in reading.mapping.items():
        with suppress(LookupError):
            row[name] = record.data[key] if key in record.data else dig(record.data, key)
            reading.mapped.add(name)
    return record.holding(nested(row))


def keep_extra(row: dict[str, Any], key: str, value: Any, reading: Reading) -> None:
    """A field that Seatrial has no name for. A number may be a measure of effort, so it is kept."""
    if key.startswith(("tags.", "resources.")):
        row[key] = value
    elif is_number(value) and abs(value) < 1e300:
        row[f"resources.{key}"] = value
        reading.note(f"Rows whose {key[:60]!r} was kept as a resource")
    else:
        reading.note(f"Rows whose {key[:60]!r} was left out (--map FIELD=COLUMN would read it)")


def nested(row: dict[str, Any]) -> dict[str, Any]:
    """Moves `tags.level` into `tags`, and so on."""
    for key in [key for key in row if "." in key]:
        outer, _, inner = key.partition(".")
        value = row.pop(key)
        if isinstance(holder := row.get(outer) or {}, dict):
            row[outer] = holder | {inner: value}
    return row
