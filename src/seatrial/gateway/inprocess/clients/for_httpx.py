"""httpx and httpx2, sync and async. The hook is in the real transport, so a mock or an app in process is left alone."""

import errno
from collections.abc import AsyncIterator, Iterator
from functools import wraps
from types import ModuleType
from typing import Any

from multidict import CIMultiDict

from seatrial.gateway.inprocess.hooks import SCHEME_HEADER
from seatrial.gateway.inprocess.replies import Unread, framed, is_left_unread, own_response
from seatrial.gateway.inprocess.routing import RequestRoute, route_for
from seatrial.worlds.http.messages import HttpReply, HttpRequest


def install(httpx: ModuleType) -> None:
    _hook_sync(httpx)
    _hook_async(httpx)


def _hook_sync(httpx: ModuleType) -> None:
    handle = httpx.HTTPTransport.handle_request

    @wraps(handle)
    def handle_request(transport: Any, request: Any) -> Any:
        route = route_for(request.method, str(request.url))
        if route is None:
            return handle(transport, request)
        ours = _as_ours(route, request, request.read())
        if (port := route.model_port(ours)) is not None:
            return handle(httpx.HTTPTransport(verify=False), _detoured(httpx, request, port))
        if not route.is_a_step(ours):
            return handle(transport, request)
        opened = []

        def send() -> HttpReply:
            opened.append(response := handle(transport, request))
            reply = _head_of(ours, response)
            if reply.rest is None:
                reply.body = b"".join(response.stream)
            return reply

        handed_over = None
        try:
            arrival = route.catch(ours, _timeout(request)).take_sync(send)
            handed_over = own_response(*arrival)
            return handed_over or _as_theirs(httpx, *arrival)
        finally:
            for response in opened:
                if response is not handed_over:
                    response.close()

    httpx.HTTPTransport.handle_request = handle_request


def _hook_async(httpx: ModuleType) -> None:
    handle = httpx.AsyncHTTPTransport.handle_async_request

    @wraps(handle)
    async def handle_async_request(transport: Any, request: Any) -> Any:
        route = route_for(request.method, str(request.url))
        if route is None:
            return await handle(transport, request)
        ours = _as_ours(route, request, await request.aread())
        if (port := route.model_port(ours)) is not None:
            return await handle(httpx.AsyncHTTPTransport(verify=False), _detoured(httpx, request, port))
        if not route.is_a_step(ours):
            return await handle(transport, request)
        opened = []

        async def send() -> HttpReply:
            opened.append(response := await handle(transport, request))
            reply = _head_of(ours, response)
            if reply.rest is None:
                reply.body = b"".join([chunk async for chunk in response.stream])
            return reply

        handed_over = None
        try:
            arrival = await route.catch(ours, _timeout(request)).take(send)
            handed_over = own_response(*arrival)
            return handed_over or _as_theirs(httpx, *arrival)
        finally:
            for response in opened:
                if response is not handed_over:
                    await response.aclose()

    httpx.AsyncHTTPTransport.handle_async_request = handle_async_request


def _timeout(request: Any) -> Any:
    return request.extensions.get("timeout", {}).get("read")


def _as_ours(route: RequestRoute, request: Any, body: bytes) -> HttpRequest:
    return HttpRequest(request.method, route.url, CIMultiDict(request.headers.multi_items()), body)


def _detoured(httpx: ModuleType, request: Any, port: int) -> Any:
    headers = request.headers.copy()
    headers[SCHEME_HEADER] = request.url.scheme
    headers["Connection"] = "close"  # its transport is thrown away
    url = request.url.copy_with(scheme="http", host="127.0.0.1", port=port)
    return httpx.Request(request.method, url, headers=headers, stream=request.stream, extensions=request.extensions)


def _head_of(request: HttpRequest, response: Any) -> HttpReply:
    headers = CIMultiDict((name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers.raw)
    rest = Unread(response) if is_left_unread(request, headers) else None
    return HttpReply(response.status_code, headers, rest=rest, reason=response.reason_phrase)


def _as_theirs(httpx: ModuleType, reply: HttpReply | None, ending: str) -> Any:
    if ending == "timeout":
        raise httpx.ReadTimeout("timed out")
    if ending == "reset":
        raise httpx.ReadError(f"[Errno {errno.ECONNRESET}] Connection reset by peer")
    if reply is None:
        raise httpx.RemoteProtocolError("Server disconnected without sending a response.")
    whole = ending == "whole"
    headers = [(name.encode("latin-1"), value.encode("latin-1")) for name, value in framed(reply, whole).items()]
    stream = httpx.ByteStream(reply.body) if whole else _broken_stream(httpx, reply.body)
    extensions = {"reason_phrase": reply.reason.encode()} if reply.reason else {}
    return httpx.Response(reply.status, headers=headers, stream=stream, extensions=extensions)


def _broken_stream(httpx: ModuleType, start: bytes) -> Any:
    error = httpx.RemoteProtocolError("peer closed connection without sending complete message body")

    class BrokenStream(httpx.SyncByteStream, httpx.AsyncByteStream):  # type: ignore[name-defined, misc]
        def __iter__(self) -> Iterator[bytes]:
            yield start
            raise error

        async def __aiter__(self) -> AsyncIterator[bytes]:
            yield start
            raise error

    return BrokenStream()
