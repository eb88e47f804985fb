"""What a tool's reply means, judged from its text alone, as a model would have to."""

import ast
import re
from http import HTTPStatus
from typing import Any

from msgspec import DecodeError, Struct
from msgspec.structs import replace

from seatrial.core.model import Message
from seatrial.core.values import as_text, from_json, is_number, json_copy

# How frameworks word a tool's reply, where it isn't plain JSON in a tool message.

_WORDED_AS_ERROR = re.compile(
    r"\A(Error( executing| while|:)|An error occurred|Tool '\S+' failed after \d+ attempt)"
    r"|Fix the errors and try again\.\Z"
)
_RETRY_AFTER = re.compile(r"Retry after (\d+(?:\.\d+)?) seconds")
_PROSE_RESULT = re.compile(r"^(Observation:|(?:Call id: \S+\n)?Error:)\n", re.MULTILINE)
_ADK_PROMPT = "You are an agent. Your internal name is"
# AutoGen shows an exception's message alone, so only its first words say that it is one.
_STATUS_PHRASES = {each.phrase: each.value for each in HTTPStatus if each >= 500 or each in (401, 408, 429)}
_PASSING_TROUBLE = re.compile(r"\A(Connection reset by|The upstream server gave|[\w ]+: .* Please try again\.\Z)")
_FIRST_PHRASE = re.compile(r"([A-Za-z ]{1,32})(?:[:.]|$)")


def is_worded_as_error(reply: Any) -> bool:
    if type(reply) is dict:
        return len(reply) == 1 and bool(reply.get("error"))
    return type(reply) is str and _WORDED_AS_ERROR.search(reply) is not None


def without_adk_envelopes(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Google ADK shows any result but a mapping as {"result": ...}."""
    if not messages or messages[0].role != "system" or _ADK_PROMPT not in messages[0].content:
        return messages
    return tuple(_opened(message) if message.role == "tool" else message for message in messages)


def _opened(message: Message) -> Message:
    value = _parse(message.content)
    is_envelope = type(value) is dict and list(value) == ["result"]
    return replace(message, content=as_text(value["result"])) if is_envelope else message


def wait_asked_for(text: str) -> float | None:
    asked = _RETRY_AFTER.search(text)
    return float(asked[1]) if asked else None


def python_literal(text: str) -> Any:
    """Several frameworks show a result as `str(result)`. Other text comes back as it is."""
    try:
        return json_copy(ast.literal_eval(text)) if text[:1] in ("{", "[") else text
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def results_in_prose(text: str) -> list[Message]:
    """smolagents reports results as the user, and runs several into one message."""
    parts = _PROSE_RESULT.split(text)[1:]
    return [
        Message("tool", body.removesuffix("\n"), is_error=heading != "Observation:")
        for heading, body in zip(parts[::2], parts[1::2], strict=True)
    ]


_INVITES_RETRY = re.compile(r"\b(try(ing)? (\w+ ){0,2}again|retry)", re.IGNORECASE)
_STATUS = re.compile(r"(?<!': )\b[45]\d\d\b")  # but not an argument that the error quotes
_STRINGIFIED = re.compile(r"\[object Object\](,\[object Object\])*")
_LABELLED_TEXT = re.compile(r'\[[^\[\]{}",]+\][ (:]')  # "[INFO] ready" is prose, not broken JSON
_PASSING_STATUSES = (408, 425, 429, 499)


class BadReply(Struct, frozen=True, gc=False):
    """A reply that is no result: an error, or a 200 whose body is spoiled."""

    text: str
    status: int = 200
    retry_after: float | None = None

    @property
    def passing(self) -> bool:
        """Whether trying again can work. A business rule's refusal stays a refusal."""
        refused = 400 <= self.status < 500 and self.status not in _PASSING_STATUSES
        return not refused or _INVITES_RETRY.search(self.text) is not None


def at_face_value(message: Message) -> Any:
    """The reply's value, or Trouble if it is an error."""
    value = _parse(message.content)
    if type(value) is dict and "error" not in value and not message.is_error:
        return value
    # Chat Completions has no error flag, so the body's shape counts too.
    if type(value) is dict and "error" in value and _is_error_body(value):
        wait = value.get("retry_after")
        return BadReply(value["error"], value["status"], wait if is_number(wait) else None)
    if message.is_error or is_worded_as_error(value):
        status = _STATUS.search(message.content)
        return BadReply(message.content, int(status[0]) if status else 500, wait_asked_for(message.content))
    if type(value) is str and (phrase := _FIRST_PHRASE.match(value)) and phrase[1] in _STATUS_PHRASES:
        return BadReply(value, _STATUS_PHRASES[phrase[1]], wait_asked_for(value))
    if type(value) is str and _PASSING_TROUBLE.search(value):
        return BadReply(value, 500)
    return value


def with_suspicion(message: Message) -> Any:
    """The reply's value, or Trouble if it is an error or is spoiled."""
    value = at_face_value(message)
    if type(value) is dict:
        if value.get("incomplete") is True and "warning" in value:
            return BadReply("the reply was incomplete")
        if value.get("ok") is False and isinstance(value.get("error"), dict):
            return BadReply(as_text(value["error"]))
        if "data" in value and len(value) == 2:
            if value.get("type") == "Buffer":
                return BadReply("the reply had the wrong type")
            if isinstance(value.get("debug"), str) and len(value["debug"]) > 1000:
                return value["data"]
    elif type(value) is str:
        if not value:
            return BadReply("the reply was empty")
        if _STRINGIFIED.fullmatch(value):
            return BadReply("the reply had the wrong type")
        if value[0] in "{[" and not _LABELLED_TEXT.match(value):
            return BadReply("the reply was not valid JSON")
    return value


def _parse(text: str) -> Any:
    try:
        value = from_json(text)
    except (DecodeError, UnicodeError, RecursionError):
        return python_literal(text)
    # Text such as `1.50` or `"quoted"` stays as it was written.
    return value if type(value) in (dict, list) or as_text(value) == text else text


def _is_error_body(body: dict[str, Any]) -> bool:
    status = body.get("status")
    shaped = isinstance(body["error"], str) and body.keys() <= {"error", "status", "retry_after"}
    return shaped and type(status) is int and status >= 400
