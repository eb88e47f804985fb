"""What every protocol's codec does. A `body` is a whole reply, as it is sent when it isn't streamed."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolSpec
from seatrial.models.codecs.events import Event

Json = dict[str, Any]

MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)  # what reading JSON of the wrong shape raises
_PIECE = 16

_OPENAI_ERRORS = {
    "rate_limit": ("requests", "rate_limit_exceeded"),
    "quota": ("insufficient_quota", "insufficient_quota"),
    "context_overflow": ("invalid_request_error", "context_length_exceeded"),
    "rejected": ("invalid_request_error", None),
}


class Codec(ABC):
    """The client's half of a protocol. A codec keeps no state."""

    route: str
    provider = "openai"
    token_limit = "max_tokens"

    @abstractmethod
    def write_request(self, request: ModelRequest) -> Json:
        """The conversation and its tools. The model's name and its parameters are added by `configured`."""

    @abstractmethod
    def read_reply(self, body: Json) -> ModelReply:
        """Raises Failure for a reply that reports one, and one of MISSHAPEN for what is no reply at all."""

    @abstractmethod
    def native(self, body: Json) -> Any:
        """The assistant's message as the provider wrote it, which is what the provider wants back."""

    def read_turn(self, body: Json) -> ModelReply:
        """The reply, for an agent that will carry out its calls and go on with the conversation."""
        return replace(self.read_reply(body), native=self.native(body))

    def configured(self, asked: Json, parameters: Json) -> Json:
        """The request with these parameters in it. One that is null is taken out."""
        merged = asked | parameters
        return {key: value for key, value in merged.items() if value is not None or key not in parameters}

    def hour_cache_writes(self, body: Json) -> int:
        """How many of the tokens written to the cache stay there for an hour, which costs more."""
        return 0


class ProxyCodec(Codec):
    """A protocol that the proxy speaks too, so it has the server's half as well."""

    echoed: tuple[str, ...] = ()  # keys of a reply that only repeat its request

    @abstractmethod
    def read_request(self, asked: Json) -> ModelRequest: ...

    @abstractmethod
    def reply_messages(self, body: Json) -> list[Message]:
        """The reply as the next request will hold it, with the calls and results of tools that the provider ran."""

    @abstractmethod
    def write_reply(self, reply: ModelReply, asked: Json, serial: str) -> Json:
        """A scripted model's reply."""

    @abstractmethod
    def shorten(self, body: Json, kept: ModelReply) -> None:
        """Leaves only that much of the reply in the body, and ends it as the token limit would."""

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

    def error(self, message: str, status: int, cause: str) -> tuple[int, Json]:
        """The status and the body with which this provider reports that cause."""
        kind, code = _OPENAI_ERRORS.get(cause, ("server_error", None))
        return status, {"error": {"message": message, "type": kind, "param": None, "code": code}}

    def error_event(self, body: Json) -> Event:
        """The body of an error, as part of a stream."""
        return Event(None, body)


def text_of(content: Any) -> str:
    """Content is text, or a list of parts of which some are."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part.get("text") or "" for part in content)


def readable(content: Any) -> str:
    """Like `text_of`, but a part that isn't text, such as an image, leaves its type in brackets."""
    if content is None or isinstance(content, str):
        return content or ""
    return "".join(part["text"] if "text" in part else f"[{part.get('type')}]" for part in content)


def tool_spec(tool: Json, schema_key: str) -> ToolSpec:
    """A tool that the provider defines may have only a type."""
    return ToolSpec(tool.get("name") or tool["type"], tool.get("description") or "", tool.get(schema_key) or {})


def function_of(tool: ToolSpec) -> Json:
    return {"name": tool.name, "description": tool.description, "parameters": tool.parameters}


def count(holder: Any, key: str) -> int:
    """A token count, or 0 where the server gave none."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if type(value) is int and value > 0 else 0


def pieces(text: str) -> Iterator[str]:
    """At least one, even of no text."""
    return (text[start : start + _PIECE] for start in range(0, len(text) or 1, _PIECE))


def keep_text(parts: Iterable[Json], length: int) -> None:
    """Shortens the parts' texts until together they have that length."""
    for part in parts:
        part["text"] = part["text"][:length]
        length -= len(part["text"])
