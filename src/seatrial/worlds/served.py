"""What the worlds that live in a server share: tools that must be asked for, and replies in MCP's shape."""

import asyncio
import re
from abc import abstractmethod
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, Any

from msgspec import DecodeError
from pydantic import AfterValidator

from seatrial.core.errors import ToolError, WorldError
from seatrial.core.model import ToolSpec
from seatrial.core.values import as_text, from_json
from seatrial.core.world import Source, Tool


def _a_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_a_pattern)]


class ServedWorld(Source):
    """A server that is down doesn't stop a suite from loading. Each episode asks again, and errors if it must.

    `_tools` is None until the server has listed them, and never changes afterwards. `_outage` counts only until then.
    """

    served = True

    def __init__(self, name: str, isolated: bool) -> None:
        self.name = name
        self.isolated = isolated
        self._tools: dict[str, Tool] | None = None
        self._outage: str | None = None

    @property
    def tools(self) -> Mapping[str, Tool]:
        return {} if self.outage else self._tools or {}

    @property
    def outage(self) -> str | None:
        """Why its tools are unknown, if they are."""
        if self._tools is None and self._outage is None:
            try:
                with ThreadPoolExecutor(1) as thread:  # the caller's may have an event loop running
                    self._tools = thread.submit(asyncio.run, self._list_tools()).result()
            except WorldError as error:
                self._outage = str(error)
        return self._outage if self._tools is None else None

    @abstractmethod
    async def _list_tools(self) -> dict[str, Tool]: ...


def listed_tool(listed: Mapping[str, Any]) -> Tool:
    """A hint that is absent is unknown. MCP's default would make every unmarked read a destructive write."""
    schema = listed.get("inputSchema") or {"type": "object", "properties": {}}
    hints = listed.get("annotations") or {}
    read_only = hints.get("readOnlyHint")
    writes = not read_only if read_only is not None else hints.get("destructiveHint") or None
    spec = ToolSpec(listed["name"], listed.get("description") or "", schema)
    return Tool(spec, writes=writes, idempotent=hints.get("idempotentHint") is True)


def result_of(reply: Mapping[str, Any], is_failure: Callable[[Any], bool]) -> Any:
    """A `tools/call` result as a plain value. Raises ToolError if it is flagged, or reads as a failure."""
    blocks = reply.get("content") or []
    parts = [parsed(block.get("text", "")) if block.get("type") == "text" else block for block in blocks]
    value = parts[0] if len(parts) == 1 else parts or None
    structured = reply.get("structuredContent")
    if structured is not None and not reply.get("isError"):
        # Servers box whatever isn't an object as {"result": ...}, and leave the text unboxed.
        boxed = type(structured) is dict and structured.keys() == {"result"} and structured != value
        value = structured["result"] if boxed else structured
    if reply.get("isError") or is_failure(value):
        raise ToolError("The tool failed." if value is None else as_text(value), status=400)
    return value


def parsed(text: str) -> Any:
    """JSON as its value. Text such as `007` or `1.50` stays as it was written."""
    try:
        value = from_json(text)
    except (DecodeError, UnicodeError, RecursionError):
        return text
    return value if type(value) in (dict, list) or as_text(value) == text else text
