"""A world whose state is a SQLite database, copied from one image for each episode."""

import asyncio
import inspect
import re
import sqlite3
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import CoroutineType
from typing import Any, BinaryIO, Literal, NamedTuple

from seatrial.core.errors import InputError
from seatrial.core.task import Task
from seatrial.core.trace import Effect
from seatrial.core.world import Session
from seatrial.parsing.text import read_text
from seatrial.worlds.functions import FunctionWorld
from seatrial.worlds.negation import with_affirms
from seatrial.worlds.state import sqlite_pages
from seatrial.worlds.state.sqlite_cache import EffectCache
from seatrial.worlds.state.sqlite_changes import SqliteChanges
from seatrial.worlds.state.sqlite_image import SqliteImage, quoted, select

_TABLES = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite~_%' ESCAPE '~'"
_CANT_BE_UNDONE = re.compile(r"\b(begin|commit|end|rollback|savepoint|vacuum|pragma|attach)\b", re.IGNORECASE)
_QUICKER_TO_COMPARE = 32 << 10  # bytes, up to which comparing a database costs less than asking whether it changed
_MOST_IMAGES = 64  # that are kept for tasks with a `setup`
_MOST_IMAGE_BYTES = 64 << 20


class _Base(NamedTuple):
    image: SqliteImage
    enforces_keys: bool  # the pragma belongs to a connection, so each episode's must be told what the setup chose


class SqlWorld(FunctionWorld):
    """Tools over SQLite. `setup` is SQL text, or the path of a file of it.

    A tool's first argument is a `sqlite3.Connection` with `sqlite3.Row` rows. Each call is one transaction.
    """

    _state_is_a_connection = True

    def __init__(self, name: str, setup: str | PathLike[str]) -> None:
        super().__init__(name, isolated=None)
        self._file: Path | None = None
        if isinstance(setup, PathLike):
            self._file = Path(setup)
        elif names_sql_file(setup):
            beside_caller = Path(inspect.stack(0)[1].filename).parent / setup
            self._file = beside_caller if beside_caller.exists() else Path(setup)
        self.setup: str = read_text(self._file) if self._file else str(setup)
        self._images: dict[str, SqliteImage] = {}  # by task setup, the least recently used first
        self._cache = EffectCache(name)

    def open(self, task: Task) -> "aclosing[SqlSession]":
        image = self._image(task.setup)
        cache = self._cache if image.in_memory else None
        return aclosing(SqlSession(self.name, self._functions, image, self._base.enforces_keys, cache))

    def self_contained(self, task: Task) -> bool:
        return not self.wraps

    def check_setup(self, task: Task) -> None:
        if not isinstance(task.setup, str | None):
            raise InputError(f"`setup` must be SQL text or a .sql file, since world {self.name!r} is a SqlWorld")
        with self._starting_state(task.setup):
            pass

    def sql_problem(self, task: Task, query: str) -> str | None:
        """Why SQLite can't compile a query against the task's starting state. Nothing is run."""
        with self._starting_state(task.setup) as db:
            try:
                db.execute(f"EXPLAIN {query}").close()
            except sqlite3.Error as error:
                return str(error)
        return None

    def unchanged_problem(self, task: Task, allowed: Mapping[str, str]) -> None:
        return None

    @cached_property
    def _base(self) -> _Base:
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as db:
            db.execute("PRAGMA user_version = 0")  # an untouched database has no pages to serialize
            _run_setup(db, self.setup, f"the setup of world {self.name!r}", self._file)
            return _Base(SqliteImage(db.serialize()), bool(db.execute("PRAGMA foreign_keys").fetchone()[0]))

    @contextmanager
    def _starting_state(self, task_setup: str | None) -> Iterator[sqlite3.Connection]:
        """For checking a task at load. The database isn't copied for it, if its setup can be undone."""
        if _CANT_BE_UNDONE.search(task_setup or ""):
            with closing(_connect(self._image(task_setup), self._base.enforces_keys)) as db:
                yield db
            return
        db = self._scratch
        db.execute("BEGIN")
        try:
            _run_statements(db, task_setup or "", "the task's setup", None)
            yield db
        finally:
            sqlite3.Connection.rollback(db)

    @cached_property
    def _scratch(self) -> "_ToolConnection":
        return _connect(self._base.image, self._base.enforces_keys)

    def _image(self, task_setup: str | None) -> SqliteImage:
        if not task_setup:
            return self._base.image
        image = self._images.pop(task_setup, None)
        if image is None:
            with closing(_connect(self._base.image, self._base.enforces_keys)) as db:
                _run_setup(db, task_setup, "the task's setup", None)
                image = SqliteImage(db.serialize())
            self._make_room(image.size)
        self._images[task_setup] = image
        return image

    def _make_room(self, size: int) -> None:
        images = self._images
        while images and (
            len(images) >= _MOST_IMAGES or size + sum(each.size for each in images.values()) > _MOST_IMAGE_BYTES
        ):
            del images[next(iter(images))]


