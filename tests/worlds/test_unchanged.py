import asyncio

from hypothesis import given
from hypothesis import strategies as st

from seatrial import SqlWorld
from seatrial.core.task import Task

SETUP = """
PRAGMA foreign_keys = ON;
CREATE TABLE parents (id INTEGER PRIMARY KEY, text);
CREATE TABLE children (parent REFERENCES parents ON DELETE CASCADE);
CREATE TABLE keyed (key PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE log (text);
CREATE TRIGGER logs AFTER UPDATE ON keyed BEGIN INSERT INTO log VALUES (new.value); END;
WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 40)
INSERT INTO parents SELECT i, printf('%.*c', i * 400, 'a') FROM n;
INSERT INTO children VALUES (1), (2);
INSERT INTO keyed VALUES ('a', 1);
"""
STATEMENTS = [
    "UPDATE parents SET text = substr(text, 2) || 'b' WHERE id = 40",  # only in an overflow page
    "UPDATE parents SET text = text",
    "DELETE FROM parents WHERE id = 1",
    "UPDATE keyed SET value = 2",
    "INSERT INTO children VALUES (2)",
    "DELETE FROM children WHERE rowid > 2",
    "CREATE TABLE IF NOT EXISTS extra (x)",
    "DROP TABLE IF EXISTS extra",
]
WORLD = SqlWorld("pages", SETUP)
TASK = Task(id="t", prompt="p", checks=[{"unchanged_except": {}}])


@given(st.lists(st.sampled_from(STATEMENTS), max_size=4))
def test_the_tables_that_changed_are_those_whose_rows_differ(statements):
    async def change():
        async with WORLD.open(TASK) as session:
            before = await session.snapshot()
            for statement in statements:
                session.state.execute(statement)
            after = await session.snapshot()
            assert await session.tables_changed({}) == sorted(name for name in after if before.get(name) != after[name])

    asyncio.run(change())
