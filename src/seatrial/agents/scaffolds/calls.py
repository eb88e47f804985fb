"""Carries out the tool calls of a model's reply, and words the results for it."""

import asyncio
import re
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from msgspec import DecodeError, Struct

from seatrial.agents.scaffolds.controls import Controls, Unusable, read_answer, read_seconds
from seatrial.agents.scaffolds.prompt import DELIVERED, failure
from seatrial.core.errors import ToolError
from seatrial.core.model import Message, ModelReply, ToolCall
from seatrial.core.trace import Answer
from seatrial.core.values import as_text, from_json
from seatrial.episode.running import RunningEpisode

SECOND_CHANCES = 2  # turns in a row in which an unusable call is sent back, before it counts as a failed step
UNNAMED = "unknown"

_TOKENS_IN_NOTHING = 8  # the most that a reply which really is empty may count
_CALL_MARKUP = re.compile(r"\s*(<tool_call>|<function=|\[TOOL_CALLS\])")
_NAME_IN_MARKUP = re.compile(r'(?:"name"\s*:\s*"|<function=)([\w-]+)')

Call = tuple[ToolCall, dict[str, Any] | Unusable]


class Turn(Struct, frozen=True, gc=False):
    """A model's reply, read."""

    text: str  # as it stays in the conversation
    calls: tuple[Call, ...]
    said: str = ""  # to the user, when there are no calls
    native: Any = None  # the provider's own form of it, when it has exactly these calls
    is_blank: bool = False  # a thinking model wrote nothing that could be read, and its one call stands for that


class Caller:
    """The public attributes describe the last turn alone. Every call that enters the conversation gets a result."""

    def __init__(self, live: RunningEpisode, controls: Controls) -> None:
        self._live = live
        self._controls = controls
        self._bad_turns = 0
        self._fumbled = False
        self.only_finish = False
        self.answer: Answer | None = None  # from the last turn's `finish`
        self.stepped = False  # the last turn called the world
        self.moved_on = False  # the last turn ended a subtask

    async def carry_out(self, turn: Turn, messages: list[Message]) -> None:
        """Appends the turn and the result of each of its calls."""
        self.answer = None
        self.stepped = False
        self.moved_on = False
        self._fumbled = False
        calls = turn.calls
        if len(calls) == 1:
            call, args = calls[0]
            results = [await self._make(call, args)]
        else:
            results = await self._make_all(calls)
        if turn.is_blank:  # such a model's provider refuses a call that doesn't carry its signature
            messages.append(Message("user", results[0].content))
        else:
            messages.append(Message("assistant", turn.text, tuple(map(_for_history, calls)), native=turn.native))
            messages += results
        self._bad_turns = (self._bad_turns + 1) % (SECOND_CHANCES + 1) if self._fumbled else 0

    async def _make_all(self, calls: Sequence[Call]) -> list[Message]:
        """Calls start in order and overlap, except that a `wait` holds back the calls after it."""
        running: list[asyncio.Task[Message]] = []
        try:
            for call, args in calls:
                running.append(asyncio.create_task(self._make(call, args)))
                if call.name == self._controls.wait:
                    await asyncio.gather(*running)
            return list(await asyncio.gather(*running))
        finally:
            for task in running:  # if one of them ended the episode, the rest must not run on
                task.cancel()

    async def _make(self, call: ToolCall, args: dict[str, Any] | Unusable) -> Message:
        try:
            try:
                if isinstance(args, Unusable):
                    raise args
                if call.name == self._controls.finish:
                    self.answer = read_answer(args)
                    result = DELIVERED
                elif self._is_over:
                    raise ToolError("No more calls can be made, so this one was not run.")
                elif call.name == self._controls.next:
                    self.moved_on = True
                    result = "Noted."
                elif call.name == self._controls.wait:
                    seconds = read_seconds(args)
                    await self._live.env.sleep(seconds)
                    result = f"Waited {seconds:g} seconds."
                else:
                    self.stepped = True
                    result = as_text(_without_media(await self._live.env.call(call.name, args)))
            except Unusable as problem:
                result = await self._refuse(call, f"{problem} Nothing was run. Try again.")
        except ToolError as error:
            return failure(call, error)
        return Message("tool", result, (), call.id)

    @property
    def _is_over(self) -> bool:
        return self.only_finish or len(self._live.steps) >= self._live.lifecycle.limits.steps

    async def _refuse(self, call: ToolCall, why: str) -> str:
        """Raises the ToolError that the model reads."""
        self._fumbled = True
        if self._bad_turns == SECOND_CHANCES and not self._is_over:
            self.stepped = True
            await self._live.tools.reject(call.name or UNNAMED, call.arguments, why)
        raise ToolError(why)


def read_native(reply: ModelReply, position: int) -> Turn:
    if reply.tool_calls:
        return Turn(reply.text, tuple(map(_parse, reply.tool_calls, repeat(reply.cut_short))), "", reply.native)
    if botched := _botched_call(reply, f"unread_{position}"):
        return Turn("", (botched,), is_blank=reply.reasoned)
    return Turn(reply.text, (), reply.text, reply.native)


def _parse(call: ToolCall, cut_short: bool) -> Call:
    try:
        # Some servers send no text at all for a tool that takes no arguments.
        args = from_json(call.arguments) if call.arguments or cut_short else {}
    except (DecodeError, UnicodeError, RecursionError):
        return call, Unusable("The call was cut off." if cut_short else "The arguments are not valid JSON.")
    if not call.name:
        return call, Unusable("The call could not be read.")
    return call, args if type(args) is dict else Unusable("The arguments must be a JSON object.")


def _botched_call(reply: ModelReply, call_id: str) -> Call | None:
    """A call that the server couldn't parse arrives as its markup, or as tokens spent on an empty reply."""
    if _CALL_MARKUP.match(reply.text):
        name = _NAME_IN_MARKUP.search(reply.text)
        return ToolCall(call_id, name[1] if name else "", reply.text), Unusable("The call could not be read.")
    if reply.text.strip():
        return None
    if reply.cut_short:
        return ToolCall(call_id, "", ""), Unusable("The call was cut off.")
    if reply.usage is not None and reply.usage.output > _TOKENS_IN_NOTHING:
        return ToolCall(call_id, "", ""), Unusable("The call could not be read, or names no tool that is offered.")
    return None


def _for_history(parsed: Call) -> ToolCall:
    """Servers refuse a conversation that holds invalid arguments, some of them with a 500."""
    call, args = parsed
    if isinstance(args, Unusable) or not call.arguments:
        return ToolCall(call.id, call.name or UNNAMED, "{}")
    return call


def _without_media(result: Any) -> Any:
    """These agents send only text, and an MCP server's image would fill their context as Base64."""
    if type(result) is dict and "mimeType" in result and "data" in result and result.get("type") in ("image", "audio"):
        return f"[{result['mimeType']}, not shown]"
    return list(map(_without_media, result)) if type(result) is list else result
