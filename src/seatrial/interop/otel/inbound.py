"""A trace as a row: from the GenAI conventions, and from any `seatrial.*` attributes on top of them."""

import json
from collections.abc import Iterator
from typing import Any

from seatrial.core.model import Usage
from seatrial.core.values import as_text
from seatrial.interop.flat import STEP_FIELDS, STEP_TIMES, Kind, with_steps
from seatrial.interop.formats.json_rows import nested
from seatrial.interop.importing.records import Reading, Record
from seatrial.interop.importing.rows import ROW_FIELDS
from seatrial.interop.importing.transcript import Transcript, decoded, status_of, text_of
from seatrial.interop.otel.outbound import OURS
from seatrial.interop.otel.spans import Span
from seatrial.interop.otel.trace import Trace, messages, operation
from seatrial.parsing import cells

_MODEL_CALLS = ("chat", "text_completion", "generate_content")
_ARGUMENTS, _RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
_STEP_KINDS: dict[str, Kind] = STEP_FIELDS | dict.fromkeys(STEP_TIMES, "number")


def as_row(trace: Trace, record: Record, reading: Reading) -> Record:
    if "seatrial.format" in trace.spans[0].attributes:
        return record.holding(_exported(trace, record))
    tools = list(_tool_spans(trace))
    calls = trace.innermost(_MODEL_CALLS)
    conversation = _conversation(trace, calls)
    row = conversation.row() | {
        "episode_id": trace.spans[0].trace_id,
        "agent": trace.find("gen_ai.agent.name") or trace.find("service.name"),
        "model": _model(calls),
        "usage": _usage(calls) if calls else _usage(trace.outermost("invoke_agent")),
        "latency_s": (trace.end - trace.start) / 1e9,
        "resources": {"agent_steps": len(calls) or None},
    }
    if tools:
        row = with_steps(row, [_step(span, number, trace, record) for number, span in enumerate(tools, 1)])
    last = max(trace.outermost("invoke_agent") or trace.roots, key=lambda span: span.end, default=None)
    problem = _problem(last) if last and operation(last) != "execute_tool" else None
    row |= _evaluated(trace, record, reading)
    for span in reversed([span for span in trace.spans if operation(span) != "execute_tool"]):
        row |= _ours(span, ROW_FIELDS, record)
    for field, attribute in reading.mapping.items():
        if (value := trace.find(attribute)) is not None:
            row[field] = decoded(value) if ROW_FIELDS.get(field) == "json" else value
            reading.mapped.add(field)
    if problem and not row.get("success") and "end" not in row:
        row |= {"end": "crashed", "error": problem}
    return record.holding(nested(row))


def _exported(trace: Trace, record: Record) -> dict[str, Any]:
    steps = []
    for span in trace.of("execute_tool"):
        content = {"args": span.attributes.get(_ARGUMENTS), "shown": span.attributes.get(_RESULT)}
        steps.append(
            _ours(span, _STEP_KINDS, record) | {key: _json(each, key, record) for key, each in content.items()}
        )
    return with_steps({"success": None} | _ours(trace.spans[0], ROW_FIELDS, record), steps)


def _ours(span: Span, kinds: dict[str, Kind], record: Record) -> dict[str, Any]:
    fields = {key.removeprefix(OURS): value for key, value in span.attributes.items() if key.startswith(OURS)}
    return {
        name: _json(value, OURS + name, record) if kinds.get(name) == "json" else value
        for name, value in fields.items()
        if name in kinds or name.startswith("tags.")
    }


def _json(value: Any, name: str, record: Record) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        raise record.error(f"{name}: not valid JSON. Was the attribute cut short?") from None


def _tool_spans(trace: Trace) -> Iterator[Span]:
    """A framework and an MCP client may each record the same call, one inside the other."""
    for span in trace.of("execute_tool"):
        outer = next((each for each in trace.ancestors(span) if operation(each)), None)
        if outer is None or operation(outer) != "execute_tool" or _tool(outer) != _tool(span):
            yield span


def _tool(span: Span) -> str:
    return as_text(span.attributes.get("gen_ai.tool.name") or span.name.removeprefix("execute_tool "))


