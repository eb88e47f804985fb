"""Reading requests and writing replies, whole or broken on purpose."""

import math
from collections.abc import Mapping
from typing import Any

from aiohttp import web
from msgspec import DecodeError

from seatrial.core.errors import ToolError
from seatrial.core.values import from_json, to_json
from seatrial.episode.tools.pipeline import ToolReply
from seatrial.gateway.served import Served

JSON = "application/json"
EVENT_STREAM = "text/event-stream"
LARGEST_CALL = 4 << 20
LARGEST_MODEL_REQUEST = 32 << 20
_DEEPEST = 100


class Refusal(Exception):
    """A request that isn't one. It reaches neither the world nor the trace."""

    def __init__(self, status: int, message: str, allow: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        self.headers = {} if allow is None else {"Allow": allow}


def expect(request: web.Request, method: str) -> None:
    if request.method != method:
        raise Refusal(405, f"This address takes {method}, not {request.method}.", allow=method)


async def next_chunk(request: web.BaseRequest) -> bytes:
    """Empty at the body's end. Raises ConnectionError if the client left before that, as one that is cancelled does."""
    try:
        return await request.content.readany()
    except RuntimeError as error:  # aiohttp's word for a connection that had closed before anything read from it
        raise ConnectionError(error) from None


async def read(request: web.Request, largest: int) -> bytes:
    body = bytearray()
    try:
        while max(len(body), request.content_length or 0) <= largest:
            if not (chunk := await next_chunk(request)):
                return bytes(body)
            body += chunk
    except web.RequestPayloadError:
        raise Refusal(400, "The body doesn't match its length or encoding.") from None
    raise Refusal(413, f"The request is larger than {largest >> 20} MiB.")


def parse(body: bytes) -> Any:
    try:
        value = from_json(body.removeprefix(b"\xef\xbb\xbf"))
    except (DecodeError, UnicodeError, RecursionError) as error:
        raise Refusal(400, f"The body is not valid JSON: {error}") from None
    return value


def check_depth(value: Any) -> None:
    """Arguments are stored, and what nests without end can't be."""
    level = [value]
    for _ in range(_DEEPEST):
        nested = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [item for items in nested for item in items]):
            return
    raise Refusal(400, f"The JSON nests more than {_DEEPEST} levels deep.")


def json_reply(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(body=to_json(value), status=status, headers=headers, content_type=JSON)


def error_reply(error: ToolError) -> web.Response:
    status = error.status if 400 <= error.status < 600 else 400
    return json_reply(error.body(), status, retry_headers(error.retry_after))


def retry_headers(seconds: float | None) -> dict[str, str]:
    if seconds is None or not 0 <= seconds < math.inf:
        return {}
    return {"Retry-After": str(math.ceil(seconds)), "Retry-After-Ms": str(math.ceil(seconds * 1000))}


def delivery(reply: ToolReply, served: Served) -> str:
    return (reply.fault and reply.fault.deliver) or served.errors


async def is_lost(served: Served, how: str | None, delay: float) -> bool:
    """Spends the real time that a delivery takes, and says whether the reply then never comes."""
    if how == "late":
        await served.stall(delay)
    elif how == "hang":
        await served.stall()
    return how in ("hang", "drop")


async def begin(request: web.BaseRequest, content_type: str, start: bytes = b"") -> web.StreamResponse:
    """A reply whose length isn't said, so that it can go on, end early or break off."""
    response = web.StreamResponse(headers={"Content-Type": content_type, "Cache-Control": "no-cache"})
    await response.prepare(request)
    if start:
        await response.write(start)
    return response


def drop(request: web.BaseRequest) -> web.StreamResponse:
    """Closes the connection after what has been written so far. The reply that this returns goes nowhere."""
    if request.transport is not None:
        request.transport.close()
    return web.Response()
