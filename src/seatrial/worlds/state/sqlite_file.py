"""A SQLite file that someone else writes, as a state. It is only ever read."""

import mmap
import os
import sqlite3
import tempfile
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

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
_BLOCK = 1 << 16  # a whole number of pages of any size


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
        self._file: int | None = None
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
        version = _pragma(self._live, "data_version")
        if version == self._version:
            return []
        self._version = version
        if _pragma(self._live, "page_size") != self._page_size:
            return self._changes.compare_whole(self._start_again())
        pages = (
            self._logged_pages() if _pragma(self._live, "journal_mode") == "wal" else self._compared_pages(self._live)
        )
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
        self._close()
        self._folder.cleanup()

    def _start_again(self) -> SqliteImage:
        """For a file that is new, gone, or put in the place of another."""
        self._close()
        self._inode = _inode(self._path)
        self._live = None if self._inode is None else _connect(self._path)
        self._exists |= self._live is not None
        self._log: LogReader | None = None
        self._version = self._live and _pragma(self._live, "data_version")
        image = SqliteImage(self._read_whole())
        self._page_size = image.page_size
        image.save(self._copy)
        return image

    def _read_whole(self) -> bytes:
        """The log is read first: a commit that comes between the two is then read twice, which does no harm."""
        if self._live is None or not _pragma(self._live, "page_count"):
            return _empty_database()
        if self._path.stat().st_size > MOST_BYTES:
            raise WorldError(
                f"it is larger than {MOST_BYTES >> 20} MB, and is copied for each episode. Use a smaller database, or "
                "a {command} that prints the rows that matter"
            )
        self._log = LogReader(_pragma(self._live, "page_size"))
        with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("rb") as file:
            self._log.committed(file.fileno())
        return self._live.serialize()

    def _logged_pages(self) -> Pages:
        with suppress(FileNotFoundError), Path(f"{self._path}-wal").open("rb") as file:
            if self._log is not None and not self._log.restarted(file.fileno()):
                pages = self._log.committed(file.fileno())
                if not self._log.restarted(file.fileno()):
                    return pages
        with self._copy.open("rb") as copy, mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) as seen:
            return sqlite_pages.differing(seen, self._read_whole(), self._page_size)

    def _compared_pages(self, live: sqlite3.Connection) -> Pages:
        """The file stays open for the episode, since closing it would drop any lock that this process holds on it."""
        if self._file is None:
            self._file = os.open(self._path, os.O_RDONLY)
        pages: Pages = {}
        live.execute("BEGIN")
        try:
            size = _pragma(live, "page_count") * self._page_size  # and takes the lock that keeps writers out
            with self._copy.open("rb", buffering=0) as copy:
                for start in range(0, size, _BLOCK):
                    old = copy.read(_BLOCK)
                    new = os.pread(self._file, _BLOCK, start)
                    if old != new:
                        found = sqlite_pages.differing(old, new, self._page_size)
                        pages |= {start // self._page_size + number: page for number, page in found.items()}
        finally:
            live.rollback()
        return pages

    def _close(self) -> None:
        if self._live is not None:
            self._live.close()
        if self._file is not None:
            os.close(self._file)
            self._file = None


def _connect(path: Path) -> sqlite3.Connection:
    """A connection that was opened read-only couldn't remove the log's files when it is the last to close."""
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", _BUSY_S, uri=True, check_same_thread=False)
    db.execute("PRAGMA query_only = ON")
    return db


def _pragma(db: sqlite3.Connection, name: str) -> Any:
    return db.execute(f"PRAGMA {name}").fetchall()[0][0]


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _empty_database() -> bytes:
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("PRAGMA user_version = 0")  # an untouched database has no pages to serialize
        return db.serialize()
