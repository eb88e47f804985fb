"""JSON and JSON Lines, read whole or a record at a time. A repeated key is an error, and every error has its line.

Bare NaN is read, because Python's own logs hold it.
"""

import io
import json
import re
from collections import Counter
from collections.abc import Collection, Hashable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from seatrial.core.errors import InputError
from seatrial.parsing.text import MAX_DEPTH, MEGABYTE, Keys, open_text

MAX_RECORD = 256 * MEGABYTE
MAX_RECORD_DEPTH = 250  # a log holds whatever its tools returned, so it gets more room than a suite

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[\[\]{}]|[^\s,\[\]{}"]+')
_COMMENT = re.compile(r'("(?:[^"\\]++|\\.)*+")|//[^\n]*|/\*[\s\S]*?\*/')
_TRAILING_COMMA = re.compile(r'("(?:[^"\\]++|\\.)*+")|,(?=\s*[\]}])')
_SPACE = re.compile(r"[\s\ufeff]*")


class _RepeatedKey(Exception):
    pass


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise _RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return mapping


# People type line breaks inside a text. In a log, one means that the line was cut short.
_TYPED = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)
_LOGGED = json.JSONDecoder(object_pairs_hook=_unique_keys)


class Entry(NamedTuple):
    value: Any
    line: int | None
    under: str | None = None  # the key of the list that holds it
    head: dict[str, Any] = {}  # the other keys of the object that holds that list


def parse_json(text: str, path: Path | None, many: bool = False) -> tuple[Any, "JsonLines"]:
    """One value; or with `many`, a list of all the values that follow one another."""
    stream = _Stream(io.StringIO(text), path, _TYPED, MAX_DEPTH)
    values: list[Any] = []
    while stream.peek():
        if values and not many:
            hint = "If there is one on each line, name the file .jsonl"
            raise stream.error(f"not valid JSON: a second value starts here. {hint}")
        values.append(stream.value())
    return (values if many else next(iter(values), None)), JsonLines(text, many)


def without_comments(text: str) -> str:
    """Editors allow comments and trailing commas in their settings. Every line keeps its number."""
    text = _COMMENT.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
    return _TRAILING_COMMA.sub(lambda found: found[1] or "", text)


def stream_json(path: Path, lists: Collection[str] = ()) -> Iterator[Entry]:
    """Each value of JSON Lines, each item of an array, or each item under one of an object's keys named in `lists`."""
    with open_text(path) as text:
        stream = _Stream(text, path, _LOGGED, MAX_RECORD_DEPTH)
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
    """A cursor over JSON text.

    The buffer holds what has been read, and everything before the position has been consumed. `line` is the line of
    the position. A value is consumed only once it is whole, so memory follows the largest value and not the file.
    """

    def __init__(self, text: TextIO, path: Path | None, decoder: json.JSONDecoder, deepest: int) -> None:
        self.line = 1
        self._text = text
        self._path = path
        self._decode = decoder.raw_decode
        self._deepest = deepest
        self._buffer = ""
        self._position = 0

    def peek(self) -> str:
        """The next character that isn't a space, or nothing at the end of the file."""
        self._move(_skip_space(self._buffer, self._position))
        while self._position == len(self._buffer) and self._read_more():
            self._move(_skip_space(self._buffer, self._position))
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
            value, end = self._decode(self._buffer, self._position)
        except json.JSONDecodeError as error:
            if not final and (error.msg.startswith("Unterminated") or error.pos > len(self._buffer) - 16):
                return None
            self._move(min(_place(error), len(self._buffer.rstrip())))
            raise self.error(_syntax_problem(error)) from None
        except _RepeatedKey as error:
            raise self._repeated(error.args[0]) from None
        except RecursionError:
            raise self._too_deep() from None
        except ValueError:
            raise self.error("it holds a number that is too long") from None
        may_go_on = isinstance(value, int | float) and end > len(self._buffer) - 16
        return None if may_go_on and not final else (value, end)

    def accept(self, value: Any, end: int) -> Any:
        brackets = sum(self._buffer.count(bracket, self._position, end) for bracket in "[{")
        if brackets > self._deepest and is_too_deep(value, self._deepest):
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
        return self.error(_syntax_problem(error))

    def _too_deep(self) -> InputError:
        return self.error(f"it is nested deeper than the limit of {self._deepest} levels")

    def _repeated(self, key: str) -> InputError:
        seen: dict[Keys, int] = {}
        for way, line in _places(self._buffer[self._position :], line=self.line):
            if way in seen:
                return InputError(f"the key {way[-1]!r} is already on line {seen[way]}", self._path, line)
            seen[way] = line
        return self.error(f"the key {key!r} is there twice")

    def _move(self, position: int) -> None:
        self.line += self._buffer.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """Doubles what is held, so a long record is parsed only a few times."""
        rest = self._buffer[self._position :]
        more = self._text.read(max(MEGABYTE, min(len(rest), MAX_RECORD + 1 - len(rest))))
        self._buffer = rest + more
        self._position = 0
        return bool(more)


class JsonLines:
    """The line of each value. They are found only when one is asked for, which is slow and usually means an error."""

    def __init__(self, text: str, many: bool) -> None:
        self._text = text
        self._many = many

    def get(self, keys: Keys) -> int | None:
        return self._lines.get(keys)

    @cached_property
    def _lines(self) -> dict[Keys, int]:
        return dict(_places(self._text, self._many))


def _places(text: str, many: bool = False, line: int = 1) -> Iterator[tuple[Keys, int]]:
    """The way to each key and each item, with its line."""
    way: list[Hashable] = [-1] if many else []
    position = 0
    for token in _TOKEN.finditer(text):
        line += text.count("\n", position, token.start())
        position = token.start()
        if token[0] in "]}":
            way.pop()
        elif token[2]:
            way[-1] = _TYPED.decode(token[1])
            yield tuple(way), line
        elif token[0] != "\ufeff":
            if not way:
                yield (), line
            elif isinstance(way[-1], int):
                way[-1] += 1
                yield tuple(way), line
            if token[0] in "[{":
                way.append(-1 if token[0] == "[" else None)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _place(error: json.JSONDecodeError) -> int:
    """For a trailing comma, Python 3.13 points at the comma, and earlier versions at the bracket."""
    return _skip_space(error.doc, error.pos + 1) if "trailing comma" in error.msg else error.pos


def _syntax_problem(error: json.JSONDecodeError) -> str:
    place = _place(error)
    found = error.doc[place : place + 1]
    if not found or error.msg.startswith("Unterminated"):
        cause = "it ends in the middle of a value"
    elif found in "]}" and error.doc[max(place - 200, 0) : place].rstrip().endswith(","):
        cause = f"a comma can't come before {found}"
    elif found == "`":
        cause = "remove the Markdown fence (```) around it"
    elif found in "/#":
        cause = "JSON can't hold comments"
    elif found in "'\u201c\u201d\u2018\u201e":
        cause = 'text needs straight double quotes (")'
    else:
        cause = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
    return f"not valid JSON: {cause}"


def is_too_deep(value: Any, limit: int = MAX_DEPTH) -> bool:
    level = [value]
    for _ in range(limit + 1):
        level = [
            item
            for parent in level
            if isinstance(parent, dict | list)
            for item in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return False
    return True
