"""JSON values: making them from whatever user code returns, and comparing them without coercion."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from typing import Any

import msgspec


def _simplify(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(value, "keys"):  # sqlite3.Row, and mappings that aren't dicts
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    for builtin in (str, int, float):
        if isinstance(value, builtin):
            return builtin(value)
    return list(value) if isinstance(value, Iterable) else str(value)


_encode = msgspec.json.Encoder(enc_hook=_simplify, decimal_format="number").encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_simplify, order="sorted").encode
from_json = msgspec.json.Decoder().decode
_NUMBERS = (int, float)
_UNWRITABLE = (UnicodeEncodeError, TypeError, RecursionError)  # the last is how a tuple fails as a key


def valid_text(text: str) -> str:
    """The text without lone surrogates, which no UTF-8 file or terminal can hold."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def _repair(value: Any) -> Any:
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, msgspec.Struct):
        return _repair(msgspec.structs.asdict(value))
    if isinstance(value, Mapping):
        return {valid_text(str(key)): _repair(item) for key, item in value.items()}
    return [_repair(item) for item in value] if isinstance(value, list | tuple | set) else value


def to_json(value: Any) -> bytes:
    try:
        return _encode(value)
    except _UNWRITABLE:
        return _encode(_repair(value))


def json_copy(value: Any) -> Any:
    """A copy made only of JSON types, as it would arrive over a wire."""
    try:
        return from_json(_encode(value))
    except _UNWRITABLE:
        return from_json(_encode(_repair(value)))


def as_text(value: Any) -> str:
    """A result as a model or a person reads it: text stays as it is, and the rest is JSON."""
    return value if isinstance(value, str) else to_json(value).decode()


def canonical(value: Any) -> bytes:
    """Bytes that are equal for equal values, whatever the order of their keys."""
    try:
        return _encode_sorted(value)
    except (UnicodeEncodeError, TypeError):
        return _encode_sorted(json_copy(value))


def digest(value: Any) -> str:
    return blake2b(canonical(value), digest_size=12).hexdigest()


def is_number(value: Any) -> bool:
    return isinstance(value, _NUMBERS) and not isinstance(value, bool)


def equal(left: Any, right: Any) -> bool:
    """Equality as JSON sees it: 1 is 1.0, but neither is "1" or true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(equal(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(equal, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def contains(whole: Any, part: Any) -> bool:
    """Whether `part` is somewhere in `whole`: as a substring, an element, or some of a record's fields."""
    if isinstance(whole, str):
        return isinstance(part, str) and part in whole
    if isinstance(whole, dict):
        if isinstance(part, dict) and all(key in whole and equal(whole[key], part[key]) for key in part):
            return True
        whole = list(whole.values())
    if isinstance(whole, list):
        return any(equal(item, part) or (isinstance(item, dict | list) and contains(item, part)) for item in whole)
    return equal(whole, part)


def flattened(value: Any, path: str = "") -> dict[str, Any]:
    """Each value inside it, by its dotted path."""
    if not isinstance(value, dict | list) or not value:
        return {path or "value": value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    flat: dict[str, Any] = {}
    for name, item in items:
        inner = f"{path}.{name}" if path else str(name)
        if isinstance(item, dict | list):
            flat |= flattened(item, inner)
        else:
            flat[inner or "value"] = item
    return flat


def dig(value: Any, path: str | int | None) -> Any:
    """Follows a dotted path such as `items.0.id`. Raises LookupError where it leads nowhere."""
    for key in () if path is None or path == "" else str(path).split("."):
        if isinstance(value, dict):
            value = value[key]
        elif isinstance(value, list) and key.lstrip("-").isdigit():
            value = value[int(key)]
        else:
            raise LookupError(key)
    return value
