"""Text from a file, in whichever encoding it was saved."""

import codecs
import io
import re
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Protocol, TextIO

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

_MARKS = (  # UTF-32's little-endian mark starts with UTF-16's, so it comes first
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_BINARY = {
    b"PK\x03\x04": "a ZIP archive or a spreadsheet, not text. Unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "an Office file, not text. Save the sheet as CSV",
    b"\x1f\x8b": "compressed with gzip. Unpack it first",
    b"PAR1\x15": "a Parquet file, not text. Save it as JSON Lines",
    b"%PDF-": "a PDF, not text",
    b"{\\rtf": "rich text. Save it as plain text",
}
_UTF8_CHARACTER = re.compile(rb"[\xc2-\xc5][\x80-\xbf]|[\xe1-\xef][\x80-\xbf]{2}|\xf0[\x90-\xbf][\x80-\xbf]{2}")
_OTHER_ALPHABET = re.compile(rb"[\x80-\xff]{5}")  # Western text never has so many accents in a row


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
    encoding = _encoding(file, path)
    file.seek(0)
    try:
        with io.TextIOWrapper(file, encoding, newline=newline) as text:
            yield text
    except UnicodeDecodeError:
        raise InputError("it is damaged, or in an encoding that can't be told. Save it as UTF-8", path) from None


def _encoding(file: BinaryIO, path: Path) -> str:
    head = file.read(4096)
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    for mark, what in _BINARY.items():
        if head.startswith(mark):
            raise InputError(f"it is {what}", path)
    if b"\0" in head and (encoding := _wide_encoding(head)):
        return encoding
    if head.count(b"\0") > 1 + len(head) // 1000:
        raise InputError("it is a binary file, not text. Save it as UTF-8 text", path)
    file.seek(0)
    return _narrow_encoding(file, path)


def _wide_encoding(head: bytes) -> str:
    """UTF-16 or UTF-32 with no mark. The right one shows the most ASCII, which every format here is full of."""

    def plain_characters(encoding: str) -> int:
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(head)
        except UnicodeDecodeError:
            return 0
        count = len(re.findall(r"[\t\n\r -~]", text))
        return 0 if "\0" in text or count < max(2, len(text) / 10) else count

    best = max(("utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"), key=plain_characters)
    return best if plain_characters(best) else ""


def _narrow_encoding(file: BinaryIO, path: Path) -> str:
    """UTF-8, or else Windows-1252 when that can't garble it."""
    decode = codecs.getincrementaldecoder("utf-8")().decode
    line = 1
    try:
        while chunk := file.read(MEGABYTE):
            decode(chunk)
            line += chunk.count(b"\n")
        decode(b"", True)
    except UnicodeDecodeError as error:
        line += error.object[: error.start].count(b"\n")
    else:
        return "utf-8"
    file.seek(0)
    while chunk := file.read(MEGABYTE):
        if _UTF8_CHARACTER.search(chunk) or _OTHER_ALPHABET.search(chunk):
            raise InputError("it is neither all UTF-8 nor all Windows-1252. Save it as UTF-8", path, line)
    return "cp1252"
