"""One episode's proxy: each request passes the model pipeline, and its reply is sent whole or as its fault says."""

import asyncio
import re
from contextlib import suppress
from urllib.parse import unquote

from aiohttp import web
from yarl import URL

from seatrial.core.model import Message, ModelReply, ModelRequest
from seatrial.core.trace import NO_REPLY, ModelTurn
from seatrial.core.values import digest, json_copy, to_json
from seatrial.episode.model_pipeline import CHARACTERS_PER_TOKEN, Spoiled
from seatrial.episode.transcript import Sent
from seatrial.faults.model import Cut
from seatrial.gateway import replies
from seatrial.gateway.proxy import azure
from seatrial.gateway.proxy.exchange import Exchange, ScriptedExchange, StoredResponses
from seatrial.gateway.proxy.relay import Relay
from seatrial.gateway.proxy.upstream import Upstream, passed_on, without_keys
from seatrial.gateway.replies import EVENT_STREAM, JSON, LARGEST_MODEL_REQUEST, Refusal, json_reply
from seatrial.gateway.served import Served
from seatrial.models.codecs.base import MISSHAPEN, Json, ProxyCodec
from seatrial.models.codecs.events import Event
from seatrial.models.codecs.recognition import CODECS, split_route
from seatrial.models.failure import THE_AGENTS, Failure
from seatrial.models.http import UNREACHABLE
from seatrial.models.scripted.model import ScriptedModel
from seatrial.models.settings import ModelSettings

_PREFIXES = re.compile(r"^(v1/|openai/)+")  # clients differ on who adds them
_LABELS = ("user", "metadata", "prompt_cache_key", "safety_identifier")  # they vary by episode and change no reply
_PARALLEL_REQUESTS_S = 0.01  # for them to arrive, so that their timeouts overlap on the clock


