"""One episode's proxy. A request is for a backend, for a model or for an allowed host, or else it is refused."""

import asyncio
import math
import socket
import struct
from collections.abc import AsyncIterator
from contextlib import ExitStack, aclosing, asynccontextmanager, suppress
from fnmatch import fnmatchcase
from functools import partial
from tempfile import TemporaryFile
from time import monotonic

from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from seatrial.core.errors import ServiceError, describe
from seatrial.core.trace import Episode
from seatrial.core.values import to_json
from seatrial.episode.lifecycle import EpisodeOver
from seatrial.gateway.backend.client import ForwardingClient, connect, passed_on
from seatrial.gateway.backend.forms import WireReply
from seatrial.gateway.backend.model_traffic import ModelServers, ModelTraffic
from seatrial.gateway.backend.ports import LastingPorts, ProxyPorts
from seatrial.gateway.backend.steps import backends_of, take_step
from seatrial.gateway.mcp.view import sessions_of
from seatrial.gateway.replies import JSON, next_chunk
from seatrial.gateway.served import Served
from seatrial.worlds.http.addresses import server_of
from seatrial.worlds.http.messages import LARGEST_READ, HttpReply, HttpRequest, NoReply
from seatrial.worlds.http.source import HttpSource, backend_for
from seatrial.worlds.mcp.listed_servers import listings_in

_CLOSED = WireReply(None, "close")
_LAST_STEPS_S = 10
_NO_LINGER = struct.pack("ii", 1, 0)  # closing then sends a reset


class BackendProxy:
    """It runs on the episode's own event loop, on ports that are that episode's alone while it lasts.

    One port is the HTTP proxy, and each backend's server has one more: its alias. A request is routed by the host that
    it names, whichever port it came to, and nothing is sent to a host until that has been found to be a backend, a
    model's server or allowed. Once the episode has ended, every request is dropped.
    """

    def __init__(self, served: Served, model_servers: ModelServers, lasting: LastingPorts | None = None) -> None:
        self._live = served.live
        self._backends = backends_of(self._live)
        listings = listings_in(session.source for session in sessions_of(self._live))
        self._allowed = [host for backend in self._backends for host in backend.allowed]
        self._allowed += [host for listing in listings for host in listing.allowed]
        self._gateway = server_of(URL(served.mcp_url))  # a client asks the proxy for that too
        self._refused: dict[str, None] = {}
        self._distrusted = False  # a client turned our certificate for a backend down
        self._trusted = False
        self._steps_in_flight = 0

        self._client = ForwardingClient()
        self._served = Served(self._live, served.mcp_url, served.errors)  # the gateway's own waits on another loop
        self._models = ModelTraffic(self._served, model_servers, self._client)
        self._lasting = lasting
        self._ports = lasting or ProxyPorts(self, self._backends)
        self._origins = self._ports.origins
        self.detour = self._ports.detour
        if lasting is not None:
            lasting.lead_to(self)

    async def aclose(self) -> None:
        try:
            await self._let_steps_end()
            await self._served.close(asyncio.get_running_loop())  # so that a model's last reply is counted
        finally:
            await (self._ports.aclose() if self._lasting is None else self._lasting.release())
            await self._client.aclose()

    async def _let_steps_end(self) -> None:
        """A write that the agent stopped waiting for still lands, and must not do so in the next episode."""
        deadline = monotonic() + _LAST_STEPS_S
        while self._steps_in_flight and self._live.lifecycle.end is None and monotonic() < deadline:
            await asyncio.sleep(0.005)

    @property
    def variables(self) -> dict[str, str]:
        """Those in which the suite has a command told of its backends."""
        return {each.variable: each.address for each in self._backends if each.variable}

    def allow_any_host(self) -> None:
        """For a world with no backends, where the proxy is only there to catch requests to the model."""
        self._allowed = ["*"]

    def record(self, episode: Episode) -> None:
        episode.refused_hosts = list(self._refused)
        episode.model = episode.model or self._models.model

    def check_trust(self) -> None:
        """A client that refuses the certificate makes no request, which says nothing of the agent."""
        if self._distrusted and not self._trusted:
            raise ServiceError(
                "the agent's client refused Seatrial's certificate for its backend, so no request could be read. "
                "Have it trust the file that $SEATRIAL_CA_FILE names, or use the backend over http"
            )

    def handshake_failed(self, tunnel: URL | None) -> None:
        if tunnel is None or server_of(tunnel) in self._origins or backend_for(tunnel, self._backends):
            self._distrusted = True
        else:  # allowing the host would let it show its own certificate
            self._refused[tunnel.raw_authority.removesuffix(":443")] = None

    async def open_tunnel(self, target: URL) -> socket.socket | None:
        if self._is_allowed(target) and backend_for(target, self._backends) is None:
            return await connect(target)
        return None

    async def handle(self, tunnel: URL | None, request: web.BaseRequest) -> web.StreamResponse:
        with ExitStack() as files:
            try:
                form = await self._answer(tunnel, request, files)
                return await self._deliver(request, form) if isinstance(form, WireReply) else form
            except (EpisodeOver, NoReply, ConnectionError, web.RequestPayloadError):
                pass
            except Exception as error:
                known = isinstance(error, ServiceError)
                self._live.lifecycle.finish("errored", str(error) if known else f"the proxy failed: {describe(error)}")
            return await self._deliver(request, _CLOSED)

    async def _answer(
        self, tunnel: URL | None, incoming: web.BaseRequest, files: ExitStack
    ) -> WireReply | web.StreamResponse:
        if self._live.lifecycle.end is not None:
            return _CLOSED
        named = _named_address(tunnel, incoming)
        if named is None:
            return _refusal(400, "The request names no host.")
        self._trusted |= incoming.secure
        origin = self._origins.get(server_of(named))
        url = named if origin is None else URL(f"{origin}{named.raw_path_qs}", encoded=True)
        request = await _read(incoming, url, files)
        if origin is not None:
            request.headers["Host"] = origin.raw_authority
        if "websocket" in incoming.headers.get("Upgrade", "").lower():
            return _refusal(501, "Seatrial's proxy doesn't carry WebSockets.")

        if server_of(url) == self._gateway:
            return WireReply(await self._client.send(request))
        if (reply := await self._models.answer(incoming, request)) is not None:
            return WireReply(reply) if isinstance(reply, HttpReply) else reply
        if (backend := backend_for(url, self._backends)) is not None:
            return await self._to_backend(backend, request, through_alias=origin is not None)
        if self._is_allowed(url) or url.origin() in self._models.origins:
            with suppress(ServiceError):  # it isn't under test, so the agent meets its outage as it would have
                return WireReply(await self._client.send(request))
            return _CLOSED
        host = url.host_port_subcomponent or ""
        self._refused[host] = None
        return _refusal(403, f"Seatrial refused this request, since {host} wasn't named. Use --backend or --allow.")

    async def _to_backend(self, backend: HttpSource, request: HttpRequest, through_alias: bool) -> WireReply:
        send = partial(self._client.send, authority=backend.authority)
        self._steps_in_flight += 1
        try:
            form = await take_step(self._live, backend, request, send)
        finally:
            self._steps_in_flight -= 1
        if through_alias and form.reply is not None and "Location" in form.reply.headers:
            # A client drops its credentials when a redirect leaves the address that it knows.
            form.reply.headers["Location"] = self.detour.rewritten(form.reply.headers["Location"])
        return form

    def _is_allowed(self, url: URL) -> bool:
        host, port = server_of(url)
        names = {host, url.host or "", *(("127.0.0.1",) if host == "localhost" else ())}
        forms = [*names, *(f"{name}:{port}" for name in names)]
        return any(fnmatchcase(form, pattern) for pattern in self._allowed for form in forms)

    async def _deliver(self, request: web.BaseRequest, form: WireReply) -> web.StreamResponse:
        if form.wait:
            await (asyncio.Event().wait() if form.wait == math.inf else asyncio.sleep(form.wait))
        reply = form.reply
        if reply is not None and form.ending == "whole" and reply.rest is None:
            return web.Response(
                status=reply.status, reason=reply.reason, headers=reply.headers, body=reply.body or None
            )
        if reply is not None:
            response = await _stream(request, reply, whole=form.ending == "whole")
            if form.ending == "whole":
                return response
        if (transport := request.transport) is not None:
            if form.ending == "reset":
                transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _NO_LINGER)
                transport.abort()
            transport.close()
        return web.Response()  # it goes nowhere


