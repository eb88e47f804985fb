"""How a wrapped tool, which is handed no `Env`, finds its way into the episode that is calling it."""

from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, Protocol

from seatrial.core.errors import ToolError


class CallPaused(Exception):
    """A wrapped tool has stopped to ask a person, and its framework will make the same call again with the reply."""


Struck = Literal["above", "named_backend", "unnamed_backend"]
"""Where a fault struck: above the tool, or at one of its requests, to a backend that the suite does or doesn't name."""


class WrappedReply(NamedTuple):
    value: Any
    error: ToolError | None
    fault: tuple[str, ...]  # the kind, then its family; empty when there was none
    struck: Struck = "above"


class OwnHandling(Protocol):
    """What a wrapped tool's own code would do about a fault, given by its kind and its family."""

    def retries(self, fault: tuple[str, ...]) -> bool: ...

    def is_out_of_reach(self, fault: tuple[str, ...]) -> bool:
        """It never lets the fault's exception out, and its `except` can't be made to run either."""


class StepTaker(Protocol):
    """Makes a call a step. `run` is the tool itself, and is run on the caller's own thread or event loop."""

    def offers(self, tool: str) -> bool: ...

    def call_sync(
        self, tool: str, args: dict[str, Any], run: Callable[[], Any], handling: OwnHandling
    ) -> WrappedReply: ...

    async def call(
        self, tool: str, args: dict[str, Any], run: Callable[[], Awaitable[Any]], handling: OwnHandling
    ) -> WrappedReply: ...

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

own_handling: ContextVar[OwnHandling | None] = ContextVar("own_handling", default=None)
"""While a wrapped call is a step: what its tool does about errors."""

request_scope: ContextVar[Any] = ContextVar("request_scope")
"""Whose HTTP requests these are: an agent's or a tool call's. None for Seatrial's own; unset where unknown."""

tool_scope: ContextVar[Any] = ContextVar("tool_scope", default=None)
"""While a call is a step: what `request_scope` is to be once the tool's own code runs."""


@contextmanager
def requests_of(scope: Any) -> Iterator[None]:
    token = request_scope.set(scope)
    try:
        yield
    finally:
        request_scope.reset(token)
