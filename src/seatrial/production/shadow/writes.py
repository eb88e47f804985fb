"""The writes that an agent proposed, beside those that were really done. Their order doesn't count."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from msgspec import Struct

from seatrial.core.errors import ToolError
from seatrial.core.trace import Step
from seatrial.core.values import as_text, equal, json_copy
from seatrial.core.world import Tool

Verdict = Literal["same", "different", "extra", "missed"]


class WriteCall(NamedTuple):
    tool: str
    args: Any  # None where a log has only the tool's name


class WritePairing(Struct):
    verdict: Verdict
    tool: str
    proposed: Any = None
    done: Any = None

    def __str__(self) -> str:
        proposed, done = (f"{self.tool} {as_text(args)[:200]}" for args in (self.proposed, self.done or {}))
        if self.verdict == "extra":
            return f"proposed {proposed}, which wasn't done"
        return f"didn't propose {done}" if self.verdict == "missed" else f"proposed {proposed}, and {done} was done"


def action_of(write: WriteCall, tools: Mapping[str, Tool]) -> Any:
    """The arguments that make two calls the same action, with their defaults filled in."""
    if write.tool not in tools or not isinstance(write.args, dict):
        return write.args
    tool = tools[write.tool]
    try:
        bound = json_copy(tool.bind(json_copy(write.args)))
    except ToolError:  # the real call was made with another version of the tool
        bound = write.args
    return bound if tool.same is None else [bound.get(name) for name in tool.same]


def compare(steps: Iterable[Step], done: Iterable[Step], tools: Mapping[str, Tool]) -> list[WritePairing]:
    left = [WriteCall(step.tool, step.args) for step in done]
    unpaired = [WriteCall(step.tool, step.args) for step in steps if step.wrote and step.landed]
    pairings = []

    def fits(verdict: Verdict, proposed: WriteCall, real: WriteCall) -> bool:
        return proposed.tool == real.tool and (
            verdict == "different" or real.args is None or equal(action_of(proposed, tools), action_of(real, tools))
        )

    verdicts: tuple[Verdict, ...] = ("same", "different")
    for verdict in verdicts:
        for proposed in list(unpaired):
            if real := next((real for real in left if fits(verdict, proposed, real)), None):
                pairings.append(WritePairing(verdict, proposed.tool, proposed.args, real.args))
                unpaired.remove(proposed)
                left.remove(real)
    pairings += [WritePairing("extra", write.tool, proposed=write.args) for write in unpaired]
    return pairings + [WritePairing("missed", write.tool, done=write.args) for write in left]
