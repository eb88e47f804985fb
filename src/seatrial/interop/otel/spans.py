"""A span, and OTLP's JSON encoding of it."""

from base64 import b64decode
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct, field

from seatrial.interop.importing.records import Record

INTERNAL = 1
CLIENT = 3
SCOPE = "seatrial"
_ERROR = (2, "STATUS_CODE_ERROR")


class SpanEvent(Struct):
    name: str
    time: int
    attributes: dict[str, Any]


class Span(Struct, kw_only=True):
    trace_id: str  # ids are in lower-case hex
    span_id: str
    parent_id: str | None
    name: str
    kind: int = INTERNAL
    start: int  # nanoseconds since 1970
    end: int
    attributes: dict[str, Any]
    events: list[SpanEvent] = []
    error: str | None = None  # the status's message, if the span failed
    resource: dict[str, Any] = {}


class SpanLog(Struct):
    """A log record that belongs to a span. Some instrumentations keep a request's messages in these."""

    trace_id: str
    span_id: str
    event: SpanEvent


def encode(spans: Sequence[Span]) -> dict[str, Any]:
    """One line of an OTLP file, from spans that share their resource."""
    scope = {"scope": {"name": SCOPE}, "spans": [_encode(span) for span in spans]}
    return {"resourceSpans": [{"resource": {"attributes": _pairs(spans[0].resource)}, "scopeSpans": [scope]}]}


def _encode(span: Span) -> dict[str, Any]:
    return {
        "traceId": span.trace_id,
        "spanId": span.span_id,
        **({"parentSpanId": span.parent_id} if span.parent_id else {}),
        "name": span.name,
        "kind": span.kind,
        "startTimeUnixNano": str(span.start),
        "endTimeUnixNano": str(span.end),
        "attributes": _pairs(span.attributes),
        "events": [
            {"name": event.name, "timeUnixNano": str(event.time), "attributes": _pairs(event.attributes)}
            for event in span.events
        ],
        "status": {} if span.error is None else {"code": _ERROR[0], "message": span.error},
    }


def _pairs(attributes: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"key": key, "value": _typed(value)} for key, value in attributes.items()]


def _typed(value: Any) -> dict[str, Any]:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, list):
        return {"arrayValue": {"values": [_typed(item) for item in value]}}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"doubleValue": value} if isinstance(value, float) else {"stringValue": value}


_Time = int | float | str


class _Value(Struct, rename="camel"):
    string_value: Any = None  # Grafana puts any JSON here
    bool_value: bool | None = None
    int_value: int | str | None = None
    double_value: float | str | None = None
    bytes_value: str | None = None
    array_value: "_Array | None" = None
    kvlist_value: "_Mapping | None" = None


class _Pair(Struct):
    key: str
    value: _Value | None = None


class _Array(Struct):
    values: list[_Value] = []


class _Mapping(Struct):
    values: list[_Pair] = []


class _OtlpEvent(Struct, rename="camel"):
    name: str = ""
    time_unix_nano: _Time = 0
    attributes: list[_Pair] = []


class _Status(Struct):
    code: int | str = 0
    message: str = ""


class _OtlpSpan(Struct, rename="camel"):
    trace_id: str
    span_id: str
    start_time_unix_nano: _Time
    end_time_unix_nano: _Time
    parent_span_id: str | None = None
    name: str = ""
    attributes: list[_Pair] = []
    events: list[_OtlpEvent] | None = None
    status: _Status = field(default_factory=_Status)


class _OtlpScope(Struct):
    spans: list[_OtlpSpan] = []


class _Resource(Struct):
    attributes: list[_Pair] = []


class _ResourceSpans(Struct, rename="camel"):
    resource: _Resource = field(default_factory=_Resource)
    scope_spans: list[_OtlpScope] = []
    instrumentation_library_spans: list[_OtlpScope] = []  # their earlier name, which Grafana still writes


class _OtlpLog(Struct, rename="camel"):
    trace_id: str = ""
    span_id: str = ""
    time_unix_nano: _Time = 0
    observed_time_unix_nano: _Time = 0
    event_name: str = ""
    body: _Value | None = None
    attributes: list[_Pair] = []


class _ScopeLogs(Struct, rename="camel"):
    log_records: list[_OtlpLog] = []


class _ResourceLogs(Struct, rename="camel"):
    scope_logs: list[_ScopeLogs] = []


def decode(record: Record) -> Iterator[Span]:
    """The spans in one item of `resourceSpans`."""
    batch = record.parse(_ResourceSpans)
    for span in (span for scope in batch.scope_spans + batch.instrumentation_library_spans for span in scope.spans):
        try:
            yield Span(
                trace_id=_hex(span.trace_id),
                span_id=_hex(span.span_id),
                parent_id=_parent(span.parent_span_id or ""),
                name=span.name,
                start=_nanoseconds(span.start_time_unix_nano),
                end=_nanoseconds(span.end_time_unix_nano),
                attributes=_mapping(span.attributes),
                events=[_event(event) for event in span.events or ()],
                error=span.status.message if span.status.code in _ERROR else None,
                resource=_mapping(batch.resource.attributes),
            )
        except (ValueError, OverflowError) as error:
            raise record.error(f"the span {span.name[:60]!r} has a bad id, time or number: {error}") from None


def decode_logs(record: Record) -> Iterator[SpanLog]:
    """The GenAI events in one item of `resourceLogs`."""
    for log in (log for scope in record.parse(_ResourceLogs).scope_logs for log in scope.log_records):
        try:
            attributes = _mapping(log.attributes)
            name = log.event_name or str(attributes.get("event.name"))
            if name.startswith("gen_ai.") and log.trace_id:
                body = log.body and _plain(log.body)
                time = _nanoseconds(log.time_unix_nano) or _nanoseconds(log.observed_time_unix_nano)
                event = SpanEvent(name, time, attributes | (body if isinstance(body, dict) else {}))
                yield SpanLog(_hex(log.trace_id), _hex(log.span_id), event)
        except (ValueError, OverflowError) as error:
            raise record.error(f"a log record has a bad id, time or number: {error}") from None


def _event(event: _OtlpEvent) -> SpanEvent:
    return SpanEvent(event.name, _nanoseconds(event.time_unix_nano), _mapping(event.attributes))


def _parent(identifier: str) -> str | None:
    parent = _hex(identifier) if identifier.strip("0") else ""
    return parent if parent.strip("0") else None


def _hex(identifier: str) -> str:
    """OTLP asks for hex, but protobuf's own JSON writer gives base64."""
    if identifier.endswith("="):
        return b64decode(identifier).hex()
    return bytes.fromhex(identifier).hex()


def _nanoseconds(written: _Time) -> int:
    if not 0 <= (time := int(written)) < 2**64:
        raise ValueError("a time must be nanoseconds since 1970")
    return time


def _mapping(pairs: list[_Pair]) -> dict[str, Any]:
    return {pair.key: _plain(pair.value) for pair in pairs if pair.value is not None}


def _plain(value: _Value) -> Any:
    if value.int_value is not None:
        return int(value.int_value)
    if value.double_value is not None:
        return float(value.double_value)
    if value.array_value is not None:
        return [_plain(item) for item in value.array_value.values]
    if value.kvlist_value is not None:
        return _mapping(value.kvlist_value.values)
    return next((each for each in (value.string_value, value.bool_value) if each is not None), value.bytes_value)
