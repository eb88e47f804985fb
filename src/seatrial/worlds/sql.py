"""A world whose state is an in-memory SQLite database, copied from one image for each episode."""

import asyncio
import inspect
import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import aclosing, closing
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from seatrial.core.errors import InputError
from seatrial.core.task import Task
from seatrial.core.world import Session
from seatrial.parsing.text import read_text
from seatrial.worlds.functions import FunctionWorld

# Tells from a database's bytes which tables can't have changed, which is far quicker than reading their rows.

_SCHEMA_VERSION = slice(40, 44)  # in the file's header


def intact_tables(start: bytes, db: sqlite3.Connection) -> set[str]:
    """Those whose every page is as it was in the image `start`. Any other table may or may not have changed."""
    if db.in_transaction:  # its changes aren't in the pages yet
        return set()
    now = db.serialize()
    if now[_SCHEMA_VERSION] != start[_SCHEMA_VERSION]:
        return set()
    return {table for table, pages in _pages(start).items() if all(now[page] == start[page] for page in pages)}


@lru_cache(maxsize=64)
def _pages(image: bytes) -> dict[str, list[slice]]:
    pages: dict[str, list[slice]] = {}
    with closing(sqlite3.connect(":memory:")) as db:
        db.deserialize(image)
        try:
            ((size,),) = db.execute("PRAGMA page_size")
            tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
            for name, number in db.execute("SELECT name, pageno FROM dbstat('main')"):
                if name in tables:
                    pages.setdefault(name, []).append(slice((number - 1) * size, number * size))
        except sqlite3.Error:  # this SQLite was built without dbstat
            return {}
    return pages


_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite~_%' ESCAPE '~'"


class SqlWorld(FunctionWorld):
    """Tools over SQLite. `setup` is SQL text, or the path of a file of it.

    A tool's first argument is a `sqlite3.Connection` with `sqlite3.Row` rows. Each call is one transaction.
    """

    def __init__(self, name: str, setup: str | PathLike[str]) -> None:
        super().__init__(name, isolated=None)
        self._file: Path | None = None
        if isinstance(setup, PathLike):
            self._file = Path(setup)
        elif names_sql_file(setup):
            beside_caller = Path(inspect.stack(0)[1].filename).parent / setup
            self._file = beside_caller if beside_caller.exists() else Path(setup)
        self.setup: str = read_text(self._file) if self._file else str(setup)
        self._image = lru_cache(maxsize=64)(self._build_image)

    def open(self, task: Task) -> "aclosing[SqlSession]":
        return aclosing(SqlSession(self._functions, self._image(task.setup), self._enforces_keys))

    def self_contained(self, task: Task) -> bool:
        return not self.wraps

    def check_setup(self, task: Task) -> None:
        if not isinstance(task.setup, str | None):
            raise InputError(f"`setup` must be SQL text or a .sql file, since world {self.name!r} is a SqlWorld")
        self._image(task.setup)

    def sql_problem(self, task: Task, query: str) -> str | None:
        """Why SQLite can't compile a query against the task's starting state. Nothing is run."""
        with closing(_connect(self._image(task.setup), self._enforces_keys)) as db:
            try:
                db.execute(f"EXPLAIN {query}")
            except sqlite3.Error as error:
                return str(error)
        return None

    def unchanged_problem(self, task: Task, allowed: Mapping[str, str]) -> None:
        return None

    @cached_property
    def _template(self) -> sqlite3.Connection:
        db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA user_version = 0")  # an untouched database has no pages to serialize
        _run_setup(db, self.setup, f"the setup of world {self.name!r}", self._file)
        return db

    @cached_property
    def _enforces_keys(self) -> bool:
        """The pragma belongs to a connection, so each episode's must be told what the setup chose."""
        return bool(self._template.execute("PRAGMA foreign_keys").fetchone()[0])

    def _build_image(self, task_setup: str | None) -> bytes:
        image = self._template.serialize()
        if not task_setup:
            return image
        with closing(_connect(image, self._enforces_keys)) as db:
            _run_setup(db, task_setup, "the task's setup", None)
            return db.serialize()


