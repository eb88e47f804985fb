"""JSON of any size, a record at a time. Bare NaN is read, because Python's own logs hold it."""

import json
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from seatrial.core.errors import InputError
from seatrial.parsing.json_text import RepeatedKey, is_too_deep, skip_space, syntax_problem, unique_keys
from seatrial.parsing.text import MEGABYTE, open_text

MAX_RECORD = 256 * MEGABYTE
MAX_RECORD_DEPTH = 250  # a log holds whatever its tools returned, so it gets more room than a suite

_decode = json.JSONDecoder(object_pairs_hook=unique_keys).raw_decode


class Entry(NamedTuple):
    value: Any
    line: int | None
    under: str | None = None  # the key of the list that holds it
    head: dict[str, Any] = {}  # the other keys of the object that holds that list


def stream_json(path: Path, lists: Collection[str] = ()) -> Iterator[Entry]:
    """Each value of JSON Lines, each item of an array, or each item under one of an object's keys named in `lists`."""
    with open_text(path) as text:
        stream = _Stream(text, path)
        while start := stream.peek():
            if start == "[":
                yield from (Entry(value, line) for line, value in stream.items())
            elif start == "{":
                yield from _object(stream, lists)
            else:
                raise stream.unexpected("a record, which starts with {")


def _object(stream: "_Stream", lists: Collection[str]) -> Iterator[Entry]:
    line = stream.line
    head, end = stream.glance() or ({}, None)
    if end is not None and not any(isinstance(head.get(key), list) for key in lists):
        yield Entry(stream.accept(head, end), line)
        return
    streamed = False
    for key in stream.members():
        if key in lists and stream.peek() == "[":
            for item_line, value in stream.items():
                streamed = True
                yield Entry(value, item_line, key, head)
        else:
            head[key] = stream.value()
    if not streamed:
        yield Entry(head, line)


class _Stream:
    def __init__(self, text: TextIO, path: Path) -> None:
        self.line = 1
        self._text, self._path = text, path
        self._buffer, self._position = "", 0

    def peek(self) -> str:
        """The next character that isn't a space, or nothing at the end of the file."""
        self._move(skip_space(self._buffer, self._position))
        while self._position == len(self._buffer) and self._read_more():
            self._move(skip_space(self._buffer, self._position))
        return self._buffer[self._position : self._position + 1]

    def items(self) -> Iterator[tuple[int, Any]]:
        for _ in self._between("]"):
            yield self.line, self.value()

    def members(self) -> Iterator[str]:
        """The caller reads each key's value before it asks for the next key."""
        for _ in self._between("}"):
            if self.peek() != '"':
                raise self.unexpected("a key in double quotes")
            key = self.value()
            self._take(":")
            yield key

    def value(self) -> Any:
        self.peek()
        while (found := self.glance()) is None:
            if len(self._buffer) - self._position > MAX_RECORD:
                raise self.error(f"this record is larger than the limit of {MAX_RECORD // MEGABYTE} MB")
            if not self._read_more():
                found = self.glance(final=True)
                break
        assert found is not None
        return self.accept(*found)

    def glance(self, final: bool = False) -> tuple[Any, int] | None:
        """The next value and where it ends, unless it runs past what has been read."""
        try:
            value, end = _decode(self._buffer, self._position)
        except json.JSONDecodeError as error:
            if not final and (error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16):
                return None
            self._move(min(error.pos, len(self._buffer.rstrip())))
            raise self.error(syntax_problem(error)) from None
        except RepeatedKey as error:
            raise self.error(f"this record holds the key {error.args[0]!r} twice") from None
        except RecursionError:
            raise self._too_deep() from None
        except ValueError:
            raise self.error("this record holds a number that is too long") from None
        may_go_on = isinstance(value, int | float) and end > len(self._buffer) - 16
        return None if may_go_on and not final else (value, end)

    def accept(self, value: Any, end: int) -> Any:
        brackets = sum(self._buffer.count(bracket, self._position, end) for bracket in "[{")
        if brackets > MAX_RECORD_DEPTH and is_too_deep(value, MAX_RECORD_DEPTH):
            raise self._too_deep()
        self._move(end)
        return value

    def error(self, message: str) -> InputError:
        return InputError(message, self._path, self.line)

    def _between(self, closer: str) -> Iterator[None]:
        self._move(self._position + 1)
        if self.peek() == closer:
            self._take(closer)
            return
        while True:
            yield
            if self._take("," + closer) == closer:
                return
            if self.peek() == closer:
                raise self.error(f"not valid JSON: a comma can't come before {closer}")

    def _take(self, allowed: str) -> str:
        if not (found := self.peek()) or found not in allowed:
            raise self.unexpected(" or ".join(map(repr, allowed)))
        self._move(self._position + 1)
        return found

    def unexpected(self, expected: str) -> InputError:
        error = json.JSONDecodeError(f"expected {expected}", self._buffer, self._position)
        return self.error(syntax_problem(error))

    def _too_deep(self) -> InputError:
        return self.error(f"this record is nested deeper than the limit of {MAX_RECORD_DEPTH} levels")

    def _move(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Doubles what is held, so a long record is parsed only a few times."""
        rest = self._buffer[self._position :]
        more = self._text.read(max(MEGABYTE, min(len(rest), MAX_RECORD + 1 - len(rest))))
        self._buffer, self._position = rest + more, 0
        return bool(more)
