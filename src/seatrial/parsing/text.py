"""Text from a file, in whichever encoding it was saved."""

import io
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Protocol, TextIO

from charset_normalizer import from_bytes

from seatrial.core.errors import InputError

# What the YAML and JSON readers share: where each value was written, and how deep values may go.

Keys = tuple[Hashable, ...]  # the way to a value: mapping keys and list positions

MAX_DEPTH = 100
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"


class Lines(Protocol):
    def get(self, keys: Keys, /) -> int | None:
        """The line of exactly this value, if it is known."""


MEGABYTE = 1 << 20
MAX_BYTES = 64 * MEGABYTE  # of a file that is read whole

# The commonest comes first. Unlimited, the library takes Windows-1252 for other code pages.
_COMMON_ENCODINGS = {"utf_32": 0, "utf_16": 0, "utf_8": 1, "cp1252": 2}  # the first two need a byte-order mark
_ENCODINGS = [*_COMMON_ENCODINGS, "utf_16_le", "utf_16_be", "utf_32_le", "utf_32_be"]
_MOST_MESS = 2.0  # the library's default suits prose, and rejects data that is full of symbols
_BINARY = {
    b"PK\x03\x04": "a ZIP archive or a spreadsheet, not text. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office file, not text. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PAR1\x15": "a Parquet file, not text. Save it as JSON Lines",
    b"%PDF-": "a PDF, not text",
    b"{\\rtf": "rich text. Save it as plain text",
}


def read_text(path: Path) -> str:
    """The whole file, with `\\n` for every line ending."""
    with _open(path) as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise InputError(f"it is larger than the limit of {MAX_BYTES // MEGABYTE} MB", path)
    with _decoded(io.BytesIO(content), path, newline=None) as text:
        return text.read().lstrip("\ufeff")


def _nearest(missing: Path) -> str:
    try:
        beside = [each.name for each in islice(missing.parent.iterdir(), 2000)]
    except OSError:
        beside = []
    near = get_close_matches(missing.name, beside, n=1, cutoff=0.8)
    return f"; did you mean {near[0]!r}?" if near and near[0] != missing.name else ""


@contextmanager
def open_text(path: Path, newline: str | None = None) -> Iterator[TextIO]:
    """A file of any size, to read bit by bit. `newline` is as for `open`."""
    with _open(path) as file, _decoded(file, path, newline) as text:
        yield text


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"there is no such file{_nearest(path)}", path) from None
    except IsADirectoryError:
        raise InputError("it is a folder, not a file. Name a file in it", path) from None
    except (OSError, ValueError) as error:
        raise InputError(f"can't read it: {getattr(error, 'strerror', error)}", path) from None


@contextmanager
def _decoded(file: BinaryIO, path: Path, newline: str | None) -> Iterator[TextIO]:
    sample = _sample(file)
    for mark, what in _BINARY.items():
        if sample.startswith(mark):
            raise InputError(f"it is {what}", path)
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=_MOST_MESS, preemptive_behaviour=False)
    if not matches:
        raise InputError("it is a binary file, or text in an unknown encoding. Save it as UTF-8 text", path)
    # The library's own ranking goes by language, and would garble valid UTF-8 that reads like none.
    match = min(matches, key=lambda match: _COMMON_ENCODINGS.get(match.encoding, len(_ENCODINGS)))
    file.seek(0)
    try:
        with io.TextIOWrapper(file, match.encoding.replace("utf_8", "utf_8_sig"), newline=newline) as text:
            yield text
    except UnicodeDecodeError:
        raise InputError("it is damaged, or mixes encodings. Save it as UTF-8", path) from None


def _sample(file: BinaryIO) -> bytes:
    """A large file is judged by one block: the first that holds more than ASCII, since ASCII fits any encoding."""
    first = _block(file)
    block = first
    while block and block.isascii():
        block = _block(file)
    return block or first


def _block(file: BinaryIO) -> bytes:
    """About a megabyte, which doesn't end in the middle of a character."""
    parts = [file.read(MEGABYTE), file.read(4)]
    while not parts[-1].isascii():
        parts.append(file.read(4))
    return b"".join(parts)
