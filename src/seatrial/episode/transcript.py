"""Writes down an episode's conversation with its model, at a cost that grows only with what is new in each request."""

from collections import deque
from collections.abc import Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from seatrial.core.model import Message, ModelRequest, ToolSpec, added_to
from seatrial.core.trace import ModelTranscript, ModelTurn, Ranges, SentRequest
from seatrial.core.values import to_json

Item = TypeVar("Item")

_OPEN_CONVERSATIONS = 8  # an agent's own, and those of its guardrails and sub-agents


class Sent(Struct, gc=False):
    """A request that has been read."""

    number: int
    continues: int | None  # the earlier request whose messages it starts with
    added: Sequence[Message]  # after those
    tools: Sequence[ToolSpec]
    turn: int | None = None
    reply: Sequence[Message] | None = None  # only if it holds more than its turn does


class TranscriptRecorder:
    """Equal messages are stored once, and so are equal tools. Requests are kept in the order in which they came.

    A request is kept as the earlier request that it starts with, and the messages that it adds. Only the latest
    request of each of a few conversations is kept for comparison; one that continues none of them lists all of its
    messages, which is never wrong, only longer. Those go through `_known`, so that no message is held twice.
    """

    def __init__(self) -> None:
        self._sent: list[Sent] = []
        self._latest: deque[tuple[int, tuple[Message, ...]]] = deque(maxlen=_OPEN_CONVERSATIONS)
        self._known: dict[Message, Message] = {}
        self._tools: Sequence[ToolSpec] = ()

    def read(self, request: ModelRequest) -> Sent:
        messages = tuple(request.messages)
        if request.tools != self._tools:
            self._tools = request.tools
        number = len(self._sent)
        for latest in self._latest:
            if (added := added_to(latest[1], messages)) is not None:
                self._latest.remove(latest)
                sent = Sent(number, latest[0], without_native(added), self._tools)
                break
        else:
            added = without_native(messages)
            sent = Sent(number, None, tuple(map(self._known.setdefault, added, added)), self._tools)
        if messages:
            self._latest.appendleft((number, messages))
        self._sent.append(sent)
        return sent

    def written(self, turns: Sequence[ModelTurn]) -> ModelTranscript | None:
        """None if no request was read."""
        messages: dict[Message, int] = {}
        tools: dict[bytes, int] = {}
        specs: dict[bytes, ToolSpec] = {}
        requests = []
        offered: Sequence[ToolSpec] | None = None
        for sent in self._sent[:]:  # the proxy's thread may still be adding to it
            if sent.tools is not offered:
                offered = sent.tools
                keys = list(map(to_json, offered))
                specs.update(zip(keys, offered, strict=True))
                tool_ranges = _ranges(keys, tools)
            reply = sent.reply
            if reply is None:
                reply = () if sent.turn is None else _as_received(turns[sent.turn])
            adds = _ranges(sent.added, messages)
            requests.append(SentRequest(sent.turn, sent.continues, adds, tool_ranges, _ranges(reply, messages)))
        return ModelTranscript(list(messages), list(specs.values()), requests) if requests else None


def without_native(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    for message in messages:
        if message.native is not None:
            return tuple([replace(each, native=None) for each in messages])
    return messages


def _as_received(turn: ModelTurn) -> Sequence[Message]:
    reply = turn.reply if turn.fault is None and turn.error is None else turn.shown
    return () if reply is None else (Message("assistant", reply.text, reply.tool_calls),)


def _ranges(items: Sequence[Item], positions: dict[Item, int]) -> Ranges:
    """Where the items are. One that has no position yet gets the next."""
    ranges: Ranges = []
    stop = None
    for item in items:
        position = positions.setdefault(item, len(positions))
        start = ranges.pop()[0] if position == stop else position
        stop = position + 1
        ranges.append((start, stop))
    return ranges
