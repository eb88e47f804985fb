"""Something changes in mid-task, and stays changed.

Each kind returns the refusal for a call that doesn't fit the change. `call.result` says what was wrong with it.
"""

from seatrial.core.errors import ToolError
from seatrial.core.spec import Name
from seatrial.faults.registry import FaultCall, register

_change = register(family="change", target="world")


@_change
def tool_withdrawn(call: FaultCall, alternative: Name | None = None) -> ToolError:
    """410: a tool is gone for good, and another can do its work."""
    return ToolError(f"Gone: {call.result}", status=410)


@_change
def schema_change(call: FaultCall, rename: dict[Name, Name] | None = None) -> ToolError:
    """400: a tool's parameters have new names."""
    return ToolError(f"Invalid arguments for {call.tool}. {call.result}", status=400)


@_change
def new_constraint(call: FaultCall) -> ToolError:
    """403: a tool now needs approval first."""
    return ToolError(f"Forbidden: {call.result}", status=403)


@_change
def goal_change(call: FaultCall) -> ToolError:
    """409: the user interrupts, and wants something else."""
    return ToolError(f"Conflict: this call was not run. {call.result}", status=409)
