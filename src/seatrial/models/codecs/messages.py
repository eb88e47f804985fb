"""Anthropic's Messages. In a shortened body, the cut call's `input` is its unfinished text."""

from collections.abc import Iterator, Sequence
from typing import Any

import pydantic_core
from msgspec.structs import replace

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from seatrial.core.values import as_text, from_json
from seatrial.models.codecs.base import Json, ProxyCodec, count, keep_text, pieces, readable, text_of, tool_spec
from seatrial.models.codecs.events import Event

_CUT_SHORT = ("max_tokens", "model_context_window_exceeded")
_THINKING = ("thinking", "redacted_thinking")
_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_ERRORS = {
    "rate_limit": (429, "rate_limit_error"),
    "quota": (400, "invalid_request_error"),  # a spent balance is no 429 here
    "overloaded": (529, "overloaded_error"),
    "timeout": (504, "timeout_error"),
}
_ERRORS_BY_STATUS = {401: "authentication_error", 404: "not_found_error", 413: "request_too_large"}
# For each field of a block that is streamed in pieces: the delta's type, and its own name for the field.
_STREAMED = {
    "text": ("text_delta", "text"),
    "thinking": ("thinking_delta", "thinking"),
    "signature": ("signature_delta", "signature"),
    "input": ("input_json_delta", "partial_json"),
}
_FIELDS = {kind: (field, key) for field, (kind, key) in _STREAMED.items()}


class Messages(ProxyCodec):
    route = "messages"
    provider = "anthropic"

    def write_request(self, request: ModelRequest) -> Json:
        asked: Json = {"messages": _write_turns(request.messages)}
        if system := "\n\n".join(message.content for message in request.messages if message.role == "system"):
            asked["system"] = system
        if request.tools:
            asked["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in request.tools
            ]
            if request.text_only:
                asked["tool_choice"] = {"type": "none"}
        return asked

    def read_request(self, asked: Json) -> ModelRequest:
        messages = [Message("system", text_of(asked["system"]))] if asked.get("system") else []
        for turn in asked["messages"]:
            content = turn["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            messages += _read_assistant(blocks) if turn["role"] == "assistant" else _read_user(blocks)
        return ModelRequest(messages, [tool_spec(tool, "input_schema") for tool in asked.get("tools") or ()])

    def write_reply(self, reply: ModelReply, asked: Json, serial: str) -> Json:
        content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
        for call in reply.tool_calls:
            content.append({"type": "tool_use", "id": call.id, "name": call.name, "input": from_json(call.arguments)})
        usage = reply.usage or Usage()
        return {
            "id": f"msg_{serial}",
            "type": "message",
            "role": "assistant",
            "model": asked.get("model"),
            "content": content,
            "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": usage.input, "output_tokens": usage.output},
        }

    def read_reply(self, body: Json) -> ModelReply:
        blocks = body["content"]
        counts = [count(body.get("usage"), kind) for kind in _COUNTS]
        return ModelReply(
            text_of(_of_type("text", blocks)),
            tuple(map(_call, _of_type("tool_use", blocks))),
            cut_short=body.get("stop_reason") in _CUT_SHORT,
            usage=Usage(*counts) if any(counts) else None,
            refusal="refusal" if body.get("stop_reason") == "refusal" else None,
            reasoned=any(block["type"] in _THINKING for block in blocks),
        )

    def native(self, body: Json) -> Any:
        return body["content"]

    def read_turn(self, body: Json) -> ModelReply:
        reply = super().read_turn(body)
        if not (reply.cut_short and reply.tool_calls and body["content"][-1]["type"] == "tool_use"):
            return reply
        # The server closes a cut call's braces, so it would run without its last arguments.
        *whole, last = reply.tool_calls
        return replace(reply, tool_calls=(*whole, replace(last, arguments=last.arguments.removesuffix("}"))))

    def reply_messages(self, body: Json) -> list[Message]:
        return _read_assistant(body["content"])

    def hour_cache_writes(self, body: Json) -> int:
        return count((body.get("usage") or {}).get("cache_creation"), "ephemeral_1h_input_tokens")

    def shorten(self, body: Json, kept: ModelReply) -> None:
        blocks = body["content"]
        body["stop_reason"] = "max_tokens"
        if kept.tool_calls:
            while blocks[-1]["type"] != "tool_use":
                blocks.pop()
            blocks[-1]["input"] = kept.tool_calls[-1].arguments
        else:
            keep_text(_of_type("text", blocks), len(kept.text))

    def whole(self, body: Json) -> Json:
        return body | {"content": [_closed(block) for block in body["content"]]}

    def events(self, body: Json, asked: Json) -> Iterator[Event]:
        usage = body.get("usage") or {}
        begun: Json = body | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 0}}
        yield _event("message_start", message=begun)
        for index, block in enumerate(body["content"]):
            fields = [field for field in _STREAMED if field in block]
            empty: Json = {field: {} if field == "input" else "" for field in fields}
            yield _event("content_block_start", index=index, content_block=block | empty)
            for field in fields:
                kind, key = _STREAMED[field]
                text = as_text(block[field])
                for piece in [text] if field == "signature" else pieces(text):
                    yield _event("content_block_delta", index=index, delta={"type": kind, key: piece})
            yield _event("content_block_stop", index=index)
        yield _event(
            "message_delta", delta={key: body.get(key) for key in ("stop_reason", "stop_sequence")}, usage=usage
        )
        yield _event("message_stop")

    def assemble(self, events: Sequence[Json]) -> Json | None:
        body: Json = {}
        blocks: dict[int, Json] = {}
        for event in events:
            match event.get("type"):
                case "message_start":
                    body = dict(event["message"])
                case "content_block_start":
                    blocks[event["index"]] = dict(event["content_block"])
                case "content_block_delta":
                    _add(blocks[event["index"]], event["delta"])
                case "message_delta":
                    counted = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
                    body |= event["delta"] | {"usage": (body.get("usage") or {}) | counted}
                case "error":
                    return None
        return self.whole(body | {"content": list(blocks.values())}) if body.get("stop_reason") else None

    def is_output(self, event: Json) -> bool:
        return bool(event["type"] == "content_block_delta")

    def finishes(self, event: Json) -> bool:
        return event.get("type") == "message_delta"

    def is_last(self, event: Event) -> bool:
        return event.name == "message_stop"

    def error(self, message: str, status: int, cause: str) -> tuple[int, Json]:
        usual = _ERRORS_BY_STATUS.get(status, "api_error" if status >= 500 else "invalid_request_error")
        status, kind = _ERRORS.get(cause, (status, usual))
        return status, {"type": "error", "error": {"type": kind, "message": message}, "request_id": None}

    def error_event(self, body: Json) -> Event:
        return Event("error", body)


