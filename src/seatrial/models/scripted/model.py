"""A scripted model's reply is a pure function of the solution and the request.

Replaying the whole conversation on every turn would be quadratic, so the model keeps its place, reads only the new
messages, and starts again whenever a request isn't an extension of the last one.
"""

import re
from collections.abc import Collection, Sequence
from functools import partial
from math import ceil

from msgspec.structs import replace

from seatrial.core.errors import ModelError, RequestRejected
from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, ToolSpec, Usage, added_to
from seatrial.core.task import Interruption, SolutionStep, Task
from seatrial.core.values import to_json
from seatrial.models.scripted import json_text
from seatrial.models.scripted.adapting import NOTICE, Adapter
from seatrial.models.scripted.cache import CachedModel, ReplyCache
from seatrial.models.scripted.player import Move, Player
from seatrial.models.scripted.reading import results_in_prose, without_adk_envelopes
from seatrial.models.scripted.routing import Router

CHARACTERS_PER_TOKEN = 4

_REMINDER = re.compile(r"\n\n\[Steps left: [^\]]*\]$")
_DETOUR = "detour_"
_REPORT = "I have done what I can."

_Request = tuple[tuple[Message, ...], tuple[ToolSpec, ...]]


class ScriptedProvider:
    def __init__(self, policy: str) -> None:
        self._policy = policy
        self._cache = ReplyCache()

    def for_task(self, task: Task) -> CachedModel:
        return CachedModel(ScriptedModel(self._policy, task.solution, task.interruption), self._cache, task)

    def preflight(self) -> None:
        """There is no key or server to check."""

    async def aclose(self) -> None:
        """There is no connection to close."""


class ScriptedModel:
    """`_place` has read the last request, or is None if that was rejected.

    Frameworks rewrite or drop the conversation when it passes to another agent. So from its first such move the model
    goes by its memory: it never starts again, unless it is sent its very first request, and it answers a repeat of the
    last request as before. It moves between agents only if it knows the `world_tools`, which it must never try.
    """

    def __init__(
        self,
        policy: str,
        solution: Sequence[SolutionStep],
        interruption: Interruption | None = None,
        world_tools: Collection[str] | None = None,
    ) -> None:
        self.name = f"scripted/{policy}"
        self._policy = policy
        self._solution = solution
        self._interruption = interruption
        self._world_tools = world_tools
        self._place: _Place | None = None

    async def complete(self, request: ModelRequest) -> ModelReply:
        messages = tuple(request.messages)
        tools = tuple(request.tools)
        if not tools and (listed := json_text.listed_tools(messages)):
            # The prompt is left out, since it changes with the tools that it lists.
            reply = self._reply(tuple(json_text.as_native(messages[1:])), listed, request.text_only)
            return reply if request.text_only else json_text.in_json(reply)
        return self._reply(without_adk_envelopes(messages), tools, request.text_only)

    def _reply(self, messages: tuple[Message, ...], tools: tuple[ToolSpec, ...], in_words: bool) -> ModelReply:
        place = self._place
        self._place = None  # a rejected request leaves it half moved
        if place is not None and place.detours and place.last is not None and place.last[0] == (messages, tools):
            self._place = place
            return place.last[1]
        if place is not None and place.detours and (messages, tools) != place.first_request:
            place.catch_up(messages)
        else:
            if place is None or added_to(place.messages, messages) is None:
                place = self._start(messages, tools)
            place.read(messages)
        self._place = place
        return place.reply(tools, in_words)

    def _start(self, messages: tuple[Message, ...], tools: tuple[ToolSpec, ...]) -> "_Place":
        if not self._solution:
            raise ModelError(f"{self.name} plays a task's `solution`, and this task has none")
        player_of = partial(Player, policy=self._policy, tools=tools)
        adapter = Adapter(player_of, self._solution, self._interruption, tools)
        return _Place(adapter, (messages, tools), None if self._world_tools is None else Router(self._world_tools))


