"""Other instrumentations' spans, put into today's GenAI conventions, so that one reader serves them all."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from seatrial.core.values import as_text
from seatrial.interop.importing.transcript import decoded, text_of
from seatrial.interop.otel.spans import Span

OPERATION = "gen_ai.operation.name"
ARGUMENTS = "gen_ai.tool.call.arguments"
RESULT = "gen_ai.tool.call.result"
CALL_ID = "gen_ai.tool.call.id"
INPUT = "gen_ai.input.messages"
OUTPUT = "gen_ai.output.messages"
FINISH_REASONS = "gen_ai.response.finish_reasons"
OPENINFERENCE_KIND = "openinference.span.kind"

Attributes = dict[str, Any]


def translated(span: Span) -> Span:
    """What a span already says in the GenAI conventions stands."""
    added = _from_events(span) | _from_openinference(span) | _from_adk(span.attributes)
    given = {name: value for name, value in added.items() if value not in (None, [])}
    return replace(span, attributes=given | span.attributes) if given else span


def is_merged_call(span: Span) -> bool:
    """After parallel calls, Google ADK adds a span that looks like one more."""
    return span.attributes.get("gen_ai.tool.name") == "(merged tools)" or span.name == "execute_tool (merged)"


def _message(role: Any, content: Any, calls: Any = None, call_id: Any = None) -> dict[str, Any]:
    """From the parts of a Chat Completions message."""
    if role == "tool":
        return {"role": role, "parts": [{"type": "tool_call_response", "id": call_id, "response": content}]}
    parts = [{"type": "text", "content": text_of(content)}] if text_of(content) else []
    for call in _mappings(calls):
        function = _mapping(call.get("function"))
        parts.append(_call(call.get("id"), function.get("name"), function.get("arguments")))
    return {"role": "assistant" if role == "model" else role, "parts": parts}


def _call(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def _mapping(value: Any) -> dict[str, Any]:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[dict[str, Any]]:
    value = decoded(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


# Events and log records: the earlier conventions have one for each message, and today's have one for the request.

_ROLES = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}


def _from_events(span: Span) -> Attributes:
    inputs = []
    outputs = []
    details: Attributes = {}
    for event in span.events:
        fields = event.attributes
        if role := _ROLES.get(event.name):
            inputs.append(_message(role, fields.get("content"), fields.get("tool_calls"), fields.get("id")))
        elif event.name == "gen_ai.choice" and not fields.get("index"):
            reply = _mapping(fields.get("message"))
            outputs.append(_message("assistant", reply.get("content"), reply.get("tool_calls")))
        elif event.name == "gen_ai.client.inference.operation.details":
            details = {name: fields[name] for name in (INPUT, OUTPUT) if name in fields}
    return {INPUT: inputs, OUTPUT: outputs} | details


# OpenInference

_OPERATIONS = {"LLM": "chat", "TOOL": "execute_tool", "AGENT": "invoke_agent"}
_NAMES = {
    "gen_ai.agent.name": "agent.name",
    "gen_ai.conversation.id": "session.id",
    "gen_ai.request.model": "llm.model_name",
    "gen_ai.system": "llm.system",
    "gen_ai.provider.name": "llm.provider",
    "gen_ai.usage.input_tokens": "llm.token_count.prompt",
    "gen_ai.usage.output_tokens": "llm.token_count.completion",
    "gen_ai.usage.cache_read.input_tokens": "llm.token_count.prompt_details.cache_read",
    "gen_ai.usage.cache_write.input_tokens": "llm.token_count.prompt_details.cache_write",
    FINISH_REASONS: "llm.finish_reason",
}
_HIDDEN = "__REDACTED__"  # stands for whatever its settings hide


def _from_openinference(span: Span) -> Attributes:
    operation = _OPERATIONS.get(as_text(span.attributes.get(OPENINFERENCE_KIND)).upper())
    if operation is None:
        return {}
    given = {name: value for name, value in span.attributes.items() if value != _HIDDEN}
    found = {OPERATION: operation} | {ours: given.get(theirs) for ours, theirs in _NAMES.items()}
    if operation == "chat":
        found[INPUT] = list(_flat_messages(given, "llm.input_messages"))
        found[OUTPUT] = list(_flat_messages(given, "llm.output_messages"))
    elif operation == "execute_tool":
        found["gen_ai.tool.name"] = given.get("tool.name") or span.name
        found[CALL_ID] = given.get("tool.id")
        found[ARGUMENTS] = given.get("input.value")
        found[RESULT] = given.get("output.value")
        found |= _from_tool_message(_mapping(given.get("output.value")))
    return found


def _from_tool_message(output: dict[str, Any]) -> Attributes:
    """LangChain wraps a result in a message. After a handled error, only the message says that the tool failed."""
    message = _mapping(output.get("data", output))
    if message.get("type") != "tool" or "tool_call_id" not in message:
        return {}
    failure = text_of(message.get("content")) or "error"
    return {
        CALL_ID: message["tool_call_id"],
        RESULT: message.get("content"),
        "error.type": failure if message.get("status") == "error" else None,
    }


def _flat_messages(attributes: Attributes, name: str) -> Iterator[dict[str, Any]]:
    for message in _flat_list(attributes, name, "message"):
        blocks = _flat_list(message, "contents", "message_content")
        calls = [
            {"id": each.get("id"), "function": {key: each.get(f"function.{key}") for key in ("name", "arguments")}}
            for each in _flat_list(message, "tool_calls", "tool_call")
        ]
        content = message.get("content", text_of(blocks) or None)
        yield _message(message.get("role"), content, calls, message.get("tool_call_id"))


def _flat_list(attributes: Attributes, name: str, item: str) -> list[Attributes]:
    """A list that was flattened into attributes called `NAME.0.ITEM.FIELD`."""
    items: dict[int, Attributes] = {}
    for key, value in attributes.items():
        if key.startswith(f"{name}."):
            index, _, field = key.removeprefix(f"{name}.").partition(f".{item}.")
            if index.isdecimal() and len(index) < 10:
                items.setdefault(int(index), {})[field] = value
    return [items[index] for index in sorted(items)]


# Google ADK's own attributes, from the first version of its telemetry. With content turned off, each holds `{}`.

_ADK = "gcp.vertex.agent."


def _from_adk(attributes: Attributes) -> Attributes:
    if (response := attributes.get(_ADK + "tool_response")) is not None:
        arguments = attributes.get(_ADK + "tool_call_args")
        return {} if response == arguments == "{}" else {ARGUMENTS: arguments, RESULT: response}
    if (request := attributes.get(_ADK + "llm_request")) is None:
        return {}
    reply = _mapping(_mapping(attributes.get(_ADK + "llm_response")).get("content"))
    return {
        INPUT: [_gemini_message(content) for content in _mappings(_mapping(request).get("contents"))],
        OUTPUT: [_gemini_message(reply)] if reply else None,
    }


def _gemini_message(content: dict[str, Any]) -> dict[str, Any]:
    parts = _mappings(content.get("parts"))
    message = _message(content.get("role"), [part.get("text") for part in parts if not part.get("thought")])
    for part in parts:
        if call := _mapping(part.get("function_call")):
            message["parts"].append(_call(call.get("id"), call.get("name"), call.get("args")))
        elif result := _mapping(part.get("function_response")):
            message["parts"] += _message("tool", result.get("response"), call_id=result.get("id"))["parts"]
    return message
