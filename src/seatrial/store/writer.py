"""The one writer of a run folder."""

import fcntl
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
from msgspec.structs import replace

from seatrial.core.errors import InputError, ServiceError
from seatrial.core.masking import with_stand_ins
from seatrial.core.trace import Episode
from seatrial.core.values import json_copy, to_json
from seatrial.store.codec import Packer
from seatrial.store.manifest import Manifest
from seatrial.store.reader import EPISODES, MANIFEST

_UNFINISHED_MANIFEST = MANIFEST + ".new"
_COPYING = ".unfinished"  # marks episodes that are being copied in, of which a part is worth nothing
# For going into WAL mode and out of it, which writes one page. A journal left by a kill would shut every reader out.
_NO_JOURNAL_FILE = "PRAGMA journal_mode = MEMORY"
_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS episodes (
    episode_id TEXT NOT NULL,
    agent TEXT NOT NULL,
    condition TEXT NOT NULL,
    task_id TEXT NOT NULL,
    trial INTEGER NOT NULL,
    errored INTEGER NOT NULL,
    packed BLOB NOT NULL,
    UNIQUE (agent, condition, task_id, trial)
);
"""
# One record an episode. Only an errored one gives way, so a verdict is never replaced.
_INSERT = """
INSERT INTO episodes VALUES (?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (agent, condition, task_id, trial) DO UPDATE SET errored = excluded.errored, packed = excluded.packed
WHERE errored
"""


class StoredRow(NamedTuple):
    episode_id: str
    agent: str
    condition: str
    task_id: str
    trial: int
    errored: bool
    packed: bytes

    @classmethod
    def of(cls, episode: Episode, packer: Packer) -> "StoredRow":
        names = episode.episode_id, episode.agent, episode.condition, episode.task_id
        return cls(*names, episode.trial, episode.end == "errored", packer.pack(episode))


class RunWriter:
    """Holds the folder's lock until it is closed, or its process dies."""

    def __init__(self, path: Path, resume: bool = False, copying: bool = False, own_suite: Path | None = None) -> None:
        """`own_suite` is the run's suite file, which may be in the folder already, as a try's is."""
        self.path = path
        self._own_suite = own_suite and own_suite.resolve()
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(path, os.O_RDONLY)
        except OSError as error:
            raise InputError(f"can't make a run folder here: {error.strerror}. Choose another --out", path) from None
        try:
            self._claim(resume)
            with self._writing():
                if copying:
                    (path / _COPYING).touch()
                self._db = sqlite3.connect(path / EPISODES, isolation_level=None)
                if self._db.execute("PRAGMA journal_mode").fetchone() != ("wal",):
                    self._db.execute(_NO_JOURNAL_FILE)
                self._db.executescript(_SCHEMA)
        except BaseException:
            os.close(self._lock)
            raise

    def _claim(self, resume: bool) -> None:
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError("another process is writing this run; wait for it to end", self.path) from None
        if (self.path / MANIFEST).exists():
            if not resume:
                raise InputError("already holds a run, and runs are never overwritten. Choose another --out", self.path)
            return
        if (self.path / _COPYING).exists():  # whoever was copying is dead, since the lock was free
            with self._writing():
                _remove_unfinished(self.path)
        # A run that was killed before its manifest was written leaves only these.
        remains = (EPISODES, _UNFINISHED_MANIFEST) if resume else ()
        others = [entry for entry in self.path.iterdir() if entry.resolve() != self._own_suite]
        if any(not entry.name.startswith(remains) for entry in others):
            raise InputError("is not empty, and nothing is ever overwritten. Choose another --out", self.path)

    def save_manifest(self, manifest: Manifest) -> None:
        written, suite = with_stand_ins(json_copy([manifest.written, manifest.suite]))
        text = msgspec.json.format(to_json(replace(manifest, written=written, suite=suite)), indent=2).decode()
        unfinished = self.path / _UNFINISHED_MANIFEST
        with self._writing(), unfinished.open("w", encoding="utf-8") as file:
            file.write(text + "\n")
            file.flush()
            os.fsync(file.fileno())
            unfinished.replace(self.path / MANIFEST)

    def add(self, rows: Iterable[StoredRow]) -> None:
        with self._writing(), self._db:
            self._db.execute("BEGIN")
            self._db.executemany(_INSERT, rows)

    def replace(self, row: StoredRow) -> None:
        """Only for the same episode, judged against more than was known when it ended."""
        query = "UPDATE episodes SET packed = ? WHERE agent = ? AND task_id = ? AND condition = ? AND trial = ?"
        with self._writing():
            self._db.execute(query, (row.packed, row.agent, row.task_id, row.condition, row.trial))

    def scored(self) -> set[tuple[str, str, str, int]]:
        """The (agent, task, condition, trial) of every episode that needn't run again."""
        return set(self._db.execute("SELECT agent, task_id, condition, trial FROM episodes WHERE NOT errored"))

    def packed(self, key: tuple[str, str, str, int]) -> bytes | None:
        query = "SELECT packed FROM episodes WHERE agent = ? AND task_id = ? AND condition = ? AND trial = ?"
        return next((packed for (packed,) in self._db.execute(query, key)), None)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            raise ServiceError(f"{self.path}: can't store the run: {error}. Is the disk full?") from None

    def close(self) -> None:
        # Leaves one plain file, which opens from a read-only folder. With a reader attached it stays in WAL mode.
        with suppress(sqlite3.Error):
            self._db.execute("PRAGMA busy_timeout = 0")
            self._db.execute(_NO_JOURNAL_FILE)
        self._db.close()
        os.close(self._lock)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def write_run(path: Path, manifest: Manifest, episodes: Iterable[Episode]) -> None:
    """Stores episodes that already exist as a new run.

    If they fail part-way, no half of a run is left. If the process is killed, the next writer clears what is left.
    """
    existed = path.exists()
    packer = Packer()
    rows = (StoredRow.of(episode, packer) for episode in episodes)
    writer = RunWriter(path, copying=True)
    try:
        with writer:
            while batch := list(islice(rows, 500)):
                writer.add(batch)
            writer.save_manifest(manifest)
            (path / _COPYING).unlink()
    except BaseException:
        _remove_unfinished(path)
        if not existed:
            with suppress(OSError):  # someone has put a file of their own there
                path.rmdir()
        raise


def _remove_unfinished(path: Path) -> None:
    """The mark goes last, in case this is cut short too."""
    for file in [*path.glob(f"{MANIFEST}*"), *path.glob(f"{EPISODES}*"), path / _COPYING]:
        file.unlink(missing_ok=True)