class _ToolConnection(sqlite3.Connection):
    """Ignores a tool's own commits, so that one which raises afterwards still changes nothing."""

    blobs_opened = 0  # what is written through one isn't counted in `total_changes`

    def commit(self) -> None:
        pass

    def blobopen(self, *args: Any, **options: Any) -> sqlite3.Blob:
        self.blobs_opened += 1
        return super().blobopen(*args, **options)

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
    """One episode's copy of the database.

    A small one is in memory, and its changed pages are found by comparing it with `_seen`. A large one is a file with
    a write-ahead log that is never emptied, which lists them. Unless it is tiny, neither is done until `_counters`
    have moved. Effects wait in `_unreported` until they are asked for. While an async tool is in mid-transaction,
    `_busy` is set and other calls wait.
    """

    def __init__(
        self,
        name: str,
        functions: Mapping[str, Callable[..., Any]],
        image: SqliteImage,
        enforces_keys: bool,
        cache: EffectCache | None = None,
    ) -> None:
        self._name = name
        self._functions = functions
        self._image = image
        self._enforces_keys = enforces_keys
        self._busy: asyncio.Event | None = None
        self._log: _Log | None = None
        self.state: _ToolConnection
        if image.in_memory:
            self.state = _connect(image, enforces_keys)
        else:
            self.state, self._log = _connect_to_copy(image, enforces_keys)
        self._cursor = self.state.cursor()
        self._cursor.row_factory = None
        self._cache = cache
        self._seen = image.whole() if image.in_memory else b""
        self._counters: tuple[int, ...] = (0, 0, image.schema_version)
        self._unreported: list[Effect] = []

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        while self._busy is not None:
            await self._busy.wait()
        db = self.state
        changes = db.total_changes
        self.wrote = False
        self._cursor.execute("BEGIN")
        try:
            result = self._functions[tool](db, **bound)
            if type(result) is CoroutineType:
                result = await self._alone(result)
            if hasattr(result, "__next__"):  # a cursor or generator must be read inside its transaction
                result = list(result)
            if db.in_transaction:
                self._cursor.execute("COMMIT")
        except BaseException:
            sqlite3.Connection.rollback(db)
            raise
        self.wrote = db.total_changes != changes
        return result

    async def _alone(self, call: Any) -> Any:
        busy = asyncio.Event()
        self._busy = busy
        try:
            return await call
        finally:
            self._busy = None
            busy.set()

    async def changes(self) -> list[Effect]:
        effects = self._look()
        if self._unreported:
            effects = self._unreported + effects
            self._unreported = []
        return effects

    def has_table(self, name: str) -> bool:
        return self._changes.has_table(name)

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        self._unreported += self._look()
        return self._changes.tables_changed(self.state, allowed)

    async def snapshot(self) -> object:
        tables = [table for (table,) in select(self.state, _TABLES)]
        return {table: dict(Counter(select(self.state, f"SELECT * FROM {quoted(table)}"))) for table in tables}

    def fork(self) -> "SqlSession":
        return SqlSession(self._name, self._functions, SqliteImage(self.state.serialize()), self._enforces_keys)

    async def aclose(self) -> None:
        self.state.close()
        if self._log is not None:
            self._log.file.close()
            # A closed session may linger until the next garbage collection, and its image's file shouldn't.
            for name in ("_image", "_changes"):
                vars(self).pop(name, None)

    @cached_property
    def _changes(self) -> SqliteChanges:
        """Not until it is needed, since it reads the whole schema, and most copies are thrown away unexamined."""
        return SqliteChanges(self._name, self._image) if self._cache is None else self._cache.start(self._image)

    def _look(self) -> list[Effect]:
        db = self.state
        if db.in_transaction:  # nothing has changed until it is committed
            return []
        if self._image.size > _QUICKER_TO_COMPARE and not self._counters_moved():
            return []
        if self._log is not None:
            return self._changes.effects(self._log.reader.committed(self._log.file.fileno()), db)
        now = db.serialize()
        if now == self._seen:
            return []
        pages = sqlite_pages.differing(self._seen, now, self._image.page_size)
        self._seen = now
        if self._cache is None:
            return self._changes.effects(pages, db)
        effects, self._changes = self._cache.follow(self._changes, pages, db)
        return effects

    def _counters_moved(self) -> bool:
        before = self._counters
        [(schema,)] = self._cursor.execute("PRAGMA schema_version").fetchall()
        self._counters = (self.state.total_changes, self.state.blobs_opened, schema)
        return self._counters != before


