"""One connection to an MCP server, through the official client, version 1 or 2.

The client lives in a task of its own. When its transport fails it cancels the task that opened it, and version 1 may
never answer the calls in flight, so each of those races against that task and a deadline.
"""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from functools import partial
from typing import Any

from pydantic import RootModel

from seatrial.core.errors import ToolError, WorldError
from seatrial.core.secrets import redact

Message = dict[str, Any]
Transport = Callable[[], AbstractAsyncContextManager[Any]]

_CLOSING_S = 6.0  # the client gives a stdio server two chances of 2 s to end
_RESEND_S = 0.05
_LISTS = ("tools", "resources", "prompts")
_HEADER_MISMATCH = -32020
_LOST = ("ConnectionClosedError", "SessionNotFoundError", "RequestTimeoutError")
_CLIENTS_OWN = re.compile(
    r"-32000 Connection closed$|-?32600 (Session terminated$|Unexpected content type: )"
    r"|-32603 Server returned an error response$|-32700 Failed to parse (JSON response|SSE message): "
)


class ServerRefusal(ToolError):
    """The server's own JSON-RPC error, as when a tool throws. `rpc_error` is just as it was sent."""

    def __init__(self, rpc_error: Message) -> None:
        super().__init__(rpc_error["message"], status=400)
        self.rpc_error = rpc_error


