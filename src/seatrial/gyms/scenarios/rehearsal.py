"""A private copy of a world, on which a workflow reads the starting state and tries its own solution."""

from collections.abc import Coroutine
from contextlib import AsyncExitStack
from typing import Any, TypeVar

from seatrial.core.errors import InputError, ToolError
from seatrial.core.task import Task, resolve
from seatrial.core.values import json_copy
from seatrial.core.world import Session, Source

T = TypeVar("T")


class Start:
    """The state that an episode with this `setup` starts from. Nothing writes to it."""

    def __init__(self, world: Source, setup: Any = None) -> None:
        task = Task.model_construct(id="rehearsal", prompt="", checks=[], setup=setup)
        if not world.self_contained(task):
            raise InputError(
                f"world {world.name!r} keeps its state outside Seatrial, so a workflow can't read it or look into "
                "a result. Pass what the task needs as parameters"
            )
        self.world = world
        self._stack = AsyncExitStack()
        self.session: Session = _at_once(self._stack.enter_async_context(world.open(task)))

    def rows(self, sql: str, values: Any = ()) -> list[dict[str, Any]]:
        return [dict(row) for row in self._query(sql, values)]

    def column(self, sql: str, values: Any) -> list[Any]:
        """Sorted, so that a seed draws the same whichever plan SQLite chooses."""
        return sorted({row[0] for row in self._query(sql, values)}, key=repr)

    def _query(self, sql: str, values: Any) -> Any:
        if not hasattr(self.session.state, "execute"):
            raise InputError(f"SQL needs a SqlWorld, and {self.world.name!r} isn't one")
        return self.session.state.execute(sql, values)

    def close(self) -> None:
        _at_once(self._stack.aclose())


class Rehearsal:
    """Plays a solution only as far as its results are asked for, and copies the state only before a write.

    Each step is played once, in order. The session is the shared start's until a step that may write, and from then on
    a copy of its own, which `close` releases.
    """

    def __init__(self, start: Start) -> None:
        self._start = start
        self._session = start.session
        self._results: list[Any] = []

    def result(self, steps: list[dict[str, Any]], number: int) -> Any:
        for step in steps[len(self._results) : number]:
            self._results.append(self._play(step["tool"], resolve(step["args"], self._results)))
        return self._results[number - 1]

    def _play(self, name: str, args: dict[str, Any]) -> Any:
        tool = self._start.world.tools[name]
        if tool.writes is not False and self._session is self._start.session:
            self._session = self._session.fork() or self._session  # a Start is self-contained, so it forks
        try:
            return json_copy(_at_once(self._session.call(name, tool.bind(args))))
        except ToolError as error:
            raise InputError(f"step {len(self._results) + 1} of its solution, {name}, fails: {error}") from None

    def close(self) -> None:
        if self._session is not self._start.session:
            _at_once(self._session.aclose())


def _at_once(call: Coroutine[Any, Any, T]) -> T:
    """Runs a coroutine that never really waits. Tasks are made both inside and outside an event loop."""
    try:
        call.send(None)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    call.close()
    raise InputError("a tool waits on the event loop, so a workflow can't look into its result; index it instead")
