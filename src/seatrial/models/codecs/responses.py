"""OpenAI's Responses."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from seatrial.core.values import as_text
from seatrial.models.codecs.base import (
    Json,
    ProxyCodec,
    count,
    function_of,
    keep_text,
    pieces,
    readable,
    text_of,
    tool_spec,
)
from seatrial.models.codecs.events import Event
from seatrial.models.failure import Failure, raise_for_error

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_BEFORE_ITS_DELTAS: dict[str, Json] = {"function_call": {"arguments": ""}, "message": {"content": []}}
_ARGUMENTS = ("arguments", "input", "action", "actions", "operation", "queries", "code")  # by the kind of call
_RESULTS = ("output", "outputs", "results", "error", "status")


class Responses(ProxyCodec):
    route = "responses"
    token_limit = "max_output_tokens"
    echoed = ("instructions", "tools")

    def write_request(self, request: ModelRequest) -> Json:
        asked: Json = {"input": [item for message in request.messages for item in _write_items(message)]}
        if request.tools:
            # Strict is the default here, and it makes every optional argument a required one.
            asked["tools"] = [{"type": "function", **function_of(tool), "strict": False} for tool in request.tools]
            if request.text_only:
                asked["tool_choice"] = "none"
        return asked

    def configured(self, asked: Json, parameters: Json) -> Json:
        """A suite needn't know which of OpenAI's two protocols its model will be asked in."""
        if effort := parameters.get("reasoning_effort"):
            reasoning = (asked.get("reasoning") or {}) | {"effort": effort} | (parameters.get("reasoning") or {})
            parameters = parameters | {"reasoning_effort": None, "reasoning": reasoning}
        return super().configured(asked, parameters)

    def read_request(self, asked: Json) -> ModelRequest:
        """What the request itself holds, without the stored responses that it may point back at."""
        system = [Message("system", text_of(asked["instructions"]))] if asked.get("instructions") else []
        tools = [each for tool in asked.get("tools") or () for each in tool.get("tools") or [tool]]  # or a namespace's
        return ModelRequest(system + _read_items(items_of(asked)), [tool_spec(tool, "parameters") for tool in tools])

    def write_reply(self, reply: ModelReply, asked: Json, serial: str) -> Json:
        output: list[Json] = []
        if reply.text or not reply.tool_calls:
            part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
            output.append({"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": [part]})
        for number, call in enumerate(reply.tool_calls):
            written = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            output.append({"type": "function_call", "id": f"fc_{serial}{number}", **written})
        output = [item | {"status": "completed"} for item in output]
        usage = reply.usage or Usage()
        return {
            "id": f"resp_{serial}",
            "object": "response",
            "created_at": int(time.time()),
            "status": "completed",
            "error": None,
            "incomplete_details": None,
            "model": asked.get("model"),
            "output": output,
            "parallel_tool_calls": asked.get("parallel_tool_calls", True),
            "tool_choice": asked.get("tool_choice", "auto"),
            "tools": asked.get("tools", []),
            "usage": {
                "input_tokens": usage.input,
                "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
                "output_tokens": usage.output,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": usage.total,
            },
        }

    def read_reply(self, body: Json) -> ModelReply:
        raise_for_error(body)
        if body.get("status") in ("failed", "cancelled"):
            raise Failure(f"the response's status is {body['status']}", 200)
        output = body["output"]
        refused = "".join(part["refusal"] for part in _parts(output, "refusal"))
        refusal = "refusal" if refused else None
        filtered = (body.get("incomplete_details") or {}).get("reason") == "content_filter"
        return ModelReply(
            text_of(list(_parts(output, "output_text"))) or refused,
            tuple(_call(item) for item in output if item["type"] == "function_call"),
            cut_short=body.get("status") == "incomplete" and not filtered,
            usage=_usage(body.get("usage")),
            refusal="content_filter" if filtered else refusal,
            reasoned=any(item["type"] == "reasoning" for item in output),
        )

    def native(self, body: Json) -> Any:
        return body["output"]

    def reply_messages(self, body: Json) -> list[Message]:
        return _read_items(body["output"])

    def shorten(self, body: Json, kept: ModelReply) -> None:
        output = body["output"]
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        if kept.tool_calls:
            while output[-1]["type"] != "function_call":
                output.pop()
            output[-1]["arguments"] = kept.tool_calls[-1].arguments
        else:
            keep_text(_parts(output, "output_text"), len(kept.text))
        if output:
            output[-1]["status"] = "incomplete"

    def events(self, body: Json, asked: Json) -> Iterator[Event]:
        begun: Json = body | {"status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events: list[tuple[str, Json]] = [("created", {"response": begun}), ("in_progress", {"response": begun})]
        for index, item in enumerate(body["output"]):
            events += ((name, {"output_index": index, **fields}) for name, fields in _item_events(item))
        events.append(("incomplete" if body.get("status") == "incomplete" else "completed", {"response": body}))
        for number, (name, fields) in enumerate(events):
            yield Event(f"response.{name}", {"type": f"response.{name}", "sequence_number": number, **fields})

    def assemble(self, events: Sequence[Json]) -> Json | None:
        return next((event["response"] for event in reversed(events) if self.finishes(event)), None)

    def is_output(self, event: Json) -> bool:
        return "delta" in event

    def finishes(self, event: Json) -> bool:
        return event.get("type") in _ENDINGS

    def error_event(self, body: Json) -> Event:
        return Event("error", body["error"] | {"type": "error", "sequence_number": 0, "error": body["error"]})


def items_of(asked: Json) -> list[Json]:
    given = asked.get("input", [])
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _write_items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.tool_call_id, "output": message.content}
        return
    if not (message.content or message.tool_calls):  # reasoning with nothing after it is refused
        return
    items: list[Json] = [{"role": message.role, "content": message.content}] if message.content else []
    items += [{"type": "function_call"} for _ in message.tool_calls]
    calls = iter(message.tool_calls)
    for item in message.native if isinstance(message.native, list) else items:
        if item.get("type") == "function_call":
            call = next(calls)
            yield item | {"call_id": call.id, "name": call.name, "arguments": call.arguments}
        else:
            yield item


def _read_items(items: Sequence[Json]) -> list[Message]:
    messages: list[Message] = []
    for item in items:
        kind = item.get("type") or "message"
        if kind.endswith("_call"):
            call = _call(item)
            turn = messages.pop() if messages and messages[-1].role == "assistant" else Message("assistant", "")
            messages.append(replace(turn, tool_calls=(*turn.tool_calls, call)))
            if "call_id" not in item:  # the provider ran it, so no output follows
                messages.append(Message("tool", _first(item, _RESULTS), (), call.id))
        elif kind.endswith("_call_output"):
            output = item.get("output")
            has_parts = kind in ("function_call_output", "custom_tool_call_output")
            text = readable(output) if has_parts else as_text(output)
            messages.append(Message("tool", text, (), item.get("call_id") or item["id"]))
        elif kind == "message" and ("content" in item or "id" not in item):  # an id alone refers to a stored item
            role: Any = item["role"] if item["role"] in ("user", "assistant") else "system"
            messages.append(Message(role, readable(item["content"])))
    return messages


def _call(item: Json) -> ToolCall:
    name = item.get("name") or item["type"].removesuffix("_call")
    return ToolCall(str(item.get("call_id") or item.get("id") or ""), str(name), _first(item, _ARGUMENTS))


def _first(item: Json, keys: Sequence[str]) -> str:
    return next((as_text(item[key]) for key in keys if item.get(key) is not None), "")


def _parts(output: list[Json], kind: str) -> Iterator[Json]:
    for item in output:
        if item["type"] == "message":
            yield from (part for part in item["content"] if part["type"] == kind)


def _usage(counts: Json | None) -> Usage | None:
    if counts is None or not (sent := count(counts, "input_tokens")):
        return None
    details = counts.get("input_tokens_details")
    read = min(sent, count(details, "cached_tokens"))
    written = min(sent - read, count(details, "cache_write_tokens"))
    return Usage(sent - read - written, read, written, count(counts, "output_tokens"))


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    empty = _BEFORE_ITS_DELTAS.get(item["type"], {})
    yield "output_item.added", {"item": item | empty | ({"status": "in_progress"} if empty else {})}
    at: Json = {"item_id": item.get("id")}
    if item["type"] == "function_call":
        yield from (("function_call_arguments.delta", at | {"delta": piece}) for piece in pieces(item["arguments"]))
        yield "function_call_arguments.done", at | {"name": item["name"], "arguments": item["arguments"]}
    for index, part in enumerate(item["content"] if item["type"] == "message" else ()):
        at = at | {"content_index": index}
        is_text = part["type"] == "output_text"
        yield "content_part.added", at | {"part": part | {"text": ""} if is_text else part}
        if is_text:
            yield from (("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in pieces(part["text"]))
            yield "output_text.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    yield "output_item.done", {"item": item}
