"""How a wrapped tool, which is handed no `Env`, finds its way into the episode that is calling it."""

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from seatrial.core.errors import ToolError


class CallPaused(Exception):
    """A wrapped tool has stopped to ask a person, and its framework will make the same call again with the reply."""


class WrappedReply(NamedTuple):
    value: Any
    error: ToolError | None
    fault: tuple[str, ...]  # the kind, then its family; empty when there was none


class StepTaker(Protocol):
    """Makes a call a step. `run` is the tool itself, and is run on the caller's own thread or event loop."""

    def offers(self, tool: str) -> bool: ...

    def call_sync(self, tool: str, args: dict[str, Any], run: Callable[[], Any]) -> WrappedReply: ...

    async def call(self, tool: str, args: dict[str, Any], run: Callable[[], Awaitable[Any]]) -> WrappedReply: ...

    def break_off(self, reason: str) -> None:
        """Ends the episode as errored."""


current_taker: ContextVar[StepTaker | None] = ContextVar("current_door")
"""None where calls go straight through. Unset where nothing is known, as in a thread that was given no context."""

running_takers: list[StepTaker] = []
"""Those of the agents that are running in this process."""

write_stops: list[Callable[[str], bool]] = []
"""In a shadow run's worker: each says whether a tool may write, and so must never go straight through."""

NEEDS_ITS_AGENT = "which only its own agent can supply"

wrapped_call: ContextVar[tuple[str, Callable[[], Awaitable[Any]]] | None] = ContextVar("callers_own", default=None)
"""While a wrapped call is a step: the tool's name, and the call with all that its framework passed to it."""
