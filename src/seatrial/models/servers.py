"""Each provider's server: its address, its key, the protocol that it speaks, and how its models are listed."""

import os
import re
from abc import ABC, abstractmethod
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from seatrial.core.errors import InputError, unknown
from seatrial.core.model import ModelRequest
from seatrial.core.secrets import holds_key
from seatrial.core.values import to_json
from seatrial.models.codecs.base import Codec, Json
from seatrial.models.codecs.chat import Chat
from seatrial.models.codecs.messages import Messages
from seatrial.models.codecs.ollama import OllamaChat
from seatrial.models.codecs.responses import Responses
from seatrial.models.failure import Failure, read_body
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.models.http import Connections

_CACHE = {"type": "ephemeral"}
_OLLAMA_PORT = 11434
_NEEDS_RESPONSES = re.compile(r"v1/responses")
_NEEDS_CHAT = re.compile(r"not supported with the Responses API")


class ModelServer(ABC):
    """Its connections open when first needed, and are then shared. The key is read for each request, and not kept."""

    home: str  # the provider's own address
    address_variable: str
    key_variables: tuple[str, ...]
    codec: Codec

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.address = (settings.base_url or os.environ.get(self.address_variable) or self.home).strip().rstrip("/")
        self._connections: Connections | None = None

    @abstractmethod
    def url(self, route: str) -> str: ...

    @abstractmethod
    async def check_model(self) -> None:
        """Spends nothing. Raises InputError if the model is known to be missing, or Failure."""

    def headers(self) -> dict[str, str]:
        key = self.key()
        return {} if key is None else {"Authorization": f"Bearer {key}"}

    def parameters(self, request: ModelRequest) -> Json:
        """What goes with the conversation, apart from the model's name and the suite's `options`."""
        wanted = {"temperature": request.temperature, self.token_limit: request.max_tokens}
        return {name: value for name, value in wanted.items() if value is not None}

    def change_codec(self, refused: Codec, failure: Failure) -> bool:
        """Whether the failure says that the model needs another protocol, which `codec` now is."""
        return False

    @property
    def token_limit(self) -> str:
        return self.codec.token_limit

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

    def open(self) -> "Connections":
        """aiohttp is slow to import, and a run with scripted models never needs it."""
        from seatrial.models.http import Connections

        if self._connections is None:
            self._connections = Connections()
        return self._connections

    async def send(self, route: str, body: Json | None = None) -> Json:
        """One attempt: a POST of the body, or a GET. Raises Failure."""
        from yarl import URL

        from seatrial.models.http import UNREACHABLE

        method, data = ("GET", b"") if body is None else ("POST", to_json(body))
        headers = {"Content-Type": "application/json", "Accept": "application/json"} | self.headers()
        try:
            async with await self.open().send(method, URL(self.url(route)), headers, data) as reply:
                text = await reply.text("utf-8", errors="replace")
        except (*UNREACHABLE, ValueError) as error:  # the last is an address or a header that can't be sent
            raise Failure(str(error) or type(error).__name__, timed_out=isinstance(error, TimeoutError)) from None
        return read_body(text, reply.status, reply.headers)

    async def aclose(self) -> None:
        if self._connections is not None:
            await self._connections.aclose()

    async def _check_listed(self, route: str) -> None:
        name = self.settings.model_name
        listed = await self._listed(route)
        # Ollama adds `:latest`, OpenRouter takes suffixes of its own, and Gemini adds `models/`.
        spellings = (name, f"{name}:latest", name.rpartition(":")[0], f"models/{name}")
        if not listed or any(fnmatchcase(spelling, entry) for entry in listed for spelling in spellings):
            return
        with suppress(Failure):  # an alias isn't listed, but can be looked up
            if (await self.send(f"models/{quote(name, safe='')}")).get("id"):
                return
        raise InputError(f"{self.address}: {unknown('model', name, listed)}")

    async def _listed(self, route: str) -> list[str]:
        entries = (await self.send(route)).get("data")
        if not isinstance(entries, list):
            return []
        return [str(entry["id"]) for entry in entries if isinstance(entry, dict) and "id" in entry]


