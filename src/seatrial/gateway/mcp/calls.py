"""A `tools/call` as a step. A server's reply goes back as it came, unless something on the way has changed it."""

from typing import Any

from seatrial.core.errors import ToolError
from seatrial.core.values import as_text, equal
from seatrial.gateway import replies
from seatrial.gateway.mcp.rpc import INTERNAL_ERROR, RpcError
from seatrial.gateway.served import Served
from seatrial.worlds.mcp.connection import Message, ServerRefusal
from seatrial.worlds.mcp.session import Original, originals


class NoMessage(Exception):
    """A fault stands in for the JSON-RPC reply: an HTTP error, or with none, a lost connection."""

    def __init__(self, error: ToolError | None) -> None:
        self.error = error


async def call_tool(served: Served, name: str, args: Message, output_schema: Message | None) -> Message:
    kept: list[Original] = []
    reply = await served.call(name, args, before=lambda: originals.set(kept))
    how = replies.delivery(reply, served)
    if await replies.is_lost(served, how, reply.delay):
        raise NoMessage(None)
    original = kept[0] if kept else None
    if reply.error is None:
        result = _success(reply.value, original, output_schema)
    else:
        result = _failure(reply.error, how, original)
    notices = [_text(f"[Notice] {notice}") for notice in await served.notices()]
    return result | {"content": [*result.get("content", ()), *notices]} if notices else result


def _success(value: Any, original: Original | None, output_schema: Message | None) -> Message:
    media = []
    if original is not None and original.error is None and isinstance(original.result, dict):
        if equal(original.value, value):
            return original.result
        media = [block for block in original.result.get("content", ()) if block.get("type") != "text"]
    parts = value if isinstance(value, list) and any(part in media for part in value) else [value]
    result = {"content": [part if part in media else _text(part) for part in parts], "isError": False}
    if _is_boxed(output_schema) and not (isinstance(value, dict) and "result" in value):
        return result | {"structuredContent": {"result": value}}
    return result | {"structuredContent": value} if isinstance(value, dict) and value not in media else result


def _failure(error: ToolError, how: str, original: Original | None) -> Message:
    # An agent's own `deliver` holds for real errors too, so the server's form stands only under the default.
    if original is not None and original.error is error and how in ("flagged", "late"):
        if isinstance(original.result, ServerRefusal):
            raise as_rpc_error(original.result)
        return original.result
    if how == "http_status":
        raise NoMessage(error)
    if how == "rpc_error":
        raise RpcError(INTERNAL_ERROR, str(error.message), data=error.body())
    return {"content": [_text(error.body())], "isError": how != "unflagged"}


def as_rpc_error(error: ToolError) -> RpcError:
    sent = error.rpc_error if isinstance(error, ServerRefusal) else {"code": INTERNAL_ERROR}
    return RpcError(sent["code"], error.message, data=sent.get("data"))


def _is_boxed(output_schema: Message | None) -> bool:
    """Servers put whatever isn't an object under `result`."""
    return output_schema is not None and list(output_schema.get("properties", ())) == ["result"]


def _text(value: Any) -> Message:
    return {"type": "text", "text": as_text(value)}
