"""Requests to a language model, known by their shape wherever they go."""

import re
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from dataclasses import replace
from time import monotonic
from typing import Any

from yarl import URL

from seatrial.core.model import ModelReply, Usage
from seatrial.core.trace import ModelTurn
from seatrial.core.values import digest
from seatrial.episode.model_pipeline import NOTHING_SPENT
from seatrial.episode.running import RunningEpisode
from seatrial.gateway.backend.client import ForwardingClient
from seatrial.gateway.server import Gateway
from seatrial.models.prices import price
from seatrial.models.proxied import ANY_MODEL, ProxySettings
from seatrial.worlds.http.messages import HttpReply, HttpRequest

# The protocols that the model proxy speaks: each route, its provider, and the fields that its requests must have.
_SPOKEN = {
    "chat/completions": ("openai", {"messages"}),
    "responses": ("openai", {"model", "input"}),
    "messages": ("anthropic", {"model", "messages", "max_tokens"}),
}
# Other protocols are passed on and counted: Gemini's, Ollama's own, Bedrock's, and plain completions.
_COUNTED = (
    (re.compile(r"/models/([^/]+):(?:streamG|g)enerateContent$"), "google", {"contents"}),
    (re.compile(r"/api/(?:chat|generate)()$"), "ollama", {"model"}),
    (re.compile(r"/model/(.+)/(?:converse|invoke)(?:-stream|-with-response-stream)?$"), "aws", {"messages"}),
    (re.compile(r"/completions()$"), "openai", {"model", "prompt"}),
)
_NO_TURN = re.compile(r"/(embeddings|api/embed|moderations|messages/count_tokens)$")
_INPUT_TOKENS = re.compile(rb'"(?:promptTokenCount|prompt_eval_count|inputTokens|input_tokens|prompt_tokens)": ?(\d+)')
_OUTPUT_TOKENS = re.compile(rb'"(?:candidatesTokenCount|eval_count|outputTokens|(?:output|completion)_tokens)": ?(\d+)')
_THINKING_TOKENS = re.compile(rb'"thoughtsTokenCount": ?(\d+)')
_LIKELY = re.compile(r"completions|responses|messages|enerateContent|/api/|/model/|embeddings|moderations")
_ENDS_KEPT = 4096  # bytes at each end of a reply, where its counts are


class ModelGateways:
    """A model proxy for each server that an agent turns out to use. They last as long as the agent."""

    def __init__(self) -> None:
        self._gateways: dict[tuple[str, str], Gateway] = {}

    def before(self, provider: str, base_url: str) -> Gateway:
        if (provider, base_url) not in self._gateways:
            settings = ProxySettings(model=f"{provider}/{ANY_MODEL}", base_url=base_url)
            self._gateways[provider, base_url] = Gateway(settings)
        return self._gateways[provider, base_url]

    async def aclose(self) -> None:
        while self._gateways:
            await self._gateways.popitem()[1].aclose()


class ModelTraffic:
    """One episode's requests to models.

    If the suite gives the agent a `model`, every request that the model proxy can read goes to that one. Otherwise each
    goes where the agent sent it, through a model proxy that is opened for that server and closed with `stack`.
    """

    def __init__(
        self, live: RunningEpisode, gateways: ModelGateways, client: ForwardingClient, stack: AsyncExitStack
    ) -> None:
        self.model: str | None = None  # the first that was asked for, as provider/name
        self.servers: set[URL] = set()
        self._live = live
        self._gateways = gateways
        self._client = client
        self._stack = stack
        self._the_suites = live.models.proxy_url
        self._addresses: dict[Gateway, str] = {}

    async def answer(self, request: HttpRequest) -> HttpReply | None:
        """None if it isn't a request to a model."""
        path = request.url.path.rstrip("/")
        if request.method != "POST" or not _LIKELY.search(path) or not isinstance(asked := request.whole_data(), dict):
            return None
        for route, (provider, needed) in _SPOKEN.items():
            if path.endswith(f"/{route}") and needed <= asked.keys():
                self._note(request, f"{provider}/{asked.get('model', ANY_MODEL)}")
                return await self._through_model_proxy(request, provider, route)
        for pattern, provider, needed in _COUNTED:
            if (found := pattern.search(path)) and needed <= asked.keys():
                model = f"{provider}/{found[1] or asked['model']}"
                self._note(request, model)
                return await self._counted(request, model, asked)
        return await self._client.send(request) if _NO_TURN.search(path) and "model" in asked else None

    def _note(self, request: HttpRequest, model: str) -> None:
        self.model = self.model or model
        self.servers.add(request.url.origin())

    async def _through_model_proxy(self, request: HttpRequest, provider: str, route: str) -> HttpReply:
        address = self._the_suites
        if address is None:
            base_path = request.url.raw_path.rstrip("/").removesuffix(f"/{route}")
            gateway = self._gateways.before(provider, f"{request.url.origin()}{base_path}")
            if gateway not in self._addresses:
                self._addresses[gateway] = (
                    await self._stack.enter_async_context(gateway.serving(self._live))
                ).model_url
            address = self._addresses[gateway]
        url = URL(f"{address}/{route}?{request.url.raw_query_string}".removesuffix("?"), encoded=True)
        headers = request.headers.copy()
        headers["Host"] = url.raw_authority
        headers.popall("Origin", None)
        return await self._client.send(replace(request, url=url, headers=headers))

    async def _counted(self, request: HttpRequest, model: str, asked: dict[str, Any]) -> HttpReply:
        request.headers["Accept-Encoding"] = "identity"
        turn = ModelTurn(digest(asked), NOTHING_SPENT, len(self._live.steps))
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