class OpenAIServer(ModelServer):
    """OpenAI, Azure OpenAI, and any server that speaks the same way.

    Unless the suite names the `api`, `codec` starts as the likelier one and changes when the model asks for the other.
    """

    home = "https://api.openai.com/v1"
    address_variable = "OPENAI_BASE_URL"
    key_variables = ("OPENAI_API_KEY",)

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._azure = settings.is_azure(self.address)
        if self._azure:
            self.key_variables = ("AZURE_OPENAI_API_KEY",)
        likelier = "responses" if super().needs_key else "chat"
        self.codec = Responses() if (settings.api or likelier) == "responses" else Chat()
        self._changed = False

    @property
    def needs_key(self) -> bool:
        return self._azure or super().needs_key

    @property
    def token_limit(self) -> str:
        # OpenAI's reasoning models refuse the old name, and Ollama silently ignores the new one.
        return "max_completion_tokens" if self.needs_key and isinstance(self.codec, Chat) else self.codec.token_limit

    def url(self, route: str) -> str:
        version = self.settings.api_version
        if not version:
            return f"{self.address}/{route}"
        if route == Chat.route:
            route = f"deployments/{quote(self.settings.model_name, safe='')}/{route}"
        return f"{self.address.removesuffix('/openai')}/openai/{route}?api-version={quote(version)}"

    def headers(self) -> dict[str, str]:
        headers = {"Api-Key": self.key() or ""} if self.settings.api_version else super().headers()
        for name, variable in (("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")):
            if value := os.environ.get(variable):
                headers[name] = value
        return headers | _custom_headers("OPENAI_CUSTOM_HEADERS")

    def parameters(self, request: ModelRequest) -> Json:
        parameters = super().parameters(request)
        if isinstance(self.codec, Responses):  # the conversation is sent whole, so the server needn't keep it
            return parameters | {"store": False, "include": ["reasoning.encrypted_content"]}
        is_claude = urlsplit(self.address).hostname == "openrouter.ai" and "anthropic/" in self.settings.model_name
        return parameters | {"cache_control": _CACHE} if is_claude and _goes_on(request) else parameters

    def change_codec(self, refused: Codec, failure: Failure) -> bool:
        if refused is not self.codec:  # a request beside this one has already been told
            return True
        was_chat = isinstance(refused, Chat)
        asks_for_other = (_NEEDS_RESPONSES if was_chat else _NEEDS_CHAT).search(failure.text)
        if self.settings.api or self._changed or failure.status not in (400, 404) or not asks_for_other:
            return False
        self.codec = Responses() if was_chat else Chat()
        self._changed = True
        return True

    async def check_model(self) -> None:
        try:
            if self._azure:  # it lists models, not deployments, so only the key can be checked
                await self.send("models")
            else:
                await self._check_listed("models")
        except Failure as failure:
            with suppress(Failure):
                if failure.status == 404 and await self._listed("v1/models"):
                    raise InputError(f"`base_url` lacks its /v1: write {self.address}/v1") from None
            raise


class AnthropicServer(ModelServer):
    home = "https://api.anthropic.com"
    address_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
    codec = Messages()

    def url(self, route: str) -> str:
        return f"{self.address.removesuffix('/v1')}/v1/{route}"

    def headers(self) -> dict[str, str]:
        # The version after this one has no `temperature` for any model, and not every gateway knows it.
        headers = {"Anthropic-Version": "2023-06-01"}
        is_token = self.key_variable == "ANTHROPIC_AUTH_TOKEN"
        if not is_token and (key := self.key()):
            headers["X-Api-Key"] = key
        if is_token or not self.needs_key:  # gateways differ on which header they read
            headers |= super().headers()
        return headers | _custom_headers("ANTHROPIC_CUSTOM_HEADERS")

    def parameters(self, request: ModelRequest) -> Json:
        # The API needs a limit, and Claude's thinking counts toward it. A local model may have a small window.
        limit = {"max_tokens": 16_000 if "claude" in self.settings.model_name else 4096}
        parameters = limit | super().parameters(request)
        return parameters | {"cache_control": _CACHE} if _goes_on(request) else parameters

    async def check_model(self) -> None:
        await self._check_listed("models?limit=1000")


class OllamaServer(ModelServer):
    home = f"http://127.0.0.1:{_OLLAMA_PORT}"
    address_variable = "OLLAMA_HOST"
    key_variables = ("OLLAMA_API_KEY",)
    codec = OllamaChat()

    @property
    def needs_key(self) -> bool:
        return False

    def url(self, route: str) -> str:
        address = self.address.removesuffix("/v1").removesuffix("/api")
        if "://" not in address:  # OLLAMA_HOST is often a bare host, or a bare port
            host, slash, path = address.partition("/")
            if not re.search(r":\d+$", host):
                host = f"{host}:{_OLLAMA_PORT}"
            if host.startswith(":"):
                host = f"127.0.0.1{host}"
            address = f"http://{host}{slash}{path}"
        return f"{address}/{route}"

    async def check_model(self) -> None:
        name = self.settings.model_name
        try:
            abilities = (await self.send("api/show", {"model": name})).get("capabilities")
        except Failure as failure:
            if failure.status != 404:
                raise
            entries = (await self.send("api/tags")).get("models") or ()
            names = [entry["name"].removesuffix(":latest") for entry in entries]
            raise InputError(f"{self.address}: {unknown('model', name, names)} (`ollama pull` adds one)") from None
        if self.settings.needs_tool_calls and abilities and "tools" not in abilities:
            raise InputError(f"{self.address}: the model {name!r} can't call tools; give the agent `output: json`")


SERVERS: dict[str, type[ModelServer]] = {"openai": OpenAIServer, "anthropic": AnthropicServer, "ollama": OllamaServer}


def _goes_on(request: ModelRequest) -> bool:
    """Whether a later request is likely to start with this one. Writing to the cache costs more than not using it."""
    return bool(request.tools) or len(request.messages) > 2


def _custom_headers(variable: str) -> dict[str, str]:
    """One `Name: value` on each line, as the provider's own client reads them."""
    lines = (line.partition(":") for line in os.environ.get(variable, "").splitlines())
    return {name.strip(): value.strip() for name, colon, value in lines if colon}
