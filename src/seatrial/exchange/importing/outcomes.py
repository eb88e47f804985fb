"""Outcomes from a second file, joined to episodes whose own log has none."""

from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError
from seatrial.exchange.importing.records import Reading, Record
from seatrial.exchange.importing.rows import tidy
from seatrial.exchange.importing.sources import read_rows

_PLACE = ("agent", "task_id", "condition", "trial")


class Outcomes:
    """Rows that match by `episode_id`, or else by whichever of agent, task, condition and trial they have."""

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path, self._reading = path, reading
        self._rows: dict[tuple[Any, ...], Record] = {}
        self._used: dict[tuple[Any, ...], str] = {}
        self._by: tuple[str, ...] = ()
        for _, record in read_rows([path], reading):
            row = tidy(record, reading)
            self._by = self._by or (("episode_id",) if "episode_id" in row else tuple(filter(row.__contains__, _PLACE)))
            if not {"episode_id", "task_id"} & set(self._by) or not row.keys() >= set(self._by):
                needed = " and ".join(self._by) if self._rows else "`episode_id`, `trace_id` or `task_id`"
                raise record.error(f"an outcome needs {needed}, to say which episode it is for")
            if earlier := self._rows.get(self._key(row)):
                raise record.error(f"this episode already has an outcome, on line {earlier.line}")
            self._rows[self._key(row)] = record.holding(row)

    def join(self, row: dict[str, Any], record: Record) -> dict[str, Any]:
        key = self._key(row)
        if (outcome := self._rows.get(key)) is None:
            return row
        if key in self._used:
            both = f"{self._used[key]} and {record.place}"
            raise outcome.error(f"this outcome fits two episodes, {both}. Give it an `episode_id` or a `trial`")
        self._used[key] = record.place
        given = {name: value for name, value in outcome.data.items() if value is not None and name not in self._by}
        for name in ("tags", "resources"):
            if isinstance(row.get(name), dict) and isinstance(given.get(name), dict):
                given[name] = row[name] | given[name]
        if "success" in given and (given["success"] or row.get("end") == "errored"):
            row = row | {"end": "finished"}  # whoever judged it knows better than the log
        if "unchecked" not in given and given.keys() & {"findings", "violations"} and row.get("unchecked") == ["*"]:
            given["unchecked"] = []
        return row | given

    def finish(self) -> None:
        if not self._used:
            raise InputError(f"none of its rows fits an episode, by {' and '.join(self._by) or 'any id'}", self._path)
        if unused := len(self._rows) - len(self._used):
            self._reading.note("Outcomes that fit no episode", unused)

    def _key(self, row: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(_any_case(row.get(name)) for name in self._by)


def _any_case(value: Any) -> Any:
    """A trace's id is hex, which tools write in either case."""
    return value.lower() if isinstance(value, str) and len(value) == 32 and value.isalnum() else value
