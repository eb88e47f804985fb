"""Finds the files to import, and tells which format each is in."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from types import ModuleType

from seatrial.core.errors import InputError, unknown
from seatrial.core.text import first_of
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
from seatrial.parsing.tables import TABLE_ENDINGS, squashed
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
_READ_AS_OTLP = ("jaeger", "tempo")
_READABLE = ", ".join([*FORMATS, *_READ_AS_OTLP])

# Formats that people have and that can't be imported, by keys that their first record holds.
_AS_OTLP = "Export the traces as OTLP JSON instead"
_AS_ROWS = "Give each a task and an outcome, and name those keys with --map task_id=KEY --map success=KEY"
_FOREIGN = {
    ("traceId", "localEndpoint"): f"Zipkin spans. {_AS_OTLP}",
    ("context", "start_time", "resource"): f"the output of OpenTelemetry's console exporter. {_AS_OTLP}",
    ("context.span_id", "span_kind"): f"a Phoenix table of spans. {_AS_OTLP}",
    ("context", "span_kind"): f"Phoenix spans. {_AS_OTLP}",
    ("run_type", "inputs"): f"LangSmith runs. {_AS_OTLP}",
    ("observations", "timestamp"): f"Langfuse traces. {_AS_OTLP}",
    ("trace", "observations"): f"a Langfuse trace. {_AS_OTLP}",
    ("span_data", "trace_id"): f"the OpenAI Agents SDK's own spans. {_AS_OTLP}",
    ("traces", "metrics"): "a Tempo search result, which holds no spans. Download each trace",
    ("evalId", "results"): f"promptfoo's results. {_AS_ROWS}",
    ("messages",): f"chat transcripts. {_AS_ROWS}",
}


def read_rows(paths: Sequence[Path], reading: Reading, format_: str | None = None) -> Iterator[tuple[str, Record]]:
    """Every row of these files and folders, with the name of its format."""
    if format_ in _READ_AS_OTLP:
        format_ = "otlp"
    if format_ is not None and format_ not in FORMATS:
        raise InputError(f"--format: {unknown('format', format_, [*FORMATS, *_READ_AS_OTLP])}")
    files: dict[str, dict[Path, None]] = {}
    for path in paths:
        for name, file in _in_folder(path, reading, format_) if path.is_dir() else [_named(path, reading, format_)]:
            files.setdefault(name, {})[file] = None
    for name, group in files.items():
        yield from ((name, record) for record in FORMATS[name].read(list(group), reading))


def _named(path: Path, reading: Reading, format_: str | None) -> tuple[str, Path]:
    return format_ or _detect(path, reading) or _as_rows(path), path


def _as_rows(path: Path) -> str:
    """A file that the user named is meant to be read, so it is tried as rows unless it is plainly something else."""
    for record, _ in islice(json_records(path, _LISTS), 1):
        keys = list(record.data)
        if any(record.data.get(key) == [] for key in _LISTS):
            break
        if keys and {"episodeid", "steps", "actions", "prompt", "task"}.isdisjoint(map(squashed, keys)):
            for marks, what in _FOREIGN.items():
                if record.data.keys() >= set(marks):
                    raise record.error(f"this looks like {what}. The formats that can be imported are {_READABLE}")
        if keys and not any(map(json_rows.field_named, keys)):
            raise record.error(
                f"this JSON is in none of the formats that can be imported: {_READABLE}. Its first record has the keys "
                f"{first_of(keys, 8)}. If each record is an episode, add --map task_id=KEY --map success=KEY"
            )
    return "jsonl"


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
        raise InputError(f"it holds no file in a format that can be imported: {_READABLE}", folder)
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
    if otlp.is_download(start):
        return "otlp"
    for record, entry in json_records(path, _LISTS):
        known = (name for name, module in _JSON_FORMATS.items() if module.recognises(record.data, entry.head))
        return next(known, "jsonl" if reading.mapping else None)
    return None
