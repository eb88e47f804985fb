"""A conversation with a model, in one shape for every provider."""

from collections.abc import Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from seatrial.core.errors import RequestRejected

# Why a real request failed. `settings` means the suite's, and `account` a key, a balance or a model's name.
FailureCause = Literal["request", "overflow", "refusal", "settings", "account", "server"]


class ToolSpec(Struct, frozen=True):
    """A tool as an agent sees it. `parameters` is a JSON Schema."""

    name: str  # the tool's name
    description: str  # its description
    parameters: dict[str, Any]  # a JSON Schema of its arguments


class ToolCall(Struct, frozen=True, gc=False):
    """A call that the model asks for."""

    id: str  # the call's id
    name: str  # the tool's name
    arguments: str  # the model's own text, which may not be valid JSON


class Message(Struct, frozen=True, omit_defaults=True, gc=False):
    """One message of a conversation with a model."""

    role: Literal["system", "user", "assistant", "tool"]  # who it is from
    content: str  # its text; another kind of part is stored as its type, in brackets
    tool_calls: tuple[ToolCall, ...] = ()  # the calls that the model asks for
    tool_call_id: str | None = None  # the call that a tool's message answers
    is_error: bool = False  # a tool's message reports an error
    native: Any = None  # the model's message as the provider wrote it, to be sent back


def added_to(earlier: tuple[Message, ...], messages: tuple[Message, ...]) -> tuple[Message, ...] | None:
    """The messages that follow the earlier ones, or None if they don't start with those."""
    known = len(earlier)
    return messages[known:] if messages[:known] == earlier else None


class Usage(Struct, frozen=True, gc=False):
    """Tokens by kind. The kinds don't overlap: `input` is only what no cache held."""

    input: int = 0  # input tokens that no cache held
    cache_read: int = 0  # tokens read from a cache
    cache_write: int = 0  # tokens written to a cache
    output: int = 0  # output tokens

    @property
    def total(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input + other.input,
            self.cache_read + other.cache_read,
            self.cache_write + other.cache_write,
            self.output + other.output,
        )


class ModelRequest(Struct, frozen=True, gc=False):
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    text_only: bool = False  # the tools are shown, and none may be called


class ModelReply(Struct, frozen=True, omit_defaults=True, gc=False):
    """A model's reply to one request."""

    text: str = ""  # the reply's text
    tool_calls: tuple[ToolCall, ...] = ()  # the calls that it asks for
    cut_short: bool = False  # the token limit cut it short
    usage: Usage | None = None  # its tokens; None when the server gave no count
    cost: float | None = None  # US dollars; None when the price is unknown
    retries: int = 0  # real transport errors on the way, never injected ones
    refusal: str | None = None  # the provider's word for it, when the model refused or a filter stopped the reply
    reasoned: bool = False  # some of its tokens were thinking
    native: Any = None  # the message as the provider wrote it, with its thinking and signatures
    left_out: tuple[str, ...] = ()  # the suite's settings that the model doesn't take, so they weren't sent


class RequestFiltered(RequestRejected):
    """A content policy stopped the request before the model could reply."""

    def __init__(self, message: str, policy: str) -> None:
        super().__init__(message)
        self.policy = policy


def spoken(reply: ModelReply) -> str:
    """Its text, without the reasoning that some servers leave in front of it."""
    return reply.text.rpartition("</think>")[2].strip()


class Model(Protocol):
    @property
    def name(self) -> str:
        """`provider/name`."""

    async def complete(self, request: ModelRequest) -> ModelReply:
        """Raises ModelError when the server fails for good."""