class Proxy:
    """All of its requests are handled on one event loop, the one on which its `upstream` is used.

    Every request in one of the three protocols becomes exactly one turn, before the agent has the end of its reply.
    The episode's `outage` is set from a failure that isn't the agent's until a request sent after it succeeds.
    """

    def __init__(self, served: Served, settings: ModelSettings | None, upstream: Upstream | None) -> None:
        """`settings` is None for an agent that declares no model, and `upstream` is None for a scripted one."""
        self._served = served
        self._live = served.live
        self._name = "the agent's model" if settings is None else settings.model
        self._stored = StoredResponses()
        self._failures = 0
        self._model: Upstream | ScriptedModel
        if settings is not None and settings.scripted:
            task = served.live.task
            world_tools = {*served.live.offered, *(tool.name for tool in served.live.env.tools)}
            self._model = ScriptedModel(settings.model_name, task.solution, task.interruption, world_tools)
        else:
            assert upstream is not None
            self._model = upstream

    async def handle(self, request: web.Request, path: str) -> web.StreamResponse:
        """A request to the episode's own model address."""
        path = _PREFIXES.sub("", path).rstrip("/")
        try:
            sent = await replies.read(request, LARGEST_MODEL_REQUEST)
        except Refusal as refusal:
            return _refuse(_codec_for(request, path), refusal)
        return await self._answer(request, path, sent, None)

    async def forward(self, request: web.BaseRequest, url: URL, sent: bytes) -> web.StreamResponse:
        """A request that the agent sent to `url`, and that `is_model_request` has recognised on its way there."""
        base, path = split_route(url.raw_path)
        return await self._answer(request, path, sent, f"{url.origin()}{base}")

    async def _answer(
        self, request: web.BaseRequest, path: str, sent: bytes, bound_for: str | None
    ) -> web.StreamResponse:
        codec = _codec_for(request, path)
        self._live.models.was_reached = True
        try:
            if azure.split(path)[1] not in CODECS or request.method != "POST":
                return await self._other_route(request, codec, path, sent, bound_for)
            asked = replies.parse(sent)
            if not isinstance(asked, dict):
                raise Refusal(400, "The body must be a JSON object.")
        except Refusal as refusal:
            return _refuse(codec, refusal)
        exchange: Exchange
        changes: Json = {}
        if isinstance(self._model, ScriptedModel):
            exchange = ScriptedExchange(request, codec, asked, self._model, self._stored)
            if self._live.setup.recorded_turns:  # it must hear the requests that they answer, to follow a handoff
                await exchange.fetch(unspoiled=True)
        else:
            to = self._model.destination(codec.provider, bound_for)
            changes = self._model.changes(to, codec, asked)
            exchange = Relay(request, codec, asked, self._model, to, path, sent, changes)
        changed = asked | changes
        key = digest((self._name, path, {key: value for key, value in changed.items() if key not in _LABELS}))
        return await self._ask(exchange, key, len(to_json(changed) if changes else sent))

    async def _ask(self, exchange: Exchange, key: str, size: int) -> web.StreamResponse:
        models = self._live.models
        sent = models.transcript.read(_request_in(exchange))
        after_step = len(self._live.steps)
        failures = self._failures
        is_retry = exchange.request.headers.get("X-Stainless-Retry-Count", "0") != "0"
        try:
            turn, spoiled = await models.attempt(key, size, exchange.fetch, is_retry)
        except asyncio.CancelledError:  # what it cost is unknown, which is not nothing
            models.keep(ModelTurn(key, ModelReply(), after_step, status=NO_REPLY, error="abandoned"), sent)
            raise
        if turn.error is None and failures == self._failures:
            self._live.lifecycle.outage = None
        elif turn.error is not None and turn.cause not in THE_AGENTS:
            self._failures += 1
            self._live.lifecycle.outage = f"the server of {self._name} failed: {turn.error}"
        if spoiled is not None:
            return await self._spoil(exchange, turn, spoiled, sent)
        body = {} if turn.error else exchange.body(turn)
        models.record(turn, sent, _messages_in(exchange.codec, body))
        settled = await exchange.conclude()
        return _send(exchange, body) if settled is None else settled

    async def _spoil(self, exchange: Exchange, turn: ModelTurn, spoiled: Spoiled, sent: Sent) -> web.StreamResponse:
        models = self._live.models
        clock = self._live.lifecycle.clock
        how = spoiled.resolved.fault.deliver
        failure = spoiled.shown
        if isinstance(failure, Cut):
            models.record(turn, sent)
            return await self._cut(exchange, json_copy(exchange.body(turn)), failure, stalls=how == "hang")
        turn.status, error = exchange.codec.error(failure.message, failure.status, failure.cause)
        wake = clock.skipped + spoiled.delay
        await models.outages.hold(turn.request)
        if how in ("hang", "drop"):
            turn.status = NO_REPLY
            turn.retry_after = None
        elif spoiled.delay:
            turn.seconds += spoiled.delay
            if how != "late":
                await asyncio.sleep(_PARALLEL_REQUESTS_S)
                clock.skipped = max(clock.skipped, wake)
        models.record(turn, sent)
        if await replies.is_lost(self._served, how, spoiled.delay):
            return replies.drop(exchange.request)
        if how != "unflagged":
            return exchange.failure(failure)
        return _stream([exchange.codec.error_event(error)]) if exchange.streamed else json_reply(error)

    async def _cut(self, exchange: Exchange, body: Json, cut: Cut, stalls: bool) -> web.StreamResponse:
        codec = exchange.codec
        request = exchange.request
        codec.shorten(body, cut.reply)
        if cut.by == "length":
            return _send(exchange, body)
        if exchange.streamed:
            events = list(codec.events(body, exchange.asked))
            outputs = (
                n for n, event in enumerate(events) if isinstance(event.data, dict) and codec.is_output(event.data)
            )
            start = b"".join(event.encode() for event in events[: max(outputs, default=0) + 1])
            response = await replies.begin(request, EVENT_STREAM, start)
        else:
            whole = to_json(codec.whole(body)).decode()
            response = await replies.begin(request, JSON, whole[: len(whole) // 2].encode())
        if stalls:
            await self._served.stall()
        return response if cut.by == "closing" and not stalls else replies.drop(request)

    async def _other_route(
        self, request: web.BaseRequest, codec: ProxyCodec, path: str, sent: bytes, bound_for: str | None
    ) -> web.StreamResponse:
        """Listing models, embedding and the like are no turns: they are passed on, and meet no faults."""
        if isinstance(self._model, ScriptedModel):
            return self._scripted_route(path, sent)
        if ".." in unquote(path):
            raise Refusal(404, "There is nothing at this path.")
        lifecycle = self._live.lifecycle
        failed = f"the server of {self._name} failed at {path[:100]}: "
        to = self._model.destination(codec.provider, bound_for)
        try:
            async with await self._model.send(request, to, path, sent) as reply:
                body = await reply.read()
        except UNREACHABLE as error:
            lifecycle.outage = f"{failed}no reply came"
            raise Refusal(502, f"The model server gave no reply ({type(error).__name__}).") from None
        # Clients probe for routes that a server may lack, or that a key may not use, and go on without them.
        failure = None if reply.status < 400 else Failure(body.decode(errors="replace"), reply.status)
        if failure is not None and failure.cause not in THE_AGENTS and reply.status not in (403, 404, 405):
            lifecycle.outage = failed + without_keys(failure.reason, request)[:500]
        elif (lifecycle.outage or "").startswith(failed):
            lifecycle.outage = None
        return web.Response(body=body, status=reply.status, headers=passed_on(reply.headers))

    def _scripted_route(self, path: str, sent: bytes) -> web.Response:
        if path == "models":
            return json_reply({"object": "list", "data": [{"id": self._name, "object": "model"}], "has_more": False})
        if path.endswith("messages/count_tokens"):
            return json_reply({"input_tokens": len(sent) // CHARACTERS_PER_TOKEN})
        raise Refusal(404, f"A scripted model answers POST requests to {', '.join(CODECS)}.")


def _codec_for(request: web.BaseRequest, path: str) -> ProxyCodec:
    """On any other route, the codec only says which provider is meant, and how it words an error."""
    usual = "messages" if "Anthropic-Version" in request.headers else "responses"
    return CODECS.get(azure.split(path)[1]) or CODECS[usual]


def _request_in(exchange: Exchange) -> ModelRequest:
    """It is for the server to say whether a request is well formed. One that can't be read is stored as empty."""
    with suppress(*MISSHAPEN):
        request = exchange.codec.read_request(exchange.asked)
        hash(tuple(request.messages))  # fails where an id or a text is a list or an object
        return request
    return ModelRequest(())


def _messages_in(codec: ProxyCodec, body: Json) -> list[Message] | None:
    with suppress(*MISSHAPEN):
        return codec.reply_messages(body)
    return None


def _refuse(codec: ProxyCodec, refusal: Refusal) -> web.Response:
    status, body = codec.error(refusal.message, refusal.status, "rejected")
    return json_reply(body, status)


def _send(exchange: Exchange, body: Json) -> web.Response:
    codec = exchange.codec
    return _stream(list(codec.events(body, exchange.asked))) if exchange.streamed else json_reply(codec.whole(body))


def _stream(events: list[Event]) -> web.Response:
    return web.Response(body=b"".join(event.encode() for event in events), content_type=EVENT_STREAM)
