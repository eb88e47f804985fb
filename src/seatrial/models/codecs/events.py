"""Server-sent events, in and out."""

import re
from typing import Any, NamedTuple

from msgspec import DecodeError

from seatrial.core.values import as_text, from_json

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")


class Event(NamedTuple):
    name: str | None
    data: Any  # JSON, or the text where it is none, as in [DONE]

    def encode(self) -> bytes:
        return (("" if self.name is None else f"event: {self.name}\n") + f"data: {as_text(self.data)}\n\n").encode()


class EventReader:
    """Splits a stream into its events, wherever its chunks happen to end. It holds only an unfinished event."""

    def __init__(self) -> None:
        self._rest = b""

    def feed(self, chunk: bytes) -> list[tuple[bytes, Event]]:
        """Each finished event beside its own bytes. An empty chunk ends the stream, and with it the last event."""
        data = self._rest + chunk
        start = 0
        blocks = []
        for blank in _BLANK_LINE.finditer(data, max(0, len(self._rest) - 3)):
            blocks.append(data[start : blank.end()])
            start = blank.end()
        self._rest = data[start:]
        if not chunk and self._rest:
            blocks.append(self._rest)
        return [(block, _read(block)) for block in blocks]


def fields_of(block: bytes) -> tuple[str | None, bytes]:
    """An event's name and its data, as they were sent."""
    name = None
    lines = []
    for line in block.splitlines():
        field, _, value = line.partition(b":")
        if field == b"data":
            lines.append(value.removeprefix(b" "))
        elif field == b"event":
            name = value.strip().decode(errors="replace")
    return name, b"\n".join(lines)


def _read(block: bytes) -> Event:
    name, data = fields_of(block)
    try:
        return Event(name, from_json(data))
    except (DecodeError, UnicodeError, RecursionError):
        return Event(name, data.decode(errors="replace"))
