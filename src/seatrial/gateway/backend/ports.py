"""The loopback ports of a proxy: its own, and an alias for each backend's server."""

import asyncio
import socket
from collections.abc import Mapping, Sequence
from contextvars import Context, copy_context

from aiohttp import web
from yarl import URL

from seatrial.gateway.backend.environment import Detour
from seatrial.gateway.backend.listener import HOST, LoopbackListener, RequestRouter
from seatrial.gateway.replies import drop
from seatrial.worlds.http.addresses import server_of
from seatrial.worlds.http.source import HttpSource


class ProxyPorts:
    def __init__(
        self, router: RequestRouter, backends: Sequence[HttpSource], fixed: Mapping[URL, int] | None = None
    ) -> None:
        """`fixed` gives the ports of aliases, by origin. Raises OSError if one is taken."""
        listener = LoopbackListener(router, [backend.url.host or "" for backend in backends])
        self._listener = listener
        aliases = {
            origin: URL.build(scheme=origin.scheme, host=HOST, port=listener.listen((fixed or {}).get(origin, 0)))
            for origin in dict.fromkeys(backend.url.origin() for backend in backends)
        }
        allowed = [host for backend in backends for host in backend.allowed]
        self.origins = {server_of(alias): origin for origin, alias in aliases.items()}
        self.detour = Detour(URL.build(scheme="http", host=HOST, port=listener.listen()), aliases, allowed)

    async def aclose(self) -> None:
        await self._listener.aclose()


class LastingPorts(ProxyPorts):
    """Ports that outlive episodes, so that a service's pooled connections do too.

    They lead to one episode's proxy at a time, and a request runs in that episode's context. Between `release` and the
    next `lead_to`, every request is dropped.
    """

    def __init__(self, backends: Sequence[HttpSource], fixed: Mapping[URL, int]) -> None:
        self._proxy: RequestRouter | None = None
        self._context = Context()
        self._requests: set[asyncio.Task[web.StreamResponse]] = set()
        Context().run(super().__init__, self, backends, fixed)  # or its connections would be the first episode's

    def lead_to(self, proxy: RequestRouter) -> None:
        self._proxy = proxy
        self._context = copy_context()

    async def release(self) -> None:
        self._proxy = None
        for request in self._requests:
            request.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)

    async def handle(self, tunnel: URL | None, request: web.BaseRequest) -> web.StreamResponse:
        if self._proxy is None:
            return drop(request)
        task = asyncio.create_task(self._proxy.handle(tunnel, request), context=self._context.copy())
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)
        return await task

    async def open_tunnel(self, target: URL) -> socket.socket | None:
        return None if self._proxy is None else await self._proxy.open_tunnel(target)

    def handshake_failed(self, tunnel: URL | None) -> None:
        if self._proxy is not None:
            self._proxy.handshake_failed(tunnel)
