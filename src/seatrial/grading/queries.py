"""SQL checks on any DB-API connection, sync or async."""

import inspect
from collections.abc import Mapping
from typing import Any

from seatrial.core.values import plain


async def query(connection: Any, sql: str) -> tuple[list[str], list[list[Any]]]:
    if not hasattr(connection, "cursor"):
        raise TypeError(f"the world's state is a {type(connection).__name__}, not a database connection")
    cursor = await _settled(connection.cursor())
    try:
        await _settled(cursor.execute(sql))
        if cursor.description is None:
            raise ValueError("the statement isn't a query")
        rows = await _settled(cursor.fetchall())
        columns = [column[0] for column in cursor.description]
    finally:
        await _settled(cursor.close())
    return columns, plain([list(row.values() if isinstance(row, Mapping) else row) for row in rows])


def shape_like(expected: Any, columns: list[str], rows: list[list[Any]]) -> Any:
    """The rows in the shape that the expectation is written in: a value, a row, a column, or a list of rows."""
    sample = expected[0] if isinstance(expected, list) and expected else expected
    if isinstance(sample, dict):
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        return records[0] if isinstance(expected, dict) and len(records) == 1 else records
    if isinstance(sample, list):
        return rows
    values = [row[0] for row in rows] if len(columns) == 1 else rows
    if isinstance(expected, list) and len(columns) == 1:
        return values
    return values[0] if len(values) == 1 else values or None


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
