"""Reads a run folder, finished or still being written."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from os import PathLike
from os.path import getmtime
from pathlib import Path

import msgspec
import zstandard

from seatrial.core.errors import InputError, unknown
from seatrial.core.trace import FORMAT, Episode
from seatrial.core.values import valid_text
from seatrial.store.codec import unpack
from seatrial.store.manifest import Manifest

MANIFEST = "manifest.json"
EPISODES = "episodes.sqlite"
_IF_DAMAGED = "If the run was copied, copy its whole folder again"


class StoredRun:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.manifest = _read_manifest(self.path)

    def episodes(self, transcripts: bool = True) -> Iterator[Episode]:
        """Streams them in one order, however many workers wrote them. No metric needs their transcripts."""
        with self._open() as db:
            for (packed,) in db.execute("SELECT packed FROM episodes ORDER BY agent, condition, task_id, trial"):
                yield unpack(packed, transcripts)

    def episode(self, episode_id: str) -> Episode:
        episode_id = valid_text(episode_id)
        with self._open() as db:
            for (packed,) in db.execute("SELECT packed FROM episodes WHERE episode_id = ?", (episode_id,)):
                return unpack(packed)
            for (packed,) in db.execute("SELECT packed FROM episodes WHERE episode_id = ?", (lead_of(episode_id),)):
                for companion in unpack(packed).companions:
                    if companion.episode_id == episode_id:
                        return companion
            prefix = episode_id.partition("/")[0]
            near = db.execute(
                "SELECT episode_id FROM episodes ORDER BY instr(episode_id, ?) != 1 LIMIT 2000", (prefix,)
            )
            raise InputError(unknown("episode", episode_id, [name for (name,) in near]), self.path)

    def find(self, agent: str, task_id: str, condition: str, trial: int) -> Episode | None:
        return next(self.find_each([(agent, task_id, condition, trial)]), None)

    def find_each(self, keys: Iterable[tuple[str, str, str, int]]) -> Iterator[Episode]:
        """Those that it has, in the order asked. A key is what `find` takes."""
        query = "SELECT packed FROM episodes WHERE agent = ? AND task_id = ? AND condition = ? AND trial = ?"
        with self._open() as db:
            for key in keys:
                for (packed,) in db.execute(query, key).fetchall():
                    yield unpack(packed)

    def __len__(self) -> int:
        with self._open() as db:
            return int(db.execute("SELECT count(*) FROM episodes").fetchone()[0])

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        file = self.path / EPISODES
        try:
            with closing(sqlite3.connect(f"{file.resolve().as_uri()}?mode=ro", uri=True)) as db:
                yield db
        except (sqlite3.DatabaseError, zstandard.ZstdError, msgspec.DecodeError) as error:
            raise InputError(f"the run's episodes can't be read: {error}. {_IF_DAMAGED}", file) from None


def lead_of(episode_id: str) -> str:
    """The id under which it is stored and played again: its own, unless it is a companion in a crowd."""
    return re.sub(r"\+\d+$", "", episode_id)


def _read_manifest(folder: Path) -> Manifest:
    file = folder / MANIFEST
    if not file.is_file():
        if folder.is_dir() and (inside := list(folder.glob(f"*/{MANIFEST}"))):
            latest = max(inside, key=getmtime).parent
            raise InputError(f"not a run, but a folder of runs. Name one, such as the latest: {latest}", folder)
        if folder.is_file():
            raise InputError("not a run: it is a file. Name the folder that `seatrial run` or `import` wrote", folder)
        problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
        raise InputError(f"not a run: {problem}. `seatrial run` and `seatrial import` write one", folder)
    try:
        content = msgspec.json.decode(file.read_bytes(), type=dict)
        if content.get("format") != FORMAT:
            raise InputError(f"the run has format {content.get('format')}, not {FORMAT}; upgrade Seatrial", file)
        return msgspec.convert(content, Manifest)
    except (OSError, msgspec.DecodeError, msgspec.ValidationError) as error:
        raise InputError(f"the manifest can't be read: {error}. {_IF_DAMAGED}", file) from None
