"""Reads an episode's stored conversation with its model."""

from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple, TypeVar

from msgspec import Struct

from seatrial.core.model import Message, ToolCall
from seatrial.core.trace import Episode, Ranges

Item = TypeVar("Item")

_id_of = attrgetter("id")


class Said(Struct, frozen=True, gc=False):
    """One message, and its place in the episode."""

    message: Message
    request: int  # the position in `transcript.requests` of the request that sent it, or that it answered
    after_step: int
    from_model: bool  # it came in a reply, and wasn't written by the agent, as a worked example is
    opens: bool = False  # it starts another conversation, such as a guardrail's or a sub-agent's


class UntestedCall(NamedTuple):
    call: ToolCall
    result: str
    after_step: int


def conversation(episode: Episode) -> list[Said]:
    """Every message in the order in which it was first sent or received, without the history that requests repeat."""
    transcript = episode.transcript
    if transcript is None:
        return []
    said: list[Said] = []
    shown: set[Message] = set()
    replies: set[tuple[object, ...]] = set()
    after_step = 0
    for number, request in enumerate(transcript.requests):
        if request.turn is not None and 0 <= request.turn < len(episode.model_turns):
            after_step = episode.model_turns[request.turn].after_step
        added = within(transcript.messages, request.adds)
        if request.continues is None:
            added = [message for message in added if message not in shown]
        opens = number > 0 and request.continues is None
        for message in added:
            if _gist(message) not in replies:
                said.append(Said(message, number, after_step, from_model=False, opens=opens))
                opens = False
        reply = within(transcript.messages, request.reply)
        for message in reply:
            said.append(Said(message, number, after_step, from_model=True))
            replies.add(_gist(message))
        shown.update(added, reply)
    return said


def untested_calls(episode: Episode) -> list[UntestedCall]:
    """The calls behind `Episode.untested_tools`, each with the result that the model read."""
    if episode.transcript is None or not episode.untested_tools:
        return []
    requests = episode.transcript.requests
    calls: list[UntestedCall] = []
    waiting: dict[str | None, tuple[ToolCall, int]] = {}
    for said in conversation(episode):
        message = said.message
        if said.from_model:
            untested = requests[said.request].untested
            waiting |= {call.id: (call, said.after_step) for call in message.tool_calls if call.id in untested}
        if message.role == "tool" and message.tool_call_id in waiting:
            call, made_after = waiting.pop(message.tool_call_id)
            calls.append(UntestedCall(call, message.content, made_after))
    return calls


def within(items: Sequence[Item], ranges: Ranges) -> list[Item]:
    found: list[Item] = []
    for start, stop in ranges:
        found += items[start:stop]
    return found


def _gist(message: Message) -> tuple[object, ...]:
    """What stays the same when an agent sends a reply back, even if it writes the arguments out in its own way."""
    return message.role, message.content.strip(), message.tool_call_id, *map(_id_of, message.tool_calls)
