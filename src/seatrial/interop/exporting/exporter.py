"""A run's episodes out: as rows, files, a table of steps or traces."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TextIO

import msgspec

from seatrial.core.errors import InputError, ServiceError, unknown
from seatrial.core.values import to_json
from seatrial.interop.exporting.step_log import step_log
from seatrial.interop.exporting.steps_table import write_steps
from seatrial.interop.otel.outbound import spans_of
from seatrial.interop.otel.spans import Span, encode
from seatrial.interop.plans import with_plan
from seatrial.store.reader import EPISODES, MANIFEST, StoredRun

# JSON allows these as they are, but some readers end a line at them, and a terminal may obey them.
_UNSAFE = re.compile(r"[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def export_run(run: StoredRun, format_: str | None, output: Path | None) -> None:
    """To standard output when there is no `output`. With no format, a name that ends in .csv gets CSV."""
    format_ = format_ or ("csv" if output is not None and output.suffix.lower() == ".csv" else "jsonl")
    if format_ == "json":
        _write_files(run, output)
    elif format_ not in _WRITERS:
        raise InputError(f"--format: {unknown('format', format_, [*_WRITERS, 'json'])}")
    elif output is None:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        _WRITERS[format_](run, sys.stdout)
    else:
        with _replacing(output) as file:
            _WRITERS[format_](run, file)


def send_run(run: StoredRun, endpoint: str) -> int:
    """Returns how many traces were sent."""
    from seatrial.interop.otel.sender import Sender

    sender = Sender(endpoint)
    for trace in _traces(run):
        sender.send(trace, wait=True)
    if problem := sender.close():
        raise ServiceError(problem)
    return sender.sent


def _line(value: object) -> str:
    return _UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", to_json(value).decode()) + "\n"


def _traces(run: StoredRun) -> Iterator[list[Span]]:
    started = datetime.fromisoformat(run.manifest.created).timestamp()  # an episode doesn't record when it began
    return (spans_of(episode, run.manifest.name, started) for episode in with_plan(run))


_WRITERS: dict[str, Callable[[StoredRun, TextIO], None]] = {
    "jsonl": lambda run, file: file.writelines(map(_line, with_plan(run))),
    "csv": lambda run, file: write_steps(with_plan(run), file),
    "steplog": lambda run, file: file.writelines(_line(row) for each in run.episodes() for row in step_log(each)),
    "otlp": lambda run, file: file.writelines(_line(encode(trace)) for trace in _traces(run)),
}


def _write_files(run: StoredRun, folder: Path | None) -> None:
    if folder is None:
        raise InputError("--format json writes one file for each episode, so name a folder with --output")
    with _writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError("is not empty, and two exports must not mix. Choose another --output", folder)
        for number, episode in enumerate(with_plan(run), 1):
            name = re.sub(r"[^A-Za-z0-9_-]+", "_", episode.episode_id)[:150]
            (folder / f"{number:06}-{name}.json").write_bytes(msgspec.json.format(to_json(episode)) + b"\n")


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    """An earlier file stays as it was unless the whole export succeeds."""
    target = path.resolve()
    if target.name.startswith((EPISODES, MANIFEST)) and target.with_name(EPISODES).exists():
        raise InputError("it is part of a run, and runs are never overwritten. Choose another --output", path)
    with _writing(path):
        if path.exists() and not path.is_file():  # such as a pipe
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        unfinished = target.with_name(f".{target.name}.new")
        try:
            with unfinished.open("w", encoding="utf-8", newline="") as file:
                yield file
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"can't write here: {error.strerror}. Choose another --output", path) from None
