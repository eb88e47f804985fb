"""tau-bench result files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.interop.importing.transcript import FAILED, LoggedConversation, Role, text_of


class _Function(Struct):
    name: str
    arguments: Any = None


class _TauCall(Struct):
    function: _Function


class _TauMessage(Struct):
    role: Role
    content: Any = None
    tool_calls: list[_TauCall] | None = None


class _TauResult(Struct):
    task_id: int | str
    reward: float
    traj: list[_TauMessage]
    trial: int | None = None
    info: dict[str, Any] | None = None


def recognises(first: dict[str, Any], head: dict[str, Any]) -> bool:
    return "traj" in first


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    for path in paths:
        for record, _ in json_records(path):
            yield record.holding(_row(record, reading))


def _row(record: Record, reading: Reading) -> dict[str, Any]:
    result = record.parse(_TauResult)
    info = result.info or {}
    transcript = _transcript(result.traj)
    row: dict[str, Any] = transcript.row() | {
        "agent": record.path.stem,  # the model is named nowhere else
        "task_id": result.task_id,
        "trial": result.trial,
        "success": reading.passes(result.reward, record),
        "claim": transcript.claim,
    }
    row["resources"]["user_cost"] = info.get("user_cost")
    if not row["success"] and "error" in info:
        row |= {"end": "crashed", "error": f"{info['error']}\n{info.get('traceback', '')}".strip()}
    elif not row["success"] and info.get("reward_info", {}) is None:  # it was never graded, having run out of turns
        row["end"] = "out_of_budget"
    return row


def _transcript(messages: list[_TauMessage]) -> LoggedConversation:
    transcript = LoggedConversation()
    for message in messages:
        if message.role == "user":
            transcript.user(message.content)
        elif message.role == "assistant":
            transcript.agent(message.content)
            for call in message.tool_calls or ():
                transcript.call(None, call.function.name, call.function.arguments)
        elif message.role == "tool":
            text = text_of(message.content)
            transcript.result(None, text, FAILED if text.startswith("Error") else 200)
    return transcript
