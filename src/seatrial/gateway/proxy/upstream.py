"""The real model server behind the proxy: where it is, and what is passed on to it."""

import os
from collections.abc import Mapping
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from seatrial.core.errors import ServiceError
from seatrial.core.model import Usage
from seatrial.core.secrets import MASK, redact
from seatrial.gateway.proxy import azure
from seatrial.gateway.proxy.wire import Json, Wire
from seatrial.models.proxied import ANY_MODEL, LOOPBACK_NAMES, server_address
from seatrial.models.settings import ModelSettings

_THIS_HOP_ONLY = {
    "accept-encoding", "connection", "content-encoding", "content-length", "date", "expect", "host", "keep-alive",
    "origin", "proxy-authorization", "server", "te", "trailer", "transfer-encoding", "upgrade",
}  # fmt: skip
_KEY_HEADERS = ("Authorization", "X-Api-Key", "Api-Key")


class _UpstreamServer(NamedTuple):
    address: str  # what stands for /v1
    via: str | None  # the user's HTTP proxy
    is_the_suites: bool  # and not one that the agent also happens to use


class Upstream:
    def __init__(self, settings: ModelSettings) -> None:
        self.counts_streams = True  # it takes `stream_options`
        self._settings = settings
        self._servers = {provider: _server(settings, provider) for provider in ("openai", "anthropic")}
        self._session: aiohttp.ClientSession | None = None
        settings.cost(Usage())  # the table takes a while to load, which is no request's time

    def address(self, provider: str) -> str:
        return self._servers[provider].address

    def cost(self, usage: Usage | None, provider: str, model: object) -> float | None:
        return self._settings.cost(usage, f"{provider}/{model}", self.address(provider))

    def changes(self, wire: Wire, asked: Json) -> Json:
        """What the suite says outranks what the agent asks for, so that a report names the model that answered."""
        settings = self._settings
        if not self._servers[wire.provider].is_the_suites:
            return {}
        limit = "max_completion_tokens" if "max_completion_tokens" in asked else wire.token_limit
        name = None if settings.model_name == ANY_MODEL else settings.model_name
        wanted = {"model": name, "temperature": settings.temperature, limit: settings.max_tokens}
        return {key: value for key, value in wanted.items() if value is not None and asked.get(key) != value}

    async def send(self, request: web.Request, provider: str, path: str, body: bytes) -> aiohttp.ClientResponse:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),  # episodes share it
                timeout=aiohttp.ClientTimeout(sock_connect=30),  # the agent's own client decides how long to wait
            )
        server = self._servers[provider]
        url = URL(f"{server.address}/{self._target(request, path, body)}", encoded=True)
        headers = self._headers(request, server)
        return await self._session.request(request.method, url, data=body or None, headers=headers, proxy=server.via)

    def _target(self, request: web.Request, path: str, body: bytes) -> str:
        settings, query = self._settings, request.rel_url.raw_query_string
        deployment, route = azure.split(path)
        if deployment is not None and not settings.base_url and settings.provider != "ollama":  # its key isn't OpenAI's
            raise ServiceError("the agent's client is Azure's, so give it a `base_url` and an `api_version`")
        if settings.api_version:
            named = route == "chat/completions" and settings.model_name != ANY_MODEL
            route = azure.path_for(route, settings.model_name if named else deployment, body)
        if settings.api_version or deployment is not None:
            query = azure.query_for(query, settings.api_version)
        return f"{route}?{query}" if query else route

    def _headers(self, request: web.Request, server: _UpstreamServer) -> CIMultiDict[str]:
        settings, headers = self._settings, passed_on(request.headers)
        if settings.api_version and "Api-Key" not in headers:
            # Azure reads a bearer as an Entra token, which is a JWT, and wants a key under its own name.
            bearer = headers.get("Authorization", "").removeprefix("Bearer ")
            if not bearer.startswith("eyJ"):
                headers.popall("Authorization", None)
                headers["Api-Key"] = os.environ.get("AZURE_OPENAI_API_KEY", "").strip() or bearer
        if settings.api_key_env and server.is_the_suites:
            key = os.environ.get(settings.api_key_env, "").strip()
            for name in [name for name in _KEY_HEADERS if name in headers] or _KEY_HEADERS[:1]:
                headers[name] = f"Bearer {key}" if name == "Authorization" else key
        return headers

    async def aclose(self) -> None:
        if self._session is not None:
            await self._session.close()


def passed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    return CIMultiDict((name, value) for name, value in headers.items() if name.lower() not in _THIS_HOP_ONLY)


def without_keys(text: str, request: web.Request) -> str:
    """Servers quote the key that they refuse, and the agent's may be in no variable of ours."""
    for name in _KEY_HEADERS:
        if len(key := request.headers.get(name, "").rpartition(" ")[2]) >= 8:
            text = text.replace(key, MASK)
    return redact(text)


def _server(settings: ModelSettings, provider: str) -> _UpstreamServer:
    address = server_address(settings, provider)
    parts = urlsplit(address)
    direct = parts.hostname in LOOPBACK_NAMES or proxy_bypass(parts.netloc)
    is_the_suites = bool(settings.base_url) or settings.provider in (provider, "ollama")
    return _UpstreamServer(str(URL(address)), None if direct else getproxies().get(parts.scheme), is_the_suites)
