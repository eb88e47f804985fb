"""MCP's streamable HTTP. The address names the episode, so there are no sessions to keep."""

from base64 import b64decode
from contextlib import suppress
from functools import cache, partial
from importlib.metadata import distributions
from typing import Any

from aiohttp import web

from seatrial.core.errors import ToolError
from seatrial.core.values import as_text
from seatrial.gateway import replies
from seatrial.gateway.mcp import notifications
from seatrial.gateway.mcp.calls import NoMessage, as_rpc_error, call_tool
from seatrial.gateway.mcp.rpc import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    INVALID_REQUEST,
    META,
    NO_SUCH_METHOD,
    PARSE_ERROR,
    UNSUPPORTED_VERSION,
    RpcError,
)
from seatrial.gateway.mcp.view import LISTS, RELAYED, ServerView, without_envelope
from seatrial.gateway.replies import EVENT_STREAM, LARGEST_CALL, Refusal, json_reply
from seatrial.gateway.served import Served
from seatrial.worlds.mcp.connection import Message

HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
STATELESS_VERSIONS = ("2026-07-28",)

_CACHEABLE = ("server/discover", "tools/list", "resources/read", *LISTS)
_SESSION = {"Mcp-Session-Id": "episode"}  # some clients listen for notifications only if they are given one
_NOT_CACHED = {"ttlMs": 0, "cacheScope": "private"}


async def handle(request: web.Request, served: Served, server: str | None) -> web.StreamResponse:
    """With a `server`, the address is that one's alone."""
    view = ServerView(served.live, server)
    if server is not None and not view.sessions:
        raise Refusal(404, "The world has no MCP server of this name.")
    if request.method == "GET" and view.sessions:
        await notifications.stream_all(request, served, view)
    replies.expect(request, "POST")  # the protocol's way to say that there is no stream to GET or session to DELETE
    body = await replies.read(request, LARGEST_CALL)
    try:
        sent = replies.parse(body)
        replies.check_depth(sent)
    except Refusal as refusal:
        return json_reply(RpcError(PARSE_ERROR, refusal.message).reply(None), 400)
    try:
        if isinstance(sent, list) and sent:  # 2025-03-26 has batches
            answers = [answer for each in sent if (answer := (await _answer(request, served, view, each))[0])]
            return json_reply(answers) if answers else web.Response(status=202)
        answer, status = await _answer(request, served, view, sent)
        headers = _SESSION if view.sessions and status == 200 and sent["method"] == "initialize" else None
        return json_reply(answer, status, headers) if answer else web.Response(status=status)
    except NoMessage as instead:
        if instead.error is not None:
            return replies.error_reply(instead.error)
        await replies.begin(request, EVENT_STREAM, b": \n\n")  # as a server that dies has already begun its reply
        return replies.drop(request)


def refuse(refusal: Refusal) -> web.Response:
    return json_reply(RpcError(INVALID_REQUEST, refusal.message).reply(None), refusal.status, refusal.headers)


async def _answer(request: web.Request, served: Served, view: ServerView, sent: Any) -> tuple[Message | None, int]:
    if not isinstance(sent, dict) or sent.get("jsonrpc") != "2.0":
        return RpcError(INVALID_REQUEST, "This is not a JSON-RPC 2.0 message.").reply(None), 400
    method = sent.get("method")
    number = sent.get("id")
    if (isinstance(method, str) and "id" not in sent) or (method is None and sent.keys() & {"result", "error"}):
        return None, 202
    if not isinstance(method, str) or type(number) not in (int, str):
        return RpcError(INVALID_REQUEST, "A request needs a `method` and an `id`.").reply(None), 400
    stateless = False
    try:
        params = {} if sent.get("params") is None else sent["params"]
        if not isinstance(params, dict):
            raise RpcError(INVALID_PARAMS, "`params` must be an object.")
        stateless = method != "initialize" and _is_stateless(request, method, params)
        if stateless and method == "subscriptions/listen" and view.sessions:
            await notifications.stream_asked_for(request, served, view, number, params)
        result = without_envelope(await _result(served, view, method, params))
    except RpcError as error:
        is_unknown = stateless and method != "tools/call" and error.error["code"] == NO_SUCH_METHOD
        return error.reply(number), 404 if is_unknown else error.status
    if stateless:
        meta = result.get("_meta", {}) | {f"{META}serverInfo": view.info or _about()}
        result |= {"resultType": "complete", "_meta": meta} | (_NOT_CACHED if method in _CACHEABLE else {})
    return {"jsonrpc": "2.0", "id": number, "result": result}, 200


def _is_stateless(request: web.Request, method: str, params: Message) -> bool:
    meta = params.get("_meta")
    header = request.headers.get("Mcp-Protocol-Version")
    asked = (meta.get(f"{META}protocolVersion") if isinstance(meta, dict) else None) or header
    if asked is None or asked in HANDSHAKE_VERSIONS:
        return method == "server/discover"
    if asked not in STATELESS_VERSIONS:
        versions = {"supported": [*HANDSHAKE_VERSIONS, *STATELESS_VERSIONS], "requested": as_text(asked)}
        raise RpcError(UNSUPPORTED_VERSION, "Unsupported protocol version.", 400, versions)
    for name, value in (("Mcp-Protocol-Version", asked), ("Mcp-Method", method), ("Mcp-Name", params.get("name"))):
        if name in request.headers and value is not None and _decoded(request.headers[name]) != value:
            raise RpcError(HEADER_MISMATCH, f"The {name} header doesn't match the body.", 400)
    return True


def _decoded(header: str) -> str:
    if header.startswith("=?base64?") and header.endswith("?="):
        with suppress(ValueError):
            return b64decode(header[9:-2]).decode()
    return header


async def _result(served: Served, view: ServerView, method: str, params: Message) -> Message:
    match method:
        case "initialize":
            asked = params.get("protocolVersion")
            agreed = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
            return {"protocolVersion": agreed, "serverInfo": view.info or _about(), **view.about()}
        case "server/discover":
            return {"supportedVersions": STATELESS_VERSIONS, **view.about()}
        case "ping":
            return {}
        case "tools/list":
            if view.sessions:
                await served.in_episode(view.read_tools)
            return {"tools": [each.listed for each in view.tools().values()]}
        case "tools/call":
            return await _call(served, view, params)
        case _ if method in RELAYED:
            try:
                return await served.in_episode(partial(view.relay, method, params))
            except ToolError as error:
                raise as_rpc_error(error) from None
    raise RpcError(NO_SUCH_METHOD, f"Method not found: {method}")


async def _call(served: Served, view: ServerView, params: Message) -> Message:
    name = params.get("name")
    args = {} if params.get("arguments") is None else params["arguments"]
    if not isinstance(name, str) or not isinstance(args, dict):
        raise RpcError(INVALID_PARAMS, "A call needs a tool's `name`, and its `arguments` as an object.")
    tool = view.tools().get(name)
    if tool is None:
        return await call_tool(served, view.called(name), args, None)
    return await call_tool(served, tool.called, args, tool.listed.get("outputSchema"))


@cache
def _about() -> Message:
    return {"name": "seatrial", "version": next((each.version for each in distributions(name="seatrial")), "0")}
