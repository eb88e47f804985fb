"""OpenAI's Responses."""

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from seatrial.faults.model import Cut, ModelFailure
from seatrial.gateway.proxy.events import Event
from seatrial.gateway.proxy.wire import Json, Wire, keep_text, pieces, text_of, tool_spec
from seatrial.models.remote.api import count

_ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_BEFORE_ITS_DELTAS: dict[str, Json] = {"function_call": {"arguments": ""}, "message": {"content": []}}


class Responses(Wire):
    token_limit = "max_output_tokens"
    echoed = ("instructions", "tools")

    def __init__(self) -> None:
        # What a server would store, for requests that point back at it.
        self._conversations: dict[str, list[Json]] = {}
        self._items: dict[str, Json] = {}

    def read_request(self, asked: Json) -> ModelRequest:
        messages = [Message("system", text_of(asked["instructions"]))] if asked.get("instructions") else []
        for item in self._conversation(asked):
            kind, role = item.get("type", "message"), item.get("role")
            if kind == "function_call":
                turn = messages.pop() if messages and messages[-1].role == "assistant" else Message("assistant", "")
                messages.append(replace(turn, tool_calls=(*turn.tool_calls, _call(item))))
            elif kind == "function_call_output":
                messages.append(Message("tool", text_of(item["output"]), (), item["call_id"]))
            elif kind == "message":
                messages.append(Message(role if role in ("user", "assistant") else "system", text_of(item["content"])))
        tools = [tool_spec(tool, "parameters") for tool in asked.get("tools") or () if tool["type"] == "function"]
        return ModelRequest(messages, tools)

    def write_reply(self, reply: ModelReply, asked: Json, serial: str) -> Json:
        output: list[Json] = []
        if reply.text or not reply.tool_calls:
            part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
            output.append({"type": "message", "id": f"msg_{serial}", "role": "assistant", "content": [part]})
        for number, call in enumerate(reply.tool_calls):
            written = {"call_id": call.id, "name": call.name, "arguments": call.arguments}
            output.append({"type": "function_call", "id": f"fc_{serial}{number}", **written})
        output = [item | {"status": "completed"} for item in output]
        self._conversations[f"resp_{serial}"] = [*self._conversation(asked), *output]
        self._items |= {item["id"]: item for item in output}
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
        if body.get("status") == "failed":
            raise ValueError("the response failed")
        calls = tuple(_call(item) for item in body["output"] if item["type"] == "function_call")
        text = text_of(list(_text_parts(body["output"])))
        return ModelReply(text, calls, body.get("status") == "incomplete", _usage(body.get("usage")))

    def shorten(self, body: Json, cut: Cut) -> None:
        output = body["output"]
        body |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
        if cut.reply.tool_calls:
            while output[-1]["type"] != "function_call":
                output.pop()
            output[-1]["arguments"] = cut.reply.tool_calls[-1].arguments
        else:
            keep_text(_text_parts(output), len(cut.reply.text))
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

    def error_event(self, failure: ModelFailure) -> Event:
        error = self.error(failure)[1]["error"]
        return Event("error", error | {"type": "error", "sequence_number": 0, "error": error})

    def _conversation(self, asked: Json) -> list[Json]:
        earlier = self._conversations[asked["previous_response_id"]] if asked.get("previous_response_id") else []
        items = [{"role": "user", "content": asked["input"]}] if isinstance(asked["input"], str) else asked["input"]
        return [
            *earlier,
            *(self._items[item["id"]] if item.get("type") == "item_reference" else item for item in items),
        ]


def _call(item: Json) -> ToolCall:
    return ToolCall(str(item["call_id"]), str(item["name"]), str(item["arguments"]))


def _text_parts(output: list[Json]) -> Iterator[Json]:
    for item in output:
        if item["type"] == "message":
            yield from (part for part in item["content"] if part["type"] == "output_text")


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
        at, is_text = at | {"content_index": index}, part["type"] == "output_text"
        yield "content_part.added", at | {"part": part | {"text": ""} if is_text else part}
        if is_text:
            yield from (("output_text.delta", at | {"delta": piece, "logprobs": []}) for piece in pieces(part["text"]))
            yield "output_text.done", at | {"text": part["text"], "logprobs": []}
        yield "content_part.done", at | {"part": part}
    yield "output_item.done", {"item": item}
