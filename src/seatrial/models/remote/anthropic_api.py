"""Anthropic's Messages."""

from collections.abc import Iterator, Sequence
from types import ModuleType
from typing import Any

from seatrial.core.model import Message, ModelReply, ModelRequest, Usage
from seatrial.core.values import as_text, from_json
from seatrial.models.remote.api import NO_KEY, ListingApi, count, tool_calls
from seatrial.models.remote.failure import Failure

DEFAULT_MAX_TOKENS = 4096  # the API has no default of its own


class AnthropicApi(ListingApi):
    home = "https://api.anthropic.com"
    address_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    models_path = "/v1/models"

    @property
    def _sdk(self) -> ModuleType:
        import anthropic

        return anthropic

    def _open(self) -> Any:
        credential = {"auth_token" if self.key_variable == "ANTHROPIC_AUTH_TOKEN" else "api_key": self.key() or NO_KEY}
        address = self.address.removesuffix("/v1")
        return self._sdk.AsyncAnthropic(base_url=address, timeout=self.settings.timeout, max_retries=0, **credential)

    async def _listed_models(self, path: str) -> list[str]:
        return await super()._listed_models(f"{path}?limit=1000")

    async def chat(self, request: ModelRequest) -> ModelReply:
        tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools]
        body = {
            "model": self.settings.model_name,
            "system": "\n\n".join(message.content for message in request.messages if message.role == "system") or None,
            "messages": _turns(request.messages),
            "tools": tools or None,
            "tool_choice": {"type": "none"} if request.text_only and tools else None,
            "temperature": request.temperature,
            "max_tokens": request.max_tokens or DEFAULT_MAX_TOKENS,
        }
        reply = await self._post("/v1/messages", {key: value for key, value in body.items() if value is not None})
        return self._reply(request, reply)

    def _reply(self, request: ModelRequest, body: dict[str, Any]) -> ModelReply:
        cut_short = body.get("stop_reason") in ("max_tokens", "model_context_window_exceeded")
        try:
            blocks = body["content"]
            text = "".join(block["text"] for block in blocks if block["type"] == "text")
            written = [(b.get("id"), b["name"], as_text(b["input"])) for b in blocks if b["type"] == "tool_use"]
        except (LookupError, TypeError):
            raise Failure(f"the reply is not a message: {body}", 200) from None
        if cut_short and written and blocks[-1]["type"] == "tool_use":
            # The server closes a cut call's braces, so it would run without its last arguments.
            call_id, name, arguments = written[-1]
            written[-1] = call_id, name, arguments.removesuffix("}")
        usage = messages_usage(body.get("usage"))
        cost = self.settings.cost(usage, address=self.address)
        return ModelReply(text, tool_calls(request, written), cut_short, usage, cost)


def messages_usage(usage: Any) -> Usage | None:
    kinds = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
    counts = [count(usage, kind) for kind in kinds]
    return Usage(*counts) if any(counts) else None


def _turns(messages: Sequence[Message]) -> list[dict[str, Any]]:
    """Tool results are the user's, and all that answer one turn must come in one message."""
    turns: list[dict[str, Any]] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        if message.role == "system" or not (blocks := list(_blocks(message))):
            continue
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += blocks
        else:
            turns.append({"role": role, "content": blocks})
    return turns


def _blocks(message: Message) -> Iterator[dict[str, Any]]:
    if message.role == "tool":
        result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": message.content}
        yield {**result, "is_error": True} if message.is_error else result
    elif message.content.strip():  # a blank text block is refused
        yield {"type": "text", "text": message.content}
    for call in message.tool_calls:
        yield {"type": "tool_use", "id": call.id, "name": call.name, "input": from_json(call.arguments)}