class _Log(NamedTuple):
    file: BinaryIO
    reader: sqlite_pages.LogReader


def names_sql_file(text: str) -> bool:
    return text.lower().endswith(".sql") and "\n" not in text


def _open(where: str | Path, enforces_keys: bool) -> _ToolConnection:
    db = sqlite3.connect(where, isolation_level=None, check_same_thread=False, factory=_ToolConnection)
    db.row_factory = sqlite3.Row
    with_affirms(db)
    if enforces_keys:
        db.execute("PRAGMA foreign_keys = ON")
    return db


def _connect(image: SqliteImage, enforces_keys: bool) -> _ToolConnection:
    db = _open(":memory:", enforces_keys)
    db.deserialize(image.whole())
    db.execute("PRAGMA main.locking_mode = EXCLUSIVE").fetchall()  # no transaction has to look for another's writes
    return db


def _connect_to_copy(image: SqliteImage, enforces_keys: bool) -> tuple[_ToolConnection, _Log]:
    """The files lose their names as soon as they are open, so they go when the process does."""
    with tempfile.TemporaryDirectory(prefix="seatrial-") as folder:
        path = Path(folder, "db")
        image.save(path)
        with path.open("r+b") as file:
            file.seek(sqlite_pages.JOURNAL_MODE.start)
            file.write(sqlite_pages.WRITE_AHEAD_LOG)
        db = _open(path, enforces_keys)
        for pragma in ("locking_mode = EXCLUSIVE", "synchronous = OFF", "wal_autocheckpoint = 0", "schema_version"):
            db.execute(f"PRAGMA {pragma}").fetchall()
        return db, _Log(Path(folder, "db-wal").open("rb"), sqlite_pages.LogReader(image.page_size))


def _statements(script: str) -> Iterator[tuple[int, str]]:
    """Each statement, with the line where it starts."""
    line = 1
    pending = ""
    for piece in script.split(";"):
        pending += piece + ";"
        if sqlite3.complete_statement(pending):
            yield line + pending[: len(pending) - len(pending.lstrip())].count("\n"), pending
            line += pending.count("\n")
            pending = ""
    if pending:
        yield line, pending[:-1]


def _run_setup(db: sqlite3.Connection, script: str, whose: str, file: Path | None) -> None:
    _run_statements(db, script, whose, file)
    sqlite3.Connection.commit(db)


def _run_statements(db: sqlite3.Connection, script: str, whose: str, file: Path | None) -> None:
    for line, statement in _statements(script):
        try:
            db.execute(statement)
        except sqlite3.Error as error:
            if file is not None:
                raise InputError(f"{whose} fails: {error}", file, line) from None
            raise InputError(f"{whose} fails at its line {line}: {error}") from None
