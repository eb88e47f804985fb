"""What each fault looks like on the wire. A kind declares its form, or else that follows from what it did."""

import math
from dataclasses import dataclass, replace
from html import escape
from http import HTTPStatus

from multidict import CIMultiDict

from seatrial.core.errors import ToolError
from seatrial.core.trace import Step
from seatrial.core.values import to_json
from seatrial.episode.tools.pipeline import ToolReply
from seatrial.faults.registry import KINDS, Ending
from seatrial.gateway.replies import JSON, retry_headers
from seatrial.worlds.http.messages import HttpReply
from seatrial.worlds.http.source import Transit

_FROM_A_GATEWAY = (502, 504)
_ABOUT_THE_BODY = ("Content-Length", "Content-Encoding", "ETag", "Content-MD5", "Digest", "Content-Digest")
_PAGE = "<html>\n<head><title>{title}</title></head>\n<body><h1>{title}</h1><p>{message}</p></body>\n</html>\n"
_NEVER_HAS_A_BODY = (204, 205, 304)


@dataclass(frozen=True, slots=True)
class WireReply:
    """After `wait` real seconds, send `reply` if there is one, and then end as `ending` says.

    With `cut`, the reply's `body` is only the start of what its headers promise.
    """

    reply: HttpReply | None
    ending: Ending = "whole"
    wait: float = 0.0  # infinite for a reply that never comes
    timed_out: bool = False  # the close stands for a silence, which would cost real time


def wire_form(step: Step, told: ToolReply, transit: Transit) -> WireReply:
    true_reply = transit.reply
    if step.fault is None:
        if true_reply is None and told.error is not None and not transit.unanswered:
            return WireReply(_error(told.error))  # a rule turned it down on its way
        return WireReply(true_reply, "whole" if true_reply else "close")

    deliver = told.fault and told.fault.deliver
    if deliver in ("hang", "drop"):
        return WireReply(None, "close", math.inf if deliver == "hang" else 0.0)
    kind = KINDS[step.fault]
    wait = told.delay if deliver == "late" else 0.0
    if told.error is not None:
        if deliver is None and kind.wire.ending in ("close", "reset"):
            return WireReply(None, kind.wire.ending, timed_out=kind.timed)
        return WireReply(_error(told.error, flagged=deliver != "unflagged"), wait=wait)
    if true_reply is not None and told.value == step.result:
        return WireReply(true_reply, wait=wait)
    if true_reply is not None and kind.wire.ending == "cut" and deliver is None:
        return _broken_off(true_reply)
    value = transit.abridger.restore(told.value)
    # With no true reply, something in front of the backend answered: a queue for a write, a cache for a read.
    reply = true_reply or HttpReply(200 if step.wrote is False else 202, CIMultiDict())
    return WireReply(_with_body(reply, value, kind.raw_body), wait=wait)


def _error(error: ToolError, flagged: bool = True) -> HttpReply:
    status = error.status if 400 <= error.status < 600 else 400
    headers = CIMultiDict(retry_headers(error.retry_after))
    if flagged and status in _FROM_A_GATEWAY:
        title = f"{status} {HTTPStatus(status).phrase}"
        page = _PAGE.format(title=title, message=escape(error.message))
        headers["Content-Type"] = "text/html; charset=utf-8"
        return HttpReply(status, headers, page.encode())
    if status == 401:
        headers["WWW-Authenticate"] = 'Bearer error="invalid_token"'
    headers["Content-Type"] = JSON
    # SDKs look for the message in one or the other of these places.
    body = {"error": {"message": error.message, "status": status}, "message": error.message}
    return HttpReply(status if flagged else 200, headers, to_json(body))


def _broken_off(reply: HttpReply) -> WireReply:
    if reply.rest is not None:
        return WireReply(reply, "cut")
    if not reply.body:  # there is nothing to break off but the head
        return WireReply(None, "close")
    headers = reply.headers.copy()
    headers["Content-Length"] = str(len(reply.body))
    return WireReply(replace(reply, headers=headers, body=reply.body[: len(reply.body) // 2]), "cut")


def _with_body(reply: HttpReply, value: object, raw: bool) -> HttpReply:
    headers = reply.headers.copy()
    for name in _ABOUT_THE_BODY:
        headers.popall(name, None)
    is_text = isinstance(value, str) and (raw or "json" not in headers.get("Content-Type", JSON))
    if not is_text and "json" not in headers.get("Content-Type", ""):
        headers["Content-Type"] = JSON
    body = str(value).encode() if is_text else to_json(value)
    return HttpReply(200 if body and reply.status in _NEVER_HAS_A_BODY else reply.status, headers, body)
