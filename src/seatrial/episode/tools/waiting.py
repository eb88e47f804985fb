"""The `wait` tool. A model can't sleep, so this is how it lets time pass. It reaches no world, so it is no step."""

from collections.abc import Collection
from itertools import count
from typing import Any

from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.values import as_text

LONGEST_WAIT = 86_400


def free_name(name: str, taken: Collection[str]) -> str:
    """The world's tools keep their names, because tasks, checks and faults use them."""
    return name if name not in taken else next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in taken)


def wait_spec(name: str) -> ToolSpec:
    seconds = {"type": "object", "properties": {"seconds": {"type": "number"}}, "required": ["seconds"]}
    return ToolSpec(name, "Let some seconds pass before your next call.", seconds)


def seconds_to_wait(args: Any) -> float:
    try:
        seconds = float(as_text(args["seconds"]))
    except (ValueError, LookupError, TypeError):
        seconds = -1
    if not 0 <= seconds <= LONGEST_WAIT:
        raise ToolError(f"`seconds` must be a number from 0 to {LONGEST_WAIT}.")
    return seconds
