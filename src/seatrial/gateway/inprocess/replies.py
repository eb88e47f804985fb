"""Replies between a client's form and ours: which are left unread, and how one is written as bytes."""

import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from http.client import responses
from typing import Any

from multidict import CIMultiDict

from seatrial.worlds.http.messages import LARGEST_READ, HttpReply, HttpRequest, media_type

_WHOLE_DOCUMENTS = ("/json", "+json", "xml", "amz-json-1.0", "amz-json-1.1")
_FEEDS = re.compile(r"watch|stream|follow|feed|events|subscribe", re.IGNORECASE)


@dataclass(frozen=True)
class Unread(AsyncIterator[bytes]):
    """The `rest` of a stream or a large download, which stays in the client's own response for its caller to read."""

    response: Any

    async def __anext__(self) -> bytes:
        raise StopAsyncIteration


def is_left_unread(request: HttpRequest, headers: CIMultiDict[str]) -> bool:
    """Reading a stream to its end would hold its caller up, perhaps for ever."""
    kind = media_type(headers)
    length = headers.get("Content-Length", "")
    if length.isdigit():
        return int(length) > LARGEST_READ
    if kind.endswith(_WHOLE_DOCUMENTS):
        return "stream" in kind or (request.method == "GET" and _FEEDS.search(request.url.raw_path_qs) is not None)
    return "Transfer-Encoding" in headers or kind.endswith(("stream", "ndjson", "jsonl"))


def own_response(reply: HttpReply | None, ending: str) -> Any:
    """The client's own response, if that is still to be handed over as it is."""
    return reply.rest.response if reply is not None and isinstance(reply.rest, Unread) and ending == "whole" else None


def framed(reply: HttpReply, whole: bool) -> CIMultiDict[str]:
    """Its headers, with a length that is true, or that promises more than a body which breaks off."""
    headers = reply.headers.copy()
    headers.popall("Transfer-Encoding", None)
    headers.setdefault("Content-Length", str(len(reply.body) + (not whole)))
    return headers


def as_bytes(reply: HttpReply, whole: bool) -> bytes:
    lines = [f"HTTP/1.1 {reply.status} {reply.reason or responses.get(reply.status, '')}"]
    lines += (f"{name}: {value}" for name, value in framed(reply, whole).items())
    return "\r\n".join([*lines, "", ""]).encode("latin-1", "replace") + reply.body