class _Place:
    """How far a conversation has got. Turns that aren't the player's own, such as worked examples, are passed over.

    The player's pending move is `_call`, or else `_text`. It stays pending through any moves between agents.
    """

    def __init__(self, adapter: Adapter, first_request: _Request, router: Router | None) -> None:
        self.first_request = first_request
        self.messages: tuple[Message, ...] = ()
        self.last: tuple[_Request, ModelReply] | None = None
        self._adapter = adapter
        self._router = router
        self.detours = 0  # replies that moved between agents
        self._on_detour = False  # the last reply was one of those
        self._tools: tuple[ToolSpec, ...] | None = None
        self._tool_characters = 0
        self._characters = 0
        self._calls = 0
        self._call: ToolCall | None = None
        self._text = ""
        self._moves = adapter.play()
        self._hears_prose = adapter.player.final_answer is not None
        self._spoke = False  # the last assistant message was the player's pending words
        self._prepare(next(self._moves))

    def read(self, messages: tuple[Message, ...]) -> None:
        unanswered: list[str | None] = []
        characters = 0
        for message in messages[len(self.messages) :]:
            role = message.role
            characters += len(message.content)
            if role == "tool":
                answered = message.tool_call_id
                if answered not in unanswered:
                    raise RequestRejected(f"the tool result {answered!r} answers no open tool call")
                unanswered.remove(answered)
                if self._call is not None and answered == self._call.id:
                    self._prepare(self._moves.send(_without_reminder(message)))
            elif unanswered:
                break
            elif role == "assistant":
                for call in message.tool_calls:
                    unanswered.append(call.id)
                    characters += len(call.name + call.arguments)
                self._spoke = self._call is None and not unanswered and message.content.strip() == self._text.strip()
            elif self._hears_prose and role == "user":
                for result in results_in_prose(message.content):
                    self._prepare(self._moves.send(result))
            elif role == "user" and (self._spoke or message.content.startswith(NOTICE)):
                self._spoke = False
                self._prepare(self._moves.send(message))
        if unanswered:
            raise RequestRejected(f"each tool call needs a tool result, and {unanswered[0]!r} has none")
        self.messages = messages
        self._characters += characters

    def catch_up(self, messages: tuple[Message, ...]) -> None:
        """Reads what answers the last reply, in a conversation that may have been rewritten since."""
        if not self._on_detour:
            if added_to(self.messages, messages) is not None:
                self.read(messages)
            elif messages and self._answers_pending_move(messages[-1]):
                self._prepare(self._moves.send(messages[-1]))
        self.messages = messages
        self._characters = sum(len(message.content) for message in messages)

    def _answers_pending_move(self, message: Message) -> bool:
        if self._call is None:
            return message.role == "user"
        # A sub-agent may hand its tool's result straight to its caller.
        return message.tool_call_id == self._call.id or (message.tool_call_id or "").startswith(_DETOUR)

    def reply(self, tools: tuple[ToolSpec, ...], in_words: bool) -> ModelReply:
        if tools is not self._tools:
            self._tools = tools
            self._tool_characters = len(to_json(tools))
        said = None
        if self._router is not None:
            said = None if in_words else self._detour(self._router, tools)
            self._on_detour = said is not None
            self.detours += self._on_detour
        said = said or self._own_move(tools, in_words)
        tokens_in = ceil((self._characters + self._tool_characters) / CHARACTERS_PER_TOKEN)
        if isinstance(said, str):
            reply = ModelReply(said, (), False, Usage(tokens_in, 0, 0, ceil(len(said) / CHARACTERS_PER_TOKEN)))
        else:
            tokens_out = ceil(len(said.name + said.arguments) / CHARACTERS_PER_TOKEN)
            reply = ModelReply("", (said,), False, Usage(tokens_in, 0, 0, tokens_out))
        self.last = (self.messages, tools), reply
        return reply

    def _own_move(self, tools: tuple[ToolSpec, ...], in_words: bool) -> ToolCall | str:
        call = self._call
        player = self._adapter.player
        if in_words:
            return player.outline()
        if call is None:
            return self._text
        if len(tools) == 1 and (ending := player.cut_short(call.name, tools[0].name)):
            return ToolCall(f"{call.id}_end", tools[0].name, to_json(ending).decode())
        return call

    def _detour(self, router: Router, tools: tuple[ToolSpec, ...]) -> ToolCall | str | None:
        """A move to another agent, if this one can't make the pending move."""
        router.arrive(tools)
        call_id = f"{_DETOUR}{self.detours + 1}"
        final_answer = self._adapter.player.final_answer
        if self._call is not None and self._call.name != final_answer:
            if any(tool.name == self._call.name for tool in tools):
                return None
            request = next((each.content for each in self.first_request[0] if each.role == "user"), "")
            if route := router.route_to(self._call.name, tools, request):
                return ToolCall(call_id, route.tool, to_json(route.args).decode())
        if not router.in_sub_agent:
            return None
        return ToolCall(call_id, final_answer, to_json({"answer": _REPORT}).decode()) if final_answer else _REPORT

    def _prepare(self, move: Move) -> None:
        if isinstance(move, str):
            self._call = None
            self._text = move
        else:
            self._calls += 1
            self._call = ToolCall(f"call_{self._calls}", move[0], to_json(move[1]).decode())
        if self._router is not None:
            self._router.start_search()


def _without_reminder(message: Message) -> Message:
    if message.content.endswith("]") and (reminder := _REMINDER.search(message.content)):
        return replace(message, content=message.content[: reminder.start()])
    return message
