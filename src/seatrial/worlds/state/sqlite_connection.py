"""A SQLite connection that a world's `state` returns, as a state. It is only ever read."""

import sqlite3
from collections.abc import Mapping

from seatrial.core.trace import Effect
from seatrial.worlds.state.sqlite_changes import SqliteChanges
from seatrial.worlds.state.sqlite_file import MOST_BYTES
from seatrial.worlds.state.sqlite_image import SqliteImage


class ConnectionChanges:
    """Reads through the connection itself, so it sees what checks see, with writes that aren't committed yet.

    `_image` is the database as last seen. It is read again, whole, only when `_version` has moved.
    """

    def __init__(self, source: str, db: sqlite3.Connection) -> None:
        """Raises sqlite3.Error if the database is empty, too large or can't be read."""
        self._version = _version_of(db)
        self._image = _image_of(db)
        self._changes = SqliteChanges(source, self._image)
        self.history: list[Effect] = []

    def effects(self, db: sqlite3.Connection) -> list[Effect]:
        version = _version_of(db)
        if version == self._version:
            return []
        self._image = _image_of(db)
        self._version = version
        effects = self._changes.compare_whole(self._image)
        self.history += effects
        return effects

    def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        return self._changes.tables_changed(self._image.db, allowed)

    def left_over(self, effects: list[Effect]) -> list[Effect]:
        return self._changes.left_over(effects)


def _version_of(db: sqlite3.Connection) -> tuple[object, ...]:
    """It moves with this connection's writes and rollbacks, and with any other's commits."""
    return db.total_changes, db.in_transaction, _pragma(db, "data_version"), _pragma(db, "schema_version")


def _image_of(db: sqlite3.Connection) -> SqliteImage:
    if _pragma(db, "page_count") * _pragma(db, "page_size") > MOST_BYTES:
        raise sqlite3.DataError("the database is too large to copy")
    return SqliteImage(db.serialize())


def _pragma(db: sqlite3.Connection, name: str) -> int:
    cursor = db.cursor()
    cursor.row_factory = None  # the owner may have set one
    return int(cursor.execute(f"PRAGMA {name}").fetchall()[0][0])
