"""One episode's proxy: each request passes the model pipeline, and its reply is sent whole or as its fault says."""

import asyncio
import re
from urllib.parse import unquote

from aiohttp import web

from seatrial.core.model import ModelReply
from seatrial.core.trace import NO_REPLY, ModelTurn
from seatrial.core.values import digest, json_copy, to_json
from seatrial.episode.model_pipeline import CHARACTERS_PER_TOKEN, Spoiled
from seatrial.faults.model import Cut, ModelFailure
from seatrial.gateway import replies
from seatrial.gateway.proxy import azure
from seatrial.gateway.proxy.chat import Chat
from seatrial.gateway.proxy.events import Event
from seatrial.gateway.proxy.exchange import Exchange, ScriptedExchange
from seatrial.gateway.proxy.messages import Messages
from seatrial.gateway.proxy.relay import UNREACHABLE, Relay
from seatrial.gateway.proxy.responses import Responses
from seatrial.gateway.proxy.upstream import Upstream, passed_on
from seatrial.gateway.proxy.wire import Json, Wire
from seatrial.gateway.replies import EVENT_STREAM, JSON, LARGEST_MODEL_REQUEST, Refusal, json_reply
from seatrial.gateway.served import Served
from seatrial.models.scripted.model import ScriptedModel
from seatrial.models.settings import ModelSettings

_PREFIXES = re.compile(r"^(v1/|openai/)+")  # clients differ on who adds them
_LABELS = ("user", "metadata", "prompt_cache_key", "safety_identifier")  # they vary by episode and change no reply
_AGENTS_OWN_ERRORS = (400, 413, 422)
_PARALLEL_REQUESTS_S = 0.01  # for them to arrive, so that their timeouts overlap on the clock


