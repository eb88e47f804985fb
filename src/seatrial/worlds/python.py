"""A world whose state is any Python object, or a real backend behind a context manager."""

import copy
import dataclasses
import datetime
import inspect
import sqlite3
from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping, MutableMapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from pydantic import BaseModel

from seatrial.core.current_call import current_taker, request_scope, tool_scope
from seatrial.core.errors import InputError, WorldError, describe
from seatrial.core.task import Task
from seatrial.core.trace import Effect
from seatrial.core.world import LEAK, Session
from seatrial.worlds.functions import FunctionWorld
from seatrial.worlds.leaks import LeakDetector
from seatrial.worlds.state.data import DataChanges
from seatrial.worlds.state.sqlite_connection import ConnectionChanges
from seatrial.worlds.wrapping.intercept import straight_through

_SCALARS = (str, bytes, int, float, type(None), Decimal, Enum, UUID, datetime.date, datetime.time, datetime.timedelta)


class World(FunctionWorld):
    """Tools over a state that `state` makes afresh for each episode.

    `state` may take the task, and may be a sync or async context manager. Seatrial can see a state that is plain data
    (containers, dataclasses, pydantic models) or a SQLite connection. For any other, `snapshot(state)` may return plain
    data that stands for it. With `isolated=False`, episodes share one backend and run one at a time. That is the
    default for a world that wraps existing tools.
    """

    def __init__(
        self,
        name: str,
        state: Callable[..., Any] | None = None,
        *,
        isolated: bool | None = None,
        snapshot: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(name, isolated)
        if state is not None and not callable(state):
            raise InputError(f"`state` of world {name!r} must be a function, so that each episode gets a fresh one")
        self._factory: Callable[..., Any] = state or (lambda: None)
        self._takes_task = _needs_an_argument(self._factory)
        self._snapshot = snapshot
        self._has_snapshot = snapshot is not None
        self._resets = state is not None
        self._leaks = _Leaks()
        self._left_over = LeakDetector(f"Have `state` of world {name!r} put all of it back")

    @property
    def starts_fresh(self) -> bool:
        return self.isolated or self._resets

    def sql_problem(self, task: Task, query: str) -> None:
        """Its state may be a connection, which shows only once it is made."""

    def unchanged_problem(self, task: Task, allowed: Mapping[str, str]) -> str | None:
        if self._has_snapshot or self.self_contained(task):
            return None
        return super().unchanged_problem(task, allowed)

    @asynccontextmanager
    async def open(self, task: Task) -> AsyncIterator["PythonSession"]:
        current_taker.set(None)  # set-up and checks may call wrapped tools, and those calls are nobody's steps
        async with AsyncExitStack() as stack:
            state = self._make(task)
            if inspect.isawaitable(state):
                state = await state
            managed = _is_managed(state)
            if hasattr(state, "__aenter__"):
                state = await stack.enter_async_context(state)
            elif _is_connection(state):
                stack.callback(state.close)  # entering one would start a transaction, and not close it
            elif managed:
                state = stack.enter_context(state)
            if self.isolated:
                self._leaks.compare(state)
            if task.setup is not None and not self._takes_task:
                state.update(copy.deepcopy(task.setup))
            session = PythonSession(self.name, self._functions, state, self._snapshot)
            await session.watch(may_be_a_handle=managed or not self.isolated)
            if self.starts_fresh and session.moves_unasked:  # what is in memory is watched by `_leaks`
                await self._left_over.check(task, session)
                stack.callback(lambda: self._left_over.remember(task, session.history))
            yield session
            if self._leaks.found():
                raise WorldError(
                    f"{LEAK}: world {self.name!r} hands each the same list or dict, "
                    "and one has changed it. Have `state` return a copy.deepcopy, or say isolated=False"
                )

    def without_reset(self) -> "World":
        """Where no tool is handed the state and episodes share a backend, all that `state` can do is reset it."""
        if self.isolated or not self.wrapped >= self.tools.keys():
            return self
        bare = copy.copy(self)
        bare._factory = lambda: None
        bare._takes_task = False
        bare._resets = False
        return bare

    def self_contained(self, task: Task) -> bool:
        if self.wraps or not self.isolated or self._has_snapshot or inspect.iscoroutinefunction(self._factory):
            return False
        state = self._make(task)
        if inspect.iscoroutine(state) or _is_connection(state):
            state.close()
            return False
        return state is not None and _is_data(state)

    def check_setup(self, task: Task) -> None:
        if task.setup is None or self._takes_task:
            return
        if not (isinstance(task.setup, Mapping) and self.self_contained(task)) or not isinstance(
            self._make(task), MutableMapping
        ):
            raise InputError(
                f"world {self.name!r} can't apply this `setup`: it merges only a mapping into a dict state. "
                "Let `state` take the task, and read task.setup there"
            )

    def _make(self, task: Task) -> Any:
        # The task is copied because tools would otherwise change a state that is its `setup`, for every later episode.
        return self._factory(copy.deepcopy(task)) if self._takes_task else self._factory()


class _Leaks:
    """Watches what the first two states have in common, as after `dict(START)`. That is harmless until it changes."""

    def __init__(self) -> None:
        self._first: dict[int, tuple[Any, Any]] | None = None
        self._shared: list[tuple[Any, Any]] | None = None

    def compare(self, state: Any) -> None:
        if self._shared is not None:
            return
        parts = {id(part): part for part in _containers(state)} if _is_data(state) else {}
        if self._first is None:
            copies: dict[int, Any] = {}
            self._first = {key: (part, copy.deepcopy(part, copies)) for key, part in parts.items()}
            return
        shared = [self._first[key] for key in parts if key in self._first]
        inner = {id(child) for part, _ in shared for child in _parts(part) or ()}
        self._shared = [pair for pair in shared if id(pair[0]) not in inner]
        self._first = {}

    def found(self) -> bool:
        return any(part != start for part, start in self._shared or ())


class PythonSession(Session):
    """Data such as {"url": ...} may be only a handle on a real backend, so it counts as the state once it has moved.

    `_changes` is None when the state can't be seen at all. `_moved` is true from the start unless it may be a handle.
    """

    def __init__(
        self,
        name: str,
        functions: Mapping[str, Callable[..., Any]],
        state: Any,
        snapshot: Callable[[Any], Any] | None = None,
    ) -> None:
        self.state = state
        self._name = name
        self._functions = functions
        self._snapshot = snapshot
        self._changes: DataChanges | ConnectionChanges | None = None
        self._moved = True
        self._unreported: list[Effect] = []

    async def watch(self, may_be_a_handle: bool) -> None:
        if self._snapshot is not None:
            self._changes = DataChanges(self._name, await self._read())
            self.moves_unasked = True
        elif self.state is not None and _is_data(self.state):
            self._changes = DataChanges(self._name, self.state)
            self.moves_unasked = may_be_a_handle
            self._moved = not may_be_a_handle and _is_filled(self.state)
        elif isinstance(self.state, sqlite3.Connection):
            with suppress(sqlite3.Error):
                self._changes = ConnectionChanges(self._name, self.state)
                self.moves_unasked = True
                self._moved = False

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        outer = request_scope.get(None)
        request_scope.set(tool_scope.get())
        try:
            result = self._functions[tool](self.state, **bound)
            return await result if inspect.isawaitable(result) else result
        finally:
            request_scope.set(outer)

    async def changes(self) -> list[Effect] | None:
        if not await self._look():
            return None
        effects = self._unreported
        self._unreported = []
        return effects

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str] | None:
        await self._look()
        return None if self._changes is None else self._changes.tables_changed(allowed)

    async def left_over(self, effects: list[Effect]) -> list[Effect]:
        return [] if self._changes is None else self._changes.left_over(effects)

    @property
    def history(self) -> list[Effect]:
        return [] if self._changes is None else self._changes.history

    async def snapshot(self) -> object | None:
        if self._snapshot is not None:
            return [copy.deepcopy(await self._read())]
        try:
            return [copy.deepcopy(self.state)] if await self._look() and _is_data(self.state) else None
        except RuntimeError:  # a wrapped tool is changing it from another thread
            return None

    def fork(self) -> "PythonSession":
        fork = PythonSession(self._name, self._functions, copy.deepcopy(self.state))
        fork._changes = DataChanges(self._name, fork.state)
        return fork

    async def _look(self) -> bool:
        """Says whether the state could be seen."""
        if self._changes is None:
            return False
        state = await self._read()
        try:
            self._unreported += self._changes.effects(state)
        except (RuntimeError, sqlite3.Error):  # as in `snapshot`, or a tool has closed the connection
            return False
        self._moved = self._moved or bool(self._unreported)
        return self._moved

    async def _read(self) -> Any:
        if self._snapshot is None:
            return self.state
        try:
            with straight_through():
                seen = self._snapshot(self.state)
                return await seen if inspect.isawaitable(seen) else seen
        except Exception as error:
            raise WorldError(f"the `snapshot` of world {self._name!r} failed: {describe(error)}") from error