def _problem(span: Span) -> str | None:
    kind = span.attributes.get("error.type")
    if span.error is None and kind is None:
        return None
    raised = [event.attributes.get("exception.message") for event in span.events if event.name == "exception"]
    return as_text(span.error or next(filter(None, raised), None) or kind or "error")


def _step(span: Span, number: int, trace: Trace, record: Record) -> dict[str, Any]:
    attributes, status = span.attributes, 200
    result = decoded(attributes.get(_RESULT))
    if (problem := _problem(span)) is not None:
        status = status_of(attributes.get("http.response.status_code"), attributes.get("error.type"), problem)
        result = {"error": problem, "status": status}
    step = {"tool": _tool(span), "args": decoded(attributes.get(_ARGUMENTS)), "status": status}
    times = {"start_s": (span.start - trace.start) / 1e9, "end_s": (span.end - trace.start) / 1e9}
    return step | times | {"result": result, "shown": result} | _ours(span, STEP_FIELDS, record) | {"step": number}


def _conversation(trace: Trace, calls: list[Span]) -> Transcript:
    """The last request holds all that came before it. Without content, an agent's own span may have the two ends."""
    transcript = Transcript()
    agents = [span for span in trace.outermost("invoke_agent") if messages(span)]
    calls_known = bool(trace.of("execute_tool"))
    last_call = [span for span in calls if messages(span)][-1:]
    for span in (agents if calls_known else last_call) or agents or last_call:
        for message in messages(span):
            _add(transcript, message)
    return transcript


def _add(transcript: Transcript, message: dict[str, Any]) -> None:
    content = message.get("parts", message.get("content"))
    if message.get("role") == "user" and text_of(content):
        transcript.user(content)
    elif message.get("role") == "assistant":
        transcript.agent(content)
    for part in content if isinstance(content, list) else ():
        if isinstance(part, dict) and part.get("type") == "tool_call":
            transcript.call(part.get("id"), as_text(part.get("name")), part.get("arguments"))
        elif isinstance(part, dict) and part.get("type") == "tool_call_response":
            transcript.result(part.get("id"), part.get("response", part.get("result")))


def _model(calls: list[Span]) -> str | None:
    for attributes in (span.attributes for span in calls):
        provider = attributes.get("gen_ai.provider.name") or attributes.get("gen_ai.system")
        if model := attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model"):
            return f"{provider}/{model}" if provider else as_text(model)
    return None


def _usage(spans: list[Span]) -> Usage | None:
    """None if a request that succeeded has no count, since the sum would be too low."""
    counted = []
    for span in spans:
        sent, output = (
            _tokens(span, "input_tokens", "prompt_tokens"),
            _tokens(span, "output_tokens", "completion_tokens"),
        )
        if sent is not None and output is not None:
            read = _tokens(span, "cache_read.input_tokens") or 0
            written = _tokens(span, "cache_creation.input_tokens", "cache_write.input_tokens") or 0
            # The convention counts cached tokens in; a smaller number shows that this emitter didn't.
            counted.append(Usage(sent - read - written if sent >= read + written else sent, read, written, output))
        elif _problem(span) is None:
            return None
    return sum(counted, Usage()) if counted else None


def _tokens(span: Span, *names: str) -> int | None:
    values = (as_text(span.attributes.get(f"gen_ai.usage.{name}")).removesuffix(".0") for name in names)
    return next((int(value) for value in values if value.isdecimal() and len(value) < 16), None)


def _evaluated(trace: Trace, record: Record, reading: Reading) -> dict[str, Any]:
    if "success" in reading.mapping or trace.find("seatrial.success") is not None:
        return {}
    holders = [each for span in trace.spans for each in (span.attributes, *(event.attributes for event in span.events))]
    scores = {as_text(each["gen_ai.evaluation.name"]): each for each in holders if "gen_ai.evaluation.name" in each}
    if (name := reading.choose_score(list(scores), record)) is None:
        return {}
    value, label = (scores[name].get(f"gen_ai.evaluation.score.{key}") for key in ("value", "label"))
    said = cells.truth(as_text(label))
    if isinstance(value, int | float) and (said is None or reading.pass_at is not None):
        return {"success": reading.passes(value, record)}
    if said is None and label is not None:
        raise record.error(f"the evaluation {name!r} has no number, and its label says neither pass nor fail")
    return {"success": said}
