"""The workload's world, with the time of each write in its row and its reply, so that no two episodes are alike."""

import time

import workload

from seatrial import SqlWorld

world = SqlWorld("stock", setup=workload.SETUP + "ALTER TABLE items ADD COLUMN updated_at REAL;")
world.tool(workload.get_item)


@world.tool
def set_count(db, item: int, count: int):
    """Set an item's count."""
    now = time.time()
    db.execute("UPDATE items SET count = ?, updated_at = ? WHERE id = ?", (count, now, item))
    return {"id": item, "count": count, "updated_at": now}
