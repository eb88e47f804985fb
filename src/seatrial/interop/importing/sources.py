"""Finds the files to import, and tells which format each is in."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType

from seatrial.core.errors import InputError, unknown
from seatrial.interop.formats import (
    enterpriseops,
    inspect_archive,
    inspect_logs,
    json_rows,
    otlp,
    table_rows,
    tau2,
    tau_bench,
)
from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.parsing.tables import TABLE_ENDINGS
from seatrial.parsing.text import open_text
from seatrial.store.reader import MANIFEST

# Each has `read(paths, reading)`. Those in JSON have `recognises(first record, its holder)`, and are asked in order.
_JSON_FORMATS: dict[str, ModuleType] = {
    "tau-bench": tau_bench,
    "tau2": tau2,
    "enterpriseops": enterpriseops,
    "inspect": inspect_logs,
    "otlp": otlp,
    "jsonl": json_rows,
}
FORMATS = _JSON_FORMATS | {"csv": table_rows}

_LISTS = (*tau2.LISTS, *inspect_logs.LISTS, *otlp.LISTS, *json_rows.LISTS)
_JSON_ENDINGS = (".json", ".jsonl", ".ndjson")


def read_rows(paths: Sequence[Path], reading: Reading, format_: str | None = None) -> Iterator[tuple[str, Record]]:
    """Every row of these files and folders, with the name of its format."""
    if format_ is not None and format_ not in FORMATS:
        raise InputError(f"--format: {unknown('format', format_, FORMATS)}")
    files: dict[str, dict[Path, None]] = {}
    for path in paths:
        for name, file in _in_folder(path, reading, format_) if path.is_dir() else [_named(path, reading, format_)]:
            files.setdefault(name, {})[file] = None
    for name, group in files.items():
        yield from ((name, record) for record in FORMATS[name].read(list(group), reading))


def _named(path: Path, reading: Reading, format_: str | None) -> tuple[str, Path]:
    # A file that the user named is meant to be read, so what is wrong with it is best told by the plainest reader.
    return format_ or _detect(path, reading) or "jsonl", path


def _in_folder(folder: Path, reading: Reading, format_: str | None) -> list[tuple[str, Path]]:
    if (folder / MANIFEST).is_file() and any(folder.glob("*.sqlite")):
        raise InputError("it is a run already; `seatrial report` reads it as it is", folder)
    visible = [
        file
        for file in folder.rglob("*")
        if file.is_file() and not any(part.startswith(".") for part in file.relative_to(folder).parts)
    ]
    # A table beside logs is a summary of them, or their outcomes.
    logs = [file for file in visible if file.suffix.lower() in (*_JSON_ENDINGS, ".eval") and format_ != "csv"]
    files = logs or [file for file in visible if file.suffix.lower() in TABLE_ENDINGS]
    found = []
    for file in sorted(files, key=_natural_order):
        name = _detect(file, reading)
        if name is not None and format_ in (None, name):
            found.append((name, file))
        else:
            reading.note("Files left out, since they are in no format that was expected")
    if not found:
        raise InputError(f"it holds no file in a format that can be imported: {', '.join(FORMATS)}", folder)
    return found


def _natural_order(path: Path) -> list[tuple[int, str]]:
    """So that run_2 comes before run_10."""
    return [(int(part), "") if part.isdecimal() else (-1, part) for part in re.split(r"(\d+)", str(path))]


def _detect(path: Path, reading: Reading) -> str | None:
    if path.exists() and not path.is_file():
        raise InputError("a pipe can't be imported, since it is read more than once. Save it to a file", path)
    if inspect_archive.is_archive(path):
        return "inspect"
    with open_text(path) as text:
        start = text.read(1 << 16).lstrip("\ufeff \t\r\n")
    if not start:
        raise InputError("the file is empty", path)
    if path.suffix.lower() not in _JSON_ENDINGS and not re.match(r"\{|\[\s*[{\]]", start):
        return "csv"
    for record, entry in json_records(path, _LISTS):
        known = (name for name, module in _JSON_FORMATS.items() if module.recognises(record.data, entry.head))
        return next(known, "jsonl" if reading.mapping else None)
    return None
