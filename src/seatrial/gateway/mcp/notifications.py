"""A server's notifications, such as `list_changed`, streamed to the client for as long as its episode lasts."""

from collections.abc import Callable
from functools import partial
from typing import NoReturn

from aiohttp import web

from seatrial.core.errors import ToolError
from seatrial.core.values import to_json
from seatrial.gateway import replies
from seatrial.gateway.mcp.rpc import INVALID_PARAMS, META, RpcError
from seatrial.gateway.mcp.view import ServerView, without_envelope
from seatrial.gateway.served import Served
from seatrial.worlds.mcp.connection import Message

_UPDATED = "notifications/resources/updated"
_LOGGED = "notifications/message"
# Each with the name by which a stateless client asks for it.
_LIST_CHANGES = {
    f"notifications/{kind}/list_changed": f"{kind}ListChanged" for kind in ("tools", "resources", "prompts")
}


async def stream_all(request: web.Request, served: Served, view: ServerView) -> NoReturn:
    """For a client that shook hands. It opens this stream in its own time, so it is also sent what came before."""
    response = await replies.begin(request, replies.EVENT_STREAM, b": \n\n")
    heard = dict.fromkeys(view.heard_so_far(), 0)
    await _stream(response, served, view, heard, lambda each: each["method"] in (*_LIST_CHANGES, _UPDATED, _LOGGED), {})


async def stream_asked_for(
    request: web.Request, served: Served, view: ServerView, number: object, params: Message
) -> NoReturn:
    """For a stateless client's `subscriptions/listen`."""
    asked = params.get("notifications")
    if not isinstance(asked, dict) or not isinstance(asked.get("resourceSubscriptions", []), list):
        raise RpcError(INVALID_PARAMS, "`notifications` must be an object that says which are wanted.", 400)
    heard = view.heard_so_far()
    honoured: Message = {name: True for name in _LIST_CHANGES.values() if asked.get(name)}
    for uri in asked.get("resourceSubscriptions", ()):
        try:
            await served.in_episode(partial(view.relay, "resources/subscribe", {"uri": uri}))
        except (ToolError, RpcError):
            continue
        honoured.setdefault("resourceSubscriptions", []).append(uri)

    def is_wanted(notification: Message) -> bool:
        if notification["method"] == _UPDATED:
            return notification["params"]["uri"] in honoured.get("resourceSubscriptions", ())
        return _LIST_CHANGES.get(notification["method"]) in honoured

    meta = {f"{META}subscriptionId": number}
    first = {"method": "notifications/subscriptions/acknowledged", "params": {"notifications": honoured}}
    response = await replies.begin(request, replies.EVENT_STREAM, _event(first, meta))
    await _stream(response, served, view, heard, is_wanted, meta)


async def _stream(
    response: web.StreamResponse,
    served: Served,
    view: ServerView,
    heard: dict[str, int],
    is_wanted: Callable[[Message], bool],
    meta: Message,
) -> NoReturn:
    """It ends by EpisodeOver, or by ConnectionError once the client has left."""
    while True:
        for notification in filter(is_wanted, await served.in_episode(partial(view.news, heard))):
            await response.write(_event(notification, meta))


def _event(notification: Message, meta: Message) -> bytes:
    params = without_envelope(notification.get("params", {}))
    if meta:
        params["_meta"] = params.get("_meta", {}) | meta
    message = {"jsonrpc": "2.0", "method": notification["method"]} | ({"params": params} if params else {})
    return b"event: message\ndata: " + to_json(message) + b"\n\n"
