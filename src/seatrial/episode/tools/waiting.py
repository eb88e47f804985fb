"""The `wait` tool. A model can't sleep, so this is how it lets time pass. It reaches no world, so it is no step."""

from collections.abc import Collection
from typing import Any

from seatrial.core.clock import Clock
from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.text import free_name
from seatrial.core.values import as_text
from seatrial.episode.tools.pipeline import Middleware, Next, ToolReply, ToolRequest

LONGEST_WAIT = 86_400


class WaitTool(Middleware):
    """It answers no call until it has been offered and has a `name`. A wait moves the clock, and is no step."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.name: str | None = None

    def offer(self, taken: Collection[str]) -> ToolSpec:
        self.name = free_name("wait", taken)
        return wait_spec(self.name)

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        if self.name is None or request.name != self.name or request.refusal is not None:
            return await proceed(request)
        try:
            seconds = seconds_to_wait(request.args)
        except ToolError as error:
            return ToolReply(error=error)
        await self._clock.sleep(seconds)
        return ToolReply(f"Waited {seconds:g} seconds.")


def wait_spec(name: str) -> ToolSpec:
    seconds = {"type": "object", "properties": {"seconds": {"type": "number"}}, "required": ["seconds"]}
    return ToolSpec(name, "Let some seconds pass before your next call.", seconds)


def seconds_to_wait(args: Any) -> float:
    try:
        seconds = float(as_text(args["seconds"]))
    except (ValueError, LookupError, TypeError):
        seconds = -1
    if not 0 <= seconds <= LONGEST_WAIT:
        raise ToolError(f"`seconds` must be a number from 0 to {LONGEST_WAIT}.")
    return seconds
