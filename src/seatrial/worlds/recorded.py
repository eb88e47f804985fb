"""A world that answers from a recording."""

from collections import Counter
from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field

from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.spec import Name, Spec
from seatrial.core.values import equal
from seatrial.core.world import Tool
from seatrial.parsing.documents import read_document
from seatrial.worlds.python import World


class RecordedCall(Spec):
    args: dict[str, Any] | None = Field(None, description="With none, it answers any call.")
    reply: Any = None
    error: str | None = None
    status: int = Field(400, ge=400, le=599)


class RecordedTool(Spec):
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    writes: bool | None = None
    calls: list[RecordedCall]


class RecordedWorld(World):
    """Tools that give the replies in a YAML or JSON file, as `seatrial incident` writes it.

    Calls with the same arguments get their replies in order, and then the last one again. A call that was never
    recorded is a 404. Its only state is the list of writes that it accepted, so tasks check the calls and the answer.
    """

    def __init__(self, name: str, recording: str | PathLike[str]) -> None:
        super().__init__(name, state=_Playback, snapshot=lambda playback: playback.accepted)
        for tool, recorded in read_document(Path(recording)).parse(dict[Name, RecordedTool]).items():
            spec = ToolSpec(tool, recorded.description, recorded.parameters)
            self._add(Tool(spec, writes=recorded.writes, external=recorded.writes is None), _player(tool, recorded))


class _Playback:
    """One episode's state. `times` counts the calls that each run of replies has answered, by the first of the run."""

    def __init__(self) -> None:
        self.times: Counter[int] = Counter()
        self.accepted: dict[str, list[dict[str, Any]]] = {}  # by tool

    def accept(self, tool: str, args: dict[str, Any]) -> None:
        """A reply that is played again can't show whether a write was repeated, so each counts, unless it has a key."""
        earlier = self.accepted.setdefault(tool, [])
        has_a_key = any("idempoten" in name.lower() for name in args)
        if not (has_a_key and args in earlier):
            earlier.append(args)


def _player(tool: str, recorded: RecordedTool) -> Callable[..., Any]:
    def play(playback: _Playback, /, **args: Any) -> Any:
        calls = recorded.calls
        fitting = [call for call in calls if equal(call.args, args)] or [call for call in calls if call.args is None]
        if not fitting:
            raise ToolError("Not Found: nothing matches these arguments.", status=404)
        call = fitting[min(playback.times[id(fitting[0])], len(fitting) - 1)]
        playback.times[id(fitting[0])] += 1
        if call.error is not None:
            raise ToolError(call.error, status=call.status)
        if recorded.writes:
            playback.accept(tool, args)
        return call.reply

    return play
