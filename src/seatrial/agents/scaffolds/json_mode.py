"""For a model with no native tool calls: the tools go into the prompt, and each reply is one JSON object."""

import json
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from seatrial.agents.scaffolds.calls import Turn
from seatrial.agents.scaffolds.controls import Unusable
from seatrial.agents.scaffolds.prompt import IN_WORDS, json_instructions
from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, ToolSpec, added_to
from seatrial.core.values import as_text

_SHAPE = 'Reply with one JSON object: {"thought": "...", "tool": "NAME", "arguments": {...}}.'
_decode = json.JSONDecoder().raw_decode


class TextConversation:
    """Writes requests with no tools and no tool messages, and with roles that alternate, as strict templates need.

    `_written` is the text form of `_read`, so a request that starts with `_read` costs only its new messages.
    """

    def __init__(self) -> None:
        self._read: tuple[Message, ...] = ()
        self._tools: Sequence[ToolSpec] = ()
        self._written: list[Message] = []

    def write(self, request: ModelRequest) -> ModelRequest:
        given = tuple(request.messages)
        added = added_to(self._read, given) if self._read and request.tools == self._tools else None
        if added is None:
            self._written = [Message("system", json_instructions(request.messages[0].content, request.tools))]
            added = given[1:]
        messages = self._written
        for message in added:
            written = Message("user" if message.role == "tool" else message.role, _written(message, messages[-1]))
            if written.role == messages[-1].role:
                written = replace(written, content=f"{messages.pop().content}\n\n{written.content}")
            messages.append(written)
        self._read = given
        self._tools = request.tools
        return replace(request, messages=tuple(messages), tools=())


def _written(message: Message, previous: Message) -> str:
    if message.role == "tool":
        tag = "error" if message.is_error else "result"
        return f"<{tag}>{message.content}</{tag}>"
    if message.role == "user" or previous.content.endswith(IN_WORDS):
        return message.content
    if message.tool_calls:  # the model's own text, or else a worked example's call
        call = message.tool_calls[0]
        return message.content or f'{{"tool": {json.dumps(call.name)}, "arguments": {call.arguments}}}'
    return message.content if _object_in(message.content) else as_text({"say": message.content})


def read(reply: ModelReply, position: int) -> Turn:
    written = _object_in(reply.text) or {}
    name = written.get("tool")
    args = written.get("arguments", {})
    said = written.get("say")
    if name is None and isinstance(said, str):
        return Turn(reply.text, (), said)
    call = ToolCall(f"json_{position}", name if isinstance(name, str) else "", reply.text)
    if not written:
        problem = "The reply was cut off." if reply.cut_short else "The reply is not a JSON object."
    elif not call.name:
        problem = "`tool` must be a tool's name."
    elif not isinstance(args, dict):
        problem = "`arguments` must be a JSON object."
    elif extra := sorted(written.keys() - {"thought", "tool", "arguments", "say"}):
        problem = f"Unknown key `{extra[0]}`: a tool's arguments go under `arguments`."
    else:
        return Turn(reply.text, ((replace(call, arguments=as_text(args)), args),))
    return Turn(reply.text, ((call, Unusable(f"{problem} {_SHAPE}")),))


def words(text: str) -> str:
    """A model that has learnt the format may use it even when it is asked for words."""
    written = _object_in(text) if text.lstrip().startswith(("{", "`")) else None
    said = written and (written.get("say") or written.get("thought"))
    return said if isinstance(said, str) else text


def _object_in(text: str) -> dict[str, Any] | None:
    """The object that opens at the first brace. Models add code fences and prose, and reason aloud before it."""
    text = text.rpartition("</think>")[2] if text.lstrip().startswith("<think>") else text
    try:
        written: dict[str, Any] = _decode(text, text.index("{"))[0]
    except (ValueError, RecursionError):
        return None
    return written
