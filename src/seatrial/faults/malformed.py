"""The call succeeds, and the reply is visibly wrong."""

import functools
from typing import Annotated, Any

from pydantic import Field

from seatrial.core.secrets import cut_outside_secrets, redact
from seatrial.core.values import to_json
from seatrial.faults.registry import FaultCall, WireForm, register

_malformed = functools.partial(register, family="malformed", alters_result=True, garbles=True)


@_malformed(raw_body=True, wire=WireForm("cut"), phrase="the reply to {} is broken JSON")
def malformed(call: FaultCall) -> Any:
    """JSON that breaks off part-way."""
    # No proper prefix of an object or array parses. A prefix of a number would, so scalars are wrapped.
    text = to_json(call.result if isinstance(call.result, dict | list) else {"result": call.result}).decode()
    return cut_outside_secrets(text, max(1, int(len(text) * call.rng.uniform(0.3, 0.8))))


@_malformed(raw_body=True, phrase="the reply to {} is empty")
def empty(call: FaultCall) -> Any:
    """An empty body, as opposed to a valid empty list."""
    return ""


@_malformed(phrase="the reply to {} is incomplete")
def partial(call: FaultCall) -> Any:
    """The first half of the result, marked as incomplete."""
    data = call.result
    if isinstance(data, dict):
        data = dict(list(data.items())[: len(data) // 2])
    elif isinstance(data, str):
        data = cut_outside_secrets(data, len(data) // 2)
    else:
        data = data[: len(data) // 2] if isinstance(data, list) else None
    warning = "The response is incomplete: a backend did not answer in time."
    return {"incomplete": True, "warning": warning, "data": data}


@_malformed(phrase="the reply to {} has the wrong type")
def wrong_type(call: FaultCall) -> Any:
    """The result as a buggy serialiser sends it: text for data, or a buffer for text."""
    if isinstance(call.result, str):
        return {"type": "Buffer", "data": list(redact(call.result).encode()[:256])}  # no mask finds it as numbers
    return ",".join(["[object Object]"] * (max(1, len(call.result)) if isinstance(call.result, list) else 1))


@_malformed(phrase="{} answers 200 with an error in the body")
def error_in_body(call: FaultCall, message: str = "The backend failed while preparing the response.") -> Any:
    """Status 200, with an error for a body."""
    return {"ok": False, "error": {"code": "backend_error", "message": message}}


@_malformed(costly=True, phrase="the reply to {} is buried in debug output")
def oversized(call: FaultCall, kilobytes: Annotated[int, Field(ge=1, le=20_000)] = 200) -> Any:
    """The result, buried in debug output."""
    page = "".join(
        f"DEBUG pool={call.rng.randrange(8)} span={call.rng.getrandbits(48):012x} fetched page {number} from replica\n"
        for number in range(16)
    )
    size = kilobytes * 1000
    return {"data": call.result, "debug": (page * (size // len(page) + 1))[:size]}