@asynccontextmanager
async def intercepting(
    served: Served, model_servers: ModelServers, lasting: LastingPorts | None = None
) -> AsyncIterator[BackendProxy]:
    async with aclosing(BackendProxy(served, model_servers, lasting)) as proxy:
        served.live.recorders.append(proxy.record)
        yield proxy
        await served.live.executor.land_late_writes()  # while the backends can still be reached


def _named_address(tunnel: URL | None, request: web.BaseRequest) -> URL | None:
    target = request.raw_path
    if target.startswith("/"):
        host = request.headers.get("Host", "") if tunnel is None else tunnel.raw_authority
        target = f"{'https' if request.secure else 'http'}://{host}{target}"
    try:
        url = URL(target, encoded=True)
        return url if url.host and url.port and url.scheme in ("http", "https") else None
    except ValueError:
        return None


async def _read(incoming: web.BaseRequest, url: URL, files: ExitStack) -> HttpRequest:
    """A large body goes to a file, so that memory stays flat and a fault can still deliver it twice."""
    request = HttpRequest(incoming.method, url, passed_on(incoming.headers))
    if not incoming.body_exists:
        return request
    if incoming.headers.get("Expect", "").lower() == "100-continue":
        await incoming.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    while len(body) <= LARGEST_READ and (chunk := await next_chunk(incoming)):
        body += chunk
    if incoming.content.at_eof():
        request.body = bytes(body)
        return request
    request.file = files.enter_context(TemporaryFile())  # noqa: SIM115
    request.file.write(body)
    while chunk := await next_chunk(incoming):
        request.file.write(chunk)
    request.headers["Content-Length"] = str(request.file.tell())
    return request


async def _stream(request: web.BaseRequest, reply: HttpReply, whole: bool) -> web.StreamResponse:
    response = web.StreamResponse(status=reply.status, reason=reply.reason, headers=reply.headers)
    await response.prepare(request)
    await response.write(reply.body)
    if reply.rest is not None and (whole or not reply.body):
        async for chunk in reply.rest:
            await response.write(chunk if whole else chunk[: len(chunk) // 2])
            if not whole:
                break
    return response


def _refusal(status: int, message: str) -> WireReply:
    return WireReply(HttpReply(status, CIMultiDict({"Content-Type": JSON}), to_json({"error": {"message": message}})))
