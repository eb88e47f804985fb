"""An episode's tools and its user, over plain HTTP."""

import json

from aiohttp import web

from seatrial.episode.tools.pipeline import ToolReply
from seatrial.faults.registry import KINDS
from seatrial.gateway import replies
from seatrial.gateway.replies import JSON, LARGEST_CALL, Refusal, json_reply
from seatrial.gateway.served import Served


async def tools(request: web.Request, served: Served, name: str) -> web.StreamResponse:
    if not name:
        replies.expect(request, "GET")
        return json_reply(served.live.env.tools)
    replies.expect(request, "POST")
    body = await replies.read(request, LARGEST_CALL)
    args = replies.parse(body) if body.strip() else {}
    replies.check_depth(args)

    reply = await served.call(name, args)
    how = replies.delivery(reply, served)
    if await replies.is_lost(served, how, reply.delay):
        return replies.drop(request)
    response = _response(reply, how)
    if notices := await served.notices():
        response.headers["Seatrial-Notices"] = json.dumps(notices)  # which escapes all that a header can't hold
    return response


def _response(reply: ToolReply, how: str) -> web.Response:
    if reply.error is not None:
        return json_reply(reply.error.body()) if how == "unflagged" else replies.error_reply(reply.error)
    if reply.fault is not None and KINDS[reply.fault.kind].raw_body:
        return web.Response(body=reply.value.encode(), content_type=JSON)
    return json_reply(reply.value)


async def user(request: web.Request, served: Served) -> web.StreamResponse:
    replies.expect(request, "POST")
    body = await replies.read(request, LARGEST_CALL)
    # curl and fetch don't label JSON unless they are told to.
    said = (
        replies.parse(body) if request.content_type == JSON or body.startswith(b"{") else body.decode(errors="replace")
    )
    text = said.get("text") if isinstance(said, dict) else said
    if not isinstance(text, str):
        raise Refusal(400, 'Send what the user is told, as {"text": "..."}.')
    return json_reply({"text": await served.say(text)})


def refuse(refusal: Refusal) -> web.Response:
    return json_reply({"error": refusal.message, "status": refusal.status}, refusal.status, refusal.headers)
