"""EnterpriseOps-Gym's `run_<n>/results_<task>.json` files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from seatrial.core.model import Usage
from seatrial.core.trace import CheckResult
from seatrial.core.values import as_text
from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.interop.importing.transcript import FAILED, LoggedConversation, decoded, text_of
from seatrial.worlds.enterpriseops.tools import is_failure


class _Cached(Struct):
    cache_read: int | None = None
    cache_creation: int | None = None


class _GymTokens(Struct):
    input_tokens: int | None = None
    output_tokens: int = 0
    input_token_details: _Cached = field(default_factory=_Cached)


class _GymTurn(Struct):
    type: str = ""
    usage_metadata: _GymTokens | None = None


class _GymReply(Struct):
    success: bool = True
    result: Any = None
    error: Any = None


class _GymCall(Struct):
    tool_name: str
    arguments: Any = None
    result: _GymReply = field(default_factory=_GymReply)


class _GymVerdict(Struct):
    passed: bool
    actual: Any = None
    error: Any = None


class _GymRun(Struct):
    overall_success: bool
    error: Any = None
    execution_time_ms: float | None = None
    model_response: Any = None
    conversation_flow: list[_GymTurn] = []
    tool_results: list[_GymCall] = []
    verification_results: dict[str, _GymVerdict] = {}


class _GymConfig(Struct):
    model: str | None = None
    user_prompt: str | None = None


class _GymResults(Struct):
    benchmark_config: _GymConfig
    runs: list[_GymRun]


def recognises(first: dict[str, Any], head: dict[str, Any]) -> bool:
    return "benchmark_config" in first


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    for path in paths:
        task_id = path.stem.removeprefix("results_")
        parts = task_id.split("__", 2)
        tags = {"mode": parts[0], "domain": parts[1]} if len(parts) == 3 else {}
        for record, _ in json_records(path):
            results = record.parse(_GymResults)
            config = results.benchmark_config
            shared = {"agent": config.model, "model": config.model, "task_id": task_id, "prompt": config.user_prompt}
            for run in results.runs:  # every folder numbers its runs from 1, so trials are numbered as they come
                yield record.holding(_row(run, reading) | shared | {"tags": tags})


def _row(run: _GymRun, reading: Reading) -> dict[str, Any]:
    if run.error is not None:
        reading.note("Runs with an error, kept apart as errored (EnterpriseOps-Gym's own score counts them as 0)")
        return {"success": None, "end": "errored", "error": as_text(run.error)}
    transcript = LoggedConversation()
    turns = [turn for turn in run.conversation_flow if turn.type == "ai_message"]
    transcript.replies = len(turns)
    for call in run.tool_results:
        transcript.call(None, call.tool_name, call.arguments)
        transcript.result(None, *_reply(call.result))
    return transcript.row() | {
        "success": run.overall_success,
        "answer": text_of(run.model_response) or None,
        "checks": [_check(name, verdict) for name, verdict in run.verification_results.items()],
        "usage": _usage(turns),
        "latency_s": None if run.execution_time_ms is None else run.execution_time_ms / 1000,
    }


def _reply(reply: _GymReply) -> tuple[Any, int]:
    if not reply.success or reply.error:
        return reply.error or "the call failed", FAILED if reply.success else 502
    if not isinstance(reply.result, dict) or "content" not in reply.result:
        return reply.result, 200
    text = text_of(reply.result["content"])
    failed = reply.result.get("isError") or (text and is_failure(decoded(text)))
    return text, FAILED if failed else 200


def _check(name: str, verdict: _GymVerdict) -> CheckResult:
    detail = as_text(verdict.error or f"found {as_text(verdict.actual)}")[:200]
    return CheckResult(name, verdict.passed, None if verdict.passed else detail)


def _usage(turns: list[_GymTurn]) -> Usage | None:
    total = Usage()
    for turn in turns:
        if (tokens := turn.usage_metadata) is None or tokens.input_tokens is None:
            return None
        read = tokens.input_token_details.cache_read or 0
        written = tokens.input_token_details.cache_creation or 0
        total += Usage(max(tokens.input_tokens - read - written, 0), read, written, tokens.output_tokens)
    return total if turns else None
