"""One connection to an MCP server, through the official client, version 1 or 2.

The client lives in a task of its own. When its transport fails it cancels the task that opened it, and version 1 may
never answer the calls in flight, so each of those races against that task and a deadline.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Any

from seatrial.core.errors import ToolError, WorldError
from seatrial.core.secrets import redact

Transport = Callable[[], AbstractAsyncContextManager[Any]]

_CLOSING_S = 6.0  # the client gives a stdio server two chances of 2 s to end
_SERVER_FAILED = (-32000, -32001, -32600, -32603, -32700, 32600, 408)  # the client's codes for a lost server too


def over_stdio(argv: list[str], env: dict[str, str], folder: Path, log: Any) -> Transport:
    from mcp import StdioServerParameters
    from mcp.client.stdio import stdio_client

    server = StdioServerParameters(command=argv[0], args=argv[1:], env=env, cwd=folder)
    return lambda: stdio_client(server, errlog=log)


def over_http(url: str, headers: dict[str, str]) -> Transport:
    from mcp.client import streamable_http

    module: Any = streamable_http
    if not hasattr(module, "streamable_http_client"):  # before 1.24
        return lambda: module.streamablehttp_client(url, headers=headers)

    @asynccontextmanager
    async def transport() -> AsyncIterator[Any]:
        library = getattr(module, "httpx2", None) or module.httpx
        async with (
            library.AsyncClient(headers=headers, timeout=None, follow_redirects=True) as client,
            module.streamable_http_client(url, http_client=client) as streams,
        ):
            yield streams

    return transport


class Connection:
    """Only `_holder` opens and closes the client, which can be used from `_ready` until `_closing`."""

    def __init__(self, transport: Transport, where: str, timeout: float, last_words: Callable[[], str] = str) -> None:
        self._transport = transport
        self._where = where
        self._timeout = timeout
        self._last_words = last_words
        self._client: Any = None
        self._ready = asyncio.Event()
        self._closing = asyncio.Event()

    async def __aenter__(self) -> "Connection":
        self._holder = asyncio.create_task(self._hold())
        try:
            await self._race(self._ready.wait(), "when connecting")
        except BaseException:
            self._holder.cancel()
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._closing.set()
        if not (await asyncio.wait([self._holder], timeout=min(self._timeout, _CLOSING_S)))[0]:
            self._holder.cancel()
            await asyncio.wait([self._holder], timeout=_CLOSING_S)

    async def list_tools(self) -> list[dict[str, Any]]:
        tools: list[dict[str, Any]] = []
        cursors = [None]
        while True:
            try:
                page = _on_the_wire(await self._race(self._client.list_tools(cursor=cursors[-1]), "listing its tools"))
            except ToolError as error:
                raise self._failure(f"wouldn't list its tools: {error}") from None
            tools += page["tools"]
            if page.get("nextCursor") in (*cursors, ""):
                return tools
            cursors.append(page["nextCursor"])

    async def call(self, tool: str, args: dict[str, Any]) -> dict[str, Any]:
        return _on_the_wire(await self._race(self._client.call_tool(tool, args), f"in a call of {tool}"))

    async def _hold(self) -> BaseException | None:
        import mcp

        try:
            async with AsyncExitStack() as stack:
                if hasattr(mcp, "Client"):
                    self._client = await stack.enter_async_context(mcp.Client(self._transport()))
                else:
                    streams = await stack.enter_async_context(self._transport())
                    self._client = await stack.enter_async_context(mcp.ClientSession(*streams[:2]))
                    await self._client.initialize()
                self._ready.set()
                await self._closing.wait()
        except Exception as error:
            return error
        return None

    async def _race(self, request: Awaitable[Any], when: str) -> Any:
        asking = asyncio.ensure_future(request)
        try:
            await asyncio.wait([asking, self._holder], timeout=self._timeout, return_when=asyncio.FIRST_COMPLETED)
            if not asking.done() and not self._holder.done():
                raise self._failure(f"gave no answer for {self._timeout:g} s {when}. If it is slow, raise `timeout`")
            if not asking.done() or asking.cancelled():
                cause = self._holder.result() if self._holder.done() and not self._holder.cancelled() else None
                raise self._failure(f"failed {when}: {_root_cause(cause)}")
            error = asking.exception()
            if error is None:
                return asking.result()
            refusal = getattr(error, "error", None)
            if refusal is None or refusal.code in _SERVER_FAILED:
                raise self._failure(f"failed {when}: {_root_cause(error)}")
            raise ToolError(refusal.message, status=400)
        finally:
            asking.cancel()

    def _failure(self, what: str) -> WorldError:
        said = self._last_words().strip()
        return WorldError(redact(f"the MCP server {self._where} {what}" + (f"\nIt printed:\n{said}" if said else "")))


def _on_the_wire(result: Any) -> dict[str, Any]:
    """Python's field names differ between the versions, and the wire's don't."""
    return dict(result.model_dump(mode="json", by_alias=True, exclude_none=True))


def _root_cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return "the connection closed" if error is None else str(error).partition("\n")[0] or type(error).__name__
