"""An episode's tools over MCP's streamable HTTP. The address names the episode, so there are no sessions to keep."""

from base64 import b64decode
from contextlib import suppress
from functools import cache
from importlib.metadata import distributions
from typing import Any

from aiohttp import web

from seatrial.core.errors import ToolError
from seatrial.core.values import as_text
from seatrial.gateway import replies
from seatrial.gateway.replies import EVENT_STREAM, LARGEST_CALL, Refusal, json_reply
from seatrial.gateway.served import Served

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)

PARSE_ERROR, INVALID_REQUEST, NO_SUCH_METHOD, INVALID_PARAMS, INTERNAL_ERROR = -32700, -32600, -32601, -32602, -32603
HEADER_MISMATCH, UNSUPPORTED_VERSION = -32020, -32022

_META = "io.modelcontextprotocol/"
_CAPABILITIES = {"tools": {"listChanged": False}}
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}

Message = dict[str, Any]


class _RpcError(Exception):
    def __init__(self, code: int, message: str, status: int = 200, data: Any = None) -> None:
        self.error = {"code": code, "message": message} | ({} if data is None else {"data": data})
        self.status = status


class _NoMessage(Exception):
    """A fault stands in for the JSON-RPC reply: an HTTP error, or with none, a lost connection."""

    def __init__(self, error: ToolError | None) -> None:
        self.error = error


async def handle(request: web.Request, served: Served) -> web.StreamResponse:
    replies.expect(request, "POST")  # the protocol's way to say that there is no stream to GET or session to DELETE
    body = await replies.read(request, LARGEST_CALL)
    try:
        sent = replies.parse(body)
        replies.check_depth(sent)
    except Refusal as refusal:
        return json_reply(_failure(None, _RpcError(PARSE_ERROR, refusal.message)), 400)
    try:
        if isinstance(sent, list) and sent:  # 2025-03-26 has batches
            answers = [answer for each in sent if (answer := (await _answer(request, served, each))[0])]
            return json_reply(answers) if answers else web.Response(status=202)
        answer, status = await _answer(request, served, sent)
        return json_reply(answer, status) if answer else web.Response(status=status)
    except _NoMessage as instead:
        if instead.error is not None:
            return replies.error_reply(instead.error)
        await replies.begin(request, EVENT_STREAM, b": \n\n")  # as a server that dies has already begun its reply
        return replies.drop(request)


def refuse(refusal: Refusal) -> web.Response:
    return json_reply(_failure(None, _RpcError(INVALID_REQUEST, refusal.message)), refusal.status, refusal.headers)


async def _answer(request: web.Request, served: Served, sent: Any) -> tuple[Message | None, int]:
    if not isinstance(sent, dict) or sent.get("jsonrpc") != "2.0":
        return _failure(None, _RpcError(INVALID_REQUEST, "This is not a JSON-RPC 2.0 message.")), 400
    method, number = sent.get("method"), sent.get("id")
    if (isinstance(method, str) and "id" not in sent) or (method is None and sent.keys() & {"result", "error"}):
        return None, 202
    if not isinstance(method, str) or type(number) not in (int, str):
        return _failure(None, _RpcError(INVALID_REQUEST, "A request needs a `method` and an `id`.")), 400
    try:
        params = {} if sent.get("params") is None else sent["params"]
        if not isinstance(params, dict):
            raise _RpcError(INVALID_PARAMS, "`params` must be an object.")
        stateless = method != "initialize" and _is_stateless(request, method, params)
        result = await _result(served, method, params, stateless)
    except _RpcError as error:
        return _failure(number, error), error.status
    if stateless:
        result |= {"resultType": "complete", "_meta": {f"{_META}serverInfo": _about()}}
    return {"jsonrpc": "2.0", "id": number, "result": result}, 200


def _is_stateless(request: web.Request, method: str, params: Message) -> bool:
    meta, header = params.get("_meta"), request.headers.get("Mcp-Protocol-Version")
    asked = (meta.get(f"{_META}protocolVersion") if isinstance(meta, dict) else None) or header
    if asked is None or asked in HANDSHAKE_VERSIONS:
        return method == "server/discover"
    if asked not in STATELESS_VERSIONS:
        versions = {"supported": [*HANDSHAKE_VERSIONS, *STATELESS_VERSIONS], "requested": as_text(asked)}
        raise _RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version.", 400, versions)
    for name, value in (("Mcp-Protocol-Version", asked), ("Mcp-Method", method), ("Mcp-Name", params.get("name"))):
        if name in request.headers and value is not None and _decoded(request.headers[name]) != value:
            raise _RpcError(HEADER_MISMATCH, f"The {name} header doesn't match the body.", 400)
    return True


def _decoded(header: str) -> str:
    if header.startswith("=?base64?") and header.endswith("?="):
        with suppress(ValueError):
            return b64decode(header[9:-2]).decode()
    return header


async def _result(served: Served, method: str, params: Message, stateless: bool) -> Message:
    match method:
        case "initialize":
            asked = params.get("protocolVersion")
            agreed = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            return {"protocolVersion": agreed, "capabilities": _CAPABILITIES, "serverInfo": _about()}
        case "server/discover":
            return {"supportedVersions": STATELESS_VERSIONS, "capabilities": _CAPABILITIES, **_NOT_CACHED}
        case "ping":
            return {}
        case "tools/list":
            tools = served.live.env.tools
            listed = [{"name": t.name, "description": t.description, "inputSchema": t.parameters} for t in tools]
            return {"tools": listed, **(_NOT_CACHED if stateless else {})}
        case "tools/call":
            return await _call(served, params)
    raise _RpcError(NO_SUCH_METHOD, f"Method not found: {method}", 404 if stateless else 200)


async def _call(served: Served, params: Message) -> Message:
    name, args = params.get("name"), {} if params.get("arguments") is None else params["arguments"]
    if not isinstance(name, str) or not isinstance(args, dict):
        raise _RpcError(INVALID_PARAMS, "A call needs a tool's `name`, and its `arguments` as an object.")
    reply = await served.call(name, args)
    how, error = replies.delivery(reply, served), reply.error
    if await replies.is_lost(served, how, reply.delay):
        raise _NoMessage(None)
    if error is None:
        structured = {"structuredContent": reply.value} if isinstance(reply.value, dict) else {}
        return {"content": await _content(served, reply.value), "isError": False, **structured}
    if how == "http_status":
        raise _NoMessage(error)
    if how == "rpc_error":
        raise _RpcError(INTERNAL_ERROR, str(error.message), data=error.body())
    return {"content": await _content(served, error.body()), "isError": how != "unflagged"}


async def _content(served: Served, value: Any) -> list[Message]:
    texts = [as_text(value), *(f"[Notice] {notice}" for notice in await served.notices())]
    return [{"type": "text", "text": text} for text in texts]


def _failure(number: int | str | None, error: _RpcError) -> Message:
    return {"jsonrpc": "2.0", "id": number, "error": error.error}


@cache
def _about() -> Message:
    return {"name": "seatrial", "version": next((each.version for each in distributions(name="seatrial")), "0")}
