"""What urllib and urllib3 share. Both read replies with http.client, so its own parser reads a fault's bytes."""

import errno
from collections.abc import Callable
from http.client import HTTPConnection, HTTPResponse, IncompleteRead, RemoteDisconnected
from io import BytesIO
from types import SimpleNamespace
from typing import Any

from multidict import CIMultiDict

from seatrial.gateway.inprocess.hooks import SCHEME_HEADER
from seatrial.gateway.inprocess.replies import Unread, as_bytes, is_left_unread, own_response
from seatrial.gateway.inprocess.routing import RequestRoute
from seatrial.worlds.http.messages import HttpReply, HttpRequest

_SET_AFRESH = ("content-length", "transfer-encoding", "expect", "connection")


def as_ours(route: RequestRoute, method: str, headers: Any, body: Any, encoding: str) -> HttpRequest:
    """`body` is anything that http.client can send. Text is sent in the client's `encoding`."""
    if hasattr(body, "read"):
        body = body.read()
    parts = [body] if isinstance(body, str | bytes | bytearray | memoryview) else body or ()
    content = b"".join(part.encode(encoding) if isinstance(part, str) else part for part in parts)
    named = CIMultiDict((_text(name), _text(value)) for name, value in (headers or {}).items())
    return HttpRequest(method, route.url, named, content)


def response_to(
    route: RequestRoute, request: HttpRequest, timeout: Any, send: Callable[[], HTTPResponse]
) -> HTTPResponse | None:
    """None if the request turns out to be none of Seatrial's business. Raises what a socket would."""
    seconds = timeout if isinstance(timeout, int | float) else None
    if (port := route.model_port(request)) is not None:
        return _detoured(request, port, seconds)
    if not route.is_a_step(request):
        return None
    opened = []

    def send_and_read() -> HttpReply:
        opened.append(send())
        return _read(request, opened[-1])

    handed_over = None
    try:
        arrival = route.catch(request, seconds).take_sync(send_and_read)
        handed_over = own_response(*arrival)
        return handed_over or _as_theirs(request.method, *arrival)
    finally:
        for response in opened:
            if response is not handed_over:
                response.close()


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


def _detoured(request: HttpRequest, port: int, timeout: float | None) -> HTTPResponse:
    url = request.url
    headers = {name: value for name, value in request.headers.items() if name.lower() not in _SET_AFRESH}
    if "Host" not in request.headers:
        headers["Host"] = url.host_port_subcomponent or ""
    headers |= {SCHEME_HEADER: url.scheme, "Connection": "close"}  # the response then owns the socket
    connection = HTTPConnection("127.0.0.1", port, timeout=timeout)
    connection.request(request.method, url.raw_path_qs, request.body, headers)
    response = connection.getresponse()
    if connection.sock is not None:
        connection.sock.close()  # it stays open until the response is closed too
    return response


def _read(request: HttpRequest, response: HTTPResponse) -> HttpReply:
    reply = HttpReply(response.status, CIMultiDict(response.headers.items()), reason=response.reason)
    if is_left_unread(request, reply.headers):
        reply.rest = Unread(response)
        return reply
    try:
        reply.body = response.read()
    except IncompleteRead as error:  # the caller is to meet that as it reads
        reply.body = error.partial
        reply.headers.setdefault("Content-Length", str(len(error.partial) + 1))
    return reply


def _as_theirs(method: str, reply: HttpReply | None, ending: str) -> HTTPResponse:
    if ending == "timeout":
        raise TimeoutError("timed out")
    if ending == "reset":
        raise ConnectionResetError(errno.ECONNRESET, "Connection reset by peer")
    if reply is None:
        raise RemoteDisconnected("Remote end closed connection without response")
    sent = BytesIO(as_bytes(reply, whole=ending == "whole"))
    response = HTTPResponse(SimpleNamespace(makefile=lambda _: sent), method=method)  # type: ignore[arg-type]
    response.begin()
    return response
