"""An MCP server as a world: started afresh for each episode, or already running and reset."""

import os
import shlex
import shutil
import tempfile
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from seatrial.core.errors import InputError, unknown
from seatrial.core.task import Task
from seatrial.worlds.mcp.connection import Connection, Message
from seatrial.worlds.mcp.leaks import ServerLeakDetector
from seatrial.worlds.mcp.session import McpSession, McpTool
from seatrial.worlds.mcp.settings import McpSettings, SetupCall
from seatrial.worlds.mcp.source import McpSource
from seatrial.worlds.mcp.transports import over_http, over_stdio
from seatrial.worlds.reset import ResetHook
from seatrial.worlds.settings import filled, in_folder

_USE_THE_FOLDER = (
    "Have the server keep its state in the episode's folder, which `command` and `env` can name as "
    "${EPISODE_FOLDER}, or give the world a `reset`"
)


class McpWorld(McpSource):
    def __init__(
        self,
        name: str,
        settings: McpSettings,
        folder: Path,
        reset_function: Callable[..., Any] | None = None,
        reset_outside: bool = False,
    ) -> None:
        """With `reset_outside`, the world that it is part of resets it, and watches for leaks itself."""
        reset = settings.reset or None
        super().__init__(name, settings, reset is None if settings.isolated is None else settings.isolated)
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
        for file in settings.files:
            if not (folder / file).exists():
                siblings = [each.name for each in (folder / file).parent.glob("*")]
                raise InputError(f"`files` has an {unknown('file', file, siblings)}")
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
        async with self._session([*filter(None, [self._reset_call]), *self._setup_calls(task)]) as session:
            yield session

    @property
    def starts_fresh(self) -> bool:
        return bool(self._settings.command or self._settings.reset)

    def _setup_calls(self, task: Task) -> list[SetupCall]:
        """A reset hook is handed the setup, whatever it is."""
        return super()._setup_calls(task) if self._hook is None else []

    def _declared(self, listed: Message) -> McpTool:
        tool = super()._declared(listed)
        is_reset = self._reset_call is not None and tool.spec.name == self._reset_call.tool
        return replace(tool, hidden=True) if is_reset else tool

    def _check_names(self, tools: Collection[str]) -> None:
        super()._check_names(tools)
        if self._reset_call is not None and self._reset_call.tool not in tools:
            raise InputError(f"`reset` has an {unknown('tool', self._reset_call.tool, tools)}")

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[tuple[Connection, Path | None]]:
        url = self._settings.url
        timeout = self._settings.timeout
        if url is not None:
            async with over_http(url, self._headers, f"at {url}", timeout) as connection:
                yield connection, None
            return
        with tempfile.TemporaryDirectory(prefix="seatrial-mcp-", ignore_cleanup_errors=True) as made:
            for name in self._settings.files:
                source = self._folder / name
                (shutil.copytree if source.is_dir() else shutil.copy2)(source, Path(made) / source.name)
            argv = [in_folder(word, Path(made)) for word in self._argv]
            env = {name: in_folder(value, Path(made)) for name, value in self._env.items()}
            where = f"`{shlex.join(self._settings.command or ())}`"
            async with over_stdio(argv, env, Path(made), where, timeout) as connection:
                yield connection, Path(made)


def _beside_suite(word: str, folder: Path, copied: set[str]) -> str:
    """A command starts in an empty folder. A bare word may be anything, so a folder has to be written as ./name."""
    if os.path.normpath(word) in copied:
        return word
    is_folder = word.startswith(("./", "../")) and word != "./" and os.path.isdir(folder / word)  # noqa: PTH112
    return str(folder / word) if is_folder or os.path.isfile(folder / word) else word  # noqa: PTH113
