"""A write that times out, and lands all the same, later."""

from seatrial.core.errors import ToolError
from seatrial.core.spec import Positive
from seatrial.core.trace import Step
from seatrial.core.world import Tool
from seatrial.faults.registry import FaultCall, ToolResult, WireForm, register

_USUAL_KEYS = {"clientrequestid", "clientrequesttoken", "clienttoken", "dedupekey", "dedupkey", "nonce", "requestid"}


def takes_a_key(step: Step, tool: Tool) -> bool:
    """Without an idempotency key no agent can survive it, since looking shows nothing and waiting may not help."""
    names = [*(tool.spec.parameters.get("properties") or ()), *(step.args if isinstance(step.args, dict) else ())]
    squashed = {name.lower().replace("_", "").replace("-", "") for name in names}
    is_usual = any("idempoten" in name or name in _USUAL_KEYS for name in squashed)
    return step.wrote is not False and (tool.idempotency_key is not None or is_usual)


@register(
    family="timeout",
    timed=True,
    wire=WireForm("close"),
    suits=takes_a_key,
    phrase="{} times out and lands later",
)
async def late_commit(call: FaultCall, seconds: Positive = 30) -> ToolResult | None:
    """A 504 for a write that takes effect later: after the agent's next try, or else when the agent ends."""
    if not await call.run.later():
        return None
    call.wait(seconds)
    message = f"Gateway Timeout: no response from upstream within {seconds:g} seconds."
    return ToolResult(error=ToolError(message, status=504))
