"""What the servers don't say of their tools: which ones write, and which replies are failures."""

import re
from dataclasses import replace
from typing import Any

from seatrial.core.values import as_text
from seatrial.core.world import Tool
from seatrial.worlds.served import listed_tool

_READS = re.compile(r"(get|list|find|search|retrieve|query|count|fetch|read)_(?!or_)")
_WRITES = re.compile(r"(create|add|insert|register|enlist|link|send|post|update|patch|delete|remove|move|copy)_")
_FAILURE_WORDS = re.compile(
    r"\b(errors?|failed|failure|exception|invalid|unknown|unauthori[sz]ed|forbidden|denied|missing|required|cannot"
    r"|not (found|allowed|permitted)|does not exist|already exists|must be)\b",
    re.IGNORECASE,
)


def gym_tool(listed: dict[str, Any]) -> Tool:
    tool = listed_tool(listed)
    name = tool.spec.name
    guess = False if _READS.match(name) else True if _WRITES.match(name) else None
    return tool if tool.writes is not None else replace(tool, writes=guess)


def is_failure(result: Any, pattern: str | None) -> bool:
    """A failed call comes back unflagged, as prose where a success has JSON."""
    if pattern is not None:
        return re.search(pattern, as_text(result)) is not None
    if isinstance(result, dict):
        return result.get("success") is False or bool(result.get("error")) or result.keys() == {"detail"}
    return isinstance(result, str) and _FAILURE_WORDS.search(result[:300]) is not None
