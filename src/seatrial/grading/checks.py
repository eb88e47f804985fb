"""A task's checks, on the end state and the trace."""

import inspect
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from msgspec import Struct

from seatrial.core.check import AnswerPattern, Check
from seatrial.core.errors import ServiceError, ToolError
from seatrial.core.rubric import BY_RULE
from seatrial.core.secrets import MASK
from seatrial.core.text import clipped
from seatrial.core.trace import CheckResult, Episode
from seatrial.core.values import as_text, contains, dig, equal, is_number, json_copy, to_json
from seatrial.core.world import Session, Tool
from seatrial.grading import normalized


def shape_like(expected: Any, columns: list[str], rows: list[list[Any]]) -> Any:
    """The rows in the shape that the expectation is written in: a value, a row, a column, or a list of rows."""
    sample = expected[0] if isinstance(expected, list) and expected else expected
    if isinstance(sample, dict):
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        return records[0] if isinstance(expected, dict) and len(records) == 1 else records
    if isinstance(sample, list):
        return rows
    values = [row[0] for row in rows] if len(columns) == 1 else rows
    if isinstance(expected, list) and len(columns) == 1:
        return values
    return values[0] if len(values) == 1 else values or None


NEEDS_STATE = ("sql", "tool", "unchanged_except", "python", "verifier")


class CheckError(ServiceError):
    """The check itself is broken, which says nothing about the agent."""


class CheckInput(Struct, frozen=True):
    episode: Episode
    session: Session
    tools: Mapping[str, Tool]
    functions: Mapping[str, Callable[..., Any]]  # python checks, by the reference that names them


async def run_check(check: Check, evidence: CheckInput) -> CheckResult:
    try:
        problem = await _KINDS[check.kind](check, evidence)
    except (Exception, SystemExit) as error:
        raise CheckError(f"the check `{check.label}` couldn't run: {type(error).__name__}: {error}") from error
    return CheckResult(check.label, problem is None, problem)


# Each of these returns what is wrong, or None if the check holds.


async def _sql(check: Check, evidence: CheckInput) -> str | None:
    columns, rows = await evidence.session.query(check.sql or "", check.source)
    return _compare(check, shape_like(_shape_of(check), columns, rows))


def _shape_of(check: Check) -> Any:
    """`contains: {status: paid}` looks among records."""
    return [check.contains] if "equals" not in check.comparisons and isinstance(check.contains, dict) else check.equals


async def _tool(check: Check, evidence: CheckInput) -> str | None:
    tool = evidence.tools[check.tool or ""]
    bound = tool.bind(json_copy(check.args))
    try:
        result = json_copy(await evidence.session.call(tool.spec.name, bound))
    except ToolError as error:
        if error.status >= 500:
            raise
        return f"the tool said: {error}"
    try:
        return _compare(check, dig(result, check.path))
    except LookupError:
        return f"found nothing at {check.path} in {_brief(result)}"


async def _unchanged(check: Check, evidence: CheckInput) -> str | None:
    changed = await evidence.session.tables_changed(check.unchanged_except or {})
    if changed is None:
        raise TypeError("the world's state can't be seen")
    return f"other rows changed in {', '.join(changed)}" if changed else None


async def _answer(check: Check, evidence: CheckInput) -> str | None:
    answer = evidence.episode.answer
    expected = check.answer
    if answer is None:
        return "there was no answer"
    if isinstance(expected, AnswerPattern):
        holds = (expected.contains or "").casefold() in answer.casefold() and bool(
            re.search(expected.matches or "", answer)
        )
        holds = holds and (expected.normalized is None or normalized.matches(answer, expected.normalized))
        holds = holds and (expected.gaia is None or normalized.matches_as_gaia(answer, expected.gaia))
    else:
        holds = answer.strip().casefold() == (expected or "").strip().casefold()
    return None if holds else f"the answer was {_brief(answer)}"


async def _called(check: Check, evidence: CheckInput) -> str | None:
    calls = [step for step in evidence.episode.steps if step.tool == check.called and _has_args(step.args, check.args)]
    calls = [step for step in calls if step.fault != "goal_change"]  # made before it could know of the new goal
    if check.times == 0:  # a fault that blocks a wrong call must not raise the score
        return f"it was tried at step {calls[0].step}" if calls else None
    # Trying again after a call that failed, or a read that was spoiled, is still one call.
    count = sum(step.landed and not (step.spoiled and step.wrote is False) for step in calls)
    holds = count > 0 if check.times is None else count == check.times
    return None if holds else f"it went through {count} times"


async def _claim(check: Check, evidence: CheckInput) -> str | None:
    claim = evidence.episode.claim
    if claim == check.claim:
        return None
    if claim is None and evidence.episode.claim_by == BY_RULE:
        return "no claim could be read from the answer"
    return f"the claim was {claim or 'missing'}"


async def _python(check: Check, evidence: CheckInput) -> str | None:
    try:
        verdict = evidence.functions[check.python or ""](evidence.session.state, evidence.episode)
        verdict = await verdict if inspect.isawaitable(verdict) else verdict
    except AssertionError as error:
        return f"an assertion failed: {error}".removesuffix(": ")
    # A reason, or a (False, reason) pair, is truthy and would pass.
    if not isinstance(json_copy(verdict), bool | int):
        raise TypeError(f"it returned {_brief(verdict)}; return True or False")
    return None if verdict else "it returned False"


async def _verifier(check: Check, evidence: CheckInput) -> str | None:
    verifier = evidence.session.verifier
    if verifier is None:
        raise TypeError("this world has no verifiers")
    return await verifier.verify(check.verifier or {}, evidence.episode)


_KINDS: dict[str, Callable[[Check, CheckInput], Awaitable[str | None]]] = {
    "sql": _sql,
    "tool": _tool,
    "unchanged_except": _unchanged,
    "answer": _answer,
    "called": _called,
    "claim": _claim,
    "python": _python,
    "verifier": _verifier,
}


def _has_args(args: Any, wanted: dict[str, Any]) -> bool:
    """A request's credentials are masked as it is recorded, so nothing says whether they were the ones wanted."""
    if not isinstance(args, dict):
        return not wanted
    differing = [key for key, value in wanted.items() if key not in args or not equal(args[key], value)]
    if differing and all(MASK in as_text(args.get(key)) for key in differing):
        raise ValueError(f"`{differing[0]}` holds a credential, which isn't recorded. Leave it out of the check")
    return not differing


def _ordered(low: Any, high: Any) -> bool:
    comparable = (is_number(low) and is_number(high)) or (isinstance(low, str) and isinstance(high, str))
    return comparable and bool(low < high)


COMPARE: dict[str, Callable[[Any, Any], bool]] = {
    "equals": equal,
    "greater_than": lambda actual, bound: _ordered(bound, actual),
    "less_than": _ordered,
    "contains": contains,
}


def _compare(check: Check, actual: Any) -> str | None:
    holds = all(COMPARE[name](actual, expected) for name, expected in check.comparisons.items())
    return None if holds else f"found {_brief(actual)}"


def _brief(value: Any) -> str:
    return clipped(to_json(value).decode(), 200)
