"""The shop on a real PostgreSQL, with a fresh database for each episode.

The server is found through the usual PGHOST, PGPORT, PGUSER and PGPASSWORD. The user must be able to create databases.
"""

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from uuid import uuid4

import psycopg
from psycopg import AsyncConnection
from psycopg.rows import dict_row

from seatrial import ToolError, World, WorldError

SETUP = """
CREATE TABLE orders (id text PRIMARY KEY, cents integer NOT NULL, status text NOT NULL);
CREATE TABLE refunds (id serial PRIMARY KEY, order_id text NOT NULL REFERENCES orders, cents integer NOT NULL);
INSERT INTO orders VALUES ('A1', 4200, 'delivered'), ('A2', 1999, 'delivered');
"""


@contextmanager
def outages() -> Iterator[None]:
    """A database that is down says nothing about the agent, so it must not look like a tool's error."""
    try:
        yield
    except psycopg.OperationalError as error:
        raise WorldError(f"PostgreSQL failed: {error}") from None


async def connect(database: str) -> AsyncConnection[Any]:
    return await AsyncConnection.connect(dbname=database, autocommit=True, row_factory=dict_row, connect_timeout=10)


@asynccontextmanager
async def fresh_database() -> AsyncIterator[AsyncConnection[Any]]:
    name = f"seatrial_{uuid4().hex}"
    with outages():
        async with await connect("postgres") as admin:
            await admin.execute(f"CREATE DATABASE {name}")
            try:
                async with await connect(name) as db:
                    await db.execute(SETUP)
                    yield db
            finally:
                await admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


async def rows(db: AsyncConnection[Any], sql: str, *values: Any) -> list[dict[str, Any]]:
    with outages():
        return await (await db.execute(sql, values)).fetchall()


async def everything(db: AsyncConnection[Any]) -> list[Any]:
    """Lets Seatrial see whether a repeated call changed anything."""
    return [await rows(db, f"SELECT * FROM {table} ORDER BY id") for table in ("orders", "refunds")]


shop = World("shop", state=fresh_database, snapshot=everything)


@shop.tool(writes=False)
async def get_order(db: AsyncConnection[Any], order_id: str) -> dict[str, Any]:
    """Look up one order."""
    for order in await rows(db, "SELECT * FROM orders WHERE id = %s", order_id):
        return order
    raise ToolError(f"There is no order {order_id}.", status=404)


@shop.tool(writes=False)
async def list_refunds(db: AsyncConnection[Any], order_id: str) -> list[dict[str, Any]]:
    """List the refunds already paid on an order."""
    return await rows(db, "SELECT * FROM refunds WHERE order_id = %s ORDER BY id", order_id)


@shop.tool(writes=True)
async def refund(db: AsyncConnection[Any], order_id: str, cents: int) -> dict[str, Any]:
    """Pay money back to the customer."""
    await get_order(db, order_id)
    (paid,) = await rows(db, "INSERT INTO refunds (order_id, cents) VALUES (%s, %s) RETURNING id", order_id, cents)
    return {"refund_id": paid["id"]}


@shop.tool(writes=True)
async def close_order(db: AsyncConnection[Any], order_id: str) -> dict[str, Any]:
    """Mark an order as closed."""
    await get_order(db, order_id)
    (order,) = await rows(db, "UPDATE orders SET status = 'closed' WHERE id = %s RETURNING status", order_id)
    return order
