"""PostgreSQL as a state, against the private cluster that .ci/slow/postgres.sh starts."""

import asyncio
import os
import subprocess
import sys
from contextlib import aclosing

import pytest
from support.harness import load, play_all, wait_until

from seatrial.worlds.state.postgres import PostgresServer

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("SEATRIAL_TEST_POSTGRES" not in os.environ, reason="run by .ci/slow/postgres.sh"),
]
URL = "postgresql:///watched"
SCHEMA = """
CREATE TABLE orders (id text PRIMARY KEY, status text);
CREATE TABLE refunds (id serial PRIMARY KEY, order_id text REFERENCES orders ON DELETE CASCADE, note text);
CREATE TABLE "Log lines" (line text);
CREATE TABLE events (day int, n int, PRIMARY KEY (day, n)) PARTITION BY RANGE (day);
CREATE TABLE events_early PARTITION OF events FOR VALUES FROM (0) TO (10);
INSERT INTO orders VALUES ('A1', 'open'), ('A2', 'open');
"""
OURS = """
SELECT (SELECT count(*) FROM pg_trigger WHERE NOT tgisinternal), count(*) FROM pg_proc WHERE proname LIKE 'seatrial%'
"""


@pytest.fixture
def db():
    import psycopg

    with psycopg.connect(dbname="postgres", autocommit=True) as admin:
        admin.execute("CREATE DATABASE watched")
        with psycopg.connect(URL, autocommit=True) as connection:
            connection.execute(SCHEMA)
            yield connection
        admin.execute("DROP DATABASE watched WITH (FORCE)")


def follow(server, db, *scripts):
    async def play():
        async with aclosing(server.reader()) as state:
            await state.begin()
            found = []
            for script in scripts:
                db.execute(script)
                found.append(await state.changes())
            return found

    return asyncio.run(play())


def test_every_kind_of_write_is_seen_and_nothing_is_left_behind(db):
    scripts = {
        "INSERT INTO refunds (order_id, note) VALUES ('A1', repeat('é😀', 5000))": ["insert refunds/1"],
        "UPDATE orders SET status = status": [],
        "BEGIN; DELETE FROM orders; ROLLBACK": [],
        "INSERT INTO orders VALUES ('A2', 'x') ON CONFLICT (id) DO UPDATE SET status = 'paid'": ["update orders/A2"],
        "DELETE FROM orders WHERE id = 'A1'": ["delete orders/A1", "delete refunds/1"],
        "INSERT INTO \"Log lines\" VALUES ('same'), ('same')": ["insert Log lines/0,1", "insert Log lines/0,2"],
        "UPDATE \"Log lines\" SET line = 'new'": ["update Log lines/0,1", "update Log lines/0,2"],
        'TRUNCATE "Log lines"': ["delete Log lines/0,1", "delete Log lines/0,2"],
        "INSERT INTO events VALUES (1, 2)": ["insert events/1,2"],
        "CREATE TABLE fresh (id int PRIMARY KEY); INSERT INTO fresh VALUES (1)": [
            "insert fresh/1",
            "insert pg_class/fresh",
        ],
        "UPDATE fresh SET id = 2": ["delete fresh/1", "insert fresh/2"],
        "DROP TABLE fresh": ["delete pg_class/fresh"],
    }
    found = follow(PostgresServer("db", URL), db, *scripts)
    assert [sorted(f"{each.op} {each.record}" for each in effects) for effects in found] == list(scripts.values())
    assert found[0][0].after["note"]["bytes"] == 30_000
    assert (found[3][0].before, found[3][0].after) == ({"id": "A2", "status": "open"}, {"id": "A2", "status": "paid"})
    assert db.execute(OURS).fetchone() == (0, 0)


def test_a_kill_leaves_nothing_behind(db):
    program = f"""
import asyncio
from seatrial.worlds.state.postgres import PostgresServer
state = PostgresServer("db", {URL!r}).reader()
asyncio.run(state.begin())
print(flush=True)
input()
"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as watcher:
        watcher.stdout.readline()
        assert db.execute(OURS).fetchone() == (8, 1)
        watcher.kill()
    wait_until(lambda: db.execute(OURS).fetchone() == (0, 0))


def test_an_application_that_leaves_a_transaction_open_holds_nothing_up(db):
    server = PostgresServer("db", URL)
    follow(server, db, "BEGIN; SELECT * FROM orders")
    ((effect,),) = follow(server, db, "DELETE FROM orders WHERE id = 'A1'; COMMIT")
    assert effect.record == "orders/A1"
    assert db.execute(OURS).fetchone() == (0, 0)


APP = f"""
    import psycopg
    from seatrial import World

    def sql(text):
        with psycopg.connect({URL!r}) as db:
            db.execute(text)

    world = World("app", state=object)

    @world.tool
    def refund(_, order: str):
        sql(f"INSERT INTO refunds (order_id) VALUES ('{{order}}')")

    def wipe():
        sql("TRUNCATE refunds RESTART IDENTITY")

    def nothing():
        pass

    async def agent(env):
        await env.call("refund", {{"order": env.prompt}})
"""
SUITE = """
    world: {python: app.py:world, state: 'postgresql+psycopg:///watched', reset: {python: app.py:%s}}
    trials: 1
    agents: {a: {python: app.py:agent}}
    tasks:
      - {id: right, prompt: A1, checks: &checks [
          {sql: SELECT count(*) FROM refunds, equals: 1}, {unchanged_except: {refunds: "order_id LIKE '%%1'"}}]}
      - {id: wrong, prompt: A2, checks: *checks}
"""


def test_checks_read_it_and_a_leak_is_seen(db, tmp_path):
    right, wrong = play_all(load(tmp_path, SUITE % "wipe", app_py=APP).experiment)
    assert right.success, right.error
    assert [check.detail for check in wrong.checks] == [None, "other rows changed in refunds"]
    _, second = play_all(load(tmp_path, SUITE % "nothing", app_py=APP).experiment)
    assert "refunds/2 is still as an earlier episode left it" in second.error