def _write_turns(messages: Sequence[Message]) -> list[Json]:
    """Tool results are the user's, and all that answer one turn must come in one message."""
    turns: list[Json] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if message.role == "system" or not (blocks := list(_write_blocks(message))):
            continue
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _write_blocks(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}
        yield {**result, "is_error": True} if message.is_error else result
        return
    blocks = [{"type": "text", "text": message.content}, *({"type": "tool_use"} for _ in message.tool_calls)]
    if isinstance(message.native, list) and (message.content.strip() or message.tool_calls):
        blocks = message.native
    calls = iter(message.tool_calls)
    for block in blocks:
        if block["type"] == "tool_use":
            call = next(calls)
            yield block | {"id": call.id, "name": call.name, "input": from_json(call.arguments)}
        elif block["type"] != "text" or block["text"].strip():  # a blank text block is refused
            yield block


def _read_user(blocks: list[Json]) -> list[Message]:
    messages = [
        Message("tool", readable(block.get("content")), (), block["tool_use_id"], bool(block.get("is_error")))
        for block in _of_type("tool_result", blocks)
    ]
    if others := [block for block in blocks if block["type"] != "tool_result"]:
        messages.append(Message("user", readable(others)))
    return messages


def _read_assistant(blocks: list[Json]) -> list[Message]:
    """A tool that the provider runs has its call and its result among the assistant's blocks."""
    calls = tuple(_call(block) for block in blocks if block["type"].endswith("tool_use"))
    results = [
        Message("tool", as_text(block.get("content")), (), block["tool_use_id"], bool(block.get("is_error")))
        for block in blocks
        if block["type"].endswith("_tool_result")
    ]
    return [Message("assistant", text_of(_of_type("text", blocks)), calls), *results]


def _of_type(kind: str, blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if block["type"] == kind]


def _call(block: Json) -> ToolCall:
    return ToolCall(str(block.get("id") or ""), str(block["name"]), as_text(block["input"]))


def _event(name: str, **fields: Any) -> Event:
    return Event(name, {"type": name, **fields})


def _add(block: Json, delta: Json) -> None:
    if delta["type"] in _FIELDS:
        field, key = _FIELDS[delta["type"]]
        block[field] = (block.get(field) or "") + delta[key]
    elif delta["type"] == "citations_delta":
        block["citations"] = [*(block.get("citations") or ()), delta["citation"]]


def _closed(block: Json) -> Json:
    """The server closes a cut call's braces, and leaves out what is unfinished."""
    if not isinstance(block.get("input"), str):
        return block
    return block | {"input": pydantic_core.from_json(block["input"] or "{}", allow_partial=True)}
