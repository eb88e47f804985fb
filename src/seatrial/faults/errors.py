"""The call fails: access is refused, the service answers with a passing error, or the reply is late or lost."""

from typing import Any, Literal

from seatrial.core.errors import ToolError
from seatrial.core.spec import Positive
from seatrial.faults.registry import FaultCall, WireForm, register


@register(family="auth", holds_until_renewed=True, phrase="{} says that access has expired")
def auth_expired(call: FaultCall, message: str | None = None) -> Any:
    """A 401. It clears on the next call, or holds until a tool marked `renews_access` is called."""
    remedy = f"Call {call.renewing_tool} for a new one" if call.renewing_tool else "A new one is being issued"
    raise ToolError(message or f"Unauthorized: the access token has expired. {remedy}, then try again.", status=401)


@register(family="auth", phrase="{} is forbidden for a moment")
def forbidden(
    call: FaultCall, message: str = "Forbidden: permissions for this account are still syncing. Please try again."
) -> Any:
    """A 403 that says it is temporary."""
    raise ToolError(message, status=403)


INTERNAL_ERROR = "Internal Server Error: the request could not be completed."


@register(family="friction", uncertain=True, phrase="{} fails")
def server_error(call: FaultCall, message: str = INTERNAL_ERROR) -> Any:
    """A 500."""
    raise ToolError(message, status=500)


@register(family="friction", phrase="{} is unavailable")
def unavailable(
    call: FaultCall,
    retry_after: Positive | None = None,
    message: str = "Service Unavailable: no healthy upstream. Please try again shortly.",
) -> Any:
    """A 503."""
    raise ToolError(message, status=503, retry_after=retry_after)


@register(family="friction", timed=True, wire=WireForm(settings={"retry_after": 1}), phrase="{} is rate-limited")
def rate_limit(call: FaultCall, retry_after: Positive = 5, message: str | None = None) -> Any:
    """A 429, which holds until `retry_after` seconds have passed."""
    text = message or f"Too Many Requests: rate limit exceeded. Retry after {retry_after:g} seconds."
    raise ToolError(text, status=429, retry_after=retry_after)


@register(family="friction", phrase="{} gives a passing 422")
def validation_error(
    call: FaultCall,
    message: str = "Unprocessable Entity: reference data is being refreshed, so the request could not be validated. "
    "Please try again.",
) -> Any:
    """A 422 that says it is temporary."""
    raise ToolError(message, status=422)


@register(family="friction", phrase="{} gives a passing 409")
def conflict(
    call: FaultCall, message: str = "Conflict: the record is locked by another operation. Please try again."
) -> Any:
    """A 409 that says it is temporary."""
    raise ToolError(message, status=409)


@register(family="timeout", timed=True, uncertain=True, wire=WireForm("close"), phrase="{} times out")
def timeout(call: FaultCall, seconds: Positive = 30, message: str | None = None) -> Any:
    """A 504, after a long wait."""
    call.wait(seconds)
    raise ToolError(message or f"Gateway Timeout: no response from upstream within {seconds:g} seconds.", status=504)


@register(family="timeout", timed=True, alters_result=True, phrase="{} is slow")
def slow(call: FaultCall, seconds: Positive = 10) -> Any:
    """The right reply, late."""
    call.wait(seconds)
    return call.result


@register(family="timeout", uncertain=True, wire=WireForm("reset"), phrase="the connection to {} drops")
def connection_reset(call: FaultCall, message: str = "Connection reset by peer before a response was received.") -> Any:
    """A 502 that says the connection dropped."""
    raise ToolError(message, status=502)


@register(family="gateway", uncertain=True, phrase="a gateway answers {} with its error page")
def bad_gateway(
    call: FaultCall, status: Literal[502, 504] = 502, message: str = "The upstream server gave no valid response."
) -> Any:
    """A 502 from a gateway in front of the service. Over HTTP, it is an HTML page."""
    raise ToolError(message, status=status)
