"""One episode's use of an MCP server. Steps hold plain values, and what the server really sent is kept beside them."""

import asyncio
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.core.errors import InputError, ToolError, WorldError
from seatrial.core.values import as_text
from seatrial.core.world import Session, Source, Tool, ToolListener
from seatrial.worlds.mcp.connection import Connection, Message, ServerRefusal
from seatrial.worlds.served import result_of

TOOLS_CHANGED = "notifications/tools/list_changed"


@dataclass(frozen=True, slots=True)
class McpTool(Tool):
    server: str = ""
    listed: Message = field(default_factory=dict)  # all that its server says of it


class Original(NamedTuple):
    """A server's reply, with the value or the error that it was read as."""

    result: Message | ServerRefusal
    value: Any = None
    error: ToolError | None = None


originals: ContextVar[list[Original] | None] = ContextVar("originals", default=None)
"""While an MCP client's call is a step: the replies that servers have given to it."""


@dataclass(frozen=True)
class Server:
    """The state that a `python` check is handed."""

    _connection: Connection
    _error_pattern: str | None
    folder: Path | None  # a command's working folder

    async def call(self, tool: str, args: dict[str, Any] | None = None) -> Any:
        original = await self._original(tool, args or {})
        if (kept := originals.get()) is not None:
            kept.append(original)
        if original.error is not None:
            raise original.error
        return original.value

    async def _original(self, tool: str, args: dict[str, Any]) -> Original:
        try:
            result = await self._connection.call(tool, args)
        except ServerRefusal as refusal:
            return Original(refusal, error=ToolError(refusal.message, refusal.status))
        try:
            return Original(result, result_of(result, self._is_failure))
        except ToolError as error:
            return Original(result, error=error)

    def _is_failure(self, result: Any) -> bool:
        return self._error_pattern is not None and re.search(self._error_pattern, as_text(result)) is not None


class McpSession(Session):
    """`_tools` is the server's list as last read, and every listener has been told how it differs from the source's.

    A notification joins `notifications` only once that holds for it too, so an agent that hears of a new tool can call
    it. Each waits its turn in `_hearing`, which keeps their order.
    """

    def __init__(
        self,
        source: Source,
        server: Server,
        connection: Connection,
        declare: Callable[[Message], McpTool],
    ) -> None:
        self.source = source
        self.name = source.name
        self.state = server
        self.folder = server.folder
        self.connection = connection
        self.instructions = connection.about.get("instructions")
        self.calls: list[tuple[str, dict[str, Any]]] = []  # those that went through
        self.notifications: list[Message] = []
        self.on_news: set[Callable[[], None]] = set()
        self._tools = dict(source.tools)
        self._declare = declare
        self._listeners: list[ToolListener] = []
        self._hearing: asyncio.Task[None] | None = None
        connection.on_notification = self._hear

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        try:
            result = await self.state.call(tool, bound)
        finally:
            await self.catch_up()
        self.calls.append((tool, bound))
        return result

    def follow_tools(self, listener: ToolListener) -> None:
        self._listeners.append(listener)
        _tell(listener, self.source.tools, self._tools)

    async def catch_up(self) -> None:
        """Returns once the notifications that have come so far have been dealt with."""
        if self._hearing is not None and not self._hearing.done():
            await asyncio.wait([self._hearing])

    async def read_tools(self) -> None:
        before = self._tools
        self._tools = {each["name"]: self._declare(each) for each in await self.connection.list_tools()}
        for listener in self._listeners:
            _tell(listener, before, self._tools)

    async def aclose(self) -> None:
        self.connection.on_notification = lambda _: None
        if self._hearing is not None:
            self._hearing.cancel()

    def _hear(self, notification: Message) -> None:
        self._hearing = asyncio.create_task(self._pass_on(notification, self._hearing))

    async def _pass_on(self, notification: Message, earlier: asyncio.Task[None] | None) -> None:
        if earlier is not None:
            await earlier
        if notification["method"] == TOOLS_CHANGED:
            with suppress(WorldError, InputError):  # the next call finds out what is wrong
                await self.read_tools()
        self.notifications.append(notification)
        for wake in self.on_news:
            wake()


def _tell(listener: ToolListener, before: Mapping[str, Tool], after: Mapping[str, Tool]) -> None:
    known = dict(before.items())  # only those that are listed
    changed = [tool for name, tool in after.items() if known.get(name) != tool]
    gone = [name for name in known if name not in after]
    if changed or gone:
        listener(changed, gone)
