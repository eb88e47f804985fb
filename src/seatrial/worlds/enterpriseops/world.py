"""The servers of a group of tasks, as one world. Each episode gets a database of its own on each."""

import asyncio
import sys
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from seatrial.core.errors import InputError, WorldError
from seatrial.core.task import Task
from seatrial.core.trace import Episode
from seatrial.core.world import Tool
from seatrial.worlds.enterpriseops.seeds import Seeds
from seatrial.worlds.enterpriseops.server import GymServer, QueryFailed
from seatrial.worlds.enterpriseops.settings import GymSettings
from seatrial.worlds.enterpriseops.tasks import ServerConfig, TaskFile
from seatrial.worlds.enterpriseops.tools import gym_tool, is_failure
from seatrial.worlds.enterpriseops.verifiers import Judge, verify
from seatrial.worlds.served import ServedWorld, result_of

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite~_%' ESCAPE '~' ORDER BY name"


def world_name(source: TaskFile) -> str:
    """Tasks with the same name have the same tools, and share a world."""
    servers = "+".join(server.mcp_server_name for server in source.gym_servers_config)
    return servers + (f" without {', '.join(_denied(source))}" if _denied(source) else "")


def _denied(source: TaskFile) -> list[str]:
    return [] if source.selected_tools else sorted(source.restricted_tools)  # an allow list has already lost them


class GymWorld(ServedWorld):
    def __init__(self, name: str, settings: GymSettings, seeds: Seeds, judge: Judge | None) -> None:
        super().__init__(name, isolated=True)
        self.sources: dict[str, TaskFile] = {}  # by task id; kept out of the tasks, since they hold tokens
        self._settings = settings
        self._seeds = seeds
        self._judge = judge
        self._homes: dict[str, str] = {}  # each tool's server

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator["GymSession"]:
        configs = self.sources[task.id].gym_servers_config
        scripts = [self._seeds.read(config.seed_database_file) for config in configs]
        async with self._connect(configs) as servers:
            if self._tools is None:
                self._tools = await self._ask_for_tools(servers, self.sources[task.id])
            try:
                for server, script in zip(servers, scripts, strict=True):
                    await server.seed(script, self._settings.seed_timeout)
                by_name = {server.name: server for server in servers}
                yield GymSession(by_name, self._homes, self._settings.error_pattern, self._judge)
            finally:
                deletions = (server.delete_database() for server in servers)
                for error in filter(None, await asyncio.gather(*deletions, return_exceptions=True)):
                    print(f"A database was left behind: {error}", file=sys.stderr)  # the verdict stands

    def check_setup(self, task: Task) -> None:
        if task.setup is not None:
            raise InputError("an EnterpriseOps-Gym task starts from its seed file, and takes no `setup`")

    def preflight(self, task: Task) -> None:
        for config in self.sources[task.id].gym_servers_config:
            self._seeds.find(config.seed_database_file)

    async def _list_tools(self) -> dict[str, Tool]:
        source = next(iter(self.sources.values()))
        async with self._connect(source.gym_servers_config) as servers:
            return await self._ask_for_tools(servers, source)

    async def _ask_for_tools(self, servers: list[GymServer], source: TaskFile) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        for server in servers:
            for listed in await server.list_tools():
                name = listed["name"]
                if name not in tools and name not in _denied(source):  # of two with one name, the first wins
                    tools[name], self._homes[name] = self._settings.apply(gym_tool(listed)), server.name
        return tools

    @asynccontextmanager
    async def _connect(self, configs: list[ServerConfig]) -> AsyncIterator[list[GymServer]]:
        import aiohttp

        moved, timeout = self._settings.servers, self._settings.timeout
        # A kept connection may be closed by the server while a model thinks, and a write can't be sent again.
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http:
            servers = [
                GymServer(http, config, moved.get(config.mcp_server_name, config.mcp_server_url), timeout)
                for config in configs
            ]
            for server in servers:
                await server.greet()
            yield servers


class GymSession:
    wrote: bool | None = None

    def __init__(
        self, servers: dict[str, GymServer], homes: Mapping[str, str], error_pattern: str | None, judge: Judge | None
    ) -> None:
        self.state = servers
        self._homes = homes
        self._error_pattern = error_pattern
        self._judge = judge
        self._turn = asyncio.Lock()  # the benchmark runs a turn's calls in order, and its checks name the ids they get

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        async with self._turn:
            reply = await self.state[self._homes[tool]].call(tool, bound)
        return result_of(reply, lambda result: is_failure(result, self._error_pattern))

    async def verify(self, verifier: dict[str, Any], episode: Episode) -> str | None:
        return await verify(verifier, episode, self.state[verifier["server"]], self._judge)

    async def snapshot(self) -> object | None:
        """How many rows each table has. Whole rows would make a harmless repeated update differ, by its timestamp."""
        try:
            async with self._turn:
                return [await _row_counts(server) for server in self.state.values()]
        except QueryFailed:
            return None

    def fork(self) -> NoReturn:
        raise WorldError("a gym server's state can't be copied")


async def _row_counts(server: GymServer) -> Any:
    rows = await server.query(_TABLES)
    tables = [(row["name"] if isinstance(row, dict) else row[0]).replace('"', '""') for row in rows or ()]
    counts = (f'(SELECT count(*) FROM "{table}") AS n{number}' for number, table in enumerate(tables))
    return await server.query(f"SELECT {', '.join(counts)}")
