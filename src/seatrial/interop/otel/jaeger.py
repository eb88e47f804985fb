"""Jaeger's JSON, as its page's Download button and its query API give it."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from seatrial.core.values import as_text
from seatrial.interop.importing.records import Record
from seatrial.interop.otel.spans import Span, SpanEvent


class _Tag(Struct):
    key: str
    value: Any = None


class _JaegerProcess(Struct, rename="camel"):
    service_name: str = ""
    tags: list[_Tag] | None = None


class _JaegerReference(Struct):
    ref_type: str = field(name="refType")
    span_id: str = field(name="spanID")


class _JaegerLog(Struct):
    timestamp: int | float = 0
    fields: list[_Tag] | None = None


class _JaegerSpan(Struct, rename="camel"):
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    start_time: int | float  # microseconds, as the duration is
    duration: int | float
    operation_name: str = ""
    references: list[_JaegerReference] | None = None
    tags: list[_Tag] | None = None
    logs: list[_JaegerLog] | None = None
    process_id: str = field(name="processID", default="")
    process: _JaegerProcess | None = None


class _JaegerTrace(Struct):
    spans: list[_JaegerSpan]
    processes: dict[str, _JaegerProcess] = {}


def decode_jaeger(record: Record) -> Iterator[Span]:
    """The spans of one item of `data`."""
    trace = record.parse(_JaegerTrace)
    for span in trace.spans:
        try:
            yield _span(span, span.process or trace.processes.get(span.process_id, _JaegerProcess()))
        except (ValueError, OverflowError) as error:
            raise record.error(f"the span {span.operation_name[:60]!r} has a bad id or time: {error}") from None


def _span(span: _JaegerSpan, process: _JaegerProcess) -> Span:
    tags = _mapping(span.tags)
    references = sorted(span.references or (), key=lambda reference: reference.ref_type != "CHILD_OF")
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    return Span(
        trace_id=_padded(span.trace_id, 32),
        span_id=_padded(span.span_id, 16),
        parent_id=_padded(references[0].span_id, 16) if references else None,
        name=span.operation_name,
        start=round(span.start_time * 1000),
        end=round((span.start_time + span.duration) * 1000),
        attributes=tags,
        events=[_event(log) for log in span.logs or ()],
        error=as_text(tags.get("otel.status_description", "")) if failed else None,
        resource=_mapping(process.tags) | {"service.name": process.service_name},
    )


def _event(log: _JaegerLog) -> SpanEvent:
    fields = _mapping(log.fields)
    return SpanEvent(as_text(fields.pop("event", "")), round(log.timestamp * 1000), fields)


def _mapping(tags: list[_Tag] | None) -> dict[str, Any]:
    return {tag.key: tag.value for tag in tags or ()}


def _padded(identifier: str, digits: int) -> str:
    """Jaeger may leave out an id's leading zeros."""
    return bytes.fromhex(identifier.zfill(digits)).hex()
