"""A conversation whose tools are listed in the prompt, and whose calls and results are text."""

import re
from collections.abc import Iterator, Sequence

import msgspec

from seatrial.core.model import Message, ModelReply, ToolCall, ToolSpec
from seatrial.core.values import as_text, from_json
from seatrial.models.scripted.adapting import NOTICE

_TOOL = re.compile(r'^\{"name":.*"parameters":.*\}$', re.MULTILINE)
_RESULT = re.compile(r"<(result|error)>(.*)</\1>(?:\n\n)?", re.DOTALL)
_NEXT_MESSAGE = re.compile(rf"\n\n(?={re.escape(NOTICE)})")


def listed_tools(messages: Sequence[Message]) -> tuple[ToolSpec, ...]:
    lines = _TOOL.findall(messages[0].content) if messages and messages[0].role == "system" else []
    try:
        return tuple(msgspec.json.decode(line, type=ToolSpec) for line in lines)
    except msgspec.DecodeError:
        return ()


def as_native(messages: Sequence[Message]) -> Iterator[Message]:
    call_id = None
    for message in messages:
        if message.role == "assistant":
            message, call_id = _assistant(message)
            yield message
        elif message.role == "user":
            text = message.content
            if call_id is not None and (result := _RESULT.match(text)):
                yield Message("tool", result[2], (), call_id, result[1] == "error")
                text = text[result.end() :]
            yield from (Message("user", part) for part in _NEXT_MESSAGE.split(text) if part)
        else:
            yield message


def in_json(reply: ModelReply) -> ModelReply:
    """Its thought is the call's id, by which it knows its own calls from those of worked examples."""
    if not reply.tool_calls:
        return ModelReply(as_text({"say": reply.text}), usage=reply.usage)
    call = reply.tool_calls[0]
    written = {"thought": f"Scripted {call.id}", "tool": call.name, "arguments": from_json(call.arguments)}
    return ModelReply(as_text(written), usage=reply.usage)


def _assistant(message: Message) -> tuple[Message, str | None]:
    try:
        written = from_json(message.content)
        if "tool" not in written:
            return Message("assistant", written["say"]), None
        call_id = written.get("thought", "example").removeprefix("Scripted ")
        return Message("assistant", "", (ToolCall(call_id, written["tool"], as_text(written["arguments"])),)), call_id
    except (msgspec.DecodeError, LookupError, TypeError, AttributeError):
        return message, None
