"""OpenAI's Chat Completions."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from seatrial.core.values import as_text
from seatrial.faults.model import Cut
from seatrial.gateway.proxy.events import Event
from seatrial.gateway.proxy.wire import Json, Wire, pieces, text_of, tool_spec
from seatrial.models.remote.openai_api import chat_message, chat_usage

DONE = "[DONE]"
_ROLES: dict[str, Any] = {"developer": "system"} | {role: role for role in ("system", "user", "assistant", "tool")}
_SENT_WHOLE = ("role", "id", "type", "name")  # some servers repeat these in every chunk


class Chat(Wire):
    def read_request(self, asked: Json) -> ModelRequest:
        messages = [
            Message(_ROLES[each["role"]], text_of(each.get("content")), _calls(each), each.get("tool_call_id"))
            for each in asked["messages"]
        ]
        return ModelRequest(messages, [tool_spec(tool["function"], "parameters") for tool in asked.get("tools") or ()])

    def write_reply(self, reply: ModelReply, asked: Json, serial: str) -> Json:
        message = chat_message(Message("assistant", reply.text, reply.tool_calls))
        reason, usage = "tool_calls" if reply.tool_calls else "stop", reply.usage or Usage()
        return {
            "id": f"chatcmpl-{serial}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": asked.get("model"),
            "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": reason}],
            "usage": {"prompt_tokens": usage.input, "completion_tokens": usage.output, "total_tokens": usage.total},
        }

    def read_reply(self, body: Json) -> ModelReply:
        choice = body["choices"][0]
        text = text_of(choice["message"].get("content"))
        cut_short = choice.get("finish_reason") == "length"
        return ModelReply(text, _calls(choice["message"]), cut_short, chat_usage(body.get("usage")))

    def shorten(self, body: Json, cut: Cut) -> None:
        choice, *_ = body["choices"]
        body["choices"], choice["finish_reason"] = [choice], "length"
        if cut.reply.tool_calls:
            _function(choice["message"]["tool_calls"][-1])["arguments"] = cut.reply.tool_calls[-1].arguments
        else:
            choice["message"]["content"] = cut.reply.text

    def events(self, body: Json, asked: Json) -> Iterator[Event]:
        head = {key: body[key] for key in body if key not in ("choices", "usage")} | {"object": "chat.completion.chunk"}
        for index, choice in enumerate(body["choices"]):
            for delta in _deltas(choice["message"]):
                yield Event(None, head | {"choices": [{"index": index, "delta": delta, "finish_reason": None}]})
            ending = {"index": index, "delta": {}, "finish_reason": choice.get("finish_reason")}
            yield Event(None, head | {"choices": [ending]})
        if wants_usage(asked):
            yield Event(None, head | {"choices": [], "usage": body.get("usage")})
        yield Event(None, DONE)

    def assemble(self, events: Sequence[Json]) -> Json | None:
        body: Json = {}
        choices: dict[int, Json] = {}
        for event in events:
            body |= {key: value for key, value in event.items() if value is not None}
            for part in event.get("choices") or ():
                index = part.get("index") or 0
                choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant", "content": None}})
                _add(choice["message"], part.get("delta") or {})
                choice["finish_reason"] = part.get("finish_reason") or choice.get("finish_reason")
        if "error" in body or not any(choice["finish_reason"] for choice in choices.values()):
            return None
        for choice in choices.values():
            for call in choice["message"].get("tool_calls") or ():
                call.pop("index", None)
        return body | {"object": "chat.completion", "choices": list(choices.values())}

    def is_output(self, event: Json) -> bool:
        return any(choice["delta"] for choice in event["choices"])

    def finishes(self, event: Json) -> bool:
        return any(choice.get("finish_reason") for choice in event.get("choices") or ())

    def is_last(self, event: Event) -> bool:
        return bool(event.data == DONE)


def wants_usage(asked: Json) -> bool:
    options = asked.get("stream_options")
    return isinstance(options, dict) and bool(options.get("include_usage"))


def _function(call: Json) -> Json:
    function: Json = call.get("function") or call["custom"]
    return function


def _calls(message: Json) -> tuple[ToolCall, ...]:
    return tuple(
        ToolCall(str(call.get("id") or ""), str(_function(call)["name"]), as_text(_function(call).get("arguments", "")))
        for call in message.get("tool_calls") or ()
    )


def _deltas(message: Json) -> Iterator[Json]:
    yield {key: value for key, value in message.items() if key not in ("content", "tool_calls")}
    if message.get("content") is not None:
        yield from ({"content": piece} for piece in pieces(text_of(message["content"])))
    for index, call in enumerate(message.get("tool_calls") or ()):
        if "function" not in call:
            yield {"tool_calls": [call | {"index": index}]}
            continue
        yield {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        for piece in pieces(as_text(call["function"].get("arguments", ""))):
            yield {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}


def _add(whole: Json, delta: Json) -> None:
    """Joins a fragment on, keeping fields that only some servers have, such as reasoning and its signatures."""
    for key, value in delta.items():
        have = whole.get(key)
        if key == "tool_calls":
            for fragment in value or ():
                _add(_call_for(whole.setdefault(key, []), fragment), fragment)
        elif isinstance(value, dict):
            _add(whole.setdefault(key, {}), value)
        elif isinstance(value, str | list) and have and key not in _SENT_WHOLE:
            whole[key] = have + value
        elif value is not None and not (have and key in _SENT_WHOLE):
            whole[key] = value


def _call_for(calls: list[Json], fragment: Json) -> Json:
    """Some servers give every call the same index, or none, so a new id starts a new call too."""
    for call in reversed(calls):
        if call.get("index") == fragment.get("index") and fragment.get("id") in (None, "", call.get("id")):
            return call
    calls.append({})
    return calls[-1]
