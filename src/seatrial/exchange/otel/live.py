"""Sends each episode of a run as a trace, as soon as it is stored."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

from seatrial.core.trace import Episode
from seatrial.exchange.otel.outbound import spans_of
from seatrial.exchange.otel.sender import Sender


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
