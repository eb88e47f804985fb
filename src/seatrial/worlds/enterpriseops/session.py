"""One episode's databases, one on each of its servers."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from seatrial.core.errors import ToolError, WorldError
from seatrial.core.trace import Episode
from seatrial.core.world import Tool
from seatrial.worlds.enterpriseops.server import GymServer, QueryFailed
from seatrial.worlds.enterpriseops.tools import is_failure
from seatrial.worlds.enterpriseops.verifiers import Judge, verify
from seatrial.worlds.served import result_of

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


class GymSession:
    wrote: bool | None = None

    def __init__(self, gym: Gym, servers: Servers) -> None:
        self.state = servers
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
