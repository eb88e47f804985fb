"""One CSV of all steps. It holds the whole of every episode, so it can be imported again."""

import csv
import re
from collections.abc import Iterable
from typing import TextIO

from seatrial.core.trace import Episode
from seatrial.interop.flat import EPISODE_FIELDS, STEP_FIELDS, STEP_TIMES, Scalar, flat_episode, flat_steps

# By column: the step's field and its kind.
STEP_COLUMNS = {f"step_{name}" if name in EPISODE_FIELDS else name: (name, kind) for name, kind in STEP_FIELDS.items()}

_ON_EVERY_ROW = ("episode_id", "agent", "task_id", "condition", "trial", "success", "end")
_ON_FIRST_ROW = [name for name in EPISODE_FIELDS if name not in (*_ON_EVERY_ROW, "steps", "step_times")]

_FORMULA = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_NEEDS_MARK = re.compile(rf"{_FORMULA}|[\s'\x00-\x1f\ufeff]|$")
# A spreadsheet that expects semicolons starts a cell after each one, quoted or not.
_INNER = rf"(?=['\" ]*{_FORMULA})"


def escaped(text: str) -> str:
    """With the apostrophe that keeps a spreadsheet from running it. Empty text gets one too, to tell it from null."""
    text = re.sub(f";{_INNER}", ";'", text)
    return "'" + text if _NEEDS_MARK.match(text) else text


def unescaped(cell: str) -> str:
    return re.sub(f";'{_INNER}", ";", cell.removeprefix("'"))


def write_steps(episodes: Iterable[Episode], file: TextIO) -> None:
    writer = csv.DictWriter(file, [*_ON_EVERY_ROW, *STEP_COLUMNS, *STEP_TIMES, *_ON_FIRST_ROW])
    columns = {name: column for column, (name, _) in STEP_COLUMNS.items()}
    writer.writeheader()
    for episode in episodes:
        own = {name: _cell(value) for name, value in flat_episode(episode).items()}
        for step in flat_steps(episode) or [{}]:
            writer.writerow(own | {columns.get(name, name): _cell(value) for name, value in step.items()})
            own = {name: own[name] for name in _ON_EVERY_ROW if name in own}


def _cell(value: Scalar) -> Scalar:
    if isinstance(value, bool):
        return str(value).lower()
    return escaped(value) if isinstance(value, str) else value
