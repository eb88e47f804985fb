"""A SQLite file and a folder that someone else writes."""

import asyncio
import os
import shutil
import sqlite3
from contextlib import aclosing, closing, suppress
from random import Random

import pytest
from worlds.state.test_sqlite_changes import SETUP, as_pairs, every_record, expected, random_script

from seatrial.worlds.state.folder import FolderState
from seatrial.worlds.state.sqlite_file import SqliteFileState


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_a_files_effects_are_the_rows_that_differ_and_it_is_left_as_it_was(tmp_path, journal):
    rng = Random(journal)
    path = tmp_path / "a #1?.db"

    async def play(db):
        async with aclosing(SqliteFileState("db", path)) as state:
            await state.begin()
            for _ in range(40):
                before = every_record(db)
                for _ in range(rng.choice([0, 1, 2])):
                    with suppress(sqlite3.OperationalError):
                        db.executescript(random_script(rng))
                    if rng.random() < 0.15:
                        db.execute(f"PRAGMA wal_checkpoint({rng.choice(['RESTART', 'TRUNCATE'])})")
                assert as_pairs(await state.changes()) == expected(before, every_record(db))
            db.executescript("BEGIN; DELETE FROM parents")
            assert await state.changes() == []
            db.rollback()

    with closing(sqlite3.connect(path)) as db:
        db.executescript(f"PRAGMA page_size = 512; PRAGMA synchronous = OFF; PRAGMA journal_mode = {journal}; {SETUP}")
        schema = db.execute("SELECT * FROM sqlite_master").fetchall()
        asyncio.run(play(db))
        assert db.execute("SELECT * FROM sqlite_master").fetchall() == schema
    assert list(tmp_path.iterdir()) == [path]


def follow(state, *actions):
    async def play():
        async with aclosing(state):
            await state.begin()
            found = []
            for action in actions:
                action()
                effects = await state.changes()
                found.append(None if effects is None else [f"{each.op} {each.record}" for each in effects])
            return found

    return asyncio.run(play())


def test_a_file_may_be_made_replaced_and_deleted(tmp_path):
    path = tmp_path / "app.db"

    def make(where, rows):
        with closing(sqlite3.connect(where)) as db:
            db.executescript(f"CREATE TABLE t (id INTEGER PRIMARY KEY); INSERT INTO t VALUES {rows}")
        shutil.move(where, path)

    actions = lambda: None, lambda: make(path, "(1)"), lambda: make(tmp_path / "new", "(1), (2)"), path.unlink
    assert follow(SqliteFileState("db", path), *actions) == [
        None,
        ["insert sqlite_master/t", "insert t/1"],
        ["insert t/2"],
        ["delete sqlite_master/t", "delete t/1", "delete t/2"],
    ]


def test_a_folders_files_are_records(tmp_path):
    note = tmp_path / "a" / "note.txt"
    (tmp_path / ".git").mkdir()

    def rewrite_unnoticed():
        times = note.stat().st_atime_ns, note.stat().st_mtime_ns
        note.write_text("two")
        os.utime(note, ns=times)

    assert follow(
        FolderState("work", tmp_path),
        note.parent.mkdir,
        lambda: note.write_text("one"),
        rewrite_unnoticed,
        note.touch,
        lambda: [(tmp_path / ".git" / name).write_bytes(b"\xff") for name in ("index", "HEAD")],
        lambda: (tmp_path / "loop").symlink_to(tmp_path),
        lambda: shutil.rmtree(note.parent),
    ) == [
        ["insert work/a"],
        ["insert work/a/note.txt"],
        ["update work/a/note.txt"],
        [],
        ["insert work/.git/HEAD"],
        ["insert work/loop"],
        ["delete work/a", "delete work/a/note.txt"],
    ]
