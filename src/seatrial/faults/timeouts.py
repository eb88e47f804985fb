"""The reply is late, or never comes."""

from typing import Any

from seatrial.core.errors import ToolError
from seatrial.core.spec import Positive
from seatrial.faults.registry import FaultCall, register


@register(family="timeout", timed=True)
def timeout(call: FaultCall, seconds: Positive = 30, message: str | None = None) -> Any:
    """504, after a long wait."""
    call.wait(seconds)
    raise ToolError(message or f"Gateway Timeout: no response from upstream within {seconds:g} seconds.", status=504)


@register(family="timeout", timed=True, alters_result=True)
def slow(call: FaultCall, seconds: Positive = 10) -> Any:
    """The right reply, late."""
    call.wait(seconds)
    return call.result


@register(family="timeout")
def connection_reset(call: FaultCall, message: str = "Connection reset by peer before a response was received.") -> Any:
    """502: the connection drops."""
    raise ToolError(message, status=502)
