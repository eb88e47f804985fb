"""Requests to a language model, known by their shape wherever they go."""

import re
from collections.abc import AsyncIterator
from dataclasses import replace
from functools import cached_property
from time import monotonic

from aiohttp import web
from yarl import URL

from seatrial.core.model import ModelReply, Usage
from seatrial.core.trace import ModelTurn
from seatrial.core.values import digest, from_json
from seatrial.episode.model_pipeline import NOTHING_SPENT
from seatrial.gateway.backend.client import ForwardingClient
from seatrial.gateway.proxy.proxy import Proxy
from seatrial.gateway.proxy.upstream import Upstream
from seatrial.gateway.served import Served
from seatrial.models.codecs.recognition import CODECS, is_model_request
from seatrial.models.prices import price
from seatrial.models.proxied import ANY_MODEL, server_address
from seatrial.models.settings import ModelSettings
from seatrial.worlds.http.messages import HttpReply, HttpRequest

# Protocols that the model proxy doesn't read, by provider. Where the path names the model, that is the group.
_COUNTED = {
    "google": re.compile(r"/models/([^/]+):(?:streamG|g)enerateContent$"),
    "ollama": re.compile(r"/api/(?:chat|generate)()$"),
    "aws": re.compile(r"/model/(.+)/(?:converse|invoke)[\w-]*$"),
    "openai": re.compile(r"(?<!/chat)/completions()$"),
}
_INPUT_TOKENS = re.compile(rb'"(?:promptTokenCount|prompt_eval_count|inputTokens|input_tokens|prompt_tokens)": ?(\d+)')
_OUTPUT_TOKENS = re.compile(rb'"(?:candidatesTokenCount|eval_count|outputTokens|(?:output|completion)_tokens)": ?(\d+)')
_THINKING_TOKENS = re.compile(rb'"thoughtsTokenCount": ?(\d+)')
_ENDS_KEPT = 4096  # bytes at each end of a reply, where its counts are


class ModelServers:
    """An agent's way to its models' servers. Its episodes share it, on their one event loop."""

    def __init__(self, settings: ModelSettings | None) -> None:
        self.settings = settings
        self.upstream = None if settings is not None and settings.scripted else Upstream(settings)

    @cached_property
    def origins(self) -> list[URL]:
        """Where the agent's client would go if its code named the address."""
        settings = self.settings
        if settings is None or settings.scripted:
            settings = ModelSettings(model=f"openai/{ANY_MODEL}")
        addresses = [server_address(settings, protocol) for protocol in ("openai", "anthropic")]
        return list(dict.fromkeys(URL(address).origin() for address in addresses))

    async def aclose(self) -> None:
        if self.upstream is not None:
            await self.upstream.aclose()


class ModelTraffic:
    """One episode's requests to models. Each that asks for a reply becomes one of its turns.

    `served` must be closed on the loop that these requests are handled on.
    """

    def __init__(self, served: Served, servers: ModelServers, client: ForwardingClient) -> None:
        self.model: str | None = None  # the first that was asked for, as provider/name
        self.origins: set[URL] = set()
        self._served = served
        self._live = served.live
        self._proxy = Proxy(served, servers.settings, servers.upstream)
        self._client = client

    async def answer(self, incoming: web.BaseRequest, request: HttpRequest) -> web.StreamResponse | HttpReply | None:
        """None if it isn't a request to a model."""
        path = request.url.path.rstrip("/")
        if request.method != "POST" or not is_model_request(path, body := request.plain_body()):
            return None
        self.origins.add(request.url.origin())
        named = from_json(body).get("model", ANY_MODEL)
        for provider, pattern in _COUNTED.items():
            if found := pattern.search(path):
                model = f"{provider}/{found[1] or named}"
                self.model = self.model or model
                return await self._counted(request, model, body)
        for route, codec in CODECS.items():
            if path.endswith(f"/{route}"):
                self.model = self.model or f"{codec.provider}/{named}"
        with self._served.handling():
            return await self._proxy.forward(incoming, request.url, body)

    async def _counted(self, request: HttpRequest, model: str, sent: bytes) -> HttpReply:
        request.headers["Accept-Encoding"] = "identity"
        turn = ModelTurn(digest(sent), NOTHING_SPENT, len(self._live.steps))
        started = monotonic()
        reply = await self._client.send(request)

        def record(body: bytes) -> None:
            turn.seconds = round(monotonic() - started, 6)
            turn.status = reply.status
            if reply.status < 400:
                usage = _usage(body)
                turn.reply = ModelReply(usage=usage, cost=price(model, usage, str(request.url.origin())))
            else:
                turn.error = f"HTTP {reply.status}"
            self._live.models.record(turn)

        async def recorded(rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
            ends = bytearray(reply.body)
            try:
                async for chunk in rest:
                    ends += chunk
                    del ends[_ENDS_KEPT:-_ENDS_KEPT]
                    yield chunk
            finally:
                record(bytes(ends))

        if reply.rest is None:
            record(reply.body)
            return reply
        return replace(reply, rest=recorded(reply.rest))


def _usage(body: bytes) -> Usage | None:
    """A stream repeats its counts as they grow, so the last of each is the total."""
    read, written, thought = (pattern.findall(body) for pattern in (_INPUT_TOKENS, _OUTPUT_TOKENS, _THINKING_TOKENS))
    if not read or not written:
        return None
    return Usage(input=int(read[-1]), output=int(written[-1]) + sum(map(int, thought[-1:])))
