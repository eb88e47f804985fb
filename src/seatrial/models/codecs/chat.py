"""OpenAI's Chat Completions."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, Usage
from seatrial.core.values import as_text
from seatrial.models.codecs.base import Json, ProxyCodec, count, function_of, pieces, readable, text_of, tool_spec
from seatrial.models.codecs.events import Event
from seatrial.models.failure import Failure, raise_for_error

DONE = "[DONE]"
_ROLES: dict[str, Any] = {"developer": "system", "function": "tool"}
_ROLES |= {role: role for role in ("system", "user", "assistant", "tool")}
_SENT_WHOLE = ("role", "id", "type", "name")  # some servers repeat these in every chunk
_REASONING = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")  # each server has its own
_BROKEN_OFF = ("error", "insufficient_system_resource")  # OpenRouter's and DeepSeek's finish reasons


class Chat(ProxyCodec):
    route = "chat/completions"

    def write_request(self, request: ModelRequest) -> Json:
        asked: Json = {"messages": [_write_message(message) for message in request.messages]}
        if request.tools:
            asked["tools"] = [{"type": "function", "function": function_of(tool)} for tool in request.tools]
            if request.text_only:
                asked["tool_choice"] = "none"
        return asked

    def read_request(self, asked: Json) -> ModelRequest:
        messages = [_read_message(message, _ROLES[message["role"]]) for message in asked["messages"]]
        tools = [tool.get("function") or tool.get("custom") or tool for tool in asked.get("tools") or ()]
        return ModelRequest(messages, [tool_spec(tool, "parameters") for tool in tools])

    def write_reply(self, reply: ModelReply, asked: Json, serial: str) -> Json:
        message = _write_message(Message("assistant", reply.text, reply.tool_calls))
        reason = "tool_calls" if reply.tool_calls else "stop"
        usage = reply.usage or Usage()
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
        reason = choice.get("finish_reason") or ""
        raise_for_error(choice)
        if reason in _BROKEN_OFF:
            raise Failure(f"the server failed in mid-reply ({reason})", 200)
        filtered = reason.startswith("content_filter")  # Gemini adds which filter
        message = (choice.get("message") or {}) if filtered else choice["message"]
        refusal = "refusal" if message.get("refusal") else None
        details = (body.get("usage") or {}).get("completion_tokens_details")
        return ModelReply(
            text_of(message.get("content")) or text_of(message.get("refusal")),
            calls_in(message),
            cut_short=reason == "length",
            usage=_usage(body.get("usage")),
            refusal=reason if filtered else refusal,
            reasoned=any(map(message.get, _REASONING)) or count(details, "reasoning_tokens") > 0,
        )

    def native(self, body: Json) -> Any:
        return body["choices"][0].get("message")

    def reply_messages(self, body: Json) -> list[Message]:
        return [_read_message(self.native(body) or {}, "assistant")]

    def shorten(self, body: Json, kept: ModelReply) -> None:
        choice = body["choices"][0]
        body["choices"] = [choice]
        choice["finish_reason"] = "length"
        if kept.tool_calls:
            _function(choice["message"]["tool_calls"][-1])["arguments"] = kept.tool_calls[-1].arguments
        else:
            choice["message"]["content"] = kept.text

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
                raise_for_error(part)
        if not any(choice["finish_reason"] for choice in choices.values()):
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


def calls_in(message: Json) -> tuple[ToolCall, ...]:
    calls = []
    for call in message.get("tool_calls") or ():
        function = _function(call)
        arguments = function.get("arguments", function.get("input"))
        text = "" if arguments is None else as_text(arguments)
        calls.append(ToolCall(str(call.get("id") or ""), str(function.get("name") or ""), text))
    return tuple(calls)


def with_calls(written: Json, calls: Sequence[ToolCall], arguments: Callable[[str], Any]) -> Json:
    """The message with these calls. One that it has already keeps its other fields, such as Gemini's signature."""
    had = iter(written.get("tool_calls") or ())
    whole = []
    for call in calls:
        was: Json = next(had, {})
        function = was.get("function", {}) | {"name": call.name, "arguments": arguments(call.arguments)}
        whole.append({"id": call.id, "type": "function"} | was | {"id": call.id, "function": function})
    if whole:
        return written | {"tool_calls": whole}
    return {key: value for key, value in written.items() if key != "tool_calls"}  # an empty list is refused


def _write_message(message: Message) -> Json:
    written: Json = {"role": message.role, "content": message.content}
    if message.tool_calls:
        written["content"] = message.content or None
    if isinstance(message.native, dict) and (message.content or message.tool_calls):
        written |= message.native
    if message.role == "tool":
        written["tool_call_id"] = message.tool_call_id
    return with_calls(written, message.tool_calls, str)


def _read_message(message: Json, role: Any) -> Message:
    text = readable(message.get("content")) or text_of(message.get("refusal"))
    return Message(role, text, calls_in(message), message.get("tool_call_id"))


def _usage(counts: Any) -> Usage | None:
    prompt = count(counts, "prompt_tokens")
    if not prompt:
        return None
    details = counts.get("prompt_tokens_details")
    read = min(prompt, count(details, "cached_tokens") or count(counts, "cached_tokens"))
    written = min(prompt - read, count(details, "cache_write_tokens"))
    # Some servers count reasoning tokens only in the total.
    output = max(count(counts, "completion_tokens"), count(counts, "total_tokens") - prompt)
    return Usage(prompt - read - written, read, written, output)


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
