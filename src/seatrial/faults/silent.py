"""The reply looks right and isn't. What these spoil is how the tool runs."""

from functools import partial

from seatrial.faults.registry import FaultCall, ToolResult, register

_silent = partial(register, family="silent", alters_result=True, survivable=False, hunted=True)


@_silent(phrase="{} returns stale data", needs_copy=True, needs_history=True)
async def stale_read(call: FaultCall) -> ToolResult | None:
    """A read that doesn't see the latest change."""
    stale = await call.run.on_stale_copy()
    truth = await call.run.really()
    if stale is None or stale.changed_state or call.run.step.wrote or stale.result.value == truth.value:
        return None
    return stale.result


@_silent(phrase="{} says yes and does nothing", needs_copy=True)
async def dropped_write(call: FaultCall) -> ToolResult | None:
    """A write that reports success and changes nothing."""
    dry_run = await call.run.on_copy()
    if dry_run is None or dry_run.result.error is not None or not dry_run.changed_state:
        return None
    return dry_run.result


@_silent(phrase="{} is delivered twice")
async def double_delivery(call: FaultCall) -> ToolResult | None:
    """A write that the service receives twice."""
    truth = await call.run.really()
    if truth.error is None and await call.run.again():
        return truth
    return None