class Connection:
    """Only `_holder` opens and closes the client, which can be used from `_ready` until `_closing`.

    Results come back as the server sent them. Whether one fits its tool's output schema is for the agent to find.
    """

    def __init__(self, transport: Transport, where: str, timeout: float, last_words: Callable[[], str] = str) -> None:
        self.about: Message = {}  # its `serverInfo`, `capabilities` and `instructions`
        self.on_notification: Callable[[Message], None] = lambda _: None
        self._transport = transport
        self._where = where
        self._timeout = timeout
        self._last_words = last_words
        self._client: Any = None
        self._session: Any = None
        self._stateless = False  # it speaks 2026-07-28 or later, and sends only the notifications that are asked for
        self._subscriptions: list[asyncio.Task[None]] = []
        self._ready = asyncio.Event()
        self._closing = asyncio.Event()

    async def __aenter__(self) -> "Connection":
        self._holder = asyncio.create_task(self._hold())
        try:
            await self._race(self._ready.wait(), "when connecting")
            if self._stateless:
                self.about["capabilities"].pop("logging", None)  # its level can't be set for a whole connection
                await self._subscribe(**{f"{kind}_list_changed": True for kind in _LISTS if self.announces(kind)})
        except BaseException:
            self._holder.cancel()
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        for subscription in self._subscriptions:
            subscription.cancel()
        await asyncio.gather(*self._subscriptions, return_exceptions=True)
        self._closing.set()
        if not (await asyncio.wait([self._holder], timeout=min(self._timeout, _CLOSING_S)))[0]:
            self._holder.cancel()
            await asyncio.wait([self._holder], timeout=_CLOSING_S)

    def announces(self, kind: str) -> bool:
        """Whether it says that its list of tools, resources or prompts can change."""
        return bool(self.about["capabilities"].get(kind, {}).get("listChanged"))

    async def list_tools(self) -> list[Message]:
        try:
            return await self.list_all("tools/list", "tools")
        except ServerRefusal as error:
            if "tools" not in self.about["capabilities"]:  # it has only resources or prompts
                return []
            raise self._failure(f"wouldn't list its tools: {error}") from None

    async def list_all(self, method: str, key: str) -> list[Message]:
        found: list[Message] = []
        cursors = [None]
        while True:
            params: Message = {} if cursors[-1] is None else {"cursor": cursors[-1]}
            page = await self._race(self._send(method, params), f"listing its {key}")
            found += page[key]
            if page.get("nextCursor") in (*cursors, ""):
                return found
            cursors.append(page["nextCursor"])

    async def call(self, tool: str, args: Message) -> Message:
        send = partial(self._send, "tools/call", {"name": tool, "arguments": args})
        when = f"in a call of {tool}"
        try:
            result: Message = await self._race(send(), when)
        except ServerRefusal as error:
            if not (self._stateless and error.rpc_error["code"] == _HEADER_MISMATCH):
                raise
            await self._race(self._client.list_tools(), when)  # the client learns which arguments go in headers too
            result = await self._race(send(), when)
        return result

    async def request(self, method: str, params: Message) -> Message:
        if self._stateless and method in ("resources/subscribe", "resources/unsubscribe"):
            if method == "resources/subscribe":
                await self._subscribe(resource_subscriptions=[params.get("uri")])
            return {}
        result: Message = await self._race(self._send(method, params), f"at {method}")
        return result

    async def _send(self, method: str, params: Message) -> Message:
        from mcp.types import Request

        request = Request[Message, str](method=method, params=params)
        result: Message = (await self._session.send_request(request, RootModel[Message])).root
        if result.get("resultType") != "input_required":
            return result
        if result.get("inputRequests"):
            raise ToolError("The server asked its client for more input, which Seatrial doesn't pass on.")
        await asyncio.sleep(_RESEND_S)  # it isn't done yet
        return await self._send(method, params | {"requestState": result.get("requestState")})

    async def _subscribe(self, **wanted: Any) -> None:
        acknowledged = asyncio.Event()

        async def listen() -> None:
            try:
                async with self._client.listen(**wanted) as events:
                    acknowledged.set()
                    async for _ in events:  # each also reaches `_hear`
                        pass
            finally:
                acknowledged.set()  # a server that refuses still has its tools

        if wanted:
            self._subscriptions.append(asyncio.create_task(listen()))
            await self._race(acknowledged.wait(), "when asked for its notifications")

    async def _hold(self) -> BaseException | None:
        import mcp

        try:
            async with AsyncExitStack() as stack:
                if hasattr(mcp, "Client"):
                    client = await stack.enter_async_context(mcp.Client(self._transport(), message_handler=self._hear))
                    self._client = client
                    self._session = client.session
                    self._stateless = client.protocol_version >= "2026"
                    self.about = _about(client.server_info, client.server_capabilities, client.instructions)
                else:
                    streams = await stack.enter_async_context(self._transport())
                    session = mcp.ClientSession(streams[0], streams[1], message_handler=self._hear)
                    self._session = await stack.enter_async_context(session)
                    self.about = _on_the_wire(await self._session.initialize())
                self._ready.set()
                await self._closing.wait()
        except Exception as error:
            return error
        return None

    async def _hear(self, message: Any) -> None:
        """It is also handed the server's requests, and the transport's errors."""
        if hasattr(message, "model_dump"):
            self.on_notification(_on_the_wire(message))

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
            if error is None or isinstance(error, ToolError):
                return asking.result()
            if (refusal := _servers_own(error)) is None:
                raise self._failure(f"failed {when}: {_root_cause(error)}")
            raise ServerRefusal(refusal)
        finally:
            asking.cancel()

    def _failure(self, what: str) -> WorldError:
        return WorldError(redact(f"the MCP server {self._where} {what}\n{self._last_words()}".strip()))


def _servers_own(error: Any) -> Message | None:
    """The client reports a lost server with the very codes that a tool throws, so only its words tell them apart."""
    refusal = getattr(error, "error", None)
    if refusal is None or type(error).__name__ in _LOST or _CLIENTS_OWN.match(f"{refusal.code} {refusal.message}"):
        return None
    return _on_the_wire(refusal)


def _about(info: Any, capabilities: Any, instructions: str | None) -> Message:
    return {
        "serverInfo": None if info is None else _on_the_wire(info),
        "capabilities": _on_the_wire(capabilities),
        "instructions": instructions,
    }


def _on_the_wire(result: Any) -> dict[str, Any]:
    """Python's field names differ between the versions, and the wire's don't."""
    return dict(result.model_dump(mode="json", by_alias=True, exclude_none=True))


def _root_cause(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return "the connection closed" if error is None else str(error).partition("\n")[0] or type(error).__name__
