"""The effects that are read from changed pages, held against a comparison of every row."""

import asyncio
import sqlite3
from collections import Counter
from contextlib import AsyncExitStack, closing, suppress
from random import Random

import pytest

from seatrial import SqlWorld
from seatrial.core.effects import net, storable
from seatrial.core.task import Task
from seatrial.core.trace import Effect
from seatrial.worlds.state import sqlite_cache, sqlite_image

TASK = Task(id="t", prompt="p", checks=[{"answer": "ok"}])
SETUP = """
PRAGMA foreign_keys = ON;
CREATE TABLE parents (id INTEGER PRIMARY KEY, text);
CREATE TABLE children (parent REFERENCES parents ON DELETE CASCADE, note);
CREATE TABLE named (name TEXT PRIMARY KEY, value UNIQUE);
CREATE TABLE keyed (key PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE log (text);
CREATE INDEX by_parent ON children (parent);
CREATE TRIGGER logs AFTER UPDATE ON keyed BEGIN INSERT INTO log VALUES (new.key); END;
WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 150)
INSERT INTO parents SELECT i, printf('%.*c', i % 7 * 200, 'a') FROM n;
INSERT INTO children SELECT id, 'first' FROM parents;
INSERT INTO keyed SELECT id, text FROM parents WHERE id < 30;
"""
STATEMENTS = [
    "UPDATE parents SET text = substr(text, 2) || 'b' WHERE id % 20 = {a} % 20",  # often only in an overflow page
    "UPDATE parents SET text = printf('%.*c', {a} * 9, 'c') WHERE id BETWEEN {a} AND {a} + {b}",
    "UPDATE parents SET text = text",
    "DELETE FROM parents WHERE id BETWEEN {a} AND {a} + 3 * {b}",
    "INSERT OR IGNORE INTO parents SELECT id + {a}, text FROM parents LIMIT 4 * {b}",
    "INSERT OR IGNORE INTO parents VALUES (-{a}, CAST(printf('%.*c', {a} * 9, 'd') AS BLOB))",
    "INSERT OR IGNORE INTO parents VALUES (9000000000000000000 + {b}, 1.5)",
    "INSERT INTO children SELECT id, 'more' FROM parents LIMIT {a}",
    "DELETE FROM children",
    "DELETE FROM log",
    "INSERT INTO log SELECT text FROM parents LIMIT {b}",
    "INSERT OR REPLACE INTO named VALUES ('n' || ({a} % 5), {b} % 5)",
    "UPDATE OR REPLACE named SET name = 'n' || ({a} % 5) WHERE value = {b} % 5",
    "UPDATE keyed SET value = substr(value, 2) || 'z' WHERE key = {b}",
    "INSERT OR REPLACE INTO keyed VALUES ({a}, printf('%.*c', {a} * 9, 'k'))",
    "DELETE FROM keyed WHERE key BETWEEN {b} AND 2 * {b}",
    "SAVEPOINT s; DELETE FROM parents; ROLLBACK TO s; RELEASE s",
    "INSERT INTO log VALUES ('undone'); SELECT * FROM nowhere",
]
KEYS = {"parents": "id", "children": "rowid", "named": "name", "keyed": "key", "log": "rowid"}


def every_record(db):
    records = {}
    for table, key in KEYS.items():
        cursor = db.execute(f"SELECT {key}, * FROM {table}")
        names = [column[0] for column in cursor.description[1:]]
        records |= {f"{table}/{row[0]}": storable(dict(zip(names, row[1:], strict=True))) for row in cursor}
    return records


def expected(before, after):
    return {key: (before.get(key), after.get(key)) for key in before | after if before.get(key) != after.get(key)}


def as_pairs(effects):
    pairs = {effect.record: (effect.before, effect.after) for effect in effects}
    assert len(pairs) == len(effects)
    return pairs


def random_script(rng):
    chosen = rng.choices(STATEMENTS, k=rng.choice([1, 1, 3]))
    return "; ".join(each.format(a=rng.randrange(1, 150), b=rng.randrange(1, 25)) for each in chosen)


def scripted(setup):
    world = SqlWorld("w", setup)

    @world.tool
    def run(db, script: str):
        db.executescript(script)

    return world


