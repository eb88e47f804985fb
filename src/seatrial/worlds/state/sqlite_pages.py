"""The little of SQLite's file format (sqlite.org/fileformat.html) that tells which rows a write may have touched."""

import os
import struct
from collections.abc import Iterator
from mmap import mmap

Pages = dict[int, bytes]  # by number, from 1

SCHEMA_COOKIE = slice(40, 44)  # these three are in the first page
FIRST_FREE_PAGE = slice(32, 36)
JOURNAL_MODE = slice(18, 20)
ROLLBACK_JOURNAL = b"\x01\x01"
WRITE_AHEAD_LOG = b"\x02\x02"

_INTERIOR = (2, 5)  # a page's first byte
_PAGES_IN_A_BLOCK = 32
_LOG_HEADER = 32
_FRAME_HEADER = 24


def page_size(database: bytes | mmap) -> int:
    size = int.from_bytes(database[16:18])
    return 65536 if size == 1 else size


def is_interior(page: bytes) -> bool:
    return page[0] in _INTERIOR


def children(page: bytes) -> list[int]:
    """The pages that an interior page points to."""
    cells = struct.unpack_from(f">{int.from_bytes(page[3:5])}H", page, 12)
    return [int.from_bytes(page[start : start + 4]) for start in (*cells, 8)]


def rowid_range(leaf: bytes) -> tuple[int, int]:
    """The lowest and highest rowid on a table's leaf. It holds every row between the two."""
    count = leaf[3] << 8 | leaf[4]
    if not count:
        return 1, 0
    return _rowid(leaf, 8), _rowid(leaf, 6 + 2 * count)


def _rowid(leaf: bytes, pointer: int) -> int:
    """A cell starts with two variable-length integers: its size, then its rowid."""
    start = leaf[pointer] << 8 | leaf[pointer + 1]
    while leaf[start] & 0x80:
        start += 1
    value = 0
    for byte in leaf[start + 1 : start + 9]:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            return value
    value = value << 8 | leaf[start + 9]
    return value - (value >> 63 << 64)


def differing(old: bytes | mmap, new: bytes, size: int) -> Pages:
    """The pages of `new` that aren't as they were in `old`."""
    pages = {}
    block = size * _PAGES_IN_A_BLOCK
    starts = range(0, len(new), size) if len(new) <= block else _in_differing_blocks(old, new, block, size)
    for start in starts:
        page = new[start : start + size]
        if page != old[start : start + size]:
            pages[start // size + 1] = page
    return pages


def _in_differing_blocks(old: bytes | mmap, new: bytes, block: int, size: int) -> Iterator[int]:
    for first in range(0, len(new), block):
        if old[first : first + block] != new[first : first + block]:
            yield from range(first, min(first + block, len(new)), size)


class LogReader:
    """Follows a write-ahead log.

    `_position` is always just past a commit. A log that was restarted has another salt, and frames that are left over
    from before then still have the old one.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._salt = b""
        self._position = _LOG_HEADER

    def restarted(self, descriptor: int) -> bool:
        """Whether commits may have been made that are no longer in the log."""
        return not self._salt or os.pread(descriptor, 8, 16) != self._salt

    def committed(self, descriptor: int) -> Pages:
        """The pages that were committed since the last call."""
        salt = os.pread(descriptor, 8, 16)
        if salt != self._salt:
            self._salt = salt
            self._position = _LOG_HEADER
        pages: Pages = {}
        pending: Pages = {}
        length = _FRAME_HEADER + self._size
        position = self._position
        while len(frame := os.pread(descriptor, length, position)) == length and frame[8:16] == salt:
            number, commits = struct.unpack_from(">II", frame)
            pending[number] = frame[_FRAME_HEADER:]
            position += length
            if commits:
                pages |= pending
                pending = {}
                self._position = position
        return pages
