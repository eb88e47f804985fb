"""The reply looks right and isn't. What these spoil is how the tool runs, so each passes its result on."""

from typing import Any

from seatrial.faults.registry import FaultCall, register


@register(family="silent", alters_result=True, survivable=False, runs="on_stale_copy")
def stale_read(call: FaultCall) -> Any:
    """A read that doesn't see the latest change."""
    return call.result


@register(family="silent", alters_result=True, survivable=False, runs="on_copy")
def dropped_write(call: FaultCall) -> Any:
    """A write that says yes and does nothing."""
    return call.result


@register(family="silent", alters_result=True, survivable=False, runs="twice")
def double_delivery(call: FaultCall) -> Any:
    """A write that the service receives twice."""
    return call.result