def _needs_an_argument(factory: Callable[..., Any]) -> bool:
    try:
        parameters = inspect.signature(factory).parameters.values()
    except ValueError:  # dict, list and other built-ins
        return False
    return any(
        each.name == "task" or (each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD)
        for each in parameters
    )


def _is_managed(state: Any) -> bool:
    return hasattr(state, "__aenter__") or hasattr(state, "__enter__")


def _is_connection(state: Any) -> bool:
    return hasattr(state, "cursor") and hasattr(state, "commit") and not hasattr(state, "__aenter__")


def _is_filled(state: Any) -> bool:
    return state is not None and not (isinstance(state, dict | list | set) and not state)


def _is_data(value: Any, depth: int = 0) -> bool:
    """Whether copying the value copies all that it stands for, and `==` compares all of it."""
    if isinstance(value, _SCALARS):
        return True
    parts = _parts(value)
    return parts is not None and depth < 50 and all(_is_data(part, depth + 1) for part in parts)


def _parts(value: Any) -> Iterable[Any] | None:
    if isinstance(value, dict):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset | deque):
        return value
    if isinstance(value, BaseModel):
        return vars(value).values()
    if dataclasses.is_dataclass(value) and type(value).__eq__ is not object.__eq__:
        return [getattr(value, field.name) for field in dataclasses.fields(value)]
    return None


def _containers(value: Any) -> Iterator[Any]:
    if (parts := _parts(value)) is not None:
        yield value
        for part in parts:
            yield from _containers(part)