class _ToolConnection(sqlite3.Connection):
    """Ignores a tool's own commits, so that one which raises afterwards still changes nothing."""

    def commit(self) -> None:
        pass

    def rollback(self) -> None:
        if self.in_transaction:
            self.execute("ROLLBACK")
            self.execute("BEGIN")

    def __exit__(self, kind: object, error: object, traceback: object) -> Literal[False]:
        if error is not None:
            self.rollback()
        return False

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        cursor = self.cursor()
        for _, statement in _statements(script):
            cursor.execute(statement)
        return cursor


class SqlSession(Session):
    def __init__(self, functions: Mapping[str, Callable[..., Any]], image: bytes, enforces_keys: bool) -> None:
        self.state = _connect(image, enforces_keys)
        self.wrote: bool | None = None
        self._functions = functions
        self._image = image
        self._enforces_keys = enforces_keys
        self._busy: asyncio.Event | None = None

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        while self._busy is not None:  # an async tool is in mid-transaction
            await self._busy.wait()
        db = self.state
        changes = db.total_changes
        self.wrote = False
        db.execute("BEGIN")
        try:
            result = self._functions[tool](db, **bound)
            if inspect.iscoroutine(result):
                result = await self._alone(result)
            if isinstance(result, Iterator):  # a cursor or generator must be read inside its transaction
                result = list(result)
            sqlite3.Connection.commit(db)
        except BaseException:
            sqlite3.Connection.rollback(db)
            raise
        self.wrote = db.total_changes != changes
        return result

    async def _alone(self, call: Any) -> Any:
        busy = self._busy = asyncio.Event()
        try:
            return await call
        finally:
            self._busy = None
            busy.set()

    async def snapshot(self) -> object:
        return _rows(self.state, {})

    def fork(self) -> "SqlSession":
        return SqlSession(self._functions, self.state.serialize(), self._enforces_keys)

    def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        """The tables that differ from the start, leaving out rows that meet their table's SQL condition."""
        intact = intact_tables(self._image, self.state) - allowed.keys()  # a wrong condition must always fail
        before = _starting_rows(self._image, tuple(allowed.items()), frozenset(intact))
        now = _rows(self.state, allowed, intact)
        for table in allowed.keys() - before.keys():
            raise sqlite3.OperationalError(f"no such table: {table}")
        return sorted(table for table in before.keys() | now.keys() if before.get(table) != now.get(table))

    async def aclose(self) -> None:
        self.state.close()


def names_sql_file(text: str) -> bool:
    return text.lower().endswith(".sql") and "\n" not in text


def _connect(image: bytes, enforces_keys: bool) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False, factory=_ToolConnection)
    db.deserialize(image)
    db.row_factory = sqlite3.Row
    if enforces_keys:
        db.execute("PRAGMA foreign_keys = ON")
    return db


def _rows(
    db: sqlite3.Connection, leave_out: Mapping[str, str], skip: Collection[str] = ()
) -> dict[str, dict[tuple[Any, ...], int]]:
    cursor = db.cursor()
    cursor.row_factory = None
    rows = {}
    for (table,) in cursor.execute(_TABLES).fetchall():
        if table in skip:
            continue
        where = f" WHERE ({leave_out[table]}) IS NOT TRUE" if table in leave_out else ""
        quoted = table.replace('"', '""')
        rows[table] = dict(Counter(cursor.execute(f'SELECT * FROM "{quoted}"{where}')))
    return rows


@lru_cache(maxsize=16)  # a task's episodes run close together
def _starting_rows(image: bytes, leave_out: tuple[tuple[str, str], ...], skip: frozenset[str]) -> Mapping[str, object]:
    with closing(_connect(image, enforces_keys=False)) as start:
        return _rows(start, dict(leave_out), skip)


def _statements(script: str) -> Iterator[tuple[int, str]]:
    """Each statement, with the line where it starts."""
    line, pending = 1, ""
    for piece in script.split(";"):
        pending += piece + ";"
        if sqlite3.complete_statement(pending):
            yield line + pending[: len(pending) - len(pending.lstrip())].count("\n"), pending
            line, pending = line + pending.count("\n"), ""
    if pending:
        yield line, pending[:-1]


def _run_setup(db: sqlite3.Connection, script: str, whose: str, file: Path | None) -> None:
    for line, statement in _statements(script):
        try:
            db.execute(statement)
        except sqlite3.Error as error:
            if file is not None:
                raise InputError(f"{whose} fails: {error}", file, line) from None
            raise InputError(f"{whose} fails at its line {line}: {error}") from None
    sqlite3.Connection.commit(db)
