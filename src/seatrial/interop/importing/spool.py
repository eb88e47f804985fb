"""Gathers what belongs together from a file in any order, without holding the file in memory."""

import pickle
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import TypeVar

from seatrial.core.errors import ServiceError

T = TypeVar("T")

_GROUPS = """
SELECT items.key, item FROM (SELECT key, min(rowid) AS first FROM items GROUP BY key ORDER BY first) AS groups
CROSS JOIN items ON items.key = groups.key ORDER BY first, items.rowid
"""


def gathered(items: Iterable[tuple[str, T]]) -> Iterator[list[T]]:
    """The items of each key, in the order that the keys first came."""
    rows = ((ascii(key), pickle.dumps(item)) for key, item in items)
    try:
        with closing(sqlite3.connect("")) as db:  # a private file, which is gone once it is closed
            db.execute("CREATE TABLE items (key TEXT, item BLOB)")
            db.executemany("INSERT INTO items VALUES (?, ?)", rows)
            db.execute("CREATE INDEX by_key ON items (key)")
            for _, group in groupby(db.execute(_GROUPS), key=lambda row: row[0]):
                yield [pickle.loads(item) for _, item in group]
    except sqlite3.Error as error:
        raise ServiceError(f"can't use a temporary file: {error}. Is the disk full?") from None
