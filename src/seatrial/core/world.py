"""What the rest of Seatrial needs from a world.

A source is one place that tools act on, and a world is one or more of them. Several sources together are a `Source`
too, so nothing outside `worlds/` knows how many there are, or of what kind. Each ability is declared here, with the
default of a source that lacks it.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence, Set
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from seatrial.core.database import QueryResult, query
from seatrial.core.errors import InputError, WorldError
from seatrial.core.model import ToolSpec
from seatrial.core.task import Task
from seatrial.core.trace import Effect, Episode
from seatrial.core.values import canonical

LEAK = "episodes don't start from the same state"  # how the error of an episode in a leaking world begins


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
    idempotency_key: str | None = None  # the argument by which its backend knows a retry
    defaults: dict[str, Any] = field(init=False, repr=False, compare=False)  # by argument, from its schema

    def __post_init__(self) -> None:
        properties = (self.spec.parameters.get("properties") or {}).items()
        defaults = {name: each["default"] for name, each in properties if type(each) is dict and "default" in each}
        object.__setattr__(self, "defaults", defaults)

    def action(self, bound: Mapping[str, Any]) -> tuple[str, bytes]:
        """Equal for two calls that do the same thing, even if a note in them was reworded."""
        if self.defaults:
            bound = {**self.defaults, **bound}  # a tool written elsewhere fills them in for itself
        return self.spec.name, canonical(bound if self.same is None else [bound.get(name) for name in self.same])


ToolListener = Callable[[Sequence[Tool], Sequence[str]], None]
"""Is told of the tools that are new or have changed, and the names of those that are gone."""


class User(Protocol):
    """A simulated person, in place of the task's prompt and turns."""

    opening: str

    async def hear(self, text: str) -> str | None:
        """Their next message, or None when they have no more."""


class Verifier(Protocol):
    async def verify(self, verifier: dict[str, Any], episode: Episode) -> str | None:
        """What an outside benchmark's own check finds wrong, or None if it holds."""


class StateReader:
    """A state, followed through one episode."""

    @property
    def has_sql(self) -> bool:
        return False

    async def begin(self) -> None:
        """Takes its first look at a state that a suite names."""

    async def changes(self) -> list[Effect] | None:
        """What changed since this was last asked, or since the start. None means that the state can't be seen."""
        return None

    async def query(self, sql: str, source: str | None = None) -> QueryResult:
        """`source` chooses among several databases."""
        raise WorldError("the state is no database")

    def has_table(self, name: str) -> bool:
        """Plain data can gain a collection of any name."""
        return True

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str] | None:
        """The tables that differ from the start, leaving out rows that meet their table's SQL condition."""
        return None

    async def left_over(self, effects: list[Effect]) -> list[Effect]:
        """Of an earlier episode's inserts and updates, those whose record this one starts with."""
        return []

    async def aclose(self) -> None:
        """Frees a named state, or a copy that `fork` made. A source closes the sessions that it opens."""


class Session(StateReader, ABC):
    """One episode's use of a source."""

    state: Any = None  # what a `python` check is handed
    wrote: bool | None = None  # whether the last call wrote, where the source knows that apart from its effects
    moves_unasked: bool = False  # its state can change between calls, as when the agent reaches it directly
    user: User | None = None
    verifier: Verifier | None = None
    folder: Path | None = None  # a working folder that is this episode's alone
    instructions: str | None = None  # what the source tells an agent about using its tools

    @abstractmethod
    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        """Runs a tool on arguments that its `bind` returned."""

    def follow_tools(self, listener: ToolListener) -> None:
        """For a session whose tools can come to differ from its source's. If they do already, it says so at once."""

    def sees(self, tool: Tool) -> bool:
        """Whether `changes` is known to show what this tool does."""
        return not tool.external

    @property
    def has_sql(self) -> bool:
        return hasattr(self.state, "cursor")

    async def query(self, sql: str, source: str | None = None) -> QueryResult:
        return await query(self.state, sql)

    async def snapshot(self) -> object | None:
        """A value that is equal for equal states, or None if the state can't be seen."""
        return None

    def fork(self) -> "Session | None":
        """A throwaway copy of the present state, if its source `can_copy`."""
        return None

    def parts(self) -> Sequence["Session"]:
        """The session of each of its source's `parts`, in the same order."""
        return [self]


class Source(ABC):
    name: str
    isolated: bool = False  # episodes can run at once without meeting
    pretends: bool = False  # writes are answered, and never made
    served: bool = False  # its tools come from a server, so they may be unknown when a run starts
    can_rename: bool = True  # the agent learns its tools' names from Seatrial
    episode_files: Set[str] | None = None  # what each session's `folder` starts with; None if it has none
    setup: object = None  # what its starting state is made from; a run isn't resumed once this has changed
    notes: Sequence[str] = ()  # what a person should hear before a run
    mapped_faults: Set[str] = frozenset()  # the fault kinds and families that it has exceptions of its own for

    @property
    @abstractmethod
    def tools(self) -> Mapping[str, Tool]: ...

    @abstractmethod
    def open(self, task: Task) -> AbstractAsyncContextManager[Session]:
        """The state for one episode, torn down afterwards."""

    @property
    def outage(self) -> str | None:
        """Why episodes can't be played now, if they can't."""
        return None

    @property
    def knows_tools(self) -> bool:
        """Whether `tools` is complete, so that a name which isn't in it is a mistake."""
        return self.outage is None

    @property
    def starts_fresh(self) -> bool:
        """Every episode starts from the same state, by isolation or by a reset."""
        return self.isolated

    def self_contained(self, task: Task) -> bool:
        """The whole state is in memory, so it can be rebuilt by running the same steps again."""
        return False

    def can_copy(self, task: Task) -> bool:
        """Whether its sessions can `fork`."""
        return self.self_contained(task)

    def sql_problem(self, task: Task, query: str) -> str | None:
        """Why a `sql` check can't run, as far as that is known without touching a real backend."""
        return f"world {self.name!r} has no SQL. Name its database under `state`, or use a {{tool, equals}} check"

    def unchanged_problem(self, task: Task, allowed: Mapping[str, str]) -> str | None:
        """Why an `unchanged_except` check can't run."""
        return "an `unchanged_except` check needs a SqlWorld, plain data, or a database under `state`"

    def check_setup(self, task: Task) -> None:
        """Raises InputError if the task's starting state can't be made. Touches no real backend."""
        if task.setup is not None:
            raise InputError(f"world {self.name!r} takes no `setup`")

    def preflight(self, task: Task) -> None:  # noqa: B027
        """Raises InputError for what only a run needs, and the suite lacks."""

    def without_reset(self) -> "Source":
        """The same source, leaving a shared backend as it finds it."""
        return self

    def parts(self) -> Sequence["Source"]:
        """The sources that it is made of."""
        return [self]


def outages(worlds: Iterable[Source]) -> list[str]:
    return list(dict.fromkeys(world.outage for world in worlds if world.outage))


def tools_known(worlds: Iterable[Source]) -> bool:
    return all(world.knows_tools for world in worlds)
