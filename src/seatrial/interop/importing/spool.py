"""Gathers what belongs together from a file in any order, without holding the file in memory."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Generic, Self, TypeVar

from seatrial.core.errors import ServiceError

T = TypeVar("T")

_GROUPS = """
SELECT items.key, item FROM (SELECT key, min(rowid) AS first FROM items GROUP BY key ORDER BY first) AS groups
CROSS JOIN items ON items.key = groups.key ORDER BY first, items.rowid
"""


class Spool(Generic[T]):
    """Items by key, in a private file that is gone once it is closed. Add every item before asking for the groups."""

    def __enter__(self) -> Self:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE items (key TEXT, item BLOB)")
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._db.close()
        if isinstance(error, sqlite3.Error):
            raise ServiceError(f"can't use a temporary file: {error}. Is the disk full?") from None

    def add(self, key: str, item: T) -> None:
        self._db.execute("INSERT INTO items VALUES (?, ?)", (ascii(key), pickle.dumps(item)))

    def groups(self) -> Iterator[list[T]]:
        """The items of each key, in the order that the keys first came."""
        self._db.execute("CREATE INDEX by_key ON items (key)")
        for _, group in groupby(self._db.execute(_GROUPS), key=lambda row: row[0]):
            yield [pickle.loads(item) for _, item in group]


def gathered(items: Iterable[tuple[str, T]]) -> Iterator[list[T]]:
    with Spool[T]() as spool:
        for key, item in items:
            spool.add(key, item)
        yield from spool.groups()
