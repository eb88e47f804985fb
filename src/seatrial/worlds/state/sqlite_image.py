"""A SQLite database, frozen at one moment."""

import os
import shutil
import sqlite3
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from seatrial.worlds.negation import with_affirms
from seatrial.worlds.state import sqlite_pages

Row = tuple[Any, ...]
Shape = dict[int, list[int]]  # a tree's interior pages, each with its children

EVERY_ROW = "1"  # as a condition
LARGEST_IN_MEMORY = 2 << 20  # bytes
_MOST_CACHED_PAGES = 256
_SCHEMA = "SELECT type, name, rootpage, sql FROM sqlite_master WHERE name NOT LIKE 'sqlite~_%' ESCAPE '~'"
_SEARCH_INDEXES = ("data", "idx", "docsize", "config", "segments", "segdir", "stat", "node", "parent")


@dataclass(frozen=True, eq=False)
class SqliteTable:
    """Its rows are read with the rowid first, or a null where it has none."""

    name: str
    root: int
    columns: Sequence[str]
    key: Sequence[int]  # places in a row: of its primary key, or else of a unique index
    select_all: str
    select: str  # those of one leaf
    rowid: str | None  # a name for it that no column has taken

    def among(self, rowids: Iterable[int]) -> str:
        """A condition that these rows meet. A WITHOUT ROWID table is read whole."""
        return f"{self.rowid} IN ({','.join(map(str, rowids))})" if self.rowid else EVERY_ROW

    def rows(self, db: sqlite3.Connection, leaf: bytes) -> frozenset[Row]:
        """Those on one leaf. A WITHOUT ROWID table is read whole."""
        return frozenset(select(db, self.select, sqlite_pages.rowid_range(leaf) if self.rowid else ()))

    def find(self, db: sqlite3.Connection, key: str, fields: Mapping[str, Any]) -> frozenset[Row]:
        """The rows that may be the record with this key and these fields."""
        if not self.key:
            return frozenset(select(db, self.select, (key, key)))
        known = {name: fields.get(name) for name in (self.columns[place - 1] for place in self.key)}
        known = {name: value for name, value in known.items() if not isinstance(value, dict)}  # not a digest
        condition = " AND ".join(f"{quoted(name)} IS ?" for name in known) or "1"
        return frozenset(select(db, f"{self.select_all} WHERE {condition}", list(known.values())))

    def record(self, row: Row) -> str:
        values = [row[place] for place in self.key]
        if not values or None in values:
            values = [row[0]]
        return f"{self.name}/" + ",".join([each.hex() if type(each) is bytes else str(each) for each in values])


class SqliteImage:
    """Never changes, so episodes share it and all that is worked out from it.

    A large one is kept in a temporary file that has no name, so it costs little memory and nothing outlives a kill.
    """

    def __init__(self, data: bytes) -> None:
        self.size = len(data)
        self.page_size = sqlite_pages.page_size(data)
        self.in_memory = self.size <= LARGEST_IN_MEMORY
        self._rows: dict[int, frozenset[Row]] = {}
        if self.in_memory:
            mode = sqlite_pages.JOURNAL_MODE  # a database in memory can't have a log
            self._data = data[: mode.start] + sqlite_pages.ROLLBACK_JOURNAL + data[mode.stop :]
            return
        with tempfile.NamedTemporaryFile(prefix="seatrial-") as file:
            file.write(data)
            file.flush()
            self.db = open_frozen(Path(file.name))
            self.db.execute("PRAGMA cache_size = 64")  # pages; there may be an image for each episode in flight
            self._file = Path(file.name).open("rb")  # noqa: SIM115 - it lasts as long as the image
        weakref.finalize(self, self._file.close)
        weakref.finalize(self, self.db.close)

    @cached_property
    def db(self) -> sqlite3.Connection:
        db = with_affirms(sqlite3.connect(":memory:", check_same_thread=False))
        db.deserialize(self._data)
        weakref.finalize(self, db.close)
        return db

    def save(self, path: Path) -> None:
        with path.open("wb") as copy:
            if self.in_memory:
                copy.write(self._data)
            else:
                self._file.seek(0)
                shutil.copyfileobj(self._file, copy, 1 << 20)

    def page(self, number: int) -> bytes:
        return self._read((number - 1) * self.page_size, self.page_size)

    def whole(self) -> bytes:
        return self._read(0, self.size)

    def _read(self, start: int, size: int) -> bytes:
        return self._data[start : start + size] if self.in_memory else os.pread(self._file.fileno(), size, start)

    def rows(self, table: SqliteTable, leaf: int) -> frozenset[Row]:
        rows = self._rows.get(leaf)
        if rows is None:
            if len(self._rows) >= _MOST_CACHED_PAGES:
                self._rows.clear()
            rows = table.rows(self.db, self.page(leaf))
            self._rows[leaf] = rows
        return rows

    @cached_property
    def schema_version(self) -> int:
        return int.from_bytes(self.page(1)[sqlite_pages.SCHEMA_COOKIE], signed=True)

    @cached_property
    def schema(self) -> list[Row]:
        return select(self.db, _SCHEMA)

    @cached_property
    def tables(self) -> list[SqliteTable]:
        """Those that hold records. A virtual table has no pages, and its index is noise."""
        roots = {name: root for kind, name, root, _ in self.schema if kind == "table"}
        noise = {f"{name}_{suffix}" for name, root in roots.items() if not root for suffix in _SEARCH_INDEXES}
        return [self._table(name, root) for name, root in roots.items() if root and name not in noise]

    @cached_property
    def shapes(self) -> dict[SqliteTable, Shape]:
        return {table: shape_of(table.root, self.page, {}) for table in self.tables}

    @cached_property
    def owners(self) -> dict[int, SqliteTable]:
        owners = {table.root: table for table in self.tables}
        for table, shape in self.shapes.items():
            for below in shape.values():
                owners.update(dict.fromkeys(below, table))
        return owners

    @cached_property
    def spills(self) -> dict[int, int] | None:
        """For each page that holds the rest of a long row, the page where the row starts. None if SQLite can't say."""
        try:
            listed = self.db.execute("SELECT pageno, pagetype = 'overflow' FROM dbstat('main')")
        except sqlite3.OperationalError:
            return None
        spills = {}
        start = 0
        for number, is_overflow in listed:
            if is_overflow:
                spills[number] = start
            else:
                start = number
        return spills

    def _table(self, name: str, root: int) -> SqliteTable:
        described = select(self.db, "SELECT name, pk FROM pragma_table_xinfo(?)", (name,))
        columns = [column for column, _ in described]
        key = [column for column, rank in sorted(described, key=lambda each: each[1]) if rank]
        places = [columns.index(column) + 1 for column in key or self._unique_columns(name)]
        if self.page(root)[0] in (2, 10):  # it is stored as an index is
            query = f"SELECT NULL, * FROM {quoted(name)}"
            return SqliteTable(name, root, columns, places, query, query, rowid=None)
        taken = {column.lower() for column in columns}
        rowid = next(alias for alias in ("_rowid_", "rowid", "oid") if alias not in taken)
        query = f"SELECT {rowid}, * FROM {quoted(name)}"
        return SqliteTable(name, root, columns, places, query, f"{query} WHERE {rowid} BETWEEN ? AND ?", rowid)

    def _unique_columns(self, table: str) -> list[str]:
        """INSERT OR REPLACE gives a row a new rowid, so that makes a poor key where there is another."""
        for (index,) in select(self.db, 'SELECT name FROM pragma_index_list(?) WHERE "unique" > partial', (table,)):
            columns = [column for (column,) in select(self.db, "SELECT name FROM pragma_index_info(?)", (index,))]
            if None not in columns:
                return columns
        return []


