"""What the rest of Seatrial needs from a world."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from seatrial.core.model import ToolSpec
from seatrial.core.task import Task
from seatrial.core.values import canonical


@dataclass(frozen=True, slots=True)
class Tool:
    """A tool as Seatrial knows it. The agent sees only `spec`."""

    spec: ToolSpec
    bind: Callable[[dict[str, Any]], dict[str, Any]] = dict  # checks arguments and fills defaults; raises ToolError
    writes: bool | None = None
    idempotent: bool = False
    irreversible: bool = False
    same: tuple[str, ...] | None = None
    renews_access: bool = False
    hidden: bool = False  # for checks and set-up alone
    external: bool = False  # it may act outside the state that Seatrial sees
    run: Callable[..., Awaitable[Any]] | None = None  # for a tool that belongs to no world, and so has no state

    def action(self, bound: Mapping[str, Any]) -> tuple[str, bytes]:
        """Equal for two calls that do the same thing, even if a note in them was reworded."""
        properties = (self.spec.parameters.get("properties") or {}).items()
        defaults = {name: each["default"] for name, each in properties if type(each) is dict and "default" in each}
        bound = {**defaults, **bound}  # a tool written elsewhere fills them in for itself
        return self.spec.name, canonical(bound if self.same is None else [bound.get(name) for name in self.same])


class Session(Protocol):
    """One episode's own copy of a world."""

    state: Any
    wrote: bool | None
    """Whether the last call was seen to write. None where that can't be observed."""

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        """Runs a tool on arguments that its `bind` returned."""

    async def snapshot(self) -> object | None:
        """A value that is equal for equal states, or None if the state can't be seen."""

    def fork(self) -> "Session":
        """A throwaway copy of the present state. Only if its world is `self_contained`, or says that it `forks`."""


class User(Protocol):
    """A session that brings its own user has one of these as `user`, in place of the task's prompt and turns."""

    opening: str

    async def hear(self, text: str) -> str | None:
        """Their next message, or None when they have no more."""


class WorldProtocol(Protocol):
    name: str
    isolated: bool

    @property
    def tools(self) -> Mapping[str, Tool]: ...

    def open(self, task: Task) -> AbstractAsyncContextManager[Session]:
        """A fresh state for one episode, torn down afterwards."""

    def self_contained(self, task: Task) -> bool:
        """The whole state is in memory, so it can be forked, and rebuilt by running the same steps again."""

    def check_setup(self, task: Task) -> None:
        """Raises InputError if the task's starting state can't be made. Touches no real backend."""
