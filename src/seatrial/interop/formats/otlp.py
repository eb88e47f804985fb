"""Traces in OTLP JSON, and Jaeger's and Tempo's downloads. A trace's spans may be anywhere in any of the files."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from seatrial.interop.importing.records import Reading, Record, json_records
from seatrial.interop.importing.spool import Spool, gathered
from seatrial.interop.otel import joining
from seatrial.interop.otel.inbound import as_row
from seatrial.interop.otel.jaeger import decode_jaeger
from seatrial.interop.otel.spans import Span, SpanLog, decode, decode_logs
from seatrial.interop.otel.trace import MODEL_CALLS, Trace, asks_for_tools

LISTS = ("resourceSpans",)

_HOLDERS = (*LISTS, "resourceLogs", "batches", "data")  # `batches` is Tempo's, and `data` is Jaeger's
_ENVELOPES = ("trace", "result")  # the newer query APIs of Tempo and Jaeger put OTLP under these keys
_SPANS = {"scopeSpans", "instrumentationLibrarySpans"}
_OTHER_SIGNALS = {"resourceMetrics"}
# Rows may have a list called `data` too, so a download is told by its text.
_DOWNLOAD = re.compile(
    r'\{\s*"(data|batches|trace|result)"\s*:.*?"(spanID|scopeSpans|instrumentationLibrarySpans)"\s*:', re.DOTALL
)


class Found(NamedTuple):
    span: Span | SpanLog
    path: Path
    line: int | None


def is_download(start: str) -> bool:
    return _DOWNLOAD.match(start) is not None


def recognises(first: dict[str, Any], head: dict[str, Any]) -> bool:
    return not {*_SPANS, *_OTHER_SIGNALS, "resourceSpans", "resourceLogs"}.isdisjoint(first) or _is_jaegers(first)


def _is_jaegers(data: dict[str, Any]) -> bool:
    return "traceID" in data and isinstance(data.get("spans"), list)


def read(paths: Sequence[Path], reading: Reading) -> Iterator[Record]:
    records = (record for path in paths for record, _ in json_records(path, _HOLDERS))
    spans = (found for record in records for found in spans_in(record))
    traces = filter(has_spans, gathered((found.span.trace_id, found) for found in spans))
    if attribute := reading.mapping.get("episode_id"):  # several traces may make one conversation
        keyed = ((repr(trace_of(each).find(attribute) or each[0].span.trace_id), each) for each in traces)
        episodes = ([found for trace in conversation for found in trace] for conversation in gathered(keyed))
        return filter(None, (as_record(each, reading) for each in episodes))
    return filter(None, (as_record(each, reading) for each in _with_runs_joined(traces, reading)))


def spans_in(record: Record) -> Iterator[Found]:
    """From a whole document, or from one item of its list."""
    data = record.data
    decoded: Iterable[Span | SpanLog] = ()
    if not _SPANS.isdisjoint(data):
        decoded = decode(record)
    elif "scopeLogs" in data:
        decoded = decode_logs(record)
    elif _is_jaegers(data):
        decoded = decode_jaeger(record)
    elif holders := [key for key in (*_HOLDERS, *_ENVELOPES) if key in data]:
        items = data[holders[0]]
        for item in items if isinstance(items, list) else [items]:
            yield from spans_in(Record.of(item, record.path, record.line, record.name))
    elif data.keys() - {"resource", "schemaUrl", "total", "limit", "offset", "errors", *_OTHER_SIGNALS}:
        raise record.error("expected OTLP's `resourceSpans`, Tempo's `batches` or Jaeger's `data`")
    yield from (Found(span, record.path, record.line) for span in decoded)


def _with_runs_joined(traces: Iterable[list[Found]], reading: Reading) -> Iterator[list[Found]]:
    """Other traces pass straight through, and the parentless calls follow them."""
    with Spool[list[Found]]() as parentless:
        any_requests = False
        for spans in traces:
            trace = trace_of(spans)
            if trace.is_lone(*MODEL_CALLS):
                any_requests = True
                parentless.add(joining.family(trace), spans)
            elif trace.is_lone("execute_tool"):
                parentless.add(trace.roots[0].trace_id, spans)
            else:
                yield spans
        for group in parentless.groups():
            if trace_of(group[0]).is_lone(*MODEL_CALLS):
                yield from runs_in(group, reading)
            elif any_requests:
                reading.note("Tool spans with no parent, left out since nothing says which run they belong to")
            else:
                yield from group


def runs_in(family: Sequence[list[Found]], reading: Reading) -> Iterator[list[Found]]:
    """The spans of each run among parentless model requests."""
    spans_of = {trace_of(spans): spans for spans in family}
    requests = list(spans_of)
    by_times = not any(map(joining.has_messages, requests))
    if by_times and joining.overlap(requests) and any(asks_for_tools(each.roots[0]) for each in requests):
        cause = "they have no parent span or messages, and overlap in time. Put a span around each run"
        reading.note(f"Model requests that each count as an episode, since {cause}", len(requests))
    for run in joining.runs_of(requests):
        if len(run) > 1:
            evidence = "order in time" if by_times else "messages"
            reading.note(f"Episodes joined from model requests that have no parent span, by their {evidence}")
        yield [found for request in run for found in spans_of[request]]


def as_record(spans: Sequence[Found], reading: Reading) -> Record | None:
    trace = trace_of(spans)
    first, path, line = spans[0]
    if not trace.is_an_agents:
        reading.note("Traces left out, since they hold no GenAI span")
        return None
    record = as_row(trace, Record({}, path, line, f"trace {first.trace_id}"), reading)
    return replace(record, time=trace.end / 1e9)


def has_spans(spans: Iterable[Found]) -> bool:
    """Log records may name a trace whose spans weren't kept."""
    return any(isinstance(found.span, Span) for found in spans)


def trace_of(spans: Sequence[Found]) -> Trace:
    return Trace([found.span for found in spans])
