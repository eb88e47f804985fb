"""A pydantic error in the words of the file that caused it. Values are never repeated: one could be a key."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from seatrial.core.errors import unknown
from seatrial.parsing.text import Keys

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
}
_KINDS = {str: "text", int: "a number", float: "a decimal number", list: "a list", dict: "a mapping"}
_SHORT_WORD = re.compile(r"[A-Za-z_ -]{1,15}")  # too short and too plain to be a key


class Problem(NamedTuple):
    keys: Keys
    cause: str


def first_problem(error: ValidationError, data: Any) -> Problem:
    """A union fails once for each of its branches. The branch that got furthest is the one that was meant."""
    located = [(_real_keys(details, data), details) for details in error.errors(include_url=False)]
    first_keys = located[0][0]
    rivals = [(keys, details) for keys, details in located if keys[: len(first_keys)] == first_keys]
    keys, details = max(rivals, key=lambda rival: (len(rival[0]), _expected(rival[1]) is None))
    if _expected(details) is None:
        if details["type"] == "wrong_key":
            keys = (*keys, details["ctx"]["key"])
        return Problem(keys, _cause(details))
    expected = dict.fromkeys(filter(None, (_expected(other) for place, other in rivals if place == keys)))
    return Problem(keys, _mismatch(list(expected), details))


def describe(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return {None: "an empty value", True: "true", False: "false"}[value]
    return _KINDS.get(type(value), type(value).__name__)


def key_path(keys: Keys) -> str:
    """As `agents.careful.model` or `checks[2].sql`, counting from 1 as people do."""
    return "".join(f"[{key + 1}]" if type(key) is int else f".{key}" for key in keys).removeprefix(".")


def _real_keys(details: ErrorDetails, data: Any) -> Keys:
    """The location without the names that pydantic gives to a union's branches."""
    keys: list[Hashable] = []
    for key in details["loc"]:
        in_list = isinstance(data, list) and isinstance(key, int) and key < len(data)
        if in_list or (isinstance(data, dict) and key in data):
            keys.append(key)
            data = data[key]
    return tuple(keys)


def _expected(details: ErrorDetails) -> str | None:
    return str(details["ctx"]["expected"]) if details["type"] == "literal_error" else _EXPECTED.get(details["type"])


def _mismatch(expected: list[str], details: ErrorDetails) -> str:
    value = details["input"]
    if details["type"] == "literal_error" and isinstance(value, str):
        if len(expected) == 1 and _SHORT_WORD.fullmatch(value):
            return unknown("value", value, re.findall(r"'([^']*)'", expected[0]))
        return f"expected {' or '.join(expected)}"
    hint = ". Put it in quotes" if expected == ["text"] and isinstance(value, int | float) else ""
    return f"expected {' or '.join(expected)}, not {describe(value)}{hint}"


def _cause(details: ErrorDetails) -> str:
    match details["type"]:
        case "missing":
            return f"`{details['loc'][-1]}` is missing"
        case "extra_forbidden":
            return "unknown key"
        case "string_too_short" | "too_short" if not details["input"]:
            return "it can't be empty"
        case "union_tag_invalid":
            return f"expected one of {details['ctx']['expected_tags']}"
    return re.sub(r"^Input should", "it should", details["msg"].removeprefix("Value error, "))
