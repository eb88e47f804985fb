"""Episodes for the monitor: from a finished log, or put together from lines as they arrive."""

import math
import os
import queue
import sys
import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from seatrial.core.errors import InputError
from seatrial.core.trace import BASELINE
from seatrial.interop.formats import json_rows, otlp
from seatrial.interop.importing.importer import UNNAMED_AGENT
from seatrial.interop.importing.records import Reading, Record
from seatrial.interop.importing.rows import as_episode, tidy
from seatrial.interop.otel import joining
from seatrial.interop.otel.spans import Span
from seatrial.interop.otel.trace import MODEL_CALLS, asks_for_tools
from seatrial.parsing.json_text import MAX_RECORD, parse_json
from seatrial.production.logs import read_log
from seatrial.production.monitor.policy import Policy, Seen

# Lines as they are written: to a file, to the files of a folder, or to standard input.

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
    """Follows one file. A line is given out once, and only when it has ended; the rest waits for the next read."""

    def __init__(self, path: Path, file: BinaryIO) -> None:
        self.path = path
        self.file = file
        self._number = 0
        self._unfinished = b""
        self._last_read = time.monotonic()

    def new_lines(self) -> Iterator[Line]:
        if os.fstat(self.file.fileno()).st_size < self.file.tell():  # emptied in place
            self.file.seek(0)
            self._number = 0
            self._unfinished = b""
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


SETTLE_SECONDS = 2.0  # after a trace's root, for spans that another process sends
ROOTLESS_SECONDS = 300.0  # of silence, for a trace whose root is in some other log
_REMEMBERED = 100_000


def recorded(path: Path, policy: Policy, reading: Reading, outcomes: Path | None) -> Iterator[Seen]:
    """In order of time, where the log has times."""
    episodes = []
    for episode, record in read_log(path, reading, outcomes):
        if policy.seconds is not None and record.time is None:
            raise record.error("it has no time, so the window must be a number of episodes")
        episodes.append(policy.see(episode, record.time))
    return iter(sorted(episodes, key=lambda seen: seen.time or 0))


def live(path: Path, policy: Policy, reading: Reading, warn: Callable[[str], None]) -> Iterator[Seen | None]:
    """A bad record must not end the watch: it is reported, and comes as None."""
    if "episode_id" in reading.mapping:
        raise InputError("--map episode_id needs a finished log, since nothing says when a conversation is over")
    traces = _OpenTraces(reading)

    def seen(make: Callable[[], Record | None]) -> Iterator[Seen | None]:
        try:
            if record := make():
                name = {"episode_id": record.place, "task_id": "unnamed", "agent": UNNAMED_AGENT, "condition": BASELINE}
                episode = as_episode(record.holding(name | tidy(record, reading)))
                yield policy.see(episode, record.time or time.time())
        except InputError as error:
            warn(str(error))
            yield None

    for line in lines(path):
        if line is not None and line.content.strip():
            yield from seen(partial(_row_or_spans, line, traces, reading))
        for spans in traces.finished(time.monotonic()):
            yield from seen(partial(otlp.as_record, spans, reading))
    for spans in traces.finished(math.inf):
        yield from seen(partial(otlp.as_record, spans, reading))


def _row_or_spans(line: Line, traces: "_OpenTraces", reading: Reading) -> Record | None:
    try:
        value = parse_json(line.content.decode(errors="replace"), None)[0]
    except InputError as error:
        raise InputError(f"{error.message}. Each line must be one whole record", line.path, line.number) from None
    record = Record.of(value, line.path, line.number)
    if not otlp.recognises(record.data, {}):
        return json_rows.as_row(record, reading)
    for found in otlp.spans_in(record):
        traces.add(found)
    return None


@dataclass
class _Open:
    spans: list[otlp.Found] = field(default_factory=list)
    has_root: bool = False
    due: float = 0.0


@dataclass
class _OpenRun:
    requests: list[list[otlp.Found]]
    due: float


class _OpenTraces:
    """Traces whose spans are still arriving.

    A trace is given out once, when it is due, and later spans of it are dropped. A model request with no parent span
    that asked for tools waits for the rest of its run, and is given out with it.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._runs: dict[str, _OpenRun] = {}  # by family
        self._open: dict[str, _Open] = {}
        self._closed: OrderedDict[str, None] = OrderedDict()
        self._next_look = 0.0

    def add(self, found: otlp.Found) -> None:
        if found.span.trace_id not in self._closed:  # a straggler must not count as another episode
            trace = self._open.setdefault(found.span.trace_id, _Open())
            trace.spans.append(found)
            trace.has_root |= isinstance(found.span, Span) and found.span.parent_id is None
            trace.due = time.monotonic() + (SETTLE_SECONDS if trace.has_root else ROOTLESS_SECONDS)

    def finished(self, now: float) -> Iterator[list[otlp.Found]]:
        if now < self._next_look:
            return
        self._next_look = now + 0.1
        for trace_id in [trace_id for trace_id, trace in self._open.items() if trace.due <= now]:
            self._closed[trace_id] = None
            if len(self._closed) > _REMEMBERED:
                self._closed.popitem(last=False)
            yield from self._episodes(self._open.pop(trace_id).spans, now)
        for family in [family for family, run in self._runs.items() if run.due <= now]:
            yield from otlp.runs_in(self._runs.pop(family).requests, self._reading)

    def _episodes(self, spans: list[otlp.Found], now: float) -> Iterator[list[otlp.Found]]:
        if not otlp.has_spans(spans):
            return
        trace = otlp.trace_of(spans)
        if not trace.is_lone(*MODEL_CALLS):
            yield spans
            return
        family = joining.family(trace)
        earlier = self._runs.pop(family).requests if family in self._runs else []
        spans_of = {otlp.trace_of(each): each for each in [*earlier, spans]}
        for run in joining.runs_of(list(spans_of)):
            requests = [spans_of[request] for request in run]
            if asks_for_tools(run[-1].roots[0]):
                self._runs.setdefault(family, _OpenRun([], now + ROOTLESS_SECONDS)).requests += requests
            else:
                yield [found for request in requests for found in request]
