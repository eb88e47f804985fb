"""Rebuilds the result of a write whose reply was lost, from the read that showed it had landed."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from seatrial.core.task import SolutionStep, references
from seatrial.core.values import contains, dig


def rebuild(solution: Sequence[SolutionStep], number: int, read: Any, sought: Any) -> Any:
    """What step `number` would have returned, as far as later steps need it and the read shows it."""
    record = _matching_record(read, sought)
    uses = references([[step.args, step.answer, step.verify and step.verify.written()] for step in solution])
    paths = [str(use.get("path", "")) for use in uses if use["$from"] == number]
    if not paths or not isinstance(record, dict):
        return record
    if "" in paths:  # a result that is used whole is the new row's id
        return record.get("id", record)
    result: dict[str, Any] = {}
    for path in paths:
        with suppress(LookupError):
            _put(result, path, _find(record, path))
    return result


def _matching_record(value: Any, sought: Any) -> Any:
    """The innermost record that holds what was sought. Of several, the last is taken to be the newest."""
    if isinstance(value, dict | list):
        if isinstance(value, dict) and isinstance(sought, dict) and sought.keys() <= value.keys():
            return value
        for item in reversed(value.values() if isinstance(value, dict) else value):
            if isinstance(item, dict | list) and contains(item, sought):
                inner = _matching_record(item, sought)
                return inner if isinstance(inner, dict) else value
    return value


def _find(record: dict[str, Any], path: str) -> Any:
    for spelling in _spellings(path):
        with suppress(LookupError):
            return dig(record, spelling)
    raise LookupError(path)


def _spellings(path: str) -> Iterator[str]:
    """A write's `refund.id` or `refund_id` is the listed record's `id`."""
    keys = path.split(".")
    yield from (".".join(keys[start:]) for start in range(len(keys)))
    if path.endswith("_id"):
        yield "id"


def _put(result: dict[str, Any], path: str, value: Any) -> None:
    *parents, last = path.split(".")
    for key in parents:
        result = result.setdefault(key, {})
    if isinstance(result, dict):  # otherwise a shorter path has already brought this value
        result[last] = value
