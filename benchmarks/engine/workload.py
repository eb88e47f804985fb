"""The one workload that every harness runs: a fresh SQLite database, 8 tool calls and an answer."""

import sqlite3

SETUP = "CREATE TABLE items (id INTEGER PRIMARY KEY, name TEXT, count INTEGER);" + "".join(
    f"INSERT INTO items VALUES ({n}, 'item {n}', 0);" for n in range(1, 21)
)
PROMPT = "Set the count of items 1 to 4 to their id."
CALLS = [call for n in range(1, 5) for call in (("get_item", {"item": n}), ("set_count", {"item": n, "count": n}))]
ANSWER = "All four are set."
CHECK, EXPECTED = "SELECT sum(count) FROM items", 10


def get_item(db, item: int):
    """Look up one item."""
    return dict(db.execute("SELECT * FROM items WHERE id = ?", (item,)).fetchone())


def set_count(db, item: int, count: int):
    """Set an item's count."""
    db.execute("UPDATE items SET count = ? WHERE id = ?", (count, item))
    return {"id": item, "count": count}


with sqlite3.connect(":memory:") as _template:
    _template.executescript(SETUP)
    _IMAGE = _template.serialize()


def fresh_database():
    db = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    db.deserialize(_IMAGE)
    db.row_factory = sqlite3.Row
    return db


def solved(db):
    return db.execute(CHECK).fetchone()[0] == EXPECTED
