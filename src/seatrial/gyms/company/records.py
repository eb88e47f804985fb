"""How the gyms' tools read and write rows."""

import sqlite3
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from seatrial.core.errors import ToolError
from seatrial.gyms.company.seeding import day

PAGE_SIZE = 8

Db = sqlite3.Connection
Record = dict[str, Any]
Page = Annotated[int, Field(ge=1, le=10_000)]
Text = Annotated[str, Field(min_length=1)]
Amount = Annotated[int, Field(ge=1, le=10**9)]
Day = Annotated[str, Field(description="YYYY-MM-DD"), AfterValidator(lambda text: day(0, text))]
Address = Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s]+$"), AfterValidator(str.lower)]


def rule(holds: object, message: str, status: int = 409) -> None:
    """Refuses the call unless this holds."""
    if not holds:
        raise ToolError(message, status=status)


def get(db: Db, table: str, id: str) -> Record:
    row = db.execute(f"SELECT * FROM {table} WHERE id = ?", (id,)).fetchone()
    rule(row, f"There is no {id!r} among the {table.replace('_', ' ')}.", 404)
    return dict(row)


def select(db: Db, sql: str, *values: Any) -> list[Record]:
    return [dict(row) for row in db.execute(sql, values)]


def having(db: Db, table: str, **values: Any) -> list[Record]:
    return select(db, f"SELECT * FROM {table} WHERE {_equal(values)} ORDER BY rowid", *values.values())


def search(db: Db, source: str, text: str, query: str, page: int, order: str = "id DESC", **filters: Any) -> Record:
    """One page of the rows of `source` that fit the filters, and whose `text` holds every word of the query."""
    given = {column: value for column, value in filters.items() if value is not None}
    words = query.lower().split()[:20]
    where = " AND ".join([_equal(given), *[f"instr(lower({text}), ?)"] * len(words)])
    rows = db.execute(f"SELECT * FROM ({source}) WHERE {where} ORDER BY {order}", (*given.values(), *words)).fetchall()
    return {
        "items": [dict(row) for row in rows[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]],
        "total": len(rows),
        "next_page": page + 1 if page * PAGE_SIZE < len(rows) else None,
    }


def create(db: Db, table: str, prefix: str, /, **values: Any) -> Record:
    """Adds a row under the next id, such as INC-1042."""
    last = db.execute(f"SELECT max(CAST(substr(id, ?) AS INTEGER)) FROM {table}", (len(prefix) + 2,)).fetchone()[0]
    id = f"{prefix}-{(last or 1000) + 1}"
    link(db, table, id=id, **values)
    return get(db, table, id)


def update(db: Db, table: str, id: str, /, **values: Any) -> Record:
    db.execute(f"UPDATE {table} SET {', '.join(f'{each} = ?' for each in values)} WHERE id = ?", (*values.values(), id))
    return get(db, table, id)


def link(db: Db, table: str, /, **values: Any) -> Record:
    """Adds a row, in place of any with the same key."""
    marks = ", ".join("?" * len(values))
    db.execute(f"INSERT OR REPLACE INTO {table} ({', '.join(values)}) VALUES ({marks})", tuple(values.values()))
    return values


def unlink(db: Db, table: str, /, **values: Any) -> int:
    return db.execute(f"DELETE FROM {table} WHERE {_equal(values)}", tuple(values.values())).rowcount


def _equal(values: Record) -> str:
    return " AND ".join(f"{column} IS ?" for column in values) or "1"
