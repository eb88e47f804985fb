"""The real model servers behind the proxy: where a request goes, and what is passed on with it."""

import os
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from seatrial.core.errors import ServiceError
from seatrial.core.model import Usage
from seatrial.core.secrets import MASK, redact
from seatrial.gateway.proxy import azure
from seatrial.models.codecs.base import Json, ProxyCodec
from seatrial.models.codecs.chat import Chat
from seatrial.models.http import Connections
from seatrial.models.parameters import AcceptedParameters
from seatrial.models.proxied import ANY_MODEL, server_address
from seatrial.models.settings import ModelSettings
from seatrial.worlds.http.addresses import server_of

_THIS_HOP_ONLY = {
    "accept-encoding", "connection", "content-encoding", "content-length", "date", "expect", "host", "keep-alive",
    "origin", "proxy-authorization", "proxy-connection", "server", "te", "trailer", "transfer-encoding", "upgrade",
}  # fmt: skip
_KEY_HEADERS = ("Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key")
_NOTHING_DECLARED = ModelSettings(model=f"openai/{ANY_MODEL}")


class Destination(NamedTuple):
    address: str  # what stands for /v1
    is_the_suites: bool  # and not one that the agent also happens to use
    is_the_agents: bool = False  # the agent addressed the request there itself, so its path is right as it is


class Upstream:
    """Shared by the episodes of one agent, and used on one event loop. It remembers what each model has refused."""

    def __init__(self, settings: ModelSettings | None) -> None:
        self._declared = settings is not None
        self._settings = settings or _NOTHING_DECLARED
        self._connections = Connections()
        self._accepted: defaultdict[tuple[str, str, str], AcceptedParameters] = defaultdict(AcceptedParameters)
        self._destinations: dict[str, Destination] = {}
        for provider in ("openai", "anthropic"):
            is_the_suites = bool(self._settings.base_url) or self._settings.provider in (provider, "ollama")
            address = str(URL(server_address(self._settings, provider)))
            self._destinations[provider] = Destination(address, is_the_suites and self._declared)
        if self._declared:
            self._settings.cost(Usage())  # the table takes a while to load, which is no request's time

    def destination(self, provider: str, bound_for: str | None = None) -> Destination:
        """A request that was on its way to an address goes on there. The suite's settings apply at its own server."""
        usual = self._destinations[provider]
        if bound_for is None or (usual.is_the_suites and _place(bound_for) == _place(usual.address)):
            return usual
        return Destination(bound_for, is_the_suites=False, is_the_agents=True)

    def accepted(self, to: Destination, codec: ProxyCodec, model: object) -> AcceptedParameters:
        return self._accepted[to.address, codec.route, str(model)]

    def cost(self, to: Destination, codec: ProxyCodec, model: object, body: Json, usage: Usage | None) -> float | None:
        billed = self._settings.billed_as(f"{codec.provider}/{model}", body.get("model"), to.address)
        return self._settings.cost(usage, billed, to.address, codec.hour_cache_writes(body))

    def changes(self, to: Destination, codec: ProxyCodec, asked: Json) -> Json:
        """What the suite says outranks what the agent asks for, so that a report names the model that answered."""
        settings = self._settings
        if not to.is_the_suites:
            return {}
        limit = "max_completion_tokens" if "max_completion_tokens" in asked else codec.token_limit
        name = None if settings.model_name == ANY_MODEL else settings.model_name
        wanted = {"model": name, "temperature": settings.temperature, limit: settings.max_tokens}
        return {key: value for key, value in wanted.items() if value is not None and asked.get(key) != value}

    def options(self, to: Destination) -> Json:
        return (self._settings.options or {}) if to.is_the_suites else {}

    async def send(self, request: web.BaseRequest, to: Destination, path: str, body: bytes) -> aiohttp.ClientResponse:
        query = request.rel_url.raw_query_string
        headers = passed_on(request.headers)
        if not to.is_the_agents:
            path, query = self._for_azure(path, query, body)
            self._set_key(headers, to)
        url = URL(f"{to.address}/{path}?{query}" if query else f"{to.address}/{path}", encoded=True)
        return await self._connections.send(request.method, url, headers, body)

    def _for_azure(self, path: str, query: str, body: bytes) -> tuple[str, str]:
        """The agent's client may be Azure's or OpenAI's, whichever the server is."""
        settings = self._settings
        deployment, route = azure.split(path)
        if deployment is not None and not settings.base_url and settings.provider != "ollama":  # its key isn't OpenAI's
            raise ServiceError("the agent's client is Azure's, so give it a `base_url` and an `api_version`")
        if settings.api_version:
            named = route == Chat.route and settings.model_name != ANY_MODEL
            route = azure.path_for(route, settings.model_name if named else deployment, body)
        if settings.api_version or deployment is not None:
            query = azure.query_for(query, settings.api_version)
        return route, query

    def _set_key(self, headers: CIMultiDict[str], to: Destination) -> None:
        settings = self._settings
        if settings.api_version and "Api-Key" not in headers:
            # Azure reads a bearer as an Entra token, which is a JWT, and wants a key under its own name.
            bearer = headers.get("Authorization", "").removeprefix("Bearer ")
            if not bearer.startswith("eyJ"):
                headers.popall("Authorization", None)
                headers["Api-Key"] = os.environ.get("AZURE_OPENAI_API_KEY", "").strip() or bearer
        if settings.api_key_env and to.is_the_suites:
            key = os.environ.get(settings.api_key_env, "").strip()
            for name in [name for name in _KEY_HEADERS if name in headers] or _KEY_HEADERS[:1]:
                headers[name] = f"Bearer {key}" if name == "Authorization" else key

    async def aclose(self) -> None:
        await self._connections.aclose()


def _place(address: str) -> tuple[object, ...]:
    url = URL(address)
    return url.scheme, server_of(url), url.path


def passed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _THIS_HOP_ONLY)


def without_keys(text: str, request: web.BaseRequest) -> str:
    """Servers quote the key that they refuse, and the agent's may be in no variable of ours."""
    given = [request.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
    for key in (*given, request.query.get("key", "")):
        if len(key) >= 8:
            text = text.replace(key, MASK)
    return redact(text)
