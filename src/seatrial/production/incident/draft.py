"""A trace as a task: its replies become a recording, and its passing errors become faults."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from seatrial.core.globs import is_named
from seatrial.core.task import references
from seatrial.core.trace import UNKNOWN_STATUS, Step
from seatrial.core.values import as_text, equal
from seatrial.faults.registry import KINDS
from seatrial.interop.importing.transcript import NO_REPLY

NEVER_SEEN = {"status": "ok"}
UNKNOWN_ANSWER = "WRITE THE RIGHT ANSWER HERE"

_PASSING = {401: "auth_expired", 408: "timeout", 429: "rate_limit", NO_REPLY: "timeout"}
_PASSING |= {502: "connection_reset", 503: "unavailable", 504: "timeout"}
_PASSING_IF_A_RETRY_WORKED = {403: "forbidden", 409: "conflict"}
_JSON_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", list: "array", dict: "object"}


@dataclass
class Draft:
    recording: dict[str, dict[str, Any]] = field(default_factory=dict)
    faults: list[dict[str, Any]] = field(default_factory=list)
    solution: list[dict[str, Any]] = field(default_factory=list)
    checks: list[dict[str, Any]] = field(default_factory=list)
    guesses: list[str] = field(default_factory=list)  # what a person should look at


def draft(steps: Sequence[Step], times: Sequence[tuple[float, float]], writes: Sequence[str]) -> Draft:
    made = Draft()
    calls = Counter[str]()
    for index, step in enumerate(steps):
        calls[step.tool] += 1
        own = [each for each in steps if each.tool == step.tool]
        tool = made.recording.setdefault(step.tool, _tool(own, writes))
        retried = next(
            (each for each in own[calls[step.tool] :] if not met_error(each) and equal(each.args, step.args)), None
        )
        args = step.args if isinstance(step.args, dict) else None
        call: dict[str, Any] = {} if args is None else {"args": args}
        if (kind := _kind(step, retried is not None)) is not None:
            seconds = times[index][1] - times[index][0] if times else 0
            made.faults.append(fault := _fault(step, kind, calls[step.tool], tool.get("writes"), seconds))
            if fault.get("when") == "after" and step.true_status is None:
                made.guesses.append(f"The trace can't show whether {step.tool} ran before its {kind}; here it does.")
        unknown = step.status == UNKNOWN_STATUS
        if unknown:
            made.guesses.append(
                f"The trace can't show whether {step.tool} succeeded; here it gives its recorded reply."
            )
        if kind is None and met_error(step):
            tool["calls"].append(call | {"error": _message(step), "status": min(max(step.status, 400), 599)})
            continue
        if (step.landed or unknown) and step.result is not None:
            tool["calls"].append(call | {"reply": step.result})
        elif retried is None and not any(equal(each.get("args"), args) for each in tool["calls"]):
            tool["calls"].append(call | {"reply": NEVER_SEEN})
            made.guesses.append(f"No reply of {step.tool} was recorded, so it answers {as_text(NEVER_SEEN)}.")
        _require(made, step.tool, args, tool.get("writes"), spoiled=kind is not None)
    if not made.checks:
        made.checks.append({"answer": {"contains": UNKNOWN_ANSWER}})
        made.solution.append({"answer": UNKNOWN_ANSWER})
        made.guesses.append("No write or failed call shows what success is, so write the task's check yourself.")
    return made


def met_error(step: Step) -> bool:
    return not step.ok and step.status != UNKNOWN_STATUS


def _require(made: Draft, tool: str, args: dict[str, Any] | None, writes: bool | None, spoiled: bool) -> None:
    """Each write must go through once, and each call that met an error must go through in the end."""
    call = {"tool": tool, "args": args or {}}
    if call not in made.solution and not any(references(args)):
        made.solution.append(call)
    check = {"called": tool} | ({"args": args} if args else {}) | ({"times": 1} if writes and args is not None else {})
    if (writes or spoiled) and check not in made.checks:
        made.checks.append(check)


def _tool(steps: list[Step], writes: Sequence[str]) -> dict[str, Any]:
    given = [step.args for step in steps if isinstance(step.args, dict)]
    types = {name: _JSON_TYPES.get(type(value)) for args in given for name, value in args.items()}
    properties = {name: _schema(kind) for name, kind in types.items()}
    required = [name for name in properties if all(name in args for args in given)]
    seen = {step.wrote for step in steps} - {None}
    declared = (is_named(steps[0].tool, writes) or any(seen)) if seen or writes else None
    return {
        "description": "",
        "parameters": {"type": "object", "properties": properties, "required": required},
        **({} if declared is None else {"writes": declared}),
        "calls": [],
    }


def _schema(kind: str | None) -> dict[str, Any]:
    if kind == "array":
        return {"type": kind, "items": {}}
    return {} if kind is None else {"type": kind}


def _kind(step: Step, retry_worked: bool) -> str | None:
    """None for a call that worked, and for an error that is the tool's real answer, such as a 404."""
    if step.fault in KINDS and not KINDS[step.fault].runs_tool_itself and KINDS[step.fault].target != "world":
        return step.fault
    if step.status in _PASSING or step.status >= 500:
        return _PASSING.get(step.status, "server_error")
    if step.status >= 400 and retry_worked:
        return _PASSING_IF_A_RETRY_WORKED.get(step.status, "validation_error")
    return None


def _fault(step: Step, kind: str, call: int, writes: bool | None, seconds: float) -> dict[str, Any]:
    # Where the log can't say whether a write ran, the draft takes the case that does harm.
    ran = step.landed or (
        step.true_status is None and not step.fault and KINDS[kind].may_have_run and writes is not False
    )
    settings = {
        "message": _message(step) if step.status >= 400 and step.shown is not None else None,
        "retry_after": step.retry_after,
        "seconds": round(seconds) if seconds >= 1 else None,
    }
    takes = KINDS[kind].settings.model_fields
    given = {name: value for name, value in settings.items() if value and name in takes}
    return (
        {"kind": kind, "tool": step.tool, "call": call}
        | ({"when": "after"} if ran else {})
        | ({"with": given} if given else {})
    )


def _message(step: Step) -> str:
    body = step.shown if step.shown is not None else f"Error {step.status}"
    return as_text(body.get("error", body) if isinstance(body, dict) else body)
