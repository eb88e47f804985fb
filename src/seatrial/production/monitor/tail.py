"""Lines as they are written: to a file, to the files of a folder, or to standard input."""

import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from seatrial.core.errors import InputError
from seatrial.files.json_stream import MAX_RECORD

STANDARD_INPUT = Path("-")
_POLL_SECONDS = 0.2
_ENDINGS = (".json", ".jsonl", ".ndjson")


class Line(NamedTuple):
    content: bytes
    path: Path
    number: int


def lines(path: Path) -> Iterator[Line | None]:
    """None comes whenever there is nothing to read for the moment. Only standard input ever ends."""
    if path == STANDARD_INPUT:
        return _piped()
    if not path.exists():
        raise InputError("there is no such file or folder", path)
    return _followed(path)


def _piped() -> Iterator[Line | None]:
    arrived: queue.Queue[bytes] = queue.Queue(1000)

    def read() -> None:
        # Its own reader: one that is still blocked on sys.stdin would make Python abort as it exits.
        with open(os.dup(sys.stdin.fileno()), "rb") as file:  # noqa: PTH123
            while content := file.readline(MAX_RECORD):
                arrived.put(content)
        arrived.put(b"")

    threading.Thread(target=read, daemon=True).start()
    number = 0
    while True:
        try:
            content = arrived.get(timeout=_POLL_SECONDS)
        except queue.Empty:
            yield None
            continue
        if not content:
            return
        number += 1
        yield Line(content, Path("standard input"), number)


def _followed(path: Path) -> Iterator[Line | None]:
    """Files are known by their inode, so a rotated one is read to its end, and once."""
    tails: dict[int, _Tail] = {}
    try:
        while True:
            names = sorted(each for each in path.iterdir() if each.suffix in _ENDINGS) if path.is_dir() else [path]
            present = set()
            for name in names:
                try:
                    present.add(inode := name.stat().st_ino)
                    if inode not in tails:
                        tails[inode] = _Tail(name, name.open("rb"))
                except FileNotFoundError:  # it is being rotated
                    continue
                except OSError as error:
                    raise InputError(f"can't read it: {error.strerror}", name) from None
            for inode, tail in list(tails.items()):
                yield from tail.new_lines()
                if inode not in present and tail.is_abandoned():
                    tails.pop(inode).file.close()
            yield None
            time.sleep(_POLL_SECONDS)
    finally:
        for tail in tails.values():
            tail.file.close()


class _Tail:
    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path, self.file = path, file
        self._number, self._unfinished = 0, b""
        self._last_read = time.monotonic()

    def new_lines(self) -> Iterator[Line]:
        if os.fstat(self.file.fileno()).st_size < self.file.tell():  # emptied in place
            self.file.seek(0)
            self._number, self._unfinished = 0, b""
        while content := self.file.readline(MAX_RECORD):
            self._unfinished += content
            self._last_read = time.monotonic()
            if content.endswith(b"\n") or len(self._unfinished) >= MAX_RECORD:
                self._number += 1
                yield Line(self._unfinished, self.path, self._number)
                self._unfinished = b""

    def is_abandoned(self) -> bool:
        """A writer may go on with a file for a while after it has been moved."""
        return time.monotonic() - self._last_read > 60
