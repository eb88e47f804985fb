"""Writes down an episode's conversation with its model, at a cost that grows only with what is new in each request."""

from collections import deque
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from seatrial.core.model import Message, ModelRequest, ToolSpec, starts_with
from seatrial.core.trace import ModelTranscript, Ranges, SentRequest
from seatrial.core.values import to_json

_OPEN_CONVERSATIONS = 8  # an agent's own, and those of its guardrails and sub-agents


class Sent(NamedTuple):
    """A request that has been read."""

    number: int
    stored: SentRequest
    added: Sequence[Message]  # after the messages of the request that it continues


class TranscriptRecorder:
    """Equal messages are stored once, and so are equal tools. Requests are kept in the order in which they came.

    A request is stored as the earlier request that it starts with, and the messages that it adds. Only the latest
    request of each of a few conversations is kept for comparison; one that continues none of them lists all of its
    messages, which is never wrong, only longer.
    """

    def __init__(self) -> None:
        self.transcript = ModelTranscript()
        self._messages: dict[Message, int] = {}
        self._tools: dict[bytes, int] = {}
        self._latest: deque[tuple[int, Sequence[Message]]] = deque(maxlen=_OPEN_CONVERSATIONS)
        self._last_tools: Sequence[ToolSpec] = ()
        self._last_tool_ranges: Ranges = []

    def read(self, request: ModelRequest) -> Sent:
        messages = request.messages
        continues, known = self._take_start_of(messages)
        added = [each if each.native is None else replace(each, native=None) for each in messages[known:]]
        stored = SentRequest(continues=continues, adds=self._store(added), tools=self._store_tools(request.tools))
        number = len(self.transcript.requests)
        if messages:
            self._latest.appendleft((number, messages))
        self.transcript.requests.append(stored)
        return Sent(number, stored, added)

    def answered(self, sent: Sent, turn: int, reply: Sequence[Message]) -> None:
        sent.stored.turn = turn
        sent.stored.reply = self._store(reply)

    def _take_start_of(self, messages: Sequence[Message]) -> tuple[int | None, int]:
        for place, (number, earlier) in enumerate(self._latest):
            if starts_with(messages, earlier):
                del self._latest[place]
                return number, len(earlier)
        return None, 0

    def _store(self, messages: Sequence[Message]) -> Ranges:
        stored = self.transcript.messages
        positions = []
        for message in messages:
            position = self._messages.setdefault(message, len(stored))
            if position == len(stored):
                stored.append(message)
            positions.append(position)
        return _as_ranges(positions)

    def _store_tools(self, tools: Sequence[ToolSpec]) -> Ranges:
        if tools is self._last_tools or tools == self._last_tools:
            return self._last_tool_ranges
        stored = self.transcript.tools
        positions = []
        for tool in tools:
            position = self._tools.setdefault(to_json(tool), len(stored))
            if position == len(stored):
                stored.append(tool)
            positions.append(position)
        self._last_tools = tools
        self._last_tool_ranges = _as_ranges(positions)
        return self._last_tool_ranges


def _as_ranges(positions: Iterable[int]) -> Ranges:
    ranges: Ranges = []
    for position in positions:
        if ranges and ranges[-1][1] == position:
            ranges[-1] = (ranges[-1][0], position + 1)
        else:
            ranges.append((position, position + 1))
    return ranges
