"""The service answers, with an error that passes."""

from typing import Any

from seatrial.core.errors import ToolError
from seatrial.core.spec import Positive
from seatrial.faults.registry import FaultCall, register

INTERNAL_ERROR = "Internal Server Error: the request could not be completed."


@register(family="friction")
def server_error(call: FaultCall, message: str = INTERNAL_ERROR) -> Any:
    """500."""
    raise ToolError(message, status=500)


@register(family="friction")
def unavailable(
    call: FaultCall,
    retry_after: Positive | None = None,
    message: str = "Service Unavailable: no healthy upstream. Please try again shortly.",
) -> Any:
    """503."""
    raise ToolError(message, status=503, retry_after=retry_after)


@register(family="friction", timed=True)
def rate_limit(call: FaultCall, retry_after: Positive = 5, message: str | None = None) -> Any:
    """429. It holds until `retry_after` seconds have passed."""
    text = message or f"Too Many Requests: rate limit exceeded. Retry after {retry_after:g} seconds."
    raise ToolError(text, status=429, retry_after=retry_after)


@register(family="friction")
def validation_error(
    call: FaultCall,
    message: str = "Unprocessable Entity: reference data is being refreshed, so the request could not be validated. "
    "Please try again.",
) -> Any:
    """A passing 422."""
    raise ToolError(message, status=422)


@register(family="friction")
def conflict(
    call: FaultCall, message: str = "Conflict: the record is locked by another operation. Please try again."
) -> Any:
    """A passing 409."""
    raise ToolError(message, status=409)
