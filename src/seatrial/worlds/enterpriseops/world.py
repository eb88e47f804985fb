"""The servers of a group of tasks, as one world. Each episode gets a database of its own on each."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seatrial.core.errors import InputError, ToolError, WorldError
from seatrial.core.task import Task
from seatrial.core.trace import Episode
from seatrial.core.world import Session, Tool
from seatrial.worlds.enterpriseops.seeds import Seeds
from seatrial.worlds.enterpriseops.server import GymServer, QueryFailed
from seatrial.worlds.enterpriseops.settings import GymSettings
from seatrial.worlds.enterpriseops.tasks import TaskFile
from seatrial.worlds.enterpriseops.tools import gym_tool, is_failure
from seatrial.worlds.enterpriseops.verifiers import Judge, verify
from seatrial.worlds.served import ServedWorld, result_of

if TYPE_CHECKING:
    import aiohttp

# One episode's databases, one on each of its servers.

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite~_%' ESCAPE '~' ORDER BY name"

Servers = dict[str, GymServer]


@dataclass(frozen=True)
class Gym:
    """What an episode's session and its copies share."""

    seed: Callable[[], Awaitable[Servers]]  # makes fresh databases, which are deleted when the episode ends
    tools: Mapping[str, Tool]
    homes: Mapping[str, str]  # each tool's server
    error_pattern: str | None
    judge: Judge | None


class GymSession(Session):
    """An episode's databases, one on each of its servers.

    Calls run one at a time. Every call that may have written is remembered in order, so a copy can be made by seeding
    again and repeating them. A copy has no databases until it is first used.
    """

    def __init__(self, gym: Gym, servers: Servers) -> None:
        self.state = servers
        self.verifier = self
        self._gym = gym
        self._writes: list[tuple[str, dict[str, Any]]] = []
        self._turn = asyncio.Lock()  # the benchmark runs a turn's calls in order, and its checks name the ids they get

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        async with self._turn:
            await self._catch_up()
            result = await self._send(tool, bound)
            if self._gym.tools[tool].writes is not False:
                self._writes.append((tool, bound))
            return result

    async def verify(self, verifier: dict[str, Any], episode: Episode) -> str | None:
        return await verify(verifier, episode, self.state[verifier["server"]], self._gym.judge)

    async def snapshot(self) -> object | None:
        """How many rows each table has, and which writes were made.

        Whole rows would make a harmless repeated update differ, by its timestamp.
        """
        async with self._turn:
            await self._catch_up()
            tools = self._gym.tools
            made = {tools[name].action(args) for name, args in self._writes if tools[name].writes}
            try:
                return made, [await _row_counts(server) for server in self.state.values()]
            except QueryFailed:
                return None

    def fork(self) -> "GymSession":
        """Few copies are ever used, so one gets its databases only then."""
        copy = GymSession(self._gym, {})
        copy._writes = list(self._writes)
        return copy

    async def _catch_up(self) -> None:
        if self.state:
            return
        self.state = await self._gym.seed()
        for tool, args in self._writes:
            try:
                await self._send(tool, args)
            except ToolError as error:
                raise WorldError(f"the state can't be copied, because {tool} fails when run again: {error}") from None

    async def _send(self, tool: str, args: dict[str, Any]) -> Any:
        reply = await self.state[self._gym.homes[tool]].call(tool, args)
        return result_of(reply, lambda result: is_failure(result, self._gym.error_pattern))


async def _row_counts(server: GymServer) -> Any:
    rows = await server.query(_TABLES)
    tables = [(row["name"] if isinstance(row, dict) else row[0]).replace('"', '""') for row in rows or ()]
    counts = (f'(SELECT count(*) FROM "{table}") AS n{number}' for number, table in enumerate(tables))
    return await server.query(f"SELECT {', '.join(counts)}")


def world_name(source: TaskFile) -> str:
    """Tasks with the same name have the same tools, and share a world."""
    servers = "+".join(server.mcp_server_name for server in source.gym_servers_config)
    return servers + (f" without {', '.join(_denied(source))}" if _denied(source) else "")


def _denied(source: TaskFile) -> list[str]:
    return [] if source.selected_tools else sorted(source.restricted_tools)  # an allow list has already lost them


class GymWorld(ServedWorld):
    """The tasks that share a set of servers and tools.

    The tools are listed once, and each belongs to the first server that offers it. Every database that an episode seeds
    is deleted when that episode ends, however it ends.
    """

    def __init__(self, name: str, settings: GymSettings, seeds: Seeds, judge: Judge | None) -> None:
        super().__init__(name, isolated=True)
        self.sources: dict[str, TaskFile] = {}  # by task id; kept out of the tasks, since they hold tokens
        self._settings = settings
        self._seeds = seeds
        self._judge = judge
        self._homes: dict[str, str] = {}

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[GymSession]:
        source = self.sources[task.id]
        seeded = list[GymServer]()

        async def seed() -> Servers:
            servers = await self._greet(http, source)
            if self._tools is None:
                self._tools = await self._ask_for_tools(servers, source)
            for config in source.gym_servers_config:
                seeded.append(servers[config.mcp_server_name])
                await seeded[-1].seed(self._seeds.read(config.seed_database_file), self._settings.seed_timeout)
            return servers

        async with _client() as http:
            try:
                servers = await seed()
                yield GymSession(Gym(seed, self.tools, self._homes, self._settings.error_pattern, self._judge), servers)
            finally:
                deletions = (server.delete_database() for server in seeded)
                for error in filter(None, await asyncio.gather(*deletions, return_exceptions=True)):
                    print(f"A database was left behind: {error}", file=sys.stderr)  # the verdict stands

    def can_copy(self, task: Task) -> bool:
        return True

    def check_setup(self, task: Task) -> None:
        if task.setup is not None:
            raise InputError("an EnterpriseOps-Gym task starts from its seed file, and takes no `setup`")

    def preflight(self, task: Task) -> None:
        for config in self.sources[task.id].gym_servers_config:
            self._seeds.find(config.seed_database_file)

    async def _list_tools(self) -> dict[str, Tool]:
        source = next(iter(self.sources.values()))
        async with _client() as http:
            return await self._ask_for_tools(await self._greet(http, source), source)

    async def _ask_for_tools(self, servers: Servers, source: TaskFile) -> dict[str, Tool]:
        tools: dict[str, Tool] = {}
        for server in servers.values():
            for listed in await server.list_tools():
                name = listed["name"]
                if name not in tools and name not in _denied(source):  # of two with one name, the first wins
                    tools[name] = self._settings.apply(gym_tool(listed))
                    self._homes[name] = server.name
        return tools

    async def _greet(self, http: "aiohttp.ClientSession", source: TaskFile) -> Servers:
        servers = {}
        for config in source.gym_servers_config:
            url = self._settings.servers.get(config.mcp_server_name, config.mcp_server_url)
            server = GymServer(http, config, url, self._settings.timeout)
            servers[config.mcp_server_name] = server
            await server.greet()
        return servers


def _client() -> "aiohttp.ClientSession":
    import aiohttp

    # A kept connection may be closed by the server while a model thinks, and a write can't be sent again.
    return aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True))