class Proxy:
    def __init__(self, served: Served, settings: ModelSettings, upstream: Upstream | None) -> None:
        self._served = served
        self._live = served.live
        self._name = settings.model
        self._model = upstream or ScriptedModel(
            settings.model_name, served.live.task.solution, served.live.task.interruption
        )
        self._wires: dict[str, Wire] = {"chat/completions": Chat(), "responses": Responses(), "messages": Messages()}

    async def handle(self, request: web.Request, path: str) -> web.StreamResponse:
        path = _PREFIXES.sub("", path).rstrip("/")
        route = azure.split(path)[1]
        wire = (
            self._wires.get(route) or self._wires["messages" if "Anthropic-Version" in request.headers else "responses"]
        )
        try:
            sent = await replies.read(request, LARGEST_MODEL_REQUEST)
            if route not in self._wires or request.method != "POST":
                return await self._other_route(request, wire, path, sent)
            asked = replies.parse(sent)
            if not isinstance(asked, dict):
                raise Refusal(400, "The body must be a JSON object.")
        except Refusal as refusal:
            status, body = wire.error(ModelFailure(refusal.message, refusal.status, "rejected"))
            return json_reply(body, status)
        if isinstance(self._model, ScriptedModel):
            return await self._ask(ScriptedExchange(request, wire, asked, self._model), path, len(sent))
        if changes := self._model.changes(wire, asked):
            asked |= changes
            sent = to_json(asked)
        return await self._ask(Relay(request, wire, asked, self._model, path, sent), path, len(sent))

    async def _ask(self, exchange: Exchange, path: str, size: int) -> web.StreamResponse:
        live = self._live
        key = digest((self._name, path, {key: value for key, value in exchange.asked.items() if key not in _LABELS}))
        after_step = len(live.steps)
        try:
            turn, spoiled = await live.models.attempt(key, size, exchange.fetch)
        except asyncio.CancelledError:  # what it cost is unknown, which is not nothing
            live.models.turns.append(ModelTurn(key, ModelReply(), after_step, status=NO_REPLY, error="abandoned"))
            raise
        if turn.error is None:
            live.lifecycle.outage = None
        elif turn.status not in _AGENTS_OWN_ERRORS and turn.overflow is None:
            live.lifecycle.outage = f"the server of {self._name} failed: {turn.error}"
        if spoiled is not None:
            return await self._spoil(exchange, turn, spoiled)
        live.models.record(turn)
        settled = await exchange.conclude()
        return _send(exchange, exchange.body(turn)) if settled is None else settled

    async def _spoil(self, exchange: Exchange, turn: ModelTurn, spoiled: Spoiled) -> web.StreamResponse:
        how, failure, clock = spoiled.resolved.fault.deliver, spoiled.shown, self._live.lifecycle.clock
        if isinstance(failure, Cut):
            self._live.models.record(turn)
            return await self._cut(exchange, json_copy(exchange.body(turn)), failure, stalls=how == "hang")
        turn.status, error = exchange.wire.error(failure)
        if how in ("hang", "drop"):
            turn.status, turn.retry_after = NO_REPLY, None
        elif spoiled.delay:
            turn.seconds += spoiled.delay
            if how != "late":
                wake = clock.skipped + spoiled.delay
                await asyncio.sleep(_PARALLEL_REQUESTS_S)
                clock.skipped = max(clock.skipped, wake)
        self._live.models.record(turn)
        if await replies.is_lost(self._served, how, spoiled.delay):
            return replies.drop(exchange.request)
        if how != "unflagged":
            return exchange.failure(failure)
        return _stream([exchange.wire.error_event(failure)]) if exchange.streamed else json_reply(error)

    async def _cut(self, exchange: Exchange, body: Json, cut: Cut, stalls: bool) -> web.StreamResponse:
        wire, request = exchange.wire, exchange.request
        wire.shorten(body, cut)
        if cut.by == "length":
            return _send(exchange, body)
        if exchange.streamed:
            events = list(wire.events(body, exchange.asked))
            outputs = (
                n for n, event in enumerate(events) if isinstance(event.data, dict) and wire.is_output(event.data)
            )
            start = b"".join(event.encode() for event in events[: max(outputs, default=0) + 1])
            response = await replies.begin(request, EVENT_STREAM, start)
        else:
            whole = to_json(wire.whole(body)).decode()
            response = await replies.begin(request, JSON, whole[: len(whole) // 2].encode())
        if stalls:
            await self._served.stall()
        return response if cut.by == "closing" and not stalls else replies.drop(request)

    async def _other_route(self, request: web.Request, wire: Wire, path: str, sent: bytes) -> web.StreamResponse:
        """Listing models, embedding and the like are no turns: they are passed on, and meet no faults."""
        if isinstance(self._model, ScriptedModel):
            if path == "models":
                return json_reply(
                    {"object": "list", "data": [{"id": self._name, "object": "model"}], "has_more": False}
                )
            if path == "messages/count_tokens":
                return json_reply({"input_tokens": len(sent) // CHARACTERS_PER_TOKEN})
            raise Refusal(404, f"A scripted model answers POST requests to {', '.join(self._wires)}.")
        if ".." in unquote(path):
            raise Refusal(404, "There is nothing at this path.")
        lifecycle, failed = self._live.lifecycle, f"the server of {self._name} failed at {path[:100]}: "
        try:
            async with await self._model.send(request, wire.provider, path, sent) as reply:
                body = await reply.read()
        except UNREACHABLE as error:
            lifecycle.outage = f"{failed}no reply came"
            raise Refusal(502, f"The model server gave no reply ({type(error).__name__}).") from None
        if reply.status >= 500 or reply.status in (401, 408, 429):
            lifecycle.outage = f"{failed}HTTP {reply.status}"
        elif (lifecycle.outage or "").startswith(failed):
            lifecycle.outage = None
        return web.Response(body=body, status=reply.status, headers=passed_on(reply.headers))


def _send(exchange: Exchange, body: Json) -> web.Response:
    wire = exchange.wire
    return _stream(list(wire.events(body, exchange.asked))) if exchange.streamed else json_reply(wire.whole(body))


def _stream(events: list[Event]) -> web.Response:
    return web.Response(body=b"".join(event.encode() for event in events), content_type=EVENT_STREAM)
