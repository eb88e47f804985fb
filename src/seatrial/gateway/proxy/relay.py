"""A request to a real server. Its reply is passed on byte for byte as it comes, and read on the side."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web
from msgspec import DecodeError
from msgspec.structs import replace

from seatrial.core.model import ModelReply
from seatrial.core.trace import ModelTurn
from seatrial.core.values import from_json, to_json
from seatrial.episode.model_pipeline import CHARACTERS_PER_TOKEN, NOTHING_SPENT
from seatrial.faults.model import ModelFailure
from seatrial.gateway.proxy.chat import Chat, wants_usage
from seatrial.gateway.proxy.events import EventReader
from seatrial.gateway.proxy.exchange import Exchange
from seatrial.gateway.proxy.upstream import Upstream, passed_on, without_keys
from seatrial.gateway.proxy.wire import MISSHAPEN, Json
from seatrial.gateway.replies import EVENT_STREAM, drop
from seatrial.models.remote.failure import Failure

UNREACHABLE = (aiohttp.ClientError, OSError)
_END_OF_BODY_S = 0.05  # a connection is kept only if its reply is read to the end


@dataclass
class Relay(Exchange):
    upstream: Upstream
    path: str
    sent: bytes
    _response: web.StreamResponse | None = None
    _held: bytes | None = None  # of a stream, what the agent has not been sent yet
    _severed: bool = False
    _adds_usage: bool = False

    async def fetch(self, unspoiled: bool) -> ModelTurn:
        try:
            async with await self._send() as reply:
                if reply.status == 200 and reply.content_type == EVENT_STREAM:
                    turn = await self._stream(reply, unspoiled)
                else:
                    turn = await self._whole(reply)
        except UNREACHABLE as error:
            unsent = isinstance(error, aiohttp.ClientConnectorError)
            reason = without_keys(f"no reply came ({error or type(error).__name__})", self.request)
            self._response = self.failure(ModelFailure(reason, 502, "server"))
            return ModelTurn("", NOTHING_SPENT if unsent else ModelReply(), status=502, error=reason)
        if not unspoiled and turn.error is None:
            self._response = None
        return turn

    def body(self, turn: ModelTurn) -> Json:
        return dict(turn.body) | {key: self.asked[key] for key in self.wire.echoed if key in self.asked}

    async def conclude(self) -> web.StreamResponse | None:
        if self._response is not None and self._held is not None:
            await self._response.prepare(self.request)
            if self._severed:
                await self._response.write(self._held)
                return drop(self.request)
            await self._response.write_eof(self._held)
        return self._response

    async def _send(self) -> aiohttp.ClientResponse:
        upstream, provider = self.upstream, self.wire.provider
        # A chat stream says what it cost only when asked to, and most agents don't ask.
        if self.streamed and isinstance(self.wire, Chat) and upstream.counts_streams and not wants_usage(self.asked):
            counted = to_json(self.asked | {"stream_options": {"include_usage": True}})
            reply = await upstream.send(self.request, provider, self.path, counted)
            if reply.status not in (400, 422) or b"stream_options" not in await reply.read():
                self._adds_usage = True
                return reply
            upstream.counts_streams = False
        return await upstream.send(self.request, provider, self.path, self.sent)

    async def _whole(self, reply: aiohttp.ClientResponse) -> ModelTurn:
        data = await reply.read()
        self._response = web.Response(body=data, status=reply.status, headers=passed_on(reply.headers))
        if reply.status < 300:
            with suppress(DecodeError, RecursionError, *MISSHAPEN):
                return self._turn(from_json(data))
        failure = Failure(without_keys(data.decode(errors="replace"), self.request), reply.status, reply.headers)
        if reply.status < 300:
            return ModelTurn("", ModelReply(), error=f"its reply couldn't be read: {failure.reason[:500]}")
        overflow = len(self.sent) // CHARACTERS_PER_TOKEN if failure.overflowed else None
        return ModelTurn(
            "",
            NOTHING_SPENT,
            status=reply.status,
            error=failure.reason[:500],
            retry_after=failure.retry_after,
            overflow=overflow,
        )

    async def _stream(self, reply: aiohttp.ClientResponse, passing: bool) -> ModelTurn:
        response = self._response = web.StreamResponse(headers=passed_on(reply.headers))
        reader, events, unsent, ended = EventReader(), list[Json](), bytearray(), False
        while not ended:
            try:
                chunk = await reply.content.readany()
            except UNREACHABLE:
                chunk, self._severed = b"", True
            ended, ready = not chunk, 0
            for block, event in reader.feed(chunk):
                if isinstance(event.data, dict):
                    events.append(event.data)
                    if self._adds_usage and event.data.get("usage") and not event.data.get("choices"):
                        continue
                    with suppress(*MISSHAPEN):
                        passing = passing and not self.wire.finishes(event.data)
                unsent += block
                ended = ended or self.wire.is_last(event)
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
        with suppress(*MISSHAPEN):
            if (body := self.wire.assemble(events)) is not None:
                return self._turn(body)
        return ModelTurn("", ModelReply(), error="its stream ended before the reply did")

    def _turn(self, body: Json) -> ModelTurn:
        reply, provider = self.wire.read_reply(body), self.wire.provider
        cost = self.upstream.cost(reply.usage, provider, self.asked.get("model"))
        kept = {key: value for key, value in body.items() if key not in self.wire.echoed}
        return ModelTurn("", replace(reply, cost=cost), body=kept)