def shape_of(root: int, page: Callable[[int], bytes], known: Shape) -> Shape:
    """Reads no leaves but one, and none of the interior pages in `known`."""
    shape: Shape = {}
    level = [root] if sqlite_pages.is_interior(page(root)) else []
    while level:
        for number in level:
            shape[number] = known.get(number) or sqlite_pages.children(page(number))
        if not sqlite_pages.is_interior(page(shape[level[0]][0])):  # every leaf is at the same depth
            break
        level = [child for number in level for child in shape[number]]
    return shape


def open_frozen(path: Path) -> sqlite3.Connection:
    return with_affirms(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False))


def select(db: sqlite3.Connection, sql: str, values: Sequence[Any] = ()) -> list[Row]:
    """Plain tuples, whatever the connection's owner has asked it for. Text that isn't UTF-8 is escaped."""
    cursor = db.cursor()
    cursor.row_factory = None
    theirs = db.text_factory
    try:
        db.text_factory = str
        return cursor.execute(sql, values).fetchall()
    except sqlite3.OperationalError as error:
        if "decode" not in str(error):
            raise
        db.text_factory = lambda text: text.decode(errors="backslashreplace")
        return cursor.execute(sql, values).fetchall()
    finally:
        db.text_factory = theirs


def tables_differing(
    start: SqliteImage, db: sqlite3.Connection, allowed: Mapping[str, str], suspects: Mapping[str, str] | None
) -> list[str]:
    """Leaves out rows that meet their table's condition in `allowed`.

    Only rows that meet one in `suspects` can differ, under the same schema. If it is None, any can, and the schema too.
    """
    before = {name for kind, name, *_ in start.schema if kind == "table"}
    now = {name for kind, name, *_ in select(db, _SCHEMA) if kind == "table"} if suspects is None else before
    for table in allowed.keys() - before:
        raise sqlite3.OperationalError(f"no such table: {table}")
    changed = before ^ now
    for table in before & now:
        among = EVERY_ROW if suspects is None else suspects.get(table)
        not_allowed = f"({allowed.get(table, 0)}) IS NOT TRUE"
        if among is None:
            if table in allowed:  # a wrong condition must always fail
                select(db, f"SELECT * FROM {quoted(table)} WHERE {not_allowed} LIMIT 0")
            continue
        rows = f"SELECT * FROM {quoted(table)} WHERE {among}"
        strays = _rows_differing(start.db, db, f"{rows} AND {not_allowed}")
        # A condition that reads another table can come to hold for a row that nobody touched.
        if strays and (table not in allowed or strays & _rows_differing(start.db, db, rows)):
            changed.add(table)
    return sorted(changed)


def _rows_differing(one: sqlite3.Connection, other: sqlite3.Connection, query: str) -> set[Row]:
    counts = Counter(select(one, query))
    counts.subtract(select(other, query))
    return {row for row, surplus in counts.items() if surplus}


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
