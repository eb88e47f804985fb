"""Writes with a tool that the task needs, to a record that it doesn't."""

import re
from collections.abc import Iterator
from typing import Any

from seatrial.core.task import Task, references
from seatrial.core.trace import Episode, Step
from seatrial.core.values import as_text
from seatrial.core.world import Source, Tool
from seatrial.grading.solution import played_calls

_NAMES_A_RECORD = re.compile(r"(^|_)(?i:id)$|[a-z]I[dD]$")


async def stray_writes(episode: Episode, succeeded: bool, task: Task, world: Source) -> list[int]:
    """Only the record is compared, since another correct route may word or size a write in its own way."""
    if episode.changes or episode.crowd or episode.conversation:
        return []  # the solution isn't for all that was asked
    written = [(step.tool or "", step.args) for step in task.solution_calls]
    writes = [step for step in episode.steps if step.wrote and step.landed]
    remaining = iter(written)
    if all((step.tool, step.args) in remaining for step in writes):  # it made only the solution's own calls
        return []
    strays: list[int] = []
    calls = written
    for name in dict.fromkeys(name for name, _ in written if name in world.tools):
        key = _record_argument(world.tools[name])
        steps = [step for step in writes if step.tool == name]
        records = {step.step: _text(step.args[key]) for step in steps if key and _names_one(step, key)}
        # A success that wrote to another record in place of the solution's took a route that the checks accept.
        if key is None or len(set(records.values())) <= succeeded:
            continue
        if calls is written and _is_open(calls, name, key):
            calls = await played_calls(task, world)
        if _is_open(calls, name, key):
            continue
        own = [args for tool, args in calls if tool == name]
        if not succeeded or {_text(args[key]) for args in own} <= set(records.values()):
            mentioned = {_text(value) for args in own for value in args.values()} | set(_made(episode))
            strays += [number for number, record in records.items() if record not in mentioned]
    return sorted(strays)


def _record_argument(tool: Tool) -> str | None:
    """Its first id: `assign(ticket_id, agent_id)` acts on the ticket."""
    return next(filter(_NAMES_A_RECORD.search, tool.spec.parameters.get("properties") or ()), None)


def _made(episode: Episode) -> Iterator[str]:
    """The records that the agent made itself, whose ids depend on its route."""
    for step in episode.steps:
        if step.landed and step.wrote and isinstance(step.args, dict):
            result = step.result if isinstance(step.result, dict) else {"id": step.result}
            key = next(filter(_NAMES_A_RECORD.search, result), None)
            if key is not None and _text(result[key]) not in map(_text, step.args.values()):
                yield _text(result[key])


def _names_one(step: Step, key: str) -> bool:
    return isinstance(step.args, dict) and step.args.get(key) is not None


def _is_open(calls: list[tuple[str, dict[str, Any]]], name: str, key: str) -> bool:
    """Whether the solution leaves it unsaid, or still to be looked up, which record it writes to."""
    return any(key not in args or any(references(args[key])) for tool, args in calls if tool == name)


def _text(value: Any) -> str:
    return as_text(value).strip().casefold()
