"""Sends traces to an OTLP/HTTP endpoint from a thread of its own, so that a slow one never holds a run up."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol
from urllib.parse import urlsplit

from seatrial.core.errors import InputError
from seatrial.core.text import is_http_url
from seatrial.core.trace import Episode
from seatrial.interop.otel.outbound import spans_of
from seatrial.interop.otel.spans import CLIENT, SCOPE, Span

_WAITING_TRACES = 10_000
_BATCH_SPANS = 200
_FAILURES_IN_A_ROW = 2  # each comes after the exporter's own retries


class Sender:
    """Headers, certificates and the timeout come from the standard OTEL_EXPORTER_OTLP_* variables.

    One thread empties a bounded queue, and it alone counts what was sent. After a few failed batches in a row it still
    empties the queue and sends nothing, so a dead endpoint never holds up a run.
    """

    def __init__(self, endpoint: str) -> None:
        self.endpoint = _traces_url(endpoint)
        self.offered = 0
        self.sent = 0
        self._exporter = _exporter(self.endpoint)
        self._log = _FirstError()
        self._failures = 0
        self._queue: queue.Queue[Sequence[Span] | None] = queue.Queue(_WAITING_TRACES)
        self._thread = threading.Thread(target=self._send_all, daemon=True)
        logging.getLogger("opentelemetry.exporter").addHandler(self._log)
        self._thread.start()

    def send(self, trace: Sequence[Span], wait: bool = False) -> None:
        """Unless told to `wait`, it drops the trace when the endpoint is far behind."""
        self.offered += 1
        if wait or not self._queue.full():
            self._queue.put(trace)

    def close(self) -> str | None:
        """Sends what is left. Returns what went wrong, if any trace didn't arrive."""
        self._queue.put(None)
        self._thread.join()
        self._exporter.shutdown()
        logging.getLogger("opentelemetry.exporter").removeHandler(self._log)
        if self.sent == self.offered:
            return None
        cause = self._log.text or "it couldn't keep up"
        return f"{self.offered - self.sent:,} of {self.offered:,} traces didn't reach {self.endpoint}: {cause}"

    def _send_all(self) -> None:
        spans: list[Span] = []
        traces = 0
        while True:
            if (trace := self._queue.get()) is not None:
                spans += trace
                traces += 1
            if spans and (trace is None or self._queue.empty() or len(spans) >= _BATCH_SPANS):
                if self._failures < _FAILURES_IN_A_ROW:
                    arrived = self._export(spans)
                    self.sent += traces * arrived
                    self._failures = 0 if arrived else self._failures + 1
                spans = []
                traces = 0
            if trace is None:
                return

    def _export(self, spans: list[Span]) -> bool:
        try:
            return bool(self._exporter.export([_readable(span) for span in spans]).name == "SUCCESS")
        except Exception as error:  # older exporters let a connection's error through
            self._log.text = f"{type(error).__name__}: {error}"
            return False


class _FirstError(logging.Handler):
    """The exporter says why it failed only in its log. The first message has the cause; later ones say it gave up."""

    text: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.text = self.text or record.getMessage()[:300]


def _traces_url(endpoint: str) -> str:
    if not is_http_url(endpoint):
        raise InputError(f"an OTLP endpoint is a URL such as http://localhost:4318, not {endpoint!r}")
    parts = urlsplit(endpoint)
    path = parts.path.rstrip("/")
    return parts._replace(path=path if path.endswith("/traces") else f"{path}/v1/traces").geturl()


def _exporter(url: str) -> Any:
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    except ImportError:
        raise InputError("sending traces needs the `otel` extra: pip install 'seatrial[otel]'") from None
    return OTLPSpanExporter(endpoint=url)


def _readable(span: Span) -> Any:
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import Event, ReadableSpan
    from opentelemetry.sdk.util.instrumentation import InstrumentationScope
    from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode, TraceFlags

    def context(span_id: str) -> SpanContext:
        return SpanContext(int(span.trace_id, 16), int(span_id, 16), False, TraceFlags(TraceFlags.SAMPLED))

    return ReadableSpan(
        name=span.name,
        context=context(span.span_id),
        parent=context(span.parent_id) if span.parent_id else None,
        resource=Resource(span.resource),
        attributes=span.attributes,
        events=[Event(event.name, event.attributes, event.time) for event in span.events],
        kind=SpanKind.CLIENT if span.kind == CLIENT else SpanKind.INTERNAL,
        status=Status() if span.error is None else Status(StatusCode.ERROR, span.error),
        start_time=span.start,
        end_time=span.end,
        instrumentation_scope=InstrumentationScope(SCOPE),
    )


class Finished(Protocol):
    def episode(self) -> Episode: ...


@contextmanager
def live_export(
    endpoint: str | None, run: str, warn: Callable[[str], None]
) -> Iterator[list[Callable[[Finished], None]]]:
    """The sinks for a run: none without an endpoint. An endpoint that fails never changes the run's result."""
    if endpoint is None:
        yield []
        return
    sender = Sender(endpoint)

    def sink(finished: Finished) -> None:
        episode = finished.episode()
        sender.send(spans_of(episode, run, time.time() - (episode.latency_s or 0)))

    try:
        yield [sink]
    finally:
        if problem := sender.close():
            warn(f"{problem}\nThe run is whole. `seatrial export RUN --otlp-endpoint URL` sends it again.")
