"""Finds the agent's words in a service's reply, which may be text, JSON or a stream of events."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec import DecodeError

from seatrial.core.text import clipped
from seatrial.core.values import as_text, from_json
from seatrial.models.codecs.events import Event, EventReader, fields_of

# Where services usually put their words. The first path that finds text is used.
_IN_A_REPLY = (
    "reply", "answer", "response", "output", "output_text", "choices[0].message.content", "message.content",
    "messages[-1].content", "content", "result", "message",
)  # fmt: skip
_IN_A_STREAM = ("delta", "choices[0].delta.content", "delta.text", "delta.content", "token", "chunk", "text")
_NOT_SAID_TO_THE_USER = re.compile(r"tool|function|reason|think|thought|status|progress|ping|heartbeat", re.IGNORECASE)
_ENDS_A_STREAM = re.compile(r"(done|end|close|finish|completed?)", re.IGNORECASE)
_NAMES_AN_ERROR = re.compile(r"(run_|response\.)?(error|failed)", re.IGNORECASE)
_JSON_LINES = re.compile(r"ndjson|jsonl|json-lines|stream\+json")
_BEGINS_WITH_AN_EVENT = re.compile(r"((event|id):.*\n)*data:.*\n\r?\n")  # many servers label a stream as plain text
_QUOTED = 300


class ReplyFailed(Exception):
    """The reply reports an error, under a status that says all is well."""


class NoAnswerFound(Exception):
    """The reply holds no words where they were looked for."""


@dataclass(frozen=True)
class ReplyReader:
    """Its result is text, or JSON with `text`, as a command would print it."""

    path: str | None = None  # JMESPath
    event: str | None = None  # in a stream, only events of this name count

    def read(self, text: str, media_type: str) -> str:
        text = text.removeprefix("\ufeff")
        if media_type == "text/event-stream" or _BEGINS_WITH_AN_EVENT.match(text):
            return self._from_stream(_server_sent(text), text)
        if _JSON_LINES.search(media_type):
            return self._from_stream(_json_lines(text), text)
        return self._from_whole(text, is_json=media_type.endswith("json"))

    def _from_whole(self, text: str, is_json: bool) -> str:
        data = _decoded(text)
        if self.path is not None:
            found = _search(self.path, data)
        elif isinstance(data, dict) and "text" not in data:
            found = _at_usual_place(_IN_A_REPLY, [data])
        else:
            return data if is_json and isinstance(data, str) else text
        if not found and _is_error(Event(None, data)):
            raise ReplyFailed(clipped(text, _QUOTED))
        if found is None and self.path is not None:
            raise NoAnswerFound(f"has nothing at `{self.path}`: {clipped(text, _QUOTED)}")
        return text if found is None else _joined(found)

    def _from_stream(self, events: list[Event], text: str) -> str:
        errors = [number for number, event in enumerate(events) if _is_error(event)]
        if errors and not self._words_in(events[errors[-1] + 1 :]):
            raise ReplyFailed(clipped(as_text(events[errors[-1]].data), _QUOTED))
        words = self._words_in([event for event in events if not _is_error(event)])
        if words is None:
            where = "in any usual place" if self.path is None else f"at `{self.path}`"
            raise NoAnswerFound(f"is a stream with no text {where}: {clipped(text, _QUOTED)}")
        return words

    def _words_in(self, events: Sequence[Event]) -> str | None:
        if self.event is not None:
            events = [event for event in events if _name_of(event) == self.event]
        elif self.path is None:
            events = [event for event in events if not _NOT_SAID_TO_THE_USER.search(_name_of(event))]
        data = [event.data for event in events]
        if self.path is not None:
            found = _search(self.path if self.path.startswith("[") else f"[*].[{self.path}][]", data)
            if isinstance(found, list):  # a filter gives false for the events that it leaves out
                found = [each for each in found if each is not False] or None
            return None if found is None else _joined(found)
        if data and isinstance(data[-1], dict) and data[-1].keys() & {"claim", "confidence"} and "text" in data[-1]:
            return as_text(data[-1])
        said = _at_usual_place((*_IN_A_STREAM, *_IN_A_REPLY), data)
        plain = [each.data for each in events if isinstance(each.data, str) and not _ends_stream(each)]
        return _from_pieces(plain) if said is None and plain else said


def _server_sent(text: str) -> list[Event]:
    reader = EventReader()
    fields = [fields_of(block) for block, _ in reader.feed(text.encode()) + reader.feed(b"")]
    named = [(name, data.decode()) for name, data in fields if data != b"[DONE]" and (data or name)]
    # Plain words may look like JSON: "4.50" is no number, and a quotation keeps its marks.
    is_json = all(isinstance(_decoded(data), dict | list | str) for name, data in named if data and not name)
    return [Event(name, _event_data(data) if is_json or data.startswith("{") else data) for name, data in named]


def _event_data(data: str) -> Any:
    decoded = _decoded(data)
    return decoded if isinstance(decoded, dict | list | str) else data


def _json_lines(text: str) -> list[Event]:
    return [Event(None, _event_data(line)) for line in text.split("\n") if line.strip()]


def _decoded(text: str) -> Any:
    """None if it isn't JSON."""
    try:
        return from_json(text)
    except (DecodeError, UnicodeError, RecursionError):
        return None


def _name_of(event: Event) -> str:
    """Many streams name an event inside its data."""
    inside = (event.data.get("type") or event.data.get("event")) if isinstance(event.data, dict) else None
    return event.name if event.name not in (None, "message") else str(inside or event.name or "")


def _ends_stream(event: Event) -> bool:
    return bool(_ENDS_A_STREAM.fullmatch(event.name or ""))


def _is_error(event: Event) -> bool:
    name = _name_of(event)
    has_error = isinstance(event.data, dict) and bool(event.data.get("error"))
    return bool(_NAMES_AN_ERROR.fullmatch(name)) or (has_error and not _NOT_SAID_TO_THE_USER.search(name))


def _search(path: str, data: Any) -> Any:
    import jmespath

    try:
        return jmespath.search(path, data)
    except jmespath.exceptions.JMESPathError:  # a function in the path met a value of another type
        return None


def _at_usual_place(paths: Sequence[str], data: Sequence[Any]) -> str | None:
    for path in paths:
        if pieces := [found for each in data if isinstance(found := _search(path, each), str)]:
            return _from_pieces(pieces)
    return None


def _from_pieces(pieces: Sequence[str]) -> str:
    """Many streams end by sending the whole text again."""
    before = "".join(pieces[:-1])
    return before if before == pieces[-1] and len(pieces) > 2 else before + pieces[-1]


def _joined(found: Any) -> str:
    is_pieces = isinstance(found, list) and all(isinstance(each, str) for each in found)
    return "".join(found) if is_pieces else as_text(found)
