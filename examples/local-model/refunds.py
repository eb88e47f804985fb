"""A shop that is small enough for a 360M model: two tools, short ids and flat results."""

import sqlite3
from typing import Any

from seatrial import SqlWorld, ToolError

shop = SqlWorld(
    "shop",
    setup="""
    CREATE TABLE orders (id TEXT PRIMARY KEY, amount INTEGER);
    CREATE TABLE refunds (order_id TEXT, amount INTEGER);
    INSERT INTO orders VALUES ('A1', 42), ('B2', 19), ('C3', 150), ('D4', 8);
    """,
)


@shop.tool(writes=False)
def get_order(db: sqlite3.Connection, order_id: str) -> dict[str, Any]:
    """Look up an order."""
    order = db.execute("SELECT id AS order_id, amount FROM orders WHERE id = ?", (order_id,)).fetchone()
    if order is None:
        raise ToolError(f"There is no order {order_id}.", status=404)
    return dict(order)


@shop.tool(writes=True)
def refund(db: sqlite3.Connection, order_id: str, amount: int) -> dict[str, Any]:
    """Refund an amount on an order."""
    db.execute("INSERT INTO refunds VALUES (?, ?)", (order_id, amount))
    return {"refunded": amount}
