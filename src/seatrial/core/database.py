"""Queries on any DB-API connection, sync or async."""

from collections.abc import Mapping
from typing import Any

from seatrial.core.values import json_copy

QueryResult = tuple[list[str], list[list[Any]]]  # the columns' names, and the rows as JSON


async def query(connection: Any, sql: str) -> QueryResult:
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
    return columns, json_copy([list(row.values() if isinstance(row, Mapping) else row) for row in rows])


async def _settled(value: Any) -> Any:
    return await value if hasattr(value, "__await__") else value
