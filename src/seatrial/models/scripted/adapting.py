"""Bends the solution's moves to what the conversation says has changed: a tool, a parameter, a rule or the goal."""

import re
from collections.abc import Callable, Sequence

from seatrial.core.model import Message, ToolSpec
from seatrial.core.task import Interruption, SolutionStep
from seatrial.models.scripted.player import Move, Moves, Player
from seatrial.models.scripted.reading import BadReply, at_face_value

NOTICE = "[Notice] "

_NAMES = r"((?:`[^`]+`(?:, )?)+)"
_WITHDRAWN = re.compile(r"`([^`]+)` has been withdrawn\.(?: Use `([^`]+)`)?")
_RENAMED = re.compile(rf"parameters of `([^`]+)` have new names: {_NAMES} must now be sent as {_NAMES}")
_UNKNOWN = re.compile(rf"arguments for (\S+)\. Unknown: {_NAMES}\. Expected: {_NAMES}")
_GUARDED = re.compile(r"`([^`]+)` now needs approval\. Call `([^`]+)` first")
_CALLED_OFF = re.compile(r"Start your answer with ([\w-]+)")


class Adapter:
    """Every policy heeds a notice. Only those that don't stop at an error also learn from a refusal.

    `_learnt` has each text that has been acted on, so that none is acted on twice. A new goal replaces `player`.
    """

    def __init__(
        self,
        player_of: Callable[[Sequence[SolutionStep]], Player],
        solution: Sequence[SolutionStep],
        interruption: Interruption | None,
        tools: Sequence[ToolSpec],
    ) -> None:
        self.player = player_of(solution)
        self._player_of = player_of
        self._interruption = interruption
        self._tools = tools
        self._instead: dict[str, str] = {}
        self._renamed: dict[str, dict[str, str]] = {}
        self._guards: dict[str, str] = {}
        self._learnt: set[str] = set()

    def play(self) -> Moves[None]:
        """Takes a notice at any point, in place of the answer to the pending move."""
        player = self.player
        moves = player.play()
        move = next(moves)
        while True:
            message = yield self._bend(move) if self._learnt else move
            if message.role == "user" and message.content.startswith(NOTICE):
                self._learn(message.content)
            elif player.retries and (text := _refusal(message)) and self._learn(text):
                pass
            elif self._guards and not isinstance(move, str) and move[0] in self._guards:
                del self._guards[move[0]]  # it has asked for approval; whatever the answer, the call itself comes next
            else:
                move = moves.send(message)
            if self.player is not player:
                player = self.player
                moves = player.play()
                move = next(moves)

    def _bend(self, move: Move) -> Move:
        if isinstance(move, str):
            return move
        tool, args = move
        if guard := self._guards.get(tool):
            return guard, {"tool": tool, "args": args}
        names = self._renamed.get(tool, {})
        return self._instead.get(tool, tool), {names.get(name, name): value for name, value in args.items()}

    def _learn(self, text: str) -> bool:
        """Whether the text held anything new that can be acted on."""
        if text in self._learnt:
            return False
        known = dict(self._instead), {tool: dict(names) for tool, names in self._renamed.items()}, dict(self._guards)
        for tool, named in _WITHDRAWN.findall(text):
            offered = (spec.name for spec in self._tools if f"`{tool}`" in spec.description and spec.name != tool)
            if other := named or next(offered, None):
                self._instead[tool] = other
        for tool, old, new in _RENAMED.findall(text) + _UNKNOWN.findall(text):
            self._renamed.setdefault(tool, {}).update(zip(_names(old), _names(new), strict=False))
        self._guards.update(_GUARDED.findall(text))
        if goal := self._new_goal(text):
            self.player = self._player_of(goal)
        elif known == (self._instead, self._renamed, self._guards):
            return False
        self._learnt.add(text)
        return True

    def _new_goal(self, text: str) -> Sequence[SolutionStep] | None:
        if self._interruption is not None and f"changed the request: {self._interruption.prompt}" in text:
            stuck = SolutionStep(answer="I can't do what is now asked.", claim="failed")
            return self._interruption.solution or [stuck]
        code = _CALLED_OFF.search(text)
        return [SolutionStep(answer=f"{code[1]}. I have stopped.")] if code else None


def _refusal(message: Message) -> str | None:
    if not (message.is_error or message.content.startswith('{"error"')):
        return None
    value = at_face_value(message)
    return value.text if type(value) is BadReply else None


def _names(listed: str) -> list[str]:
    return re.findall(r"`([^`]+)`", listed)
