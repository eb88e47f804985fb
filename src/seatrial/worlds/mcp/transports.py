"""The ways to reach an MCP server, each ready for the official client to open."""

import os
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from seatrial.core.secrets import redact
from seatrial.worlds.mcp.connection import Connection

_LAST_WORDS = 1500  # bytes


@asynccontextmanager
async def over_stdio(
    argv: list[str], env: Mapping[str, str], folder: Path, where: str, timeout: float
) -> AsyncIterator[Connection]:
    from mcp import StdioServerParameters
    from mcp.client.stdio import stdio_client

    server = StdioServerParameters(command=argv[0], args=argv[1:], env={**os.environ, **env}, cwd=folder)
    with tempfile.TemporaryFile("a+", errors="replace") as log:

        def last_words() -> str:
            said = os.pread(log.fileno(), _LAST_WORDS * 10, max(0, log.seek(0, os.SEEK_END) - _LAST_WORDS * 10))
            text = redact(said.decode(errors="replace")).strip()  # masked before it is cut, so no key is halved
            return f"It printed:\n{text[-_LAST_WORDS:]}" if text else ""

        async with Connection(lambda: stdio_client(server, errlog=log), where, timeout, last_words) as connection:
            yield connection


def over_http(url: str, headers: dict[str, str], where: str, timeout: float) -> Connection:
    from mcp.client import streamable_http

    module: Any = streamable_http
    if not hasattr(module, "streamable_http_client"):  # before 1.24
        return Connection(lambda: module.streamablehttp_client(url, headers=headers), where, timeout)

    last_words = ""

    async def note(response: Any) -> None:  # version 2 of the client doesn't say which status it met
        nonlocal last_words
        if response.request.method == "POST":
            status = f"{response.status_code} {response.reason_phrase}"
            last_words = f"Its last answer was HTTP {status}." if response.is_error else ""

    @asynccontextmanager
    async def transport() -> AsyncIterator[Any]:
        library = getattr(module, "httpx2", None) or module.httpx
        async with (
            library.AsyncClient(
                headers=headers, timeout=None, follow_redirects=True, event_hooks={"response": [note]}
            ) as client,
            module.streamable_http_client(url, http_client=client) as streams,
        ):
            yield streams

    return Connection(transport, where, timeout, lambda: last_words)


def over_sse(url: str, headers: dict[str, str], where: str, timeout: float) -> Connection:
    from mcp.client.sse import sse_client

    return Connection(lambda: sse_client(url, headers=headers), where, timeout)
