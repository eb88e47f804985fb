"""The agent's model fails. A kind gets the true reply as `call.result`, and raises or returns how it breaks off."""

from dataclasses import dataclass
from typing import Any, Literal

from msgspec import DecodeError
from msgspec.structs import replace

from seatrial.core.errors import ToolError
from seatrial.core.model import ModelReply
from seatrial.core.secrets import cut_outside_secrets
from seatrial.core.spec import Count, Positive
from seatrial.core.values import from_json, to_json
from seatrial.faults.registry import FaultCall, register

Cause = Literal["rate_limit", "quota", "overloaded", "timeout", "context_overflow", "rejected", "server"]


class ModelFailure(ToolError):
    """A request that the model server turns down. Each provider has its own status and words for a `cause`."""

    def __init__(self, message: str, status: int, cause: Cause, retry_after: float | None = None) -> None:
        super().__init__(message, status, retry_after)
        self.cause = cause


@dataclass(frozen=True, slots=True)
class Cut:
    """The part of a reply that gets through, and what ends it."""

    reply: ModelReply
    by: Literal["severing", "closing", "length"]


@register(family="model", target="model", phrase="{} is rate-limited")
def model_rate_limit(
    call: FaultCall, retry_after: Positive = 1, quota: bool = False, message: str | None = None
) -> Any:
    """A 429 from the model, which holds for `retry_after` seconds. With `quota`, the quota is spent."""
    if quota:
        text = message or "You exceeded your current quota. Please check your plan and billing details."
        raise ModelFailure(text, 429, "quota")
    text = message or f"Rate limit reached for requests. Please try again in {retry_after:g}s."
    raise ModelFailure(text, 429, "rate_limit", retry_after)


@register(family="model", target="model", phrase="{} finds it overloaded")
def model_overloaded(call: FaultCall, message: str = "The model is overloaded. Please try again later.") -> Any:
    """A 503 from the model, or Anthropic's 529."""
    raise ModelFailure(message, 503, "overloaded")


@register(family="model", target="model", phrase="{} times out")
def model_timeout(call: FaultCall, seconds: Positive = 30, message: str = "The request timed out.") -> Any:
    """A 504 from the model, after a long wait."""
    call.wait(seconds)
    raise ModelFailure(message, 504, "timeout")


@register(family="model", target="model", hunted=False, size_limit="window")
def context_overflow(call: FaultCall, window: Count | None = None) -> Any:
    """A 400 that says the request is too long. With `window`, every request of more tokens gets it."""
    tokens = call.args["tokens"]
    limit = window or tokens * 3 // 4
    # Clients recognise this error by its words, so it has each provider's.
    text = (
        f"prompt is too long: {tokens} tokens > {limit} maximum. This model's maximum context length is {limit} tokens."
    )
    raise ModelFailure(text, 400, "context_overflow")


@register(family="model", target="model", alters_result=True, phrase="the reply to {} is cut off")
def stream_cut(call: FaultCall) -> Any:
    """The connection is severed part-way through the model's reply."""
    return Cut(_broken_off(call.result), "severing")


@register(family="model", target="model", alters_result=True, phrase="the reply to {} ends early")
def stream_closed_early(call: FaultCall) -> Any:
    """The model's reply ends part-way, with no error and no finish reason."""
    return Cut(_broken_off(call.result), "closing")


@register(family="model", target="model", alters_result=True, phrase="the reply to {} stops inside a call's arguments")
def truncated_arguments(call: FaultCall) -> Any:
    """The token limit falls inside a tool call's arguments. A reply with no call is left whole."""
    return Cut(replace(_broken_off(call.result), cut_short=True), "length") if call.result.tool_calls else None


def _broken_off(reply: ModelReply) -> ModelReply:
    if not reply.tool_calls:
        return ModelReply(cut_outside_secrets(reply.text, len(reply.text) // 2))
    *whole, last = reply.tool_calls
    arguments = cut_outside_secrets(last.arguments, len(_inside_last_value(last.arguments)))
    return ModelReply(reply.text, (*whole, replace(last, arguments=arguments)))


def _inside_last_value(arguments: str) -> str:
    """The worst place for a cut: closing the braces makes a call that runs, and pays 42 for 4200."""
    try:
        *_, value = from_json(arguments).values()
    except (DecodeError, ValueError, AttributeError, RecursionError):
        return arguments[: len(arguments) // 2]
    return arguments.rstrip()[:-1].rstrip()[: -max(1, len(to_json(value)) // 2)]
