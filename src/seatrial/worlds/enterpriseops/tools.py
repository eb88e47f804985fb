"""What the servers don't say of their tools: which ones write, and which replies are failures."""

import re
from dataclasses import replace
from typing import Any

from msgspec import DecodeError

from seatrial.core.values import as_text, from_json
from seatrial.core.world import Tool
from seatrial.worlds.served import listed_tool

_READS = re.compile(r"(get|list|find|search|retrieve|query|count|fetch|read)_(?!or_)")
_WRITES = re.compile(r"(create|add|insert|register|enlist|link|send|post|update|patch|delete|remove|move|copy)_")
_NO_CONTENT = re.compile(r"Operation completed successfully(\nStatus: 2\d\d)?")


def gym_tool(listed: dict[str, Any]) -> Tool:
    tool = listed_tool(listed)
    if tool.writes is not None:
        return tool
    if _READS.match(tool.spec.name):
        return replace(tool, writes=False)
    return replace(tool, writes=True) if _WRITES.match(tool.spec.name) else tool


def is_failure(result: Any, pattern: str | None = None) -> bool:
    """The servers flag nothing. A success is JSON, or a fixed sentence if it has no body. Other text is an error."""
    if pattern is not None:
        return re.search(pattern, as_text(result)) is not None
    if isinstance(result, dict):
        return result.get("success") is False or bool(result.get("error")) or result.keys() == {"detail"}
    return isinstance(result, str) and not _NO_CONTENT.fullmatch(result.strip()) and not _is_json(result)


def _is_json(text: str) -> bool:
    try:
        from_json(text)
    except (DecodeError, UnicodeError, RecursionError):
        return False
    return True
