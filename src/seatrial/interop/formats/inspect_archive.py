"""The ZIP archive behind Inspect's `.eval` logs."""

import json
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import zstandard

from seatrial.core.errors import InputError
from seatrial.interop.importing.records import Record
from seatrial.parsing.json_text import MAX_RECORD, MAX_RECORD_DEPTH, is_too_deep
from seatrial.parsing.text import MEGABYTE

HEADERS = ("header.json", "_journal/start.json")  # an unfinished log has only the second
_ZSTANDARD = 93  # zipfile reads this method only from Python 3.14
_SAMPLE = re.compile(r"samples/.+_epoch_\d+(\.json|/sample\.json)")
_CHUNK = re.compile(r"(samples/.+_epoch_\d+/(?:messages|attachments|events))/(\d+)\.json")


def is_archive(path: Path) -> bool:
    if path.suffix == ".eval":
        return True
    if not zipfile.is_zipfile(path):
        return False
    with _opened(path) as archive:
        return not set(HEADERS).isdisjoint(archive.namelist())


def header(path: Path) -> Record:
    with _opened(path) as archive:
        for name in HEADERS:
            if name in archive.namelist():
                return Record.of(_member(archive, name, path), path, name=name)
    raise InputError("it isn't an Inspect log: it has no header.json", path)


def samples(path: Path) -> Iterator[Record]:
    with _opened(path) as archive:
        names = list(dict.fromkeys(archive.namelist()))  # of a repeated name, zipfile reads the last, which counts
        chunks: dict[str, list[tuple[int, str]]] = {}
        for chunk in filter(None, map(_CHUNK.fullmatch, names)):
            chunks.setdefault(chunk[1], []).append((int(chunk[2]), chunk[0]))
        for name in filter(_SAMPLE.fullmatch, names):
            record = Record.of(_member(archive, name, path), path, name=name)
            if name.endswith("/sample.json"):
                folder = name.removesuffix("sample.json")
                messages, attachments, events = (
                    [item for _, part in sorted(chunks.get(folder + kind, ())) for item in _list(archive, part, path)]
                    for kind in ("messages", "attachments", "events")
                )
                record.data["events"] = events
                record.data["messages"] = _referred_to(messages, record)
                record.data["attachments"] = {str(index): text for index, text in enumerate(attachments)}
            yield record


def _list(archive: zipfile.ZipFile, name: str, path: Path) -> list[Any]:
    if not isinstance(items := _member(archive, name, path), list):
        raise InputError(f"{name}: expected a list", path)
    return items


def _referred_to(messages: list[Any], sample: Record) -> list[Any]:
    """The chunks hold every message that was ever sent; the conversation is the ranges that the sample names."""
    ranges = sample.data.get("message_refs")
    try:
        return messages if ranges is None else [message for start, end in ranges for message in messages[start:end]]
    except (TypeError, ValueError):
        raise sample.error("message_refs: expected pairs of positions") from None


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise InputError(f"can't read it: {error.strerror or error}", path) from None
    except (zipfile.BadZipFile, zlib.error, zstandard.ZstdError, struct.error, EOFError, RuntimeError) as error:
        raise InputError(f"the archive is damaged or still being written: {error}", path) from None


def _member(archive: zipfile.ZipFile, name: str, path: Path) -> Any:
    info = archive.getinfo(name)
    if max(info.file_size, info.compress_size) > MAX_RECORD:
        raise InputError(f"{name} is larger than the limit of {MAX_RECORD // MEGABYTE} MB", path)
    if info.compress_type == _ZSTANDARD:
        content = _zstandard_member(info, path)
    else:
        with archive.open(info) as member:
            content = member.read(info.file_size)
    try:
        value = json.loads(content)
        if is_too_deep(value, MAX_RECORD_DEPTH):
            raise RecursionError
    except RecursionError:
        raise InputError(f"{name} is nested deeper than the limit of {MAX_RECORD_DEPTH} levels", path) from None
    except ValueError as error:
        raise InputError(f"{name}: not valid JSON: {error}", path) from None
    return value


def _zstandard_member(info: zipfile.ZipInfo, path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(info.header_offset + 26)  # the local header ends with the lengths of its name and its extras
        file.seek(sum(struct.unpack("<HH", file.read(4))), 1)
        packed = file.read(info.compress_size)
    content = zstandard.ZstdDecompressor().stream_reader(packed, read_across_frames=True).read(info.file_size)
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile(f"bad checksum for {info.filename}")
    return content
