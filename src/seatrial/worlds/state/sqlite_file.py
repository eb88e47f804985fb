"""A SQLite file that someone else writes, as a state. It is only ever read."""

import mmap
import os
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from seatrial.core.database import QueryResult, query
from seatrial.core.errors import WorldError
from seatrial.core.trace import Effect
from seatrial.core.world import StateReader
from seatrial.worlds.state import sqlite_pages
from seatrial.worlds.state.sqlite_changes import SqliteChanges
from seatrial.worlds.state.sqlite_image import SqliteImage, open_frozen
from seatrial.worlds.state.sqlite_pages import LogReader, Pages

MOST_BYTES = 512 << 20
_SUFFIXES = (".db", ".sqlite", ".sqlite3", ".db3")
_BUSY_S = 10.0


def is_sqlite(path: Path) -> bool:
    """SQLite is asked, since closing a file drops the locks that any connection of this process holds on it."""
    if path.is_dir() or path.suffix in _SUFFIXES:
        return not path.is_dir()
    with suppress(OSError, sqlite3.Error), closing(_connect(path)) as db:
        db.execute("PRAGMA schema_version")
        return path.stat().st_size > 0
    return False


class SqliteFileState(StateReader):
    """Keeps a private copy of the file as last seen, and brings it up to date page by page.

    Rows are read from that copy, so they always fit its pages, whatever is being written meanwhile. A write-ahead log
    lists the changed pages. Without one, or once it has been restarted, they are found by comparing the whole file.
    Neither is done until `_version` moves. `_live` is None while there is no file.
    """

    def __init__(self, name: str, path: Path) -> None:
        self._name = name
        self._path = path.resolve()  # the log is beside the file, not beside a link to it
        self._live: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._version: object = None
        self._exists = False
        self._folder = tempfile.TemporaryDirectory(prefix="seatrial-state-")
        self._copy = Path(self._folder.name, "db")

    @property
    def has_sql(self) -> bool:
        return True

    async def begin(self) -> None:
        self._changes = SqliteChanges(self._name, self._start_again())

    async def changes(self) -> list[Effect] | None:
        if _inode(self._path) != self._inode:
            return self._changes.compare_whole(self._start_again())
        if self._live is None:
            return [] if self._exists else None
        version = _version(self._live)
        if version == self._version:
            return []
        self._version = version
        pages = self._logged_pages()
        if pages is None:
            data = self._read_whole()
            if sqlite_pages.page_size(data) != self._page_size:
                return self._changes.compare_whole(self._start_again())
            with self._copy.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as seen:
                pages = sqlite_pages.differing(seen, data, self._page_size)
        with self._copy.open("r+b") as copy:
            for number, page in pages.items():
                os.pwrite(copy.fileno(), page, (number - 1) * self._page_size)
        with closing(open_frozen(self._copy)) as db:
            return self._changes.effects(pages, db)

    async def query(self, sql: str, source: str | None = None) -> QueryResult:
        if not self._path.exists():
            raise WorldError(f"there is no file {self._path}")
        with closing(_connect(self._path)) as db:
            return await query(db, sql)

    def has_table(self, name: str) -> bool:
        return self._changes.has_table(name)

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        with closing(open_frozen(self._copy)) as db:
            return self._changes.tables_changed(db, allowed)

    async def left_over(self, effects: list[Effect]) -> list[Effect]:
        return self._changes.left_over(effects)

    async def aclose(self) -> None:
        if self._live is not None:
            self._live.close()
        self._folder.cleanup()

    def _start_again(self) -> SqliteImage:
        """For a file that is new, gone, or put in the place of another."""
        if self._live is not None:
            self._live.close()
        self._inode = _inode(self._path)
        self._live = None if self._inode is None else _connect(self._path)
        self._exists |= self._live is not None
        self._log: LogReader | None = None
        self._version = self._live and _version(self._live)
        image = SqliteImage(self._read_whole())
        self._page_size = image.page_size
        image.save(self._copy)
        return image

    def _read_whole(self) -> bytes:
        """The log is read first: a commit that comes between the two is then read twice, which does no harm."""
        if self._live is None or not self._live.execute("PRAGMA page_count").fetchone()[0]:
            return _empty_database()
        if self._path.stat().st_size > MOST_BYTES:
            raise WorldError(
                f"it is larger than {MOST_BYTES >> 20} MB, and is copied for each episode. Use a smaller database, or "
                "a {command} that prints the rows that matter"
            )
        self._log = LogReader(self._live.execute("PRAGMA page_size").fetchone()[0])
        with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("rb") as file:
            self._log.committed(file.fileno())
        return self._live.serialize()

    def _logged_pages(self) -> Pages | None:
        with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("rb") as file:
            if self._log is not None and not self._log.restarted(file.fileno()):
                pages = self._log.committed(file.fileno())
                return None if self._log.restarted(file.fileno()) else pages
        return None


def _connect(path: Path) -> sqlite3.Connection:
    """A connection that was opened read-only couldn't remove the log's files when it is the last to close."""
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", _BUSY_S, uri=True, check_same_thread=False)
    db.execute("PRAGMA query_only = ON")
    return db


def _version(db: sqlite3.Connection) -> object:
    return db.execute("PRAGMA data_version").fetchall()


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _empty_database() -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA user_version = 0")  # an untouched database has no pages to serialize
        return db.serialize()
