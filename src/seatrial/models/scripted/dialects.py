"""How frameworks word a tool's reply, where it isn't plain JSON in a tool message."""

import ast
import re
from typing import Any

from seatrial.core.model import Message
from seatrial.core.values import plain

_WORDED_AS_ERROR = re.compile(r"\A(Error( executing| while|:)|An error occurred)|Fix the errors and try again\.\Z")
_RETRY_AFTER = re.compile(r"Retry after (\d+(?:\.\d+)?) seconds")
_PROSE_RESULT = re.compile(r"^(Observation:|(?:Call id: \S+\n)?Error:)\n", re.MULTILINE)


def is_worded_as_error(reply: Any) -> bool:
    if type(reply) is dict:
        return len(reply) == 1 and bool(reply.get("error"))
    return type(reply) is str and _WORDED_AS_ERROR.search(reply) is not None


def wait_asked_for(text: str) -> float | None:
    asked = _RETRY_AFTER.search(text)
    return float(asked[1]) if asked else None


def python_literal(text: str) -> Any:
    """Several frameworks show a result as `str(result)`. Other text comes back as it is."""
    try:
        return plain(ast.literal_eval(text)) if text[:1] in ("{", "[") else text
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def results_in_prose(text: str) -> list[Message]:
    """smolagents reports results as the user, and runs several into one message."""
    parts = _PROSE_RESULT.split(text)[1:]
    return [
        Message("tool", body.removesuffix("\n"), is_error=heading != "Observation:")
        for heading, body in zip(parts[::2], parts[1::2], strict=True)
    ]
