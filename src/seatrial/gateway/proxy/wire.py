"""What differs between the providers' protocols. A `body` is a whole reply, as it is sent when not streamed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from seatrial.core.model import ModelReply, ModelRequest, ToolSpec
from seatrial.faults.model import Cut, ModelFailure
from seatrial.gateway.proxy.events import Event

Json = dict[str, Any]

MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)  # what reading JSON of the wrong shape raises
_PIECE = 16

_OPENAI_ERRORS = {
    "rate_limit": ("requests", "rate_limit_exceeded"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "context_overflow": ("invalid_request_error", "context_length_exceeded"),
    "rejected": ("invalid_request_error", None),
}


class Wire(ABC):
    """One for each episode and protocol."""

    provider = "openai"
    token_limit = "max_tokens"
    echoed: tuple[str, ...] = ()  # keys of a reply that only repeat its request

    @abstractmethod
    def read_request(self, asked: Json) -> ModelRequest:
        """For a scripted model."""

    @abstractmethod
    def write_reply(self, reply: ModelReply, asked: Json, serial: str) -> Json:
        """A scripted model's reply."""

    @abstractmethod
    def read_reply(self, body: Json) -> ModelReply: ...

    @abstractmethod
    def shorten(self, body: Json, cut: Cut) -> None:
        """Leaves in the body only the cut's reply, and ends it as the token limit would."""

    @abstractmethod
    def events(self, body: Json, asked: Json) -> Iterator[Event]:
        """The body as a stream."""

    @abstractmethod
    def assemble(self, events: Sequence[Json]) -> Json | None:
        """The body that a stream's JSON events add up to, or None if it didn't finish."""

    @abstractmethod
    def is_output(self, event: Json) -> bool:
        """Whether it carries a piece of text or of a call's arguments."""

    @abstractmethod
    def finishes(self, event: Json) -> bool:
        """Whether a client that has read it knows that the reply is complete."""

    def is_last(self, event: Event) -> bool:
        return isinstance(event.data, dict) and self.finishes(event.data)

    def whole(self, body: Json) -> Json:
        """A shortened body as it is sent when not streamed."""
        return body

    def error(self, failure: ModelFailure) -> tuple[int, Json]:
        kind, code = _OPENAI_ERRORS.get(failure.cause, ("server_error", None))
        return failure.status, {"error": {"message": failure.message, "type": kind, "param": None, "code": code}}

    def error_event(self, failure: ModelFailure) -> Event:
        return Event(None, self.error(failure)[1])


def text_of(content: Any) -> str:
    """Content is text, or a list of parts of which some are."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part.get("text") or "" for part in content)


def tool_spec(tool: Json, schema_key: str) -> ToolSpec:
    return ToolSpec(tool["name"], tool.get("description") or "", tool.get(schema_key) or {})


def pieces(text: str) -> Iterator[str]:
    """At least one, even of no text."""
    return (text[start : start + _PIECE] for start in range(0, len(text) or 1, _PIECE))


def keep_text(parts: Iterable[Json], length: int) -> None:
    """Shortens the parts' texts until together they have that length."""
    for part in parts:
        part["text"] = part["text"][:length]
        length -= len(part["text"])
