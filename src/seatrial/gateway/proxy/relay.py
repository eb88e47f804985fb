"""A request to a real server. Its reply is passed on byte for byte as it comes, and read on the side."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from msgspec.structs import replace

from seatrial.core.model import ModelReply
from seatrial.core.trace import ModelTurn
from seatrial.core.values import to_json
from seatrial.episode.model_pipeline import CHARACTERS_PER_TOKEN, NOTHING_SPENT
from seatrial.faults.model import ModelFailure
from seatrial.gateway.proxy.exchange import Exchange
from seatrial.gateway.proxy.upstream import Destination, Upstream, passed_on, without_keys
from seatrial.gateway.replies import EVENT_STREAM, drop
from seatrial.models.codecs.base import MISSHAPEN, Json
from seatrial.models.codecs.chat import Chat, wants_usage
from seatrial.models.codecs.events import EventReader
from seatrial.models.failure import Failure, raise_for_error, read_body
from seatrial.models.http import UNREACHABLE
from seatrial.models.parameters import CHAT_LIMITS

_END_OF_BODY_S = 0.05  # a connection is kept only if its reply is read to the end


@dataclass
class Relay(Exchange):
    """`asked` is the agent's own request, and `changes` are the suite's, which are made as far as the model allows.

    After `fetch`, `_response` is what the agent is to get, unless a fault will spoil it. Of a stream, the end is
    always still `_held`, so that the agent can't act on a reply before it has been recorded.
    """

    upstream: Upstream
    to: Destination
    path: str
    sent: bytes
    changes: Json
    _response: web.StreamResponse | None = None
    _held: bytes | None = None
    _severed: bool = False
    _adds_usage: bool = False
    _left_out: tuple[str, ...] = ()

    @property
    def _model(self) -> object:
        return self.changes.get("model") or self.asked.get("model")

    async def fetch(self, unspoiled: bool) -> ModelTurn:
        try:
            async with await self._send() as reply:
                if reply.status == 200 and reply.content_type == EVENT_STREAM:
                    turn = self._turn(self._assembled(await self._stream(reply, unspoiled)))
                else:
                    turn = self._turn(await self._whole(reply))
        except Failure as failure:
            return self._failed(failure)
        except UNREACHABLE as error:
            unsent = isinstance(error, aiohttp.ClientConnectorError)
            reason = without_keys(f"no reply came ({error or type(error).__name__})", self.request)
            self._response = self.failure(ModelFailure(reason, 502, "server"))
            return ModelTurn("", NOTHING_SPENT if unsent else ModelReply(), status=502, error=reason, cause="server")
        if not unspoiled:
            self._response = None
        return turn

    def body(self, turn: ModelTurn) -> Json:
        if turn.body is None:  # it was shared from an episode whose worker died, and the journal keeps no bodies
            return self.codec.write_reply(turn.reply, self.asked, turn.request)
        return dict(turn.body) | {key: self.asked[key] for key in self.codec.echoed if key in self.asked}

    async def conclude(self) -> web.StreamResponse | None:
        if self._response is not None and self._held is not None:
            await self._response.prepare(self.request)
            if self._severed:
                await self._response.write(self._held)
                return drop(self.request)
            await self._response.write_eof(self._held)
        return self._response

    async def _send(self) -> aiohttp.ClientResponse:
        """The agent never hears a refusal of a parameter that the proxy added: the request goes again without it."""
        wanted = {name: value for name, value in self.changes.items() if name != "model"}
        # A chat stream says what it cost only when asked to, and most agents don't ask.
        if self.streamed and isinstance(self.codec, Chat) and not wants_usage(self.asked):
            wanted["stream_options"] = {"include_usage": True}
        accepted = self.upstream.accepted(self.to, self.codec, self._model)
        while True:
            added = accepted.fit(wanted)
            reply = await self.upstream.send(self.request, self.to, self.path, self._with(added))
            refused = added and reply.status in (400, 422)
            if not (refused and accepted.learn(Failure(await reply.text(errors="replace"), reply.status), added)):
                self._adds_usage = "stream_options" in added
                self._left_out = accepted.left_out(wanted)
                return reply

    def _with(self, added: Json) -> bytes:
        parameters = added | self.upstream.options(self.to)
        if "model" in self.changes:
            parameters["model"] = self.changes["model"]
        if not parameters:
            return self.sent
        if not added.keys().isdisjoint(CHAT_LIMITS):  # it replaces the agent's limit under either name
            parameters = dict.fromkeys(CHAT_LIMITS) | parameters
        return to_json(self.codec.configured(self.asked, parameters))

    async def _whole(self, reply: aiohttp.ClientResponse) -> Json:
        data = await reply.read()
        self._response = web.Response(body=data, status=reply.status, headers=passed_on(reply.headers))
        return read_body(data.decode(errors="replace"), reply.status, reply.headers)

    async def _stream(self, reply: aiohttp.ClientResponse, passing: bool) -> list[Json]:
        response = web.StreamResponse(headers=passed_on(reply.headers))
        self._response = response
        reader = EventReader()
        events: list[Json] = []
        unsent = bytearray()
        ended = False
        while not ended:
            chunk = await self._next_chunk(reply)
            ended = not chunk
            ready = 0
            for block, event in reader.feed(chunk):
                if isinstance(event.data, dict):
                    events.append(event.data)
                    if self._adds_usage and event.data.get("usage") and not event.data.get("choices"):
                        continue
                    passing = passing and not self._settles(event.data)
                unsent += block
                ended = ended or self.codec.is_last(event)
                ready = len(unsent) if passing else ready
            if ready and not ended:
                with suppress(ConnectionError):  # the agent may stop reading, but its tokens are still to be counted
                    await response.prepare(self.request)
                    await response.write(bytes(unsent[:ready]))
                del unsent[:ready]
        self._held = bytes(unsent)
        if not reply.content.is_eof():
            with suppress(*UNREACHABLE):
                await asyncio.wait_for(reply.content.read(), _END_OF_BODY_S)
        return events

    async def _next_chunk(self, reply: aiohttp.ClientResponse) -> bytes:
        try:
            return await reply.content.readany()
        except UNREACHABLE:
            self._severed = True
            return b""

    def _settles(self, event: Json) -> bool:
        """Whether an agent that has read it knows how its request went."""
        with suppress(*MISSHAPEN):
            return bool(event.get("error")) or event.get("type") == "error" or self.codec.finishes(event)
        return False

    def _assembled(self, events: list[Json]) -> Json:
        for event in events:
            raise_for_error(event)
            if event.get("type") == "error":  # as Responses writes one
                raise_for_error({"error": event})
        with suppress(*MISSHAPEN):
            if (body := self.codec.assemble(events)) is not None:
                return body
        raise Failure("its stream ended before the reply did", 200)

    def _turn(self, body: Json) -> ModelTurn:
        try:
            reply = self.codec.read_reply(body)
        except MISSHAPEN:
            raise Failure(f"its reply couldn't be read: {body}", 200) from None
        cost = self.upstream.cost(self.to, self.codec, self._model, body, reply.usage)
        kept = {key: value for key, value in body.items() if key not in self.codec.echoed}
        return ModelTurn("", replace(reply, cost=cost, left_out=self._left_out), body=kept)

    def _failed(self, failure: Failure) -> ModelTurn:
        status = failure.status or 200
        spent = ModelReply() if status == 200 else NOTHING_SPENT  # what a reply cost that broke off is unknown
        turn = ModelTurn("", spent, status=status, retry_after=failure.retry_after, cause=failure.cause)
        turn.error = without_keys(failure.reason, self.request)[:500]
        if failure.cause == "overflow":
            turn.overflow = len(self.sent) // CHARACTERS_PER_TOKEN
        elif failure.cause == "refusal":
            turn.reply = replace(spent, refusal=failure.filter)
        elif any(map(failure.names, self.upstream.options(self.to))):
            turn.cause = "settings"
            turn.error += " (it refused one of the suite's `options`)"
        elif failure.unsupported and "model" in self.changes:
            turn.cause = "settings"
            turn.error += f" (the agent's request was written for {self.asked.get('model')})"
        return turn
