"""Chat Completions: OpenAI, Azure OpenAI, and any server that speaks the same way."""

import re
from contextlib import suppress
from types import ModuleType
from typing import Any
from urllib.parse import quote, urlsplit

from seatrial.core.errors import ContextOverflow, InputError
from seatrial.core.model import Message, ModelReply, ModelRequest, Usage
from seatrial.models.remote.api import NO_KEY, ListingApi, count, function_tools, tool_calls
from seatrial.models.remote.failure import Failure
from seatrial.models.settings import ModelSettings

_OTHER_LIMIT = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_UNSUPPORTED = re.compile(r"unsupported|not supported|unrecognized", re.IGNORECASE)
_WORD = re.compile(r"[A-Za-z0-9]+")


class OpenAIApi(ListingApi):
    home = "https://api.openai.com/v1"
    address_variable = "OPENAI_BASE_URL"
    key_variables = ("OPENAI_API_KEY",)
    models_path = "/models"

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._azure = bool(settings.api_version) or (urlsplit(self.address).hostname or "").endswith(".azure.com")
        self._chat_path = "/chat/completions"
        if self._azure:
            self.key_variables = ("AZURE_OPENAI_API_KEY",)
        if settings.api_version:
            self._chat_path = f"/deployments/{quote(settings.model_name, safe='')}/chat/completions"
        # OpenAI's reasoning models refuse the old name, and Ollama silently ignores the new one.
        self._limit = "max_completion_tokens" if self.needs_key else "max_tokens"

    @property
    def needs_key(self) -> bool:
        return self._azure or super().needs_key

    @property
    def _sdk(self) -> ModuleType:
        import openai

        return openai

    def _open(self) -> Any:
        options = {"api_key": self.key() or NO_KEY, "timeout": self.settings.timeout, "max_retries": 0}
        if version := self.settings.api_version:
            endpoint = self.address.removesuffix("/openai")
            return self._sdk.AsyncAzureOpenAI(azure_endpoint=endpoint, api_version=version, **options)
        return self._sdk.AsyncOpenAI(base_url=self.address, **options)

    async def check_model(self) -> None:
        try:
            if self._azure:  # it lists models, not deployments, so only the key can be checked
                await self._get(self.models_path)
            else:
                await super().check_model()
        except Failure as failure:
            with suppress(Failure):
                if failure.status == 404 and await self._listed_models("/v1/models"):
                    raise InputError(f"`base_url` lacks its /v1: write {self.address}/v1") from None
            raise

    async def chat(self, request: ModelRequest) -> ModelReply:
        limit = self._limit
        try:
            body = await self._post(self._chat_path, self._body(request, limit))
        except Failure as failure:
            if not (failure.status == 400 and limit in failure.text and _UNSUPPORTED.search(failure.text)):
                raise
            body = await self._post(self._chat_path, self._body(request, _OTHER_LIMIT[limit]))
            self._limit = _OTHER_LIMIT[limit]
        return self._reply(request, body)

    def _body(self, request: ModelRequest, limit: str) -> dict[str, Any]:
        body = {
            "model": self.settings.model_name,
            "messages": [chat_message(message) for message in request.messages],
            "tools": function_tools(request.tools) or None,
            "tool_choice": "none" if request.text_only and request.tools else None,
            "temperature": request.temperature,
            limit: request.max_tokens,
        }
        return {key: value for key, value in body.items() if value is not None}

    def _reply(self, request: ModelRequest, body: dict[str, Any]) -> ModelReply:
        try:
            choice = body["choices"][0]
            message = choice["message"]
            text = message.get("content") or message.get("refusal") or ""
            if not isinstance(text, str):
                text = "".join(part.get("text", "") for part in text)
            written = [
                (call.get("id"), call["function"].get("name"), call["function"].get("arguments"))
                for call in message.get("tool_calls") or ()
            ]
        except (LookupError, TypeError, AttributeError):
            raise Failure(f"the reply is not a chat completion: {body}", 200) from None
        if choice.get("finish_reason") == "error":
            raise Failure(f"the server failed in mid-reply: {choice.get('error')}", 200)
        usage = chat_usage(body.get("usage"))
        if usage and body.get("system_fingerprint") == "fp_ollama":
            _refuse_truncation(request, usage)
        # A deployment can be called anything, so only the reply says which model is billed.
        billed = f"openai/{body.get('model')}" if self._azure else self.settings.model
        cut_short = choice.get("finish_reason") == "length"
        cost = self.settings.cost(usage, billed, self.address)
        return ModelReply(text, tool_calls(request, written), cut_short, usage, cost)


def chat_message(message: Message) -> dict[str, Any]:
    written: dict[str, Any] = {"role": message.role, "content": message.content}
    if message.tool_calls:
        written["content"] = message.content or None
        written["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.tool_calls
        ]
    if message.role == "tool":
        written["tool_call_id"] = message.tool_call_id
    return written


def chat_usage(counts: Any) -> Usage | None:
    prompt = count(counts, "prompt_tokens")
    if not prompt:
        return None
    details = counts.get("prompt_tokens_details")
    read = min(prompt, count(details, "cached_tokens") or count(counts, "cached_tokens"))
    written = min(prompt - read, count(details, "cache_write_tokens"))
    # Some servers count reasoning tokens only in the total.
    output = max(count(counts, "completion_tokens"), count(counts, "total_tokens") - prompt)
    return Usage(prompt - read - written, read, written, output)


def _refuse_truncation(request: ModelRequest, usage: Usage) -> None:
    """On this route Ollama cuts a long conversation and says nothing. Fewer tokens than words proves that it did."""
    words = sum(len(_WORD.findall(message.content)) for message in request.messages)
    read = usage.total - usage.output
    if words > max(read, 1000):
        raise ContextOverflow(f"the conversation has {words} words, and Ollama cut it to {read} tokens")