@pytest.mark.parametrize("seed", range(8))
def test_effects_are_the_rows_that_differ(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(sqlite_image, "LARGEST_IN_MEMORY", 0)
    # Small pages make deep trees, and vacuuming moves their pages about.
    world = scripted(f"PRAGMA page_size = 512; PRAGMA auto_vacuum = {seed // 4}; VACUUM; {SETUP}")
    rng = Random(seed)

    async def play():
        async with world.open(TASK) as session:
            start = before = every_record(session.state)
            everything = []
            for _ in range(40):
                script = random_script(rng)
                try:
                    await session.call("run", {"script": script})
                except sqlite3.OperationalError as error:
                    assert "nowhere" in str(error)
                after = every_record(session.state)
                effects = await session.changes()
                assert as_pairs(effects) == expected(before, after), script
                before = after
                everything += effects
            assert as_pairs(net(everything)) == expected(start, before)

    asyncio.run(play())


@pytest.mark.parametrize(("seed", "room"), [(0, 1 << 30), (1, 1 << 30), (2, 400_000)])
def test_episodes_that_make_the_same_writes_and_then_part_each_see_their_own(seed, room, monkeypatch):
    monkeypatch.setattr(sqlite_cache, "_MOST_BYTES", room)
    world = scripted(f"PRAGMA page_size = 512; VACUUM; {SETUP}")
    rng = Random(seed)

    async def play():
        async with AsyncExitStack() as stack:
            sessions = [await stack.enter_async_context(world.open(TASK)) for _ in range(8)]
            for _ in range(10):
                scripts = [random_script(rng), random_script(rng)]
                for session in sessions:
                    before = every_record(session.state)
                    with suppress(sqlite3.OperationalError):
                        await session.call("run", {"script": scripts[rng.random() < 0.15]})
                    effects = await session.changes()
                    assert as_pairs(effects) == expected(before, every_record(session.state))
                    for effect in effects:  # as a careless `python` check might
                        (effect.after or effect.before).clear()

    asyncio.run(play())


ALLOWED = {"parents": "id > 75", "children": "note = 'more'", "named": "value = 1", "keyed": "key % 2", "log": "0"}


@pytest.mark.parametrize("seed", range(4))
def test_a_table_is_unchanged_if_all_its_rows_that_differ_are_allowed(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(sqlite_image, "LARGEST_IN_MEMORY", 0)
    world = scripted(f"PRAGMA page_size = 512; VACUUM; {SETUP} INSERT INTO named VALUES ('n1', 2), ('n2', 1);")
    rng = Random(seed)

    def not_allowed(db):
        rows = {table: db.execute(f"SELECT * FROM {table} WHERE NOT ({ALLOWED[table]})") for table in ALLOWED}
        return {table: Counter(map(tuple, each)) for table, each in rows.items()}

    async def play():
        async with world.open(TASK) as session:
            start = not_allowed(session.state)
            for _ in range(4):
                with suppress(sqlite3.OperationalError):
                    await session.call("run", {"script": random_script(rng)})
                now = not_allowed(session.state)
                assert await session.tables_changed(ALLOWED) == sorted(each for each in now if now[each] != start[each])

    for _ in range(15):
        asyncio.run(play())


@pytest.mark.parametrize("first", ["", "CREATE INDEX by_id ON orders (id);"])
@pytest.mark.parametrize(
    ("script", "changed"),
    [
        ("INSERT INTO refunds VALUES ('A1')", []),  # A1 now meets the condition, and is as it was
        ("INSERT INTO refunds VALUES ('A1'); UPDATE orders SET state = 'x' WHERE id = 'B2'", []),
        ("UPDATE orders SET state = 'x' WHERE id = 'A1'", ["orders"]),
        ("INSERT OR REPLACE INTO orders VALUES ('A1', 'open')", []),  # only its rowid moves
        ("INSERT OR REPLACE INTO orders VALUES ('A1', 'open'); -- DELETE FROM orders WHERE id = 'A1'", ["orders"]),
    ],
)
def test_only_a_row_that_changed_is_held_against_its_condition(first, script, changed):
    world = scripted("""
        CREATE TABLE orders (id PRIMARY KEY, state); INSERT INTO orders VALUES ('A1', 'open'), ('B2', 'open');
        CREATE TABLE refunds (order_id); INSERT INTO refunds VALUES ('B2')""")

    async def play():
        async with world.open(TASK) as session:
            for call in (first + script).split("--"):
                await session.call("run", {"script": call})
                await session.changes()
            return await session.tables_changed({"refunds": "1", "orders": "id IN (SELECT order_id FROM refunds)"})

    assert asyncio.run(play()) == changed


@pytest.mark.parametrize("script", ["", "INSERT INTO a VALUES (1)", "INSERT INTO b VALUES (1)", "CREATE TABLE c (x)"])
def test_a_wrong_condition_fails_whatever_changed(script):
    async def play():
        async with scripted("CREATE TABLE a (x); CREATE TABLE b (x)").open(TASK) as session:
            await session.call("run", {"script": script})
            await session.tables_changed({"a": "typo = 1"})

    with pytest.raises(sqlite3.OperationalError, match="no such column: typo"):
        asyncio.run(play())


def test_a_table_that_an_earlier_episode_changed_is_unchanged_in_one_that_leaves_it():
    world = scripted("CREATE TABLE a (x); CREATE TABLE b (x)")

    async def changed_by(*tables):
        async with world.open(TASK) as session:
            for table in tables:
                await session.call("run", {"script": f"INSERT INTO {table} VALUES (1)"})
                await session.changes()
            return await session.tables_changed({})

    for tables in (["a", "b"], ["a"], [], ["b"], ["a", "b"]):
        assert asyncio.run(changed_by(*tables)) == tables


def effects_of(setup, *scripts):
    async def play():
        async with scripted(setup).open(TASK) as session:
            found = []
            for script in scripts:
                await session.call("run", {"script": script})
                found.append(await session.changes())
            return found

    return asyncio.run(play())


def test_a_change_of_schema_is_an_effect_and_later_writes_are_still_seen():
    made, filled, widened, dropped = effects_of(
        "CREATE TABLE old (x); INSERT INTO old VALUES (1)",
        "CREATE TABLE new (y)",
        "INSERT INTO new VALUES (2)",
        "ALTER TABLE new ADD COLUMN z",
        "DROP TABLE old",
    )
    assert [(each.record, each.op) for each in made] == [("sqlite_master/new", "insert")]
    assert filled == [Effect("w", "new/1", "insert", None, {"y": 2})]
    assert [(each.record, each.op) for each in widened] == [("sqlite_master/new", "update")]
    assert [(each.record, each.op) for each in dropped] == [("sqlite_master/old", "delete"), ("old/1", "delete")]


def test_replacing_a_row_with_itself_changes_nothing():
    replace = "INSERT OR REPLACE INTO flags VALUES ('a')"
    first, again = effects_of("CREATE TABLE flags (name UNIQUE)", replace, replace)
    assert [each.record for each in first] == ["flags/a"]
    assert again == []


def test_blobs_long_texts_and_broken_text_are_stored_as_json():
    script = "INSERT INTO t VALUES (x'00ff', printf('%.*c', 5000, 'a'), CAST(x'ff' AS TEXT), 9e999)"
    ((effect,),) = effects_of("CREATE TABLE t (a, b, c, d)", script)
    assert (effect.after["a"]["bytes"], effect.after["b"]["bytes"]) == (2, 5000)
    assert (effect.after["c"], effect.after["d"]) == ("\\xff", "inf")


def test_a_search_table_shows_its_rows_and_not_its_index():
    (effects,) = effects_of("CREATE VIRTUAL TABLE notes USING fts5(text)", "INSERT INTO notes VALUES ('hello')")
    assert [each.record for each in effects] == ["notes_content/1"]


def test_a_tool_sees_its_connection_as_it_would_be_without_seatrial():
    def use(db):
        row = db.execute("INSERT INTO parents (text) VALUES ('new')").lastrowid
        db.execute("DELETE FROM parents WHERE id = 1")
        counters = db.execute("SELECT changes(), last_insert_rowid(), (SELECT count(*) FROM sqlite_temp_master)")
        return row, *counters.fetchone()

    world = SqlWorld("w", SETUP)
    world.tool(use)

    async def play():
        async with world.open(TASK) as session:
            results = []
            for _ in range(2):
                results.append((await session.call("use", {}), session.state.total_changes))
                await session.changes()
            return results

    with closing(sqlite3.connect(":memory:")) as plain:
        plain.executescript(SETUP)
        start = plain.total_changes
        assert asyncio.run(play()) == [(use(plain), plain.total_changes - start) for _ in range(2)]
