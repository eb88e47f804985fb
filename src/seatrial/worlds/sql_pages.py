"""Tells from a database's bytes which tables can't have changed, which is far quicker than reading their rows."""

import sqlite3
from contextlib import closing
from functools import lru_cache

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
