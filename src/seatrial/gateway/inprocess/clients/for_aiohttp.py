"""aiohttp. The hook is the innermost of a request's middlewares, so it sees each redirect and each retry."""

import asyncio
import errno
from collections.abc import Awaitable, Callable
from functools import partial, wraps
from types import ModuleType
from typing import Any

import aiohttp
from multidict import CIMultiDict

from seatrial.core.current_call import request_scope
from seatrial.gateway.inprocess.hooks import SCHEME_HEADER
from seatrial.gateway.inprocess.replies import Unread, as_bytes, is_left_unread
from seatrial.gateway.inprocess.routing import route_for
from seatrial.worlds.http.messages import LARGEST_READ, HttpReply, HttpRequest

Handler = Callable[[aiohttp.ClientRequest], Awaitable[aiohttp.ClientResponse]]

_HOST = "127.0.0.1"
_UNKNOWN = object()


def install(_: ModuleType) -> None:
    really_request = aiohttp.ClientSession._request

    @wraps(really_request)
    async def _request(session: Any, *args: Any, **options: Any) -> Any:
        if request_scope.get(_UNKNOWN) is not None and isinstance(session.connector, aiohttp.TCPConnector):
            given = options.get("middlewares")
            inflates = options.get("auto_decompress")
            hook = partial(
                _intercept,
                options.get("timeout", session.timeout),
                session.auto_decompress if inflates is None else inflates,
            )
            options["middlewares"] = (*(session._middlewares or () if given is None else given), hook)
        return await really_request(session, *args, **options)

    aiohttp.ClientSession._request = _request  # type: ignore[method-assign, assignment]


async def _intercept(timeout: Any, inflates: bool, request: Any, handler: Handler) -> aiohttp.ClientResponse:
    route = route_for(request.method, str(request.url))
    if route is None:
        return await handler(request)
    body = await request.body.as_bytes() if request.body else b""
    ours = HttpRequest(request.method, route.url, request.headers.copy(), body)
    if (port := route.model_port(ours)) is not None:
        request.headers[SCHEME_HEADER] = route.url.scheme
        return await _detoured(request, handler, port)
    if not route.is_a_step(ours):
        return await handler(request)
    opened: list[tuple[aiohttp.ClientResponse, HttpReply]] = []

    async def send() -> HttpReply:
        response = await handler(request)
        opened.append((response, await _read(ours, response, inflates)))
        return opened[-1][1]

    seconds, timeout_error = _patience(timeout)
    handed_over = None
    try:
        reply, ending = await route.catch(ours, seconds).take(send)
        if opened and reply is opened[0][1] and ending == "whole":
            handed_over = opened[0][0]
            return handed_over
    finally:
        for response, _ in opened:
            if response is not handed_over:
                response.close()
    if ending == "timeout":
        raise timeout_error
    if ending == "reset":
        raise aiohttp.ClientOSError(errno.ECONNRESET, "Connection reset by peer")
    if reply is None:
        raise aiohttp.ServerDisconnectedError
    return await _served(request, handler, reply, whole=ending == "whole")


def _patience(timeout: Any) -> tuple[float | None, Exception]:
    """How long the caller chose to wait, and what it meets then. The default of five minutes is nobody's choice."""
    if isinstance(timeout, int | float):
        return timeout, TimeoutError()
    if not isinstance(timeout, aiohttp.ClientTimeout) or timeout == aiohttp.client.DEFAULT_TIMEOUT:
        return None, TimeoutError()
    if timeout.sock_read is not None:
        return timeout.sock_read, aiohttp.SocketTimeoutError("Timeout on reading data from socket")
    return timeout.total, TimeoutError()


async def _read(request: HttpRequest, response: Any, inflates: bool) -> HttpReply:
    """The response is left as if it hadn't been read."""
    reply = HttpReply(response.status, CIMultiDict(response.headers), reason=response.reason)
    if is_left_unread(request, reply.headers):
        reply.rest = Unread(response)
        return reply
    reply.body = await response.content.read()
    if reply.body:
        limit = max(len(reply.body), LARGEST_READ)
        response.content = aiohttp.StreamReader(_NO_CONNECTION, limit, loop=asyncio.get_running_loop())
        response.content.feed_data(reply.body)
        response.content.feed_eof()
    if inflates and "Content-Encoding" in reply.headers:
        del reply.headers["Content-Encoding"]
        reply.headers.popall("Content-Length", None)
    return reply


class _NoConnection:
    """Stands behind a body that is already in memory, so there is nothing to pause or to resume."""

    connected = True
    _reading_paused = False

    def pause_reading(self) -> None: ...

    def resume_reading(self, *_: object, **__: object) -> None: ...


_NO_CONNECTION: Any = _NoConnection()


async def _detoured(request: Any, handler: Handler, port: int) -> aiohttp.ClientResponse:
    """The response still names the address that was asked for."""
    url = request.url
    proxy = request.proxy
    request.url = url.with_scheme("http").with_host(_HOST).with_port(port)
    request.proxy = None
    try:
        return await handler(request)
    finally:  # a middleware above may send it again
        request.url = url
        request.proxy = proxy


async def _served(request: Any, handler: Handler, reply: HttpReply, whole: bool) -> aiohttp.ClientResponse:
    """aiohttp makes a response only from a connection, so a fault's reply is served once on loopback."""
    reply.headers["Connection"] = "close"
    answered = asyncio.Event()

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await reader.readuntil(b"\r\n\r\n")
            writer.write(as_bytes(reply, whole))
            await answered.wait()  # or a body that breaks off could do so before the head is handed over
            writer.write_eof()
            await reader.read()  # closing with the request unread would reset the connection
        except (OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            pass
        finally:
            writer.close()

    server = await asyncio.start_server(answer, _HOST, 0)
    try:
        return await _detoured(request, handler, server.sockets[0].getsockname()[1])
    finally:
        answered.set()
        server.close()
