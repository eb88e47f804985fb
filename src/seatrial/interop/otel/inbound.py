"""A trace as a row: from the GenAI conventions, and from any `seatrial.*` attributes on top of them."""

import json
from collections.abc import Iterator
from typing import Any

from seatrial.core.model import Usage
from seatrial.core.trace import UNKNOWN_STATUS
from seatrial.core.values import as_text
from seatrial.interop.flat import STEP_FIELDS, STEP_TIMES, Kind, with_steps
from seatrial.interop.formats.json_rows import nested
from seatrial.interop.importing.records import Reading, Record
from seatrial.interop.importing.rows import ROW_FIELDS
from seatrial.interop.importing.transcript import LoggedConversation, decoded, error_in, status_of, text_of
from seatrial.interop.otel.conventions import ARGUMENTS, CALL_ID, OPENINFERENCE_KIND, RESULT
from seatrial.interop.otel.outbound import OURS
from seatrial.interop.otel.spans import Span
from seatrial.interop.otel.trace import MODEL_CALLS, Trace, asks_for_tools, messages, operation, parts
from seatrial.parsing import cells

_STEP_KINDS: dict[str, Kind] = STEP_FIELDS | dict.fromkeys(STEP_TIMES, "number")


def as_row(trace: Trace, record: Record, reading: Reading) -> Record:
    if "seatrial.format" in trace.spans[0].attributes:
        return record.holding(_exported(trace, record))
    tools = list(_tool_spans(trace))
    calls = trace.innermost(MODEL_CALLS)
    conversation = _conversation(trace)
    row = conversation.row() | {
        "episode_id": trace.spans[0].trace_id,
        "agent": trace.find("gen_ai.agent.name") or trace.find("service.name"),
        "model": _model(calls),
        "usage": _usage(calls) if calls else _usage(trace.outermost("invoke_agent")),
        "latency_s": (trace.end - trace.start) / 1e9,
        "resources": {"agent_steps": len(calls) or None},
    }
    if tools:
        content = _content_by_call(trace)
        steps = [_step(span, trace, content) | _ours(span, STEP_FIELDS, record) for span in tools]
        row = with_steps(row, [step | {"step": number} for number, step in enumerate(steps, 1)])
    elif conversation.steps:
        row["statuses_logged"] = False
        reading.note("Episodes with no tool spans, so that a call's status is unknown unless its reply is an error")
    if not tools and not conversation.steps and any(map(asks_for_tools, calls)):
        del row["steps"]
        row["statuses_logged"] = False
        reading.note("Episodes whose tool calls weren't recorded (turn on the instrumentation's content capture)")
    problem = _crash(trace)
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


def _crash(trace: Trace) -> str | None:
    # In OpenInference the outermost span is a chain, and an agent's span may be only one step of it.
    chains = [span for span in trace.roots if OPENINFERENCE_KIND in span.attributes]
    last = max(chains + trace.outermost("invoke_agent") or trace.roots, key=lambda span: span.end, default=None)
    return _problem(last) if last and operation(last) != "execute_tool" else None


def _exported(trace: Trace, record: Record) -> dict[str, Any]:
    steps = []
    for span in trace.of("execute_tool"):
        content = {"args": span.attributes.get(ARGUMENTS), "shown": span.attributes.get(RESULT)}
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
    raised = [event.attributes.get("exception.message") for event in span.events]
    return as_text(span.error or next(filter(None, raised), None) or kind or "error")


def _content_by_call(trace: Trace) -> dict[tuple[str, str], Any]:
    """Arguments and results from the model's messages, by attribute and call id. An id that repeats says nothing."""
    found: dict[tuple[str, str], Any] = {}
    said = (part for span in trace.of(*MODEL_CALLS) for message in messages(span) for part in parts(message))
    for part in said:
        if part.get("id") and part.get("type") in ("tool_call", "tool_call_response"):
            is_call = part["type"] == "tool_call"
            key = (ARGUMENTS if is_call else RESULT, as_text(part["id"]))
            value = decoded(part.get("arguments") if is_call else _response(part))
            found[key] = value if found.get(key, value) == value else None
    return found


def _step(span: Span, trace: Trace, content: dict[tuple[str, str], Any]) -> dict[str, Any]:
    attributes = span.attributes
    call_id = as_text(attributes.get(CALL_ID))
    args = decoded(attributes.get(ARGUMENTS))
    if not isinstance(args, dict):  # LangChain's span holds a lone argument without its name
        args = content.get((ARGUMENTS, call_id)) or args
    result = decoded(attributes.get(RESULT, content.get((RESULT, call_id))))
    status = 200
    reported = error_in(result)
    if (problem := _problem(span)) is not None or reported is not None:
        status = status_of(attributes.get("http.response.status_code"), attributes.get("error.type"), problem, reported)
        result = {"error": reported if isinstance(result, dict) and reported else problem or reported, "status": status}
    times = {"start_s": (span.start - trace.start) / 1e9, "end_s": (span.end - trace.start) / 1e9}
    return {"tool": _tool(span), "args": args, "status": status, "result": result, "shown": result} | times


def _conversation(trace: Trace) -> LoggedConversation:
    """A request holds all that came before it. Without content, an agent's own span may have the two ends."""
    agents = [span for span in trace.outermost("invoke_agent") if messages(span)]
    requests = [span for span in trace.of(*MODEL_CALLS) if messages(span)]
    fullest = sorted(requests, key=_calls_in)[-1:]  # the last may be a side errand, such as a title for the chat
    spans = (agents or requests[-1:]) if trace.of("execute_tool") else (fullest or agents)
    transcript = LoggedConversation()
    for span in spans:
        for message in messages(span):
            _add(transcript, message)
    return transcript


def _calls_in(request: Span) -> int:
    return sum(part.get("type") == "tool_call" for message in messages(request) for part in parts(message))


def _add(transcript: LoggedConversation, message: dict[str, Any]) -> None:
    content = parts(message)
    if message.get("role") == "user" and text_of(content):
        transcript.user(content)
    elif message.get("role") == "assistant":
        transcript.agent(content)
    for part in content:
        if part.get("type") == "tool_call":
            transcript.call(part.get("id"), as_text(part.get("name")), part.get("arguments"))
        elif part.get("type") == "tool_call_response":
            error = error_in(decoded(_response(part)))
            transcript.result(part.get("id"), error or _response(part), status_of(error) if error else UNKNOWN_STATUS)


def _response(part: dict[str, Any]) -> Any:
    return part.get("response", part.get("result"))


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
        sent = _tokens(span, "input_tokens", "prompt_tokens")
        output = _tokens(span, "output_tokens", "completion_tokens")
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
