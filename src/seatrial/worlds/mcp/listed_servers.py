"""`mcp_servers`, as a kind of source: each server of an `mcpServers` file, started or reached just as the file says."""

import re
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import Field

from seatrial.core.errors import InputError, unknown
from seatrial.core.spec import Name, Positive, ShortForm, Spec
from seatrial.core.task import Task
from seatrial.core.world import Source
from seatrial.worlds.combined import CombinedWorld, Member
from seatrial.worlds.http.addresses import is_loopback
from seatrial.worlds.http.spec import Hosts
from seatrial.worlds.mcp.connection import Connection
from seatrial.worlds.mcp.servers_file import ServersFile, StdioServer, UrlServer
from seatrial.worlds.mcp.session import McpSession
from seatrial.worlds.mcp.settings import ServerSettings
from seatrial.worlds.mcp.source import McpSource
from seatrial.worlds.mcp.transports import over_http, over_sse, over_stdio
from seatrial.worlds.spec import LoadContext, SourceSpec


class ListedSettings(ServerSettings):
    timeout: Positive = Field(60, description="Seconds for the server to start, or to answer one call.")


class ServersSettings(Spec):
    file: Name = Field(description="An `mcpServers` file, as Claude Desktop, Cursor or VS Code keeps it.")
    cwd: Name | None = Field(None, description="Where its servers start. By default, the file's project folder.")
    servers: dict[Name, ListedSettings | Literal[False]] = Field(
        {}, description="By a server's name, what is known of its tools, or false to leave it out."
    )
    allow: Hosts = Field([], description="Other hosts that the agent may reach, untouched.")
    live: bool = Field(False, description="Needed for a server whose `url` isn't on loopback.")


@dataclass(eq=False)
class Listing:
    """What the servers of one file share."""

    file: ServersFile
    allowed: Sequence[str]  # hosts


class ListedServer(McpSource):
    """It acts on the user's own files and services, so episodes take turns, and only a `reset` puts those back."""

    def __init__(self, name: str, settings: ServerSettings, listing: Listing) -> None:
        super().__init__(name, settings, isolated=False)
        self.listing = listing
        self.reached = listing.file.server(name)

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[McpSession]:
        async with self._session(self._setup_calls(task)) as session:
            yield session

    @asynccontextmanager
    async def _connect(self) -> AsyncIterator[tuple[Connection, None]]:
        server = self.reached
        where = f"{self.name!r} of {self.listing.file.path.name}"  # its command or address may hold a key
        timeout = self._traits.timeout
        if isinstance(server, StdioServer):
            async with over_stdio(server.argv, server.env, server.cwd, where, timeout) as connection:
                yield connection, None
        else:
            reach = over_sse if server.transport == "sse" else over_http
            async with reach(server.url, server.headers, where, timeout) as connection:
                yield connection, None


def _as_settings(written: Any) -> Any:
    return {"file": written} if isinstance(written, str) else written


class McpServersSpec(SourceSpec):
    mcp_servers: Annotated[ServersSettings, ShortForm(_as_settings, str)] = Field(
        description="The servers of an `mcpServers` file: its settings, or just its path."
    )

    def load(self, context: LoadContext) -> Source:
        settings = self.mcp_servers
        written = context.written.at("mcp_servers")
        cwd = None if settings.cwd is None else (context.folder / Path(settings.cwd).expanduser()).resolve()
        file = ServersFile((context.folder / Path(settings.file).expanduser()).resolve(), cwd)
        for name in settings.servers.keys() - file.servers.data.keys():
            raise written.error(
                f"{file.path.name} has an {unknown('server', name, file.servers.data)}", "servers", name
            )

        listing = Listing(file, settings.allow)
        chosen = {name: settings.servers.get(name, ListedSettings()) for name in file.names()}
        servers = [ListedServer(name, each, listing) for name, each in chosen.items() if each is not False]
        if not servers:
            raise file.servers.error("every server in it is switched off, or left out")
        for server in servers:  # before any is reached
            host = remote_host(server.reached)
            if host is not None and not settings.live:
                raise written.error(f"{not_on_this_machine(server.name, host)} say `live: true` beside `file`")
        for server in servers:
            try:
                outage = server.outage
            except InputError as error:
                raise written.error(error.message, "servers", server.name) from None
            if outage:  # which tools need a prefix depends on all of them
                raise file.servers.error(outage, server.name)
            for word in server.reached.argv if isinstance(server.reached, StdioServer) else ():
                context.code.argument(str(file.cwd / word))  # so that a run records the server's source
        return CombinedWorld("+".join(each.name for each in servers), _members(servers))


def _members(servers: Sequence[ListedServer]) -> list[Member]:
    """Servers that share a tool's name have their own put before all their tools'."""
    times = Counter(name for server in servers for name in server.tools)
    members = []
    for server in servers:
        clashes = any(times[name] > 1 for name in server.tools)
        members.append(Member(server.name, server, re.sub(r"[^\w-]+", "_", server.name) + "_" if clashes else ""))
    return members


def remote_host(server: StdioServer | UrlServer) -> str | None:
    host = urlsplit(server.url).hostname if isinstance(server, UrlServer) else None
    return None if host is None or is_loopback(host) else host


def not_on_this_machine(name: str, host: str) -> str:
    return (
        f"the server {name!r} is at {host}, which isn't on this machine, and a trial repeats writes on purpose. "
        "If it is a test system,"
    )


def listings_in(sources: Iterable[Source]) -> list[Listing]:
    parts = [part for source in sources for part in source.parts()]
    return list(dict.fromkeys(part.listing for part in parts if isinstance(part, ListedServer)))
