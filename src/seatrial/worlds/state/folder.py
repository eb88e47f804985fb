"""A folder as a state, with each file a record."""

import os
import stat
import time
from collections.abc import Iterator, Mapping
from hashlib import blake2b, file_digest
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.core.effects import LONGEST_VALUE, between, digested, key_of
from seatrial.core.errors import WorldError
from seatrial.core.trace import Effect
from seatrial.core.values import valid_text
from seatrial.core.world import StateReader
from seatrial.worlds.state.data import collections_changed

MOST_FILES = 20_000
MOST_BYTES = 256 << 20
_CLOCK_TICK_NS = 50_000_000  # two writes this close together may leave a file with the same times
_GIT_STATE = ("HEAD", "refs", "packed-refs")  # the rest of .git changes when it is only read, or follows from these
_SIDE_FILES = ("-wal", "-shm", "-journal")


class _SeenFile(NamedTuple):
    stamp: tuple[int, ...] | None  # None if it can't be trusted to change with the content
    record: dict[str, Any]


class FolderState(StateReader):
    """`_files` is the folder as last seen. Only a file whose size, times or inode have changed is read again."""

    def __init__(self, name: str, path: Path) -> None:
        self._name = name
        self._path = path
        self._files: dict[str, _SeenFile] = {}
        self._exists = False
        self._all: list[Effect] = []

    async def begin(self) -> None:
        self._files = self._scan()

    async def changes(self) -> list[Effect] | None:
        before = self._records()
        self._files = self._scan()
        effects = between(self._name, before, self._records())
        self._all += effects
        return effects if self._exists else None

    def has_table(self, name: str) -> bool:
        return name == self._name

    async def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        return collections_changed(self._all, allowed)

    async def left_over(self, effects: list[Effect]) -> list[Effect]:
        records = {key: file.record for key, file in self._files.items()}
        return [effect for effect in effects if records.get(key_of(effect)) == effect.after]

    def _records(self) -> dict[str, Any]:
        return {f"{self._name}/{key}": file.record for key, file in self._files.items()}

    def _scan(self) -> dict[str, _SeenFile]:
        settled = time.time_ns() - _CLOCK_TICK_NS
        files: dict[str, _SeenFile] = {}
        size = 0
        for key, path in self._paths():
            try:
                status = os.lstat(path)
                size += status.st_size
                _refuse_large(len(files) + 1, size)
                stamp = status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
                seen = self._files.get(key)
                if seen is None or seen.stamp != stamp:
                    seen = _SeenFile(stamp if status.st_ctime_ns < settled else None, _record(Path(path), status))
            except FileNotFoundError:  # it went while the folder was being read
                continue
            files[key] = seen
        return files

    def _paths(self) -> Iterator[tuple[str, str]]:
        self._exists |= self._path.exists()
        if self._path.is_dir():
            yield from _walk(str(self._path), "")
        else:
            yield self._path.name, str(self._path)


def _walk(folder: str, prefix: str) -> Iterator[tuple[str, str]]:
    """It follows no link, so it stays inside the folder."""
    with os.scandir(folder) as listing:
        entries = {entry.name: entry for entry in listing}
    in_git = f"/{prefix}".endswith("/.git/")
    for name, entry in sorted(entries.items()):
        beside_database = name.endswith(_SIDE_FILES) and name.rpartition("-")[0] in entries
        if name == "__pycache__" or beside_database or (in_git and name not in _GIT_STATE):
            continue
        key = prefix + valid_text(name)
        yield key, entry.path
        if entry.is_dir(follow_symlinks=False):
            yield from _walk(entry.path, f"{key}/")


def _record(path: Path, status: os.stat_result) -> dict[str, Any]:
    if stat.S_ISLNK(status.st_mode):
        return {"link": valid_text(str(path.readlink()))}
    if not stat.S_ISREG(status.st_mode):
        return {"type": "folder" if stat.S_ISDIR(status.st_mode) else "special"}
    record = {"content": _content(path, status.st_size)}
    return record | {"executable": True} if status.st_mode & stat.S_IXUSR else record


def _content(path: Path, size: int) -> Any:
    if size > LONGEST_VALUE:
        with path.open("rb") as file:
            return {"digest": file_digest(file, lambda: blake2b(digest_size=12)).hexdigest(), "bytes": size}
    data = path.read_bytes()
    try:
        return data.decode()
    except UnicodeDecodeError:
        return digested(data)


def _refuse_large(files: int, size: int) -> None:
    if files > MOST_FILES or size > MOST_BYTES:
        raise WorldError(
            f"it holds more than {MOST_FILES:,} files or {MOST_BYTES >> 20} MB. "
            "Name the folders inside it that the tasks can touch"
        )
