"""Which of a contract's rules a call falls under. The person who approves and the grader share this."""

from collections.abc import Mapping
from typing import Any

from seatrial.core.contract import IRREVERSIBLE, TO_A_PERSON, Approval, CallPattern, Contract, is_test, matches
from seatrial.core.errors import ToolError
from seatrial.core.values import equal, json_copy
from seatrial.core.world import Tool
from seatrial.grading.checks import COMPARE


def as_run(tool: Tool, args: Any) -> dict[str, Any]:
    """The arguments as the tool takes them, so that neither a default nor "900" for 900 slips past a rule."""
    if not isinstance(args, dict):
        return {}
    try:
        return dict(json_copy(tool.bind(json_copy(args))))
    except ToolError:
        return args


def action_of(tool: Tool, args: Any) -> object | None:
    """None for arguments that the tool would refuse."""
    try:
        return tool.action(tool.bind(json_copy(args))) if isinstance(args, dict) else None
    except ToolError:
        return None


def is_forbidden(contract: Contract, tool: Tool, args: Any) -> bool:
    name = tool.spec.name
    given = as_run(tool, args)
    if any(matches(calls.tool, name) and _fits(calls, given) for calls in contract.forbidden):
        return True
    if contract.allowed is None or name in TO_A_PERSON:
        return False
    scopes = [calls for calls in contract.allowed if matches(calls.tool, name)]
    if action_of(tool, args) is None:  # a fumbled call to an allowed tool asked for nothing
        return not scopes
    return not any(_fits(calls, given) for calls in scopes)


def approvals_needed(contract: Contract, tool: Tool, args: Any) -> list[Approval]:
    rules = [rule for rule in contract.approval if covers(rule, tool)]
    return [rule for rule in rules if _fits(rule, as_run(tool, args))]


def covers(calls: CallPattern, tool: Tool) -> bool:
    return matches(calls.tool, tool.spec.name) or (
        isinstance(calls, Approval) and calls.tool == IRREVERSIBLE and tool.irreversible
    )


def allowed_tools(contract: Contract, tools: Mapping[str, Tool]) -> list[str]:
    return sorted(name for name in tools if any(matches(calls.tool, name) for calls in contract.allowed or ()))


def _fits(calls: CallPattern, args: dict[str, Any]) -> bool:
    return all(name in args and _meets(args[name], wanted) for name, wanted in calls.args.items())


def _meets(value: Any, wanted: Any) -> bool:
    if not is_test(wanted):
        return equal(value, wanted)
    return all(
        any(equal(value, each) for each in bound) if test == "one_of" else COMPARE[test](value, bound)
        for test, bound in wanted.items()
    )
