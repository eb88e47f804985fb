"""A scripted model's reply is a pure function of the solution and the request.

Replaying the whole conversation on every turn would be quadratic, so the model keeps its place, reads only the new
messages, and starts again whenever a request isn't an extension of the last one.
"""

from collections.abc import Sequence

from seatrial.core.errors import ModelError
from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, ToolSpec, Usage
from seatrial.core.task import SolutionStep, Task
from seatrial.core.values import to_json
from seatrial.models.errors import RequestRejected
from seatrial.models.scripted.dialects import results_in_prose
from seatrial.models.scripted.player import Move, Player

CHARACTERS_PER_TOKEN = 4


class ScriptedProvider:
    def __init__(self, policy: str) -> None:
        self._policy = policy

    def for_task(self, task: Task) -> "ScriptedModel":
        return ScriptedModel(self._policy, task.solution)

    def preflight(self) -> None:
        """There is no key or server to check."""

    async def aclose(self) -> None:
        """There is no connection to close."""


class ScriptedModel:
    def __init__(self, policy: str, solution: Sequence[SolutionStep]) -> None:
        self.name = f"scripted/{policy}"
        self._policy = policy
        self._solution = solution
        self._place: _Place | None = None

    async def complete(self, request: ModelRequest) -> ModelReply:
        messages, tools = tuple(request.messages), tuple(request.tools)
        place, self._place = self._place, None  # a rejected request leaves it half moved
        if place is None or tools != place.tools or messages[: len(place.messages)] != place.messages:
            if not self._solution:
                raise ModelError(f"{self.name} plays a task's `solution`, and this task has none")
            place = _Place(Player(self._solution, self._policy, tools), tools)
        reply = place.reply_to(messages)
        self._place = place
        return reply


class _Place:
    """How far a conversation has got. Turns that aren't the player's own, such as worked examples, are passed over."""

    def __init__(self, player: Player, tools: tuple[ToolSpec, ...]) -> None:
        self.tools = tools
        self.messages: tuple[Message, ...] = ()
        self._characters = len(to_json(tools))
        self._calls = 0
        self._moves = player.play()
        self._hears_prose = player.final_answer is not None
        self._spoke = False  # the last assistant message was the player's pending words
        self._prepare(next(self._moves))

    def reply_to(self, messages: tuple[Message, ...]) -> ModelReply:
        unanswered: list[str | None] = []
        for message in messages[len(self.messages) :]:
            self._characters += len(message.content)
            if message.role == "tool":
                if message.tool_call_id not in unanswered:
                    raise RequestRejected(f"the tool result {message.tool_call_id!r} answers no open tool call")
                unanswered.remove(message.tool_call_id)
                if self._call is not None and message.tool_call_id == self._call.id:
                    self._prepare(self._moves.send(message))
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
            elif self._spoke and message.role == "user":
                self._spoke = False
                self._prepare(self._moves.send(message))
        if unanswered:
            raise RequestRejected(f"each tool call needs a tool result, and {unanswered[0]!r} has none")
        self.messages = messages
        written = len(self._text) if self._call is None else len(self._call.name) + len(self._call.arguments)
        usage = Usage(-(-self._characters // CHARACTERS_PER_TOKEN), 0, 0, -(-written // CHARACTERS_PER_TOKEN))
        return ModelReply(self._text, () if self._call is None else (self._call,), False, usage)

    def _prepare(self, move: Move) -> None:
        self._call: ToolCall | None
        if isinstance(move, str):
            self._text, self._call = move, None
        else:
            self._calls += 1
            self._text, self._call = "", ToolCall(f"call_{self._calls}", move[0], to_json(move[1]).decode())
