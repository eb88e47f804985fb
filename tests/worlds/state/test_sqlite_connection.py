"""A world whose `state` is a SQLite connection is judged by that database."""

import sqlite3
from contextlib import closing, suppress

import pytest
from support.harness import episode, finished, kinds

from seatrial import ToolError, World

LOST_REPLY = {"kind": "timeout", "tool": "pay", "when": "after"}


async def retries(env):
    with suppress(ToolError):
        return await env.call("pay", {"cents": 5})
    return await env.call("pay", {"cents": 5})


def bank(address, pay):
    def state():
        db = sqlite3.connect(address)
        db.executescript("PRAGMA journal_mode = WAL; DROP TABLE IF EXISTS payments; CREATE TABLE payments (cents)")
        return db

    world = World("bank", state)
    world.tool(pay)
    return world


@pytest.mark.parametrize("how", ["in memory", "uncommitted", "by another connection"])
def test_a_repeated_write_is_seen(tmp_path, how):
    address = ":memory:" if how == "in memory" else tmp_path / "bank.db"

    async def pay(db, cents: int):
        if how != "by another connection":
            db.execute("INSERT INTO payments VALUES (?)", (cents,))
            return
        with closing(sqlite3.connect(address)) as own, own:
            own.execute("INSERT INTO payments VALUES (?)", (cents,))

    world = bank(address, pay)
    clean = finished(episode(retries, world=world))
    assert (clean.success, [(each.op, each.after) for each in clean.effects]) == (True, [("insert", {"cents": 5})])
    assert kinds(finished(episode(retries, [LOST_REPLY], world=world))) == ["duplicate_write"]


def test_a_database_that_never_moves_may_not_be_where_the_tools_write():
    async def pay(db, cents: int):
        pass

    assert finished(episode(retries, [LOST_REPLY], world=bank(":memory:", pay))).effects is None
