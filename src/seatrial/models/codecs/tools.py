"""Tools as providers accept them. MCP allows names and schemas that OpenAI, Anthropic or Gemini answer with a 400."""

import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from hashlib import blake2b
from typing import Any

from msgspec import DecodeError
from msgspec.structs import replace

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, ToolSpec
from seatrial.core.values import as_text, dig, from_json
from seatrial.models.codecs.base import Json

_LONGEST_NAME = 64
_TOOL_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")  # what all three accept
_ARGUMENT_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")  # Anthropic's rule
_COMBINATIONS = ("allOf", "anyOf", "oneOf")
_NOT_AT_THE_TOP = (*_COMBINATIONS, "enum", "const", "not", "$ref", "$schema")
_HOLD_SCHEMAS = (*_COMBINATIONS, "items", "prefixItems", "additionalProperties")
_NAME_SCHEMAS = ("properties", "$defs", "definitions")


class AcceptedTools:
    """One request's tools under names and schemas that a provider accepts, and the way back to the world's own.

    A tool that is acceptable already goes unchanged. No two names become the same, and the same tools always get the
    same names, so the model sees one name for a tool throughout its conversation.
    """

    def __init__(self, tools: Sequence[ToolSpec], strict_arguments: bool) -> None:
        self._names = _substitutes([tool.name for tool in tools], _TOOL_NAME)
        self._arguments: dict[str, dict[str, str]] = {}
        self._tools: list[ToolSpec] = []
        for tool in tools:
            schema = accepted_schema(tool.parameters)
            if strict_arguments and (renamed := _substitutes(schema["properties"], _ARGUMENT_NAME)):
                self._arguments[tool.name] = renamed
                schema["properties"] = _rekeyed(schema["properties"], renamed)
                schema["required"] = [renamed.get(name, name) for name in schema.get("required", ())]
            self._tools.append(ToolSpec(self._names.get(tool.name, tool.name), tool.description, schema))

    def outward(self, request: ModelRequest) -> ModelRequest:
        return replace(request, tools=self._tools, messages=[self._message(each) for each in request.messages])

    def inward(self, reply: ModelReply) -> ModelReply:
        names = _inverse(self._names)
        calls = []
        for call in reply.tool_calls:
            name = names.get(call.name, call.name)
            calls.append(_renamed(call, name, _inverse(self._arguments.get(name, {}))))
        return replace(reply, tool_calls=tuple(calls))

    def _message(self, message: Message) -> Message:
        if not message.tool_calls:
            return message
        calls = []
        for call in message.tool_calls:
            # The conversation may also hold a tool that is no longer offered, or one that the model made up.
            name = self._names.get(call.name) or _substitutes([call.name], _TOOL_NAME).get(call.name, call.name)
            calls.append(_renamed(call, name, self._arguments.get(call.name, {})))
        return replace(message, tool_calls=tuple(calls))


def accepted_schema(schema: Json) -> Json:
    """A plain object at the top, and `items` in every array. It may allow more than the tool does, but never less."""
    properties, required = _fields(schema, schema, ())
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    top |= {"type": "object", "properties": properties}
    if required:
        top["required"] = required
    accepted: Json = _with_items(top)
    return accepted


def _fields(schema: Any, root: Json, followed: tuple[str, ...]) -> tuple[Json, list[str]]:
    """The properties of an object and of all its alternatives, and those that every alternative requires."""
    if not isinstance(schema, dict):
        return {}, []
    parts = [_fields(part, root, followed) for part in schema.get("allOf", ())]
    reference = schema.get("$ref", "")
    if reference.startswith("#/") and reference not in followed:
        with suppress(LookupError):
            parts.append(_fields(dig(root, reference[2:].replace("/", ".")), root, (*followed, reference)))
    if choices := [_fields(part, root, followed) for part in (*schema.get("anyOf", ()), *schema.get("oneOf", ()))]:
        parts.append(_any_of(choices))
    properties = dict(schema.get("properties") or {})
    required = list(schema.get("required") or ())
    for more, needed in parts:
        properties |= {name: value for name, value in more.items() if name not in properties}
        required += [name for name in needed if name not in required]
    return properties, required


def _any_of(choices: list[tuple[Json, list[str]]]) -> tuple[Json, list[str]]:
    forms: dict[str, list[Any]] = {}
    for properties, _ in choices:
        for name, form in properties.items():
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
    merged = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()}
    return merged, [name for name in choices[0][1] if all(name in required for _, required in choices)]


def _with_items(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_with_items(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _HOLD_SCHEMAS:
            copy[key] = _with_items(value)
        elif key in _NAME_SCHEMAS and isinstance(value, dict):
            copy[key] = {name: _with_items(each) for name, each in value.items()}
    kind = schema.get("type")
    if kind == "array" or (isinstance(kind, list) and "array" in kind):
        copy.setdefault("items", {})
    return copy


def _substitutes(names: Collection[str], allowed: re.Pattern[str]) -> dict[str, str]:
    """A name that is allowed, for each one that isn't."""
    substitutes: dict[str, str] = {}
    for name in names:
        if allowed.fullmatch(name):
            continue
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        if not allowed.match(plain):
            plain = f"_{plain}"
        if len(plain) > _LONGEST_NAME or plain in names or plain in substitutes.values():
            mark = blake2b(name.encode(errors="replace"), digest_size=3).hexdigest()
            plain = f"{plain[: _LONGEST_NAME - len(mark) - 1]}_{mark}"
        substitutes[name] = plain
    return substitutes


def _renamed(call: ToolCall, name: str, arguments: Mapping[str, str]) -> ToolCall:
    if arguments:
        with suppress(DecodeError, AttributeError):  # arguments that can't be read stay as they are
            return ToolCall(call.id, name, as_text(_rekeyed(from_json(call.arguments), arguments)))
    return ToolCall(call.id, name, call.arguments)


def _rekeyed(values: Json, names: Mapping[str, str]) -> Json:
    return {names.get(key, key): value for key, value in values.items()}


def _inverse(names: Mapping[str, str]) -> dict[str, str]:
    return {substitute: name for name, substitute in names.items()}
