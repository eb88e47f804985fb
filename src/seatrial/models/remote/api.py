"""What differs between providers: the client, and the shape of a request and its reply."""

import os
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from types import ModuleType
from typing import Any
from urllib.parse import quote, urlsplit

from seatrial.core.errors import InputError, unknown
from seatrial.core.model import ModelReply, ModelRequest, ToolCall, ToolSpec
from seatrial.core.secrets import holds_key
from seatrial.core.values import as_text
from seatrial.models.remote.failure import Failure, read_body
from seatrial.models.settings import ModelSettings

NO_KEY = "none"  # the clients insist on a key even where the server doesn't


class Api(ABC):
    home: str  # the provider's own address
    address_variable: str
    key_variables: tuple[str, ...]

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.address = (settings.base_url or os.environ.get(self.address_variable) or self.home).strip().rstrip("/")
        self._client: Any = None

    @abstractmethod
    def _open(self) -> Any:
        """The provider's client, with its own retries off."""

    @abstractmethod
    async def chat(self, request: ModelRequest) -> ModelReply:
        """One attempt. Raises Failure."""

    @abstractmethod
    async def check_model(self) -> None:
        """Spends nothing. Raises InputError if the model is known to be missing, or Failure."""

    @property
    def client(self) -> Any:
        if self._client is None:
            self._client = self._open()
        return self._client

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.close()

    @property
    def needs_key(self) -> bool:
        return urlsplit(self.address).hostname == urlsplit(self.home).hostname

    @property
    def key_variable(self) -> str:
        variables = (self.settings.api_key_env,) if self.settings.api_key_env else self.key_variables
        return next((name for name in variables if os.environ.get(name, "").strip()), variables[0])

    def key(self) -> str | None:
        holds_key(self.key_variable)
        key = os.environ.get(self.key_variable, "").strip()
        if not key and (self.needs_key or self.settings.api_key_env):
            raise InputError(f"{self.settings.model} needs a key, and the variable {self.key_variable} is not set")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"the key in {self.key_variable} has a line break or another character that no key has")
        return key or None


class ListingApi(Api):
    """OpenAI's and Anthropic's clients are built alike, and their servers list models alike."""

    models_path: str

    @property
    @abstractmethod
    def _sdk(self) -> ModuleType: ...

    async def check_model(self) -> None:
        name, listed = self.settings.model_name, await self._listed_models(self.models_path)
        # Ollama adds `:latest`, OpenRouter takes suffixes of its own, and Gemini adds `models/`.
        spellings = (name, f"{name}:latest", name.rpartition(":")[0], f"models/{name}")
        if not listed or any(fnmatchcase(spelling, entry) for entry in listed for spelling in spellings):
            return
        with suppress(Failure):  # an alias isn't listed, but can be looked up
            if (await self._get(f"{self.models_path}/{quote(name, safe='')}")).get("id"):
                return
        raise InputError(f"{self.address}: {unknown('model', name, listed)}")

    async def _listed_models(self, path: str) -> list[str]:
        entries = (await self._get(path)).get("data")
        if not isinstance(entries, list):
            return []
        return [str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry]

    # The typed methods take an HTML page for a reply, and change from one major version to the next; these don't.
    async def _get(self, path: str) -> dict[str, Any]:
        return await self._read(self.client.get(path, cast_to=str))

    async def _post(self, path: str, body: dict[str, Any]) -> dict[str, Any]:
        return await self._read(self.client.post(path, body=body, cast_to=str))

    async def _read(self, reply: Awaitable[str]) -> dict[str, Any]:
        try:
            return read_body(await reply)
        except self._sdk.APIStatusError as error:
            raise Failure(error.response.text, error.status_code, error.response.headers) from None
        except self._sdk.APIConnectionError as error:
            timed_out = isinstance(error, self._sdk.APITimeoutError)
            raise Failure(str(error.__cause__ or "") or str(error), timed_out=timed_out) from None


def function_tools(tools: Sequence[ToolSpec]) -> list[dict[str, Any]]:
    return [
        {"type": "function", "function": {"name": t.name, "description": t.description, "parameters": t.parameters}}
        for t in tools
    ]


def tool_calls(request: ModelRequest, written: Iterable[tuple[Any, Any, Any]]) -> tuple[ToolCall, ...]:
    """From each call's id, name and arguments. Results are matched by id, so a missing or reused one is replaced."""
    taken = {call.id for message in request.messages for call in message.tool_calls}
    calls: list[ToolCall] = []
    for call_id, name, arguments in written:
        if not call_id or str(call_id) in taken:
            call_id = f"call_{len(request.messages)}_{len(calls)}"
        taken.add(str(call_id))
        calls.append(ToolCall(str(call_id), str(name or ""), "" if arguments is None else as_text(arguments)))
    return tuple(calls)


def count(holder: Any, key: str) -> int:
    """A token count, or 0 where the server gave none."""
    value = holder.get(key) if isinstance(holder, dict) else None
    return value if type(value) is int and value > 0 else 0
