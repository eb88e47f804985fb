"""Requests and replies as they cross the wire, whichever server or client carries them, and their bodies as data."""

import zlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from email.parser import BytesParser
from email.policy import HTTP
from hashlib import blake2b
from io import BufferedRandom
from typing import Any
from urllib.parse import parse_qsl

import zstandard
from msgspec import DecodeError
from multidict import CIMultiDict
from yarl import URL

from seatrial.core.values import from_json

LARGEST_READ = 1 << 20  # a longer body is passed on, and only described in the trace
_LARGEST_INFLATED = 8 * LARGEST_READ
_LARGEST_CONVERSATION = 32 * LARGEST_READ
_DEEPEST = 100
_UNREADABLE = (ValueError, zlib.error, zstandard.ZstdError)


@dataclass(slots=True)
class HttpRequest:
    method: str
    url: URL  # the true address, as it was encoded
    headers: CIMultiDict[str]
    body: bytes = b""
    file: BufferedRandom | None = None  # in place of `body`, for a large one

    def data(self) -> Any:
        """The body as plain data."""
        if self.file is None:
            return decoded(self.body, self.headers)
        self.file.seek(0)
        digest = blake2b(digest_size=8)
        while chunk := self.file.read(LARGEST_READ):
            digest.update(chunk)
        return _described(self.file.tell(), media_type(self.headers), digest.hexdigest())

    def accept_only_what_can_be_read(self) -> None:
        """Brotli would hide the reply from the trace. Any other compression that the client offers stays."""
        offered = self.headers.get("Accept-Encoding", "").split(",")
        readable = [each.strip() for each in offered if each.partition(";")[0].strip() != "br"]
        if len(readable) < len(offered):
            self.headers["Accept-Encoding"] = ", ".join(readable) or "identity"

    def plain_body(self) -> bytes:
        """Decompressed, and whole even if it is as large as a long conversation with a model. Empty if it can't be."""
        body = self.body
        if self.file is not None:
            self.file.seek(0)
            body = self.file.read(_LARGEST_CONVERSATION) if self.file.peek(1)[:1] == b"{" else b""
        with suppress(*_UNREADABLE):
            return inflated(body, self.headers)
        return b""


@dataclass(slots=True)
class HttpReply:
    status: int
    headers: CIMultiDict[str]
    body: bytes = b""  # still compressed, if it came so
    rest: AsyncIterator[bytes] | None = None  # what follows `body`, for a stream or a large download
    reason: str | None = None

    def data(self) -> Any:
        """The body as plain data. With none, where the reply points, since that often holds a new record's id."""
        if self.rest is not None:
            length = self.headers.get("Content-Length")
            return f"({f'{length} bytes' if length else 'a stream'} of {media_type(self.headers)})"
        if not self.body and "Location" in self.headers:
            return {"location": self.headers["Location"].partition("?")[0]}
        return decoded(self.body, self.headers)


class NoReply(Exception):
    """The backend itself closed the connection without an answer."""


Send = Callable[[HttpRequest], Awaitable[HttpReply]]
"""Delivers a request to its backend, once. Raises NoReply, or WorldError if the backend can't be reached."""


def media_type(headers: CIMultiDict[str]) -> str:
    return headers.get("Content-Type", "").partition(";")[0].strip().lower() or "application/octet-stream"


def decoded(body: bytes, headers: CIMultiDict[str]) -> Any:
    """JSON or a form as its value, text as text, and anything else as a description. None for no body."""
    if not body:
        return None
    kind = media_type(headers)
    with suppress(*_UNREADABLE):
        body = inflated(body, headers)
        # Many clients send JSON under no type, or under curl's default, which is a form's.
        if "json" in kind or body.lstrip()[:1] in (b"{", b"["):
            with suppress(DecodeError, RecursionError):
                value = from_json(body.removeprefix(b"\xef\xbb\xbf"))
                if body.count(b"[") + body.count(b"{") < _DEEPEST or _is_shallow(value):
                    return value
        if kind == "application/x-www-form-urlencoded":
            return fields(body.decode())
        if kind == "multipart/form-data":
            return _parts(body, headers["Content-Type"])
        return body.decode()
    return _described(len(body), kind, blake2b(body, digest_size=8).hexdigest())


def inflated(body: bytes, headers: CIMultiDict[str]) -> bytes:
    """Raises ValueError, or the codec's own error, if it can't be."""
    encoding = headers.get("Content-Encoding", "identity").strip().lower()
    if encoding == "identity":
        return body
    if encoding in ("gzip", "x-gzip", "deflate"):
        plain = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, _LARGEST_INFLATED)
    elif encoding == "zstd":
        plain = zstandard.ZstdDecompressor().stream_reader(body).read(_LARGEST_INFLATED)
    else:
        raise ValueError(f"unknown encoding {encoding}")
    if len(plain) >= _LARGEST_INFLATED:
        raise ValueError("too large")
    return plain


def fields(text: str) -> dict[str, Any]:
    """A query or a form. A name that is repeated has a list."""
    values: dict[str, list[Any]] = {}
    for name, value in parse_qsl(text, keep_blank_values=True):
        values.setdefault(name, []).append(value)
    return _unboxed(values)


def _parts(body: bytes, content_type: str) -> dict[str, Any]:
    """The boundary is random, so the raw text would differ between two sendings of one form."""
    message = BytesParser(policy=HTTP).parsebytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    values: dict[str, list[Any]] = {}
    for part in message.iter_parts():
        content = part.get_payload(decode=True)
        value = decoded(content, CIMultiDict()) if isinstance(content, bytes) else None
        values.setdefault(str(part.get_param("name", "", "Content-Disposition")), []).append(value)
    return _unboxed(values)


def _unboxed(values: dict[str, list[Any]]) -> dict[str, Any]:
    return {name: each[0] if len(each) == 1 else each for name, each in values.items()}


def _described(size: int, kind: str, digest: str) -> str:
    return f"({size} bytes of {kind}, digest {digest})"


def _is_shallow(value: Any) -> bool:
    """What nests without end can't be stored."""
    level = [value]
    for _ in range(_DEEPEST):
        nested = (each.values() if type(each) is dict else each for each in level if type(each) in (dict, list))
        if not (level := [item for items in nested for item in items]):
            return True
    return False
