"""Measures what seeing effects costs: uv run benchmarks/engine/effects.py [call] [size] [memory]

`size` also measures PostgreSQL if SCRATCH_POSTGRES is the address of a database in which it may make a table.
"""

import asyncio
import json
import os
import sqlite3
import sys
import time
from contextlib import aclosing, closing, nullcontext
from random import Random
from statistics import fmean, median
from unittest.mock import patch

import workload
from measure import measure
from run import HERE, REPEATS, SEATRIAL, fresh_path

from seatrial import SqlWorld
from seatrial.core.task import Task
from seatrial.core.world import Session
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.episode.running import EpisodeWatch
from seatrial.grading.effects.footprint import Footprint
from seatrial.store.codec import Packer
from seatrial.store.reader import StoredRun
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.worlds.sql import SqlSession
from seatrial.worlds.state.postgres import PostgresServer
from seatrial.worlds.state.sqlite_file import SqliteFileState

ROWS_IN_A_MB = 4700
WRITES = 200
EPISODES = 150


def call():
    """The engine benchmark's episodes, played and packed in this process, with and without the look after each call.

    They make the solution's very changes, so the rules for harm have nothing to do. A third run makes them look.
    """
    solution = [*({"tool": tool, "args": args} for tool, args in workload.CALLS), {"answer": workload.ANSWER}]
    checks = [{"sql": workload.CHECK, "equals": workload.EXPECTED}]
    suite = {
        "world": f"{HERE}/world.py:world",
        "tasks": [{"id": "task", "prompt": workload.PROMPT, "checks": checks, "solution": solution}],
        "agents": {"react": {"model": "scripted/retry"}},
    }

    async def timed(looks, judges=False):
        experiment = load_suite(SuiteSource(data=suite)).experiment
        packer = Packer()
        started = time.process_time()
        blind = nullcontext() if looks else patch.object(SqlSession, "changes", Session.changes)
        usual = looks and not judges
        with blind, nullcontext() if usual else patch.object(Footprint, "is_the_solution", not judges):
            for trial in range(EPISODES):
                episode = await play(experiment, Job("react", "task", "baseline", trial), EpisodeWatch())
                assert episode.success and bool(episode.effects) == looks
                packer.pack(episode)
        return 1000 * (time.process_time() - started) / (EPISODES * len(workload.CALLS))

    ways = [(False, False), (True, False), (True, True)]
    turns = [[asyncio.run(timed(*way)) for way in ways] for _ in range(REPEATS)]
    without, seen, judged = map(min, zip(*turns, strict=True))
    yield f"CPU a call: {without:.3f} ms without effects, {seen:.3f} ms with, {seen / without - 1:+.0%} (target: +25%)"
    yield f"  where they differ from the solution's: {judged:.3f} ms, {judged / without - 1:+.0%}"


def table_of(megabytes):
    return f"""
        CREATE TABLE items (id INTEGER PRIMARY KEY, text TEXT, count INTEGER);
        WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {megabytes * ROWS_IN_A_MB})
        INSERT INTO items SELECT i, '{"x" * 200}', 0 FROM n;
    """


async def time_looks(state, write, megabytes, writes=WRITES, clock=time.process_time):
    """Updates of random rows, and inserts, in turn. Only the look that follows each is timed."""
    rng = Random(0)
    rows = megabytes * ROWS_IN_A_MB
    times = []
    for number in range(writes):
        update = f"UPDATE items SET count = count + 1 WHERE id = {rng.randint(1, rows)}"
        write(f"INSERT INTO items VALUES ({rows + number}, '{'y' * 200}', 0)" if number % 2 else update)
        started = clock()
        effects = await state.changes()
        times.append(1000 * (clock() - started))
        assert len(effects) == 1
    return f"{median(times):.2f} ms (mean {fmean(times):.2f})"


async def in_a_world(megabytes):
    async with SqlWorld("big", table_of(megabytes)).open(Task.model_construct(setup=None)) as session:
        return await time_looks(session, session.state.execute, megabytes)


async def in_a_file(megabytes, journal, writes):
    path = fresh_path()
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"PRAGMA synchronous = OFF; {table_of(megabytes)} PRAGMA journal_mode = {journal};")
        async with aclosing(SqliteFileState("db", path)) as state:
            await state.begin()
            return await time_looks(state, db.execute, megabytes, writes)


async def in_postgres(megabytes):
    """By the clock, since the server does part of the work."""
    import psycopg

    url = os.environ["SCRATCH_POSTGRES"]
    with psycopg.connect(url, autocommit=True) as db:
        db.execute(table_of(megabytes))
        try:
            async with aclosing(PostgresServer("db", url).reader()) as state:
                await state.begin()
                return await time_looks(state, db.execute, megabytes, clock=time.perf_counter)
        finally:
            db.execute("DROP TABLE items")


def size():
    states = {
        "SqlWorld": in_a_world,
        "SQLite file, write-ahead log": lambda megabytes: in_a_file(megabytes, "WAL", WRITES),
        "SQLite file, rollback journal": lambda megabytes: in_a_file(megabytes, "DELETE", 20),
    }
    if "SCRATCH_POSTGRES" in os.environ:
        states["PostgreSQL"] = in_postgres
    yield "Seeing one write, at the median (target: no more on 100 MB than on 1 MB)"
    for name, timed in states.items():
        yield f"  {name}: 1 MB {asyncio.run(timed(1))}, 100 MB {asyncio.run(timed(100))}"


def memory():
    """The peak of all of a run's processes together."""
    folder = fresh_path()
    folder.mkdir()
    tool = "@world.tool\ndef bump(db, item: int):\n    db.execute('UPDATE items SET count = 9 WHERE id = ?', (item,))"
    (folder / "big.py").write_text(f"from seatrial import SqlWorld\nworld = SqlWorld('big', {table_of(20)!r})\n{tool}")
    tasks = [
        {
            "id": f"task-{item}",
            "prompt": f"Bump item {item}",
            "setup": f"UPDATE items SET count = 1 WHERE id = {item}",
            "checks": [{"sql": f"SELECT count FROM items WHERE id = {item}", "equals": 9}],
            "solution": [{"tool": "bump", "args": {"item": item}}],
        }
        for item in range(1, 101)
    ]
    suite = {"world": "big.py:world", "tasks": tasks, "trials": 1, "agents": {"a": {"model": "scripted/careful"}}}
    (folder / "suite.json").write_text(json.dumps(suite))
    yield "Peak memory with a 20 MB SqlWorld and 100 task setups (target: 500 MB)"
    for name, flags in {"every task": [], "one task": ["--task", "task-1"]}.items():
        out = fresh_path()
        used = measure(SEATRIAL, "run", folder / "suite.json", "--out", out, *flags, watch_memory=True)
        assert all(episode.success for episode in StoredRun(out).episodes())
        yield f"  {name}: {used.peak_mb:.0f} MB, {used.cpu:.0f} s of CPU"


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    for chosen in sys.argv[1:] or ("call", "size", "memory"):
        for line in {"call": call, "size": size, "memory": memory}[chosen]():
            print(line, flush=True)
