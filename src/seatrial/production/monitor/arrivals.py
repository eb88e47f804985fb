"""Episodes for the monitor: from a finished log, or put together from lines as they arrive."""

import math
import time
from collections import OrderedDict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from seatrial.core.errors import InputError
from seatrial.core.trace import BASELINE
from seatrial.exchange.formats import json_rows, otlp
from seatrial.exchange.importing.importer import UNNAMED_AGENT
from seatrial.exchange.importing.records import Reading, Record
from seatrial.exchange.importing.rows import as_episode, tidy
from seatrial.exchange.otel.spans import decode
from seatrial.files.json_text import parse_json
from seatrial.production.logs import read_log
from seatrial.production.monitor import tail
from seatrial.production.monitor.policy import Policy, Seen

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
    traces = _OpenTraces()

    def seen(make: Callable[[], Record | None]) -> Iterator[Seen | None]:
        try:
            if record := make():
                name = {"episode_id": record.place, "task_id": "unnamed", "agent": UNNAMED_AGENT, "condition": BASELINE}
                episode = as_episode(record.holding(name | tidy(record, reading)))
                yield policy.see(episode, record.time or time.time())
        except InputError as error:
            warn(str(error))
            yield None

    for line in tail.lines(path):
        if line is not None and line.content.strip():
            yield from seen(partial(_row_or_spans, line, traces, reading))
        for spans in traces.finished(time.monotonic()):
            yield from seen(partial(otlp.as_record, spans, reading))
    for spans in traces.finished(math.inf):
        yield from seen(partial(otlp.as_record, spans, reading))


def _row_or_spans(line: tail.Line, traces: "_OpenTraces", reading: Reading) -> Record | None:
    try:
        value = parse_json(line.content.decode(errors="replace"), None)[0]
    except InputError as error:
        raise InputError(f"{error.message}. Each line must be one whole record", line.path, line.number) from None
    record = Record.of(value, line.path, line.number)
    if not otlp.recognises(record.data, {}):
        return json_rows.as_row(record, reading)
    if not isinstance(batches := record.data.get("resourceSpans", []), list):
        raise record.error("resourceSpans: expected a list")
    for batch in batches:
        for span in decode(Record.of(batch, line.path, line.number)):
            traces.add(otlp.Found(span, line.path, line.number))
    return None


@dataclass
class _Open:
    spans: list[otlp.Found] = field(default_factory=list)
    has_root: bool = False
    due: float = 0.0


class _OpenTraces:
    def __init__(self) -> None:
        self._open: dict[str, _Open] = {}
        self._closed: OrderedDict[str, None] = OrderedDict()
        self._next_look = 0.0

    def add(self, found: otlp.Found) -> None:
        if found.span.trace_id not in self._closed:  # a straggler must not count as another episode
            trace = self._open.setdefault(found.span.trace_id, _Open())
            trace.spans.append(found)
            trace.has_root |= found.span.parent_id is None
            trace.due = time.monotonic() + (SETTLE_SECONDS if trace.has_root else ROOTLESS_SECONDS)

    def finished(self, now: float) -> Iterator[list[otlp.Found]]:
        if now < self._next_look:
            return
        self._next_look = now + 0.1
        for trace_id in [trace_id for trace_id, trace in self._open.items() if trace.due <= now]:
            self._closed[trace_id] = None
            if len(self._closed) > _REMEMBERED:
                self._closed.popitem(last=False)
            yield self._open.pop(trace_id).spans
