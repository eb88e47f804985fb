"""A backend that the agent calls with its own HTTP client."""

import socket
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.request import getproxies

from yarl import URL

from seatrial.core.errors import InputError, ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.task import Task
from seatrial.core.tool_tables import OfferedTools, OpenTools
from seatrial.core.values import as_text
from seatrial.core.world import Session, Source, Tool
from seatrial.worlds.http.abridging import Abridger, credentials_of
from seatrial.worlds.http.addresses import is_loopback, server_of
from seatrial.worlds.http.messages import HttpReply, HttpRequest, NoReply, Send
from seatrial.worlds.http.naming import IDEMPOTENT_METHODS, RequestName, as_call
from seatrial.worlds.http.openapi import OpenApi
from seatrial.worlds.traits import Traits

_CONNECT_S = 10


@dataclass(slots=True)
class Transit:
    """A request while it is a step. The step holds plain data, and this holds the bytes."""

    request: HttpRequest
    send: Send
    reply: HttpReply | None = None  # the backend's first
    unanswered: bool = False  # the backend itself closed the connection
    abridger: Abridger = field(init=False)

    def __post_init__(self) -> None:
        self.abridger = Abridger(credentials_of(self.request))


in_transit: ContextVar[Transit | None] = ContextVar("in_transit", default=None)


@dataclass(eq=False)
class HttpSource(Source):
    """It lists no tools, since a request's name is first known when the request comes."""

    name: str
    address: str  # as it was written
    traits: Traits = field(default_factory=Traits)
    api: OpenApi | None = None
    variable: str | None = None
    allowed: Sequence[str] = ()  # other hosts
    authority: Path | None = None
    isolated: bool = False

    served = True
    can_rename = False

    def __post_init__(self) -> None:
        self.url = URL(self.address)
        self._tools = OpenTools({}, lru_cache(maxsize=4096)(self._find_tool))

    @property
    def tools(self) -> Mapping[str, Tool]:
        return self._tools

    @property
    def knows_tools(self) -> bool:
        return False

    def _find_tool(self, name: str) -> Tool | None:
        parsed = RequestName.parse(name.removeprefix(f"{self.name}: "))
        if parsed is None:
            return None
        listed = None if self.api is None else self.api.operations.get(str(parsed))
        properties = {"idempotency_key": {"type": "string"}} if listed and listed.takes_key else {}
        tool = Tool(
            ToolSpec(name, listed.summary if listed else "", {"type": "object", "properties": properties}),
            writes=listed.writes if listed else parsed.writes,
            idempotent=parsed.method in IDEMPOTENT_METHODS,
        )
        return self.traits.apply(tool)

    def as_call(self, request: HttpRequest, among_several: bool = False) -> tuple[str, dict[str, Any]]:
        name, args = as_call(request, self.api.find_route if self.api else None)
        return f"{self.name}: {name}" if among_several else str(name), args

    def can_copy(self, task: Task) -> bool:
        """It can't, but the proxy stands in for a copy."""
        return True

    def preflight(self, task: Task) -> None:
        if not is_loopback(self.url.host) and self.url.scheme in getproxies():
            return  # it may be reachable only through the user's proxy
        try:
            socket.create_connection((self.url.host, self.url.port or 0), _CONNECT_S).close()
        except OSError as error:
            reason = error.strerror or error
            raise InputError(
                f"can't reach the backend at {self.address} ({reason}). Start it, or correct its address"
            ) from None

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator[Session]:
        yield HttpSession()


class HttpSession(Session):
    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        transit = in_transit.get()
        if transit is None:
            raise ToolError(f"{tool} is a request to a backend, which only an HTTP client can send.", status=404)
        try:
            reply = await transit.send(transit.request)
        except NoReply:
            transit.unanswered = transit.reply is None
            raise ToolError("The backend closed the connection without an answer.", status=502) from None
        transit.reply = transit.reply or reply
        result = transit.abridger.abridge(reply.data())
        if reply.status >= 400:
            message = reply.reason or "" if result is None else as_text(result)
            raise ToolError(message, reply.status, _retry_after(reply))
        return result


def _retry_after(reply: HttpReply) -> int | None:
    with suppress(KeyError, ValueError):
        return int(reply.headers["Retry-After"])
    return None


def has_backends(worlds: Iterable[Source]) -> bool:
    return any(isinstance(part, HttpSource) for world in worlds for part in world.parts())


def backends_in(offered: Mapping[str, Tool]) -> list[HttpSource]:
    sources = offered.sources if isinstance(offered, OfferedTools) else ()
    return [each for each in sources if isinstance(each, HttpSource)]


def backend_for(url: URL, backends: Sequence[HttpSource]) -> HttpSource | None:
    """Naming a backend names its whole server. Where two share one, the longest path that fits decides."""
    server = server_of(url)
    on_server = [each for each in backends if server_of(each.url) == server]
    return max(on_server, key=lambda each: url.path.startswith(each.url.path) * len(each.url.path), default=None)
