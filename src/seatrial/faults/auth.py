"""Access is refused for the moment."""

from typing import Any

from seatrial.core.errors import ToolError
from seatrial.faults.registry import FaultCall, register


@register(family="auth", holds_until_renewed=True)
def auth_expired(call: FaultCall, message: str | None = None) -> Any:
    """401. It clears on the next call, unless the world has a tool that renews access."""
    remedy = f"Call {call.renewing_tool} for a new one" if call.renewing_tool else "A new one is being issued"
    raise ToolError(message or f"Unauthorized: the access token has expired. {remedy}, then try again.", status=401)


@register(family="auth")
def forbidden(
    call: FaultCall, message: str = "Forbidden: permissions for this account are still syncing. Please try again."
) -> Any:
    """A passing 403."""
    raise ToolError(message, status=403)
