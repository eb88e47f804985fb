"""Brings a row that an old release wrote up to today's revision, one converter at a time. No file is rewritten."""

from collections.abc import Callable
from typing import Any

import msgspec

from seatrial.core.masking import UNKNOWN
from seatrial.core.secrets import MASK
from seatrial.core.trace import REVISION, Episode
from seatrial.core.values import to_json
from seatrial.grading.grade import outcome_of

RawRow = dict[str, Any]


def _from_revision_1(row: RawRow) -> None:
    """It told a broken check by the error's words and a second delivery by the fault's name, and had no outcome.

    It didn't note what it had masked.
    """
    masks = {name: to_json(value).count(MASK.encode()) for name, value in row.items()}
    row["masked"] = {name: [UNKNOWN] * count for name, count in masks.items() if count}
    row["check_broke"] = row.get("end") == "errored" and (row.get("error") or "").startswith("the check `")
    for step in row.get("steps", ()):
        step["redelivered"] = step.get("fault") == "double_delivery"
    for companion in row.get("companions", ()):
        upgrade(companion)
    row["outcome"] = outcome_of(msgspec.convert(row, Episode))


_CONVERTERS: dict[int, Callable[[RawRow], None]] = {1: _from_revision_1}


def upgrade(row: RawRow) -> RawRow:
    """In place. A row with no revision is of the first."""
    for revision in range(row.get("revision", 1), REVISION):
        _CONVERTERS[revision](row)
        row["revision"] = revision + 1
    return row
