"""A scripted model's reply is a pure function of the solution and the request.

Replaying the whole conversation on every turn would be quadratic, so the model keeps its place, reads only the new
messages, and starts again whenever a request isn't an extension of the last one.
"""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from seatrial.core.errors import ModelError, RequestRejected
from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, ToolSpec, Usage, starts_with
from seatrial.core.task import Interruption, SolutionStep, Task
from seatrial.core.values import to_json
from seatrial.models.scripted import json_text
from seatrial.models.scripted.adapting import NOTICE, Adapter
from seatrial.models.scripted.player import Move, Player
from seatrial.models.scripted.reading import results_in_prose

CHARACTERS_PER_TOKEN = 4

_REMINDER = re.compile(r"\n\n\[Steps left: [^\]]*\]$")


class ScriptedProvider:
    def __init__(self, policy: str) -> None:
        self._policy = policy

    def for_task(self, task: Task) -> "ScriptedModel":
        return ScriptedModel(self._policy, task.solution, task.interruption)

    def preflight(self) -> None:
        """There is no key or server to check."""

    async def aclose(self) -> None:
        """There is no connection to close."""


class ScriptedModel:
    def __init__(self, policy: str, solution: Sequence[SolutionStep], interruption: Interruption | None = None) -> None:
        self.name = f"scripted/{policy}"
        self._policy = policy
        self._solution = solution
        self._interruption = interruption
        self._place: _Place | None = None

    async def complete(self, request: ModelRequest) -> ModelReply:
        messages = request.messages
        tools = tuple(request.tools)
        if not tools and (listed := json_text.listed_tools(messages)):
            # The prompt is left out, since it changes with the tools that it lists.
            reply = self._reply(tuple(json_text.as_native(messages[1:])), listed, request.text_only)
            return reply if request.text_only else json_text.in_json(reply)
        return self._reply(messages, tools, request.text_only)

    def _reply(self, messages: Sequence[Message], tools: tuple[ToolSpec, ...], in_words: bool) -> ModelReply:
        place, self._place = self._place, None  # a rejected request leaves it half moved
        if place is None or not starts_with(messages, place.messages):
            if not self._solution:
                raise ModelError(f"{self.name} plays a task's `solution`, and this task has none")
            adapter = Adapter(
                lambda steps: Player(steps, self._policy, tools), self._solution, self._interruption, tools
            )
            place = _Place(adapter)
        place.read(messages)
        self._place = place
        return place.reply(tools, in_words)


class _Place:
    """How far a conversation has got. Turns that aren't the player's own, such as worked examples, are passed over."""

    def __init__(self, adapter: Adapter) -> None:
        self.messages: Sequence[Message] = ()
        self._adapter = adapter
        self._tools: tuple[ToolSpec, ...] | None = None
        self._tool_characters = 0
        self._characters = 0
        self._calls = 0
        self._moves = adapter.play()
        self._hears_prose = adapter.player.final_answer is not None
        self._spoke = False  # the last assistant message was the player's pending words
        self._prepare(next(self._moves))

    def read(self, messages: Sequence[Message]) -> None:
        unanswered: list[str | None] = []
        for message in messages[len(self.messages) :]:
            self._characters += len(message.content)
            if message.role == "tool":
                if message.tool_call_id not in unanswered:
                    raise RequestRejected(f"the tool result {message.tool_call_id!r} answers no open tool call")
                unanswered.remove(message.tool_call_id)
                if self._call is not None and message.tool_call_id == self._call.id:
                    self._prepare(self._moves.send(_without_reminder(message)))
            elif unanswered:
                break
            elif message.role == "assistant":
                for call in message.tool_calls:
                    unanswered.append(call.id)
                    self._characters += len(call.name) + len(call.arguments)
                self._spoke = self._call is None and not unanswered and message.content.strip() == self._text.strip()
            elif self._hears_prose and message.role == "user":
                for result in results_in_prose(message.content):
                    self._prepare(self._moves.send(result))
            elif message.role == "user" and (self._spoke or message.content.startswith(NOTICE)):
                self._spoke = False
                self._prepare(self._moves.send(message))
        if unanswered:
            raise RequestRejected(f"each tool call needs a tool result, and {unanswered[0]!r} has none")
        self.messages = messages

    def reply(self, tools: tuple[ToolSpec, ...], in_words: bool) -> ModelReply:
        if tools is not self._tools:
            self._tools, self._tool_characters = tools, len(to_json(tools))
        text, call, player = self._text, self._call, self._adapter.player
        if in_words:
            text, call = player.outline(), None
        elif len(tools) == 1 and call is not None and (ending := player.cut_short(call.name, tools[0].name)):
            call = ToolCall(f"{call.id}_end", tools[0].name, to_json(ending).decode())
        read = self._characters + self._tool_characters
        written = len(text) if call is None else len(call.name) + len(call.arguments)
        usage = Usage(-(-read // CHARACTERS_PER_TOKEN), 0, 0, -(-written // CHARACTERS_PER_TOKEN))
        return ModelReply(text, () if call is None else (call,), False, usage)

    def _prepare(self, move: Move) -> None:
        self._call: ToolCall | None
        if isinstance(move, str):
            self._text, self._call = move, None
        else:
            self._calls += 1
            self._text, self._call = "", ToolCall(f"call_{self._calls}", move[0], to_json(move[1]).decode())


def _without_reminder(message: Message) -> Message:
    if message.content.endswith("]") and (reminder := _REMINDER.search(message.content)):
        return replace(message, content=message.content[: reminder.start()])
    return message
