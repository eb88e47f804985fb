"""The way of every tool call, from any kind of agent to the world: an ordered list of middleware."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NoReturn

from msgspec import Struct

from seatrial.core.condition import Fault
from seatrial.core.current_call import Struck
from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.trace import Episode, Step
from seatrial.episode.lifecycle import Lifecycle
from seatrial.faults.registry import DryRun


class ToolRequest(Struct):
    """A call on its way. `name` and `args` are the agent's; below `RecordSteps`, the `step` has the world's."""

    name: str
    args: Any
    on_wire: bool = False  # its transport can really delay or lose a reply, and so obeys a fault's `deliver`
    over_http: bool = False  # it is a request to a backend, so a fault takes its wire form
    dry_run: Callable[[Step, bool], DryRun | None] | None = None  # in place of a run on a copy, stale or not
    refusal: ToolError | None = None  # it is already known to be wrong, so it is recorded and goes no further
    step: Step = None  # type: ignore[assignment]


class ToolReply(Struct):
    """What the agent is told, and the fault behind it, which only a transport may look at."""

    value: Any = None
    error: ToolError | None = None
    fault: Fault | None = None
    delay: float = 0.0
    struck: Struck = "above"


@dataclass(slots=True)
class Opening:
    """What the agent is handed before it starts."""

    prompt: str
    system: str | None
    tools: list[ToolSpec]
    instructions: str | None = None  # the world's own, on using its tools
    renamed: Mapping[str, str] = field(default_factory=dict)  # the world's name of each tool that is shown by another


Next = Callable[[ToolRequest], Awaitable[ToolReply]]


class Middleware:
    """One feature's part in an episode. It overrides the hooks that it needs.

    A plain function's call is driven without the event loop, so `handle` may wait only on the episode's clock.
    """

    def introduce(self, opening: Opening) -> None:
        """Changes what the agent is handed. The innermost middleware goes first."""

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        return await proceed(request)

    def record(self, episode: Episode) -> None:
        """Adds what it knows to the episode, once the agent has ended."""


class ToolPipeline:
    def __init__(self, lifecycle: Lifecycle, middleware: Sequence[Middleware], execute: Next) -> None:
        self.middleware = middleware
        self._lifecycle = lifecycle
        self._first = execute
        for each in reversed(middleware):
            self._first = partial(each.handle, self._first)

    def call(self, name: str, args: Any, on_wire: bool = False) -> Awaitable[ToolReply]:
        return self.send(ToolRequest(name, args, on_wire))

    def send(self, request: ToolRequest) -> Awaitable[ToolReply]:
        if self._lifecycle.end is not None:
            return self._lifecycle.refuse()
        return self._first(request)

    async def reject(self, name: str, raw_arguments: str, message: str) -> NoReturn:
        """Records a call that couldn't be read, as a step that failed through the agent's own error."""
        error = ToolError(message, status=400)
        await self.send(ToolRequest(name, raw_arguments, refusal=error))
        raise error


def turn_down(step: Step, error: ToolError) -> ToolReply:
    """Refuses a call that never reaches its tool."""
    step.result = error.body()
    step.true_status = error.status
    return ToolReply(error=error)
