"""The proxy's far side: it sends a request on as it came, and takes the reply as it comes."""

import asyncio
import base64
import os
import socket
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import IO
from urllib.request import getproxies, proxy_bypass

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from seatrial.core.errors import WorldError
from seatrial.gateway.backend.environment import BUNDLE_VARIABLES
from seatrial.gateway.backend.listener import read_head
from seatrial.worlds.http.addresses import is_loopback
from seatrial.worlds.http.messages import LARGEST_READ, HttpReply, HttpRequest, NoReply, media_type

_THIS_HOP_ONLY = {
    "connection", "expect", "keep-alive", "proxy-authenticate", "proxy-authorization", "proxy-connection", "te",
    "trailer", "transfer-encoding", "upgrade",
}  # fmt: skip
_NOT_OURS_TO_ADD = ("Accept", "Accept-Encoding", "Content-Type", "User-Agent")
_STREAMS = ("event-stream", "ndjson", "jsonl", "json-seq", "stream+json", "x-mixed-replace", "eventstream")
_CONNECT_S = 30
_LONGEST_HEADER = 1 << 16
# A body of unknown length is a stream once it pauses for this long. JSON is seldom one, and is worth waiting for.
_PAUSE_S = 0.05
_JSON_PAUSE_S = 1.0


class ForwardingClient:
    """One episode's connections to the hosts that its agent may reach.

    It never retries, follows a redirect, keeps a cookie or decompresses: each of those is the agent's own client's to
    do. A reply with a `rest` holds its connection until that is read, or until `aclose`.
    """

    def __init__(self) -> None:
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_S),  # the agent decides how long to wait
            auto_decompress=False,
            skip_auto_headers=_NOT_OURS_TO_ADD,
            max_line_size=_LONGEST_HEADER,
            max_field_size=_LONGEST_HEADER,
        )
        self._session._retry_connection = False  # or it would send a PUT again by itself, unseen

    async def send(self, request: HttpRequest, authority: Path | None = None) -> HttpReply:
        """`authority` is a file of certificates to trust, beside the usual ones."""
        url = request.url
        try:
            reply = await self._session.request(
                request.method,
                url,
                headers=request.headers,
                data=(request.body or None) if request.file is None else _chunks_of(request.file),
                allow_redirects=False,
                proxy=_users_proxy(url.scheme, url.host or ""),
                ssl=url.scheme == "https" and _client_context(authority, is_loopback(url.host)),
            )
        except aiohttp.ClientConnectorCertificateError as error:
            raise WorldError(
                f"Seatrial doesn't trust the certificate of {url.origin()} ({error.certificate_error}). "
                "Name the file of its authority in SSL_CERT_FILE, or under the source's `ca`"
            ) from None
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError) as error:
            reason = getattr(error, "strerror", None) or type(error).__name__
            raise WorldError(f"can't reach {url.origin()} ({reason}). Start it, or correct its address") from None
        except (aiohttp.ClientError, OSError):
            raise NoReply from None
        return await _taken(reply)

    async def aclose(self) -> None:
        await self._session.close()


def passed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict([(name, value) for name, value in headers.items() if name.lower() not in _THIS_HOP_ONLY])


async def connect(target: URL) -> socket.socket:
    """A bare connection, through the user's own proxy if they have one."""
    via = _users_proxy("https", target.host or "")
    first_hop = target if via is None else via
    connection = await asyncio.to_thread(socket.create_connection, (first_hop.host, first_hop.port or 443), _CONNECT_S)
    connection.setblocking(False)
    if via is not None:
        head = f"CONNECT {target.raw_authority} HTTP/1.1\r\nHost: {target.raw_authority}\r\n"
        if via.user:
            token = base64.b64encode(f"{via.user}:{via.password or ''}".encode()).decode()
            head += f"Proxy-Authorization: Basic {token}\r\n"
        await asyncio.get_running_loop().sock_sendall(connection, f"{head}\r\n".encode())
        if (await read_head(connection)).split(" ")[1:2] != ["200"]:
            connection.close()
            raise ConnectionRefusedError(f"the proxy refused a tunnel to {target.host}")
    return connection


async def _taken(reply: aiohttp.ClientResponse) -> HttpReply:
    """All of a short body, and only the start of a stream or a large one."""
    taken = HttpReply(reply.status, passed_on(reply.headers), reason=reply.reason)
    kind = media_type(taken.headers)
    length = reply.content_length
    body = bytearray()
    if not kind.endswith(_STREAMS) and (length or 0) <= LARGEST_READ:
        pause = None
        if length is None:
            pause = _JSON_PAUSE_S if "json" in kind else _PAUSE_S
        with suppress(TimeoutError, aiohttp.ClientError):  # a body that breaks off does so again in `rest`
            while len(body) <= LARGEST_READ and not reply.content.at_eof():
                body += reply.content.read_nowait() or await asyncio.wait_for(reply.content.readany(), pause)
    taken.body = bytes(body)
    if reply.content.at_eof():
        reply.release()
    else:
        taken.rest = _rest_of(reply)
    return taken


async def _rest_of(reply: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    async with reply:
        try:
            async for chunk in reply.content.iter_any():
                yield chunk
        except aiohttp.ClientError:
            raise NoReply from None


async def _chunks_of(file: IO[bytes]) -> AsyncIterator[bytes]:
    file.seek(0)
    while chunk := file.read(LARGEST_READ):
        yield chunk


def _users_proxy(scheme: str, host: str) -> URL | None:
    if is_loopback(host) or proxy_bypass(host) or not (address := getproxies().get(scheme)):
        return None
    return URL(address if "://" in address else f"http://{address}")


@cache
def _client_context(authority: Path | None, on_loopback: bool) -> ssl.SSLContext | bool:
    """A server on loopback has nobody between it and us, and nearly always signed its own certificate."""
    if on_loopback and authority is None:
        return False
    context = ssl.create_default_context()
    for file in (authority, *map(os.environ.get, (*BUNDLE_VARIABLES, "NODE_EXTRA_CA_CERTS"))):
        if file and Path(file).is_file():
            context.load_verify_locations(file)
    return context
