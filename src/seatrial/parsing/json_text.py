"""JSON and JSON Lines that a person wrote: no repeated keys, and a line for every value."""

import json
import re
from collections import Counter
from collections.abc import Hashable
from functools import cached_property
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError
from seatrial.parsing.text import MAX_DEPTH, TOO_DEEP, Keys

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*:)?|[\[\]{}]|[^\s,\[\]{}"]+')
_SPACE = re.compile(r"[\s\ufeff]*")


class RepeatedKey(Exception):
    pass


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise RepeatedKey(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return mapping


_decode = json.JSONDecoder(object_pairs_hook=unique_keys, strict=False).raw_decode


class JsonLines:
    """Finds lines only when one is asked for, which is slow and usually means an error."""

    def __init__(self, text: str, path: Path | None, many: bool) -> None:
        self._text, self._path, self._many = text, path, many

    def get(self, keys: Keys) -> int | None:
        return self.found.get(keys)

    @cached_property
    def found(self) -> dict[Keys, int]:
        lines: dict[Keys, int] = {}
        way: list[Hashable] = [-1] if self._many else []
        line, position = 1, 0
        for token in _TOKEN.finditer(self._text):
            line += self._text.count("\n", position, token.start())
            position = token.start()
            if token[0] in "]}":
                way.pop()
            elif token[2]:
                way[-1] = key = _decode(token[1])[0]
                if tuple(way) in lines:
                    raise InputError(f"the key {key!r} is already on line {lines[tuple(way)]}", self._path, line)
                lines[tuple(way)] = line
            elif token[0] != "\ufeff":
                if way and isinstance(way[-1], int):
                    way[-1] += 1
                lines.setdefault(tuple(way), line)
                if token[0] in "[{":
                    way.append(-1 if token[0] == "[" else None)
            if len(way) > MAX_DEPTH:
                raise InputError(TOO_DEEP, self._path, line)
        return lines


def parse_json(text: str, path: Path | None, many: bool = False) -> tuple[Any, JsonLines]:
    """One value; or with `many`, a list of all the values that follow one another."""
    values: list[Any] = []
    lines = JsonLines(text, path, many)
    position = skip_space(text, 0)
    try:
        while position < len(text):
            if values and not many:
                message = "a second value starts here. If there is one on each line, name the file .jsonl"
                raise json.JSONDecodeError(message, text, position)
            value, position = _decode(text, position)
            values.append(value)
            position = skip_space(text, position)
        if is_too_deep(values if many or not values else values[0]):
            raise RecursionError
    except json.JSONDecodeError as error:
        raise InputError(syntax_problem(error), path, text.count("\n", 0, _place(error)) + 1) from None
    except ValueError:
        raise InputError("it holds a number that is too long", path) from None
    except (RepeatedKey, RecursionError):
        _ = lines.found  # raises, with the line
        raise InputError(TOO_DEEP, path) from None
    return (values if many else next(iter(values), None)), lines


def skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _place(error: json.JSONDecodeError) -> int:
    """For a trailing comma, Python 3.13 points at the comma, and earlier versions at the bracket."""
    return skip_space(error.doc, error.pos + 1) if "trailing comma" in error.msg else error.pos


def syntax_problem(error: json.JSONDecodeError) -> str:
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
