"""From the pages that a write changed to the records that it changed.

Nothing is added to the database. So its owner's counters, triggers and schema are as they would be without Seatrial,
and cascades, replaced rows and rollbacks need no cases of their own.
"""

import sqlite3
from collections.abc import Iterable, Mapping
from typing import Any

from seatrial.core.effects import between, collection_of, key_of, storable
from seatrial.core.trace import Effect
from seatrial.worlds.state import sqlite_pages
from seatrial.worlds.state.sqlite_image import EVERY_ROW, Row, SqliteImage, SqliteTable, shape_of, tables_differing
from seatrial.worlds.state.sqlite_pages import Pages

Records = dict[str, dict[str, Any]]


class SqliteChanges:
    """Follows one database from a starting image.

    The database as last seen is `_image` with `_pages` laid over it. `_owners` and `_shapes` describe its tables'
    trees, and are shared with the image and with copies until a tree changes shape. A leaf's rows as last seen are in
    `_rows` if it has ever changed, and otherwise in the image. A WITHOUT ROWID table counts as one leaf, its root. A
    change of schema makes a new `_image`.
    """

    def __init__(self, source: str, start: SqliteImage) -> None:
        self._source = source
        self._start = start
        # The rowids of the rows that have ever changed. None once the schema has.
        self._touched: dict[SqliteTable, set[int]] | None = {}
        self._begin(start)

    def _begin(self, image: SqliteImage) -> None:
        self._image = image
        self._owners = image.owners
        self._shapes = image.shapes
        self._shares_trees = True
        self._pages: Pages = {}
        self._rows: dict[int, frozenset[Row]] = {}

    def copy(self) -> "SqliteChanges":
        """One that can move on and leave this one as it is. This one must then not move on."""
        other = SqliteChanges(self._source, self._start)
        vars(other).update(vars(self))
        other._shares_trees = True
        other._pages = dict(self._pages)
        other._rows = dict(self._rows)
        if self._touched is not None:
            other._touched = {table: set(rowids) for table, rowids in self._touched.items()}
        return other

    @property
    def has_first_schema(self) -> bool:
        return self._touched is not None

    def effects(self, pages: Pages, db: sqlite3.Connection) -> list[Effect]:
        """`pages` holds all that changed since the last call, and `db` reads the database as it is with them."""
        cookie = sqlite_pages.SCHEMA_COOKIE
        if 1 in pages and pages[1][cookie] != self._image.page(1)[cookie]:
            return self.compare_whole(SqliteImage(db.serialize()))
        suspects = self._suspects(pages)
        before = {table: self._seen_rows(table, numbers) for table, numbers in suspects.items()}
        reshaped = [table for table, numbers in suspects.items() if self._may_be_reshaped(table, numbers, pages)]
        self._pages |= pages
        if reshaped:
            self._reshape(reshaped, pages, suspects, before)
        effects = []
        for table, numbers in suspects.items():
            after = _together([self._read_rows(table, leaf, db) for leaf in self._leaves(table, numbers)])
            gone = before[table] - after
            come = after - before[table]
            effects += between(self._source, _records(table, gone), _records(table, come))
            if (gone or come) and self._touched is not None:
                self._touched.setdefault(table, set()).update([row[0] for row in gone | come])
        return effects

    def compare_whole(self, image: SqliteImage) -> list[Effect]:
        """For when the pages say nothing, since the schema or the file is another. It reads every row."""
        before = self._everything()
        self._begin(image)
        self._touched = None
        effects = between(self._source, before, self._everything())
        return [effect for effect in effects if not _only_gained_empty_columns(effect)]

    def tables_changed(self, db: sqlite3.Connection, allowed: Mapping[str, str]) -> list[str]:
        if self._touched is None or db.in_transaction:
            return tables_differing(self._start, db, allowed, None)
        suspects = {table.name: table.among(rowids) for table, rowids in self._touched.items()}
        if suspects:  # a virtual table keeps its rows in tables that are named after it
            suspects |= {name: EVERY_ROW for kind, name, root, _ in self._start.schema if kind == "table" and not root}
        return tables_differing(self._start, db, allowed, suspects)

    def has_table(self, name: str) -> bool:
        return any(kind == "table" and each == name for kind, each, *_ in self._start.schema)

    def left_over(self, effects: list[Effect]) -> list[Effect]:
        tables = {table.name: table for table in self._start.tables}
        found = []
        for effect in effects:
            table = tables.get(collection_of(effect))
            rows = table.find(self._start.db, key_of(effect), effect.after) if table else None
            if table and rows and _records(table, rows).get(effect.record) == effect.after:
                found.append(effect)
        return found

    def _page(self, number: int) -> bytes:
        return self._pages.get(number) or self._image.page(number)

    def _suspects(self, pages: Pages) -> dict[SqliteTable, set[int]]:
        """Each table's pages whose rows may have changed."""
        numbers = sorted(pages)
        strays = [number for number in numbers if number not in self._owners and self._may_hold_a_spill(number)]
        if strays:
            numbers += self._pages_spilling_into(strays)
        suspects: dict[SqliteTable, set[int]] = {}
        for number in numbers:
            if table := self._owners.get(number):
                suspects.setdefault(table, set()).add(number)
        return suspects

    def _may_hold_a_spill(self, number: int) -> bool:
        """The end of a long row is on pages of its own, which SQLite can rewrite without touching the row's leaf."""
        if number == 1 or self._page(number)[:1] != b"\0":
            return False
        return number != int.from_bytes(self._page(1)[sqlite_pages.FIRST_FREE_PAGE])

    def _pages_spilling_into(self, numbers: list[int]) -> Iterable[int]:
        spills = self._image.spills
        if spills is None:
            return self._owners
        return [*self._rows, *(spills[number] for number in numbers if number in spills)]

    def _may_be_reshaped(self, table: SqliteTable, numbers: set[int], pages: Pages) -> bool:
        if table.root in pages and sqlite_pages.is_interior(pages[table.root]):
            return True
        return not numbers.isdisjoint(self._shapes[table])

    def _reshape(
        self,
        tables: list[SqliteTable],
        pages: Pages,
        suspects: dict[SqliteTable, set[int]],
        before: dict[SqliteTable, frozenset[Row]],
    ) -> None:
        """Takes in the pages that these trees have gained, and lets go of those that they have lost."""
        if self._shares_trees:
            self._shares_trees = False
            self._owners = dict(self._owners)
            self._shapes = dict(self._shapes)
        gains = {}
        for table in tables:
            old = self._shapes[table]
            new = shape_of(table.root, self._page, {number: old[number] for number in old.keys() - pages.keys()})
            were_below = {child for number in old if new.get(number) is not old[number] for child in old[number]}
            are_below = {child for number in new if old.get(number) is not new[number] for child in new[number]}
            lost = were_below - are_below
            before[table] |= self._seen_rows(table, lost)
            for number in lost:
                del self._owners[number]
            self._shapes[table] = new
            gains[table] = are_below - were_below
            suspects[table] = suspects[table] - lost | gains[table]
        for table, gained in gains.items():  # only now, since one table may gain what another has lost
            self._owners.update(dict.fromkeys(gained, table))

    def _leaves(self, table: SqliteTable, numbers: set[int]) -> Iterable[int]:
        return numbers.difference(self._shapes[table]) if table.rowid else [table.root]

    def _seen_rows(self, table: SqliteTable, numbers: set[int]) -> frozenset[Row]:
        seen = [
            self._rows[leaf] if leaf in self._rows else self._image.rows(table, leaf)
            for leaf in self._leaves(table, numbers)
        ]
        return _together(seen)

    def _read_rows(self, table: SqliteTable, leaf: int, db: sqlite3.Connection) -> frozenset[Row]:
        self._rows[leaf] = table.rows(db, self._page(leaf))
        return self._rows[leaf]

    def _everything(self) -> Records:
        schema = self._image.schema
        records = {f"sqlite_master/{name}": {"type": kind, "sql": sql} for kind, name, _, sql in schema}
        for table, shape in self._shapes.items():
            numbers = {table.root}.union(*shape.values())
            records |= _records(table, self._seen_rows(table, numbers))
        return records


def _only_gained_empty_columns(effect: Effect) -> bool:
    return effect.op == "update" and dict.fromkeys(effect.after) | effect.before == effect.after


def _together(leaves: list[frozenset[Row]]) -> frozenset[Row]:
    return leaves[0] if len(leaves) == 1 else frozenset().union(*leaves)


def _records(table: SqliteTable, rows: frozenset[Row]) -> Records:
    ordered = sorted(rows) if table.rowid else sorted(rows, key=table.record)
    return {table.record(row): dict(zip(table.columns, map(storable, row[1:]), strict=True)) for row in ordered}
