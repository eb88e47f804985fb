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
    recorded is a 404. It has no state to check, so tasks check the calls and the answer.
    """

    def __init__(self, name: str, recording: str | PathLike[str]) -> None:
        super().__init__(name, state=_Asked)
        for tool, recorded in read_document(Path(recording)).parse(dict[Name, RecordedTool]).items():
            spec = ToolSpec(tool, recorded.description, recorded.parameters)
            self._add(Tool(spec, writes=recorded.writes), _player(recorded.calls))


class _Asked:
    """Not plain data on purpose: a repeated write is then judged by its calls, and not by this count."""

    def __init__(self) -> None:
        self.times: Counter[int] = Counter()


def _player(calls: list[RecordedCall]) -> Callable[..., Any]:
    def play(asked: _Asked, /, **args: Any) -> Any:
        fitting = [call for call in calls if equal(call.args, args)] or [call for call in calls if call.args is None]
        if not fitting:
            raise ToolError("Not Found: nothing matches these arguments.", status=404)
        call = fitting[min(asked.times[id(fitting[0])], len(fitting) - 1)]
        asked.times[id(fitting[0])] += 1
        if call.error is not None:
            raise ToolError(call.error, status=call.status)
        return call.reply

    return play
