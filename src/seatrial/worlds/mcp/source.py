"""What every MCP server has in common as a source, however it is started or reached."""

import importlib.util
from abc import abstractmethod
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from seatrial.core.errors import InputError, ToolError, WorldError, unknown
from seatrial.core.task import Task
from seatrial.core.tool_tables import OpenTools
from seatrial.core.world import Tool
from seatrial.worlds.mcp.connection import Connection, Message
from seatrial.worlds.mcp.session import McpSession, McpTool, Server
from seatrial.worlds.mcp.settings import ServerSettings, SetupCall
from seatrial.worlds.served import ServedWorld, listed_tool


class McpSource(ServedWorld):
    """`tools` lists what the server had at first. It also answers for those that some episode has seen it add."""

    def __init__(self, name: str, settings: ServerSettings, isolated: bool) -> None:
        if importlib.util.find_spec("mcp") is None:
            raise InputError("an MCP world needs the official client: pip install 'seatrial[mcp]'")
        super().__init__(name, isolated)
        self._traits = settings
        self._ever_listed: dict[str, Tool] = {}

    @abstractmethod
    def _connect(self) -> AbstractAsyncContextManager[tuple[Connection, Path | None]]:
        """With the server's working folder, if that is the episode's alone."""

    @asynccontextmanager
    async def _session(self, first_calls: Sequence[SetupCall]) -> AsyncIterator[McpSession]:
        async with self._connect() as (connection, folder):
            if self._tools is None:
                self._tools = self._table(await connection.list_tools())
            server = Server(connection, self._traits.error_pattern, folder)
            async with aclosing(McpSession(self, server, connection, self._remembered)) as session:
                for call in first_calls:
                    try:
                        await server.call(call.tool, call.args)
                    except ToolError as error:
                        raise WorldError(f"the world couldn't be set up, because {call.tool} said: {error}") from None
                await session.catch_up()
                yield session

    def check_setup(self, task: Task) -> None:
        for call in self._setup_calls(task):
            if not self.outage and call.tool not in self.tools:
                raise InputError(f"`setup` has an {unknown('tool', call.tool, self.tools)}")

    def _setup_calls(self, task: Task) -> list[SetupCall]:
        try:
            return [] if task.setup is None else TypeAdapter(list[SetupCall]).validate_python(task.setup)
        except ValidationError:
            raise InputError("on an MCP world, `setup` is a list of calls, each {tool, args}") from None

    async def _list_tools(self) -> dict[str, Tool]:
        async with self._connect() as (connection, _):
            return self._table(await connection.list_tools())

    def _table(self, listed: list[Message]) -> dict[str, Tool]:
        tools = {each["name"]: self._declared(each) for each in listed}
        self._check_names(tools)
        return OpenTools(tools, self._ever_listed.get)

    def _check_names(self, tools: Collection[str]) -> None:
        self._traits.check_names(tools)

    def _remembered(self, listed: Message) -> McpTool:
        tool = self._declared(listed)
        self._ever_listed[tool.spec.name] = tool
        return tool

    def _declared(self, listed: Message) -> McpTool:
        plain = listed_tool(listed)
        tool = McpTool(plain.spec, writes=plain.writes, idempotent=plain.idempotent, server=self.name, listed=listed)
        return self._traits.apply(tool)
