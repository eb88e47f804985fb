"""OpenTelemetry GenAI traces in OTLP JSON. A trace's spans may be anywhere in any of the files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.interop.importing.spool import gathered
from seatrial.interop.otel.inbound import as_row
from seatrial.interop.otel.spans import Span, decode
from seatrial.interop.otel.trace import Trace

LISTS = ("resourceSpans",)


class Found(NamedTuple):
    span: Span
    path: Path
    line: int | None


def recognises(first: dict[str, Any], head: dict[str, Any]) -> bool:
    return not {"scopeSpans", "resourceSpans", "resourceLogs", "resourceMetrics"}.isdisjoint(first)


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    traces = gathered((found.span.trace_id, found) for path in paths for found in _spans(path))
    if attribute := reading.mapping.get("episode_id"):  # several traces may make one conversation
        keyed = ((repr(_trace(each).find(attribute) or each[0].span.trace_id), each) for each in traces)
        traces = ([found for trace in conversation for found in trace] for conversation in gathered(keyed))
    return filter(None, (as_record(trace, reading) for trace in traces))


def as_record(spans: Sequence[Found], reading: Reading) -> Record | None:
    trace, (first, path, line) = _trace(spans), spans[0]
    if not trace.is_an_agents:
        reading.note("Traces left out, since they hold no GenAI span")
        return None
    record = as_row(trace, Record({}, path, line, f"trace {first.trace_id}"), reading)
    return replace(record, time=trace.end / 1e9)


def _trace(spans: Iterable[Found]) -> Trace:
    return Trace(found.span for found in spans)


def _spans(path: Path) -> Iterator[Found]:
    for record, entry in json_records(path, LISTS):
        if entry.under:
            yield from (Found(span, path, record.line) for span in decode(record))
        elif not recognises(record.data, {}):
            raise record.error("expected OTLP's `resourceSpans`")
