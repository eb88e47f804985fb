"""Anthropic's Messages. In a shortened body, the cut call's `input` is its unfinished text."""

from collections.abc import Iterator, Sequence
from typing import Any

import pydantic_core

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from seatrial.core.values import as_text, from_json
from seatrial.faults.model import Cut, ModelFailure
from seatrial.gateway.proxy.events import Event
from seatrial.gateway.proxy.wire import Json, Wire, keep_text, pieces, text_of, tool_spec
from seatrial.models.remote.anthropic_api import messages_usage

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


class Messages(Wire):
    provider = "anthropic"

    def read_request(self, asked: Json) -> ModelRequest:
        messages = [Message("system", text_of(asked["system"]))] if asked.get("system") else []
        for turn in asked["messages"]:
            content = turn["content"]
            blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
            if turn["role"] == "assistant":
                messages.append(Message("assistant", text_of(blocks), _calls(blocks)))
                continue
            for block in _of_type("tool_result", blocks):
                failed = bool(block.get("is_error"))
                messages.append(Message("tool", text_of(block.get("content")), (), block["tool_use_id"], failed))
            if texts := _of_type("text", blocks):
                messages.append(Message("user", text_of(texts)))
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
        blocks, cut_short = body["content"], body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded")
        return ModelReply(
            text_of(_of_type("text", blocks)), _calls(blocks), cut_short, messages_usage(body.get("usage"))
        )

    def shorten(self, body: Json, cut: Cut) -> None:
        blocks, body["stop_reason"] = body["content"], "max_tokens"
        if cut.reply.tool_calls:
            while blocks[-1]["type"] != "tool_use":
                blocks.pop()
            blocks[-1]["input"] = cut.reply.tool_calls[-1].arguments
        else:
            keep_text(_of_type("text", blocks), len(cut.reply.text))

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
                (kind, key), text = _STREAMED[field], as_text(block[field])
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

    def error(self, failure: ModelFailure) -> tuple[int, Json]:
        usual = _ERRORS_BY_STATUS.get(failure.status, "api_error" if failure.status >= 500 else "invalid_request_error")
        status, kind = _ERRORS.get(failure.cause, (failure.status, usual))
        return status, {"type": "error", "error": {"type": kind, "message": failure.message}, "request_id": None}

    def error_event(self, failure: ModelFailure) -> Event:
        return Event("error", self.error(failure)[1])


def _of_type(kind: str, blocks: list[Json]) -> list[Json]:
    return [block for block in blocks if block["type"] == kind]


def _calls(blocks: list[Json]) -> tuple[ToolCall, ...]:
    return tuple(ToolCall(str(b["id"]), str(b["name"]), as_text(b["input"])) for b in _of_type("tool_use", blocks))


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
