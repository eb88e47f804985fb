"""An MCP server as a world: started afresh for each episode, or already running and reset."""

import importlib.util
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from seatrial.core.errors import InputError, ToolError, WorldError, unknown
from seatrial.core.task import Task
from seatrial.core.values import as_text
from seatrial.core.world import Session, Tool
from seatrial.worlds.mcp.connection import Connection, over_http, over_stdio
from seatrial.worlds.mcp.leaks import ServerLeakDetector
from seatrial.worlds.mcp.settings import McpSettings, SetupCall
from seatrial.worlds.reset import ResetHook
from seatrial.worlds.served import ServedWorld, listed_tool, result_of
from seatrial.worlds.settings import filled, in_folder

_USE_THE_FOLDER = (
    "Have the server keep its state in the episode's folder, which `command` and `env` can name as "
    "${EPISODE_FOLDER}, or give the world a `reset`"
)


@dataclass(frozen=True)
class Server:
    """The state that a `python` check is handed."""

    _connection: Connection
    _error_pattern: str | None
    folder: Path | None  # a command's working folder

    async def call(self, tool: str, args: dict[str, Any] | None = None) -> Any:
        return result_of(await self._connection.call(tool, args or {}), self._is_failure)

    def _is_failure(self, result: Any) -> bool:
        return self._error_pattern is not None and re.search(self._error_pattern, as_text(result)) is not None


class McpSession(Session):
    def __init__(self, server: Server) -> None:
        self.state = server
        self.folder = server.folder
        self.calls: list[tuple[str, dict[str, Any]]] = []  # those that went through

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        result = await self.state.call(tool, bound)
        self.calls.append((tool, bound))
        return result


class McpWorld(ServedWorld):
    def __init__(
        self,
        settings: McpSettings,
        folder: Path,
        reset_function: Callable[..., Any] | None = None,
        reset_outside: bool = False,
    ) -> None:
        """With `reset_outside`, the world that it is part of resets it, and watches for leaks itself."""
        if importlib.util.find_spec("mcp") is None:
            raise InputError("an MCP world needs the official client: pip install 'seatrial[mcp]'")
        reset = settings.reset or None
        super().__init__("mcp", reset is None if settings.isolated is None else settings.isolated)
        self._settings = settings
        self._folder = folder
        self._env = filled(settings.env)
        self._headers = filled(settings.headers)
        self._reset_call = SetupCall(tool=reset.tool, args=reset.args) if reset and reset.tool else None
        self._hook = None
        if reset and not reset.tool:
            same_server = urlsplit(reset.url or "")[:2] == urlsplit(settings.url or "")[:2]
            self._hook = ResetHook(
                reset, reset_function, folder, self._headers if same_server else {}, settings.timeout
            )
        for name in settings.files:
            if not (folder / name).exists():
                siblings = [each.name for each in (folder / name).parent.glob("*")]
                raise InputError(f"`files` has an {unknown('file', name, siblings)}")
        copied = {Path(name).name for name in settings.files}
        self.episode_files = copied if settings.command else None
        self._argv = [_beside_suite(word, folder, copied) for word in settings.command or ()]
        if self._argv and shutil.which(self._argv[0], path=self._env.get("PATH")) is None:
            raise InputError(f"can't start the MCP server: there is no program {self._argv[0]!r} on the PATH")
        # A spare start of a running server is a reset, which would strike the episodes that overlap on it.
        self._leaks = None
        if settings.command and reset is None and not reset_outside:
            self._leaks = ServerLeakDetector(self._start, _USE_THE_FOLDER)
        elif reset is not None and not self.isolated:
            self._leaks = ServerLeakDetector(self._start, "Have the `reset` put all of it back")

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[McpSession]:
        if self._leaks is not None:
            await self._leaks.before_episode(task, self.tools)
        async with self._start(task) as session:
            yield session
            if self._leaks is not None:
                writes = [(name, args) for name, args in session.calls if self.tools[name].writes is not False]
                await self._leaks.after_episode(task, session, writes)

    @asynccontextmanager
    async def _start(self, task: Task) -> AsyncIterator[McpSession]:
        if self._hook is not None:
            await self._hook.run(task)
        async with self._connect() as (connection, folder):
            if self._tools is None:
                self._tools = self._declared(await connection.list_tools())
            server = Server(connection, self._settings.error_pattern, folder)
            for call in filter(None, [self._reset_call, *self._setup_calls(task)]):
                try:
                    await server.call(call.tool, call.args)
                except ToolError as error:
                    raise WorldError(f"the world couldn't be set up, because {call.tool} said: {error}") from None
            yield McpSession(server)

    @property
    def starts_fresh(self) -> bool:
        return bool(self._settings.command or self._settings.reset)

    def check_setup(self, task: Task) -> None:
        for call in self._setup_calls(task):
            if not self.outage and call.tool not in self.tools:
                raise InputError(f"`setup` has an {unknown('tool', call.tool, self.tools)}")

    def _setup_calls(self, task: Task) -> list[SetupCall]:
        """A reset hook is handed the setup, whatever it is. Without one, it is a list of calls."""
        if task.setup is None or self._hook is not None:
            return []
        try:
            return TypeAdapter(list[SetupCall]).validate_python(task.setup)
        except ValidationError:
            raise InputError("on an MCP world, `setup` is a list of calls, each {tool, args}") from None

    async def _list_tools(self) -> dict[str, Tool]:
        async with self._connect() as (connection, _):
            return self._declared(await connection.list_tools())

    def _declared(self, listed: list[dict[str, Any]]) -> dict[str, Tool]:
        tools = {each["name"]: self._settings.apply(listed_tool(each)) for each in listed}
        self._settings.check_names(tools)
        if self._reset_call is not None:
            name = self._reset_call.tool
            if name not in tools:
                raise InputError(f"`reset` has an {unknown('tool', name, tools)}")
            tools[name] = replace(tools[name], hidden=True)
        return tools

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[tuple[Connection, Path | None]]:
        url = self._settings.url
        timeout = self._settings.timeout
        if url is not None:
            async with Connection(over_http(url, self._headers), f"at {url}", timeout) as connection:
                yield connection, None
            return
        with (
            tempfile.TemporaryDirectory(prefix="seatrial-mcp-", ignore_cleanup_errors=True) as made,
            tempfile.TemporaryFile("a+", errors="replace") as log,
        ):
            for name in self._settings.files:
                source = self._folder / name
                (shutil.copytree if source.is_dir() else shutil.copy2)(source, Path(made) / source.name)

            def last_words() -> str:
                return os.pread(log.fileno(), 1500, max(0, log.seek(0, os.SEEK_END) - 1500)).decode(errors="replace")

            argv = [in_folder(word, Path(made)) for word in self._argv]
            env = {name: in_folder(value, Path(made)) for name, value in self._env.items()}
            transport = over_stdio(argv, os.environ | env, Path(made), log)
            where = f"`{shlex.join(self._settings.command or ())}`"
            async with Connection(transport, where, timeout, last_words) as connection:
                yield connection, Path(made)


def _beside_suite(word: str, folder: Path, copied: set[str]) -> str:
    """A command starts in an empty folder. A bare word may be anything, so a folder has to be written as ./name."""
    if os.path.normpath(word) in copied:
        return word
    is_folder = word.startswith(("./", "../")) and word != "./" and os.path.isdir(folder / word)  # noqa: PTH112
    return str(folder / word) if is_folder or os.path.isfile(folder / word) else word  # noqa: PTH113
