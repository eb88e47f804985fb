"""What changed in plain data: dicts, lists and the values in them."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

import msgspec
from pydantic import BaseModel

from seatrial.core.effects import collection_of, key_of, net, storable
from seatrial.core.trace import Effect
from seatrial.core.values import as_text, canonical, from_json, to_json
from seatrial.worlds.state.sqlite_image import quoted

_ABSENT: Any = object()
_LOOSE = "state"  # the collection of values that are in no other


def _as_plain(value: Any) -> Any:
    """Runs none of the value's own code, which might change it, as reading an iterator does."""
    if isinstance(value, BaseModel):
        return vars(value)
    if isinstance(value, deque):
        return list(value)
    for builtin in (str, int, float):
        if isinstance(value, builtin):
            return builtin(value)
    return dict(value) if hasattr(value, "keys") else f"<{type(value).__name__}>"


_encode = msgspec.json.Encoder(enc_hook=_as_plain, decimal_format="number").encode


def encoded(value: Any) -> bytes:
    try:
        return _encode(value)
    except (TypeError, UnicodeError, RecursionError):  # keys or text that JSON can't hold
        return to_json(value)


class DataChanges:
    """Follows one value through its versions.

    Each container at the top is a collection, and its entries are records. A list or a dict of containers further
    down is a collection too, named by its dotted path. A list's item is known by its `id` if it has one of its own,
    and otherwise by the place where it was first seen: `_keys` holds each list's keys as last seen, so an item keeps
    its key when another is removed, and `_issued` makes sure that no key is used twice.
    """

    def __init__(self, source: str, start: Any) -> None:
        self._source = source
        self._seen = encoded(start)
        self._keys: dict[str, list[str]] = {}
        self._issued: dict[str, int] = {}
        self.history: list[Effect] = []

    def effects(self, value: Any) -> list[Effect]:
        now = encoded(value)
        if now == self._seen:
            return []
        before = from_json(self._seen)
        after = from_json(now)
        self._seen = now
        if isinstance(before, dict) and isinstance(after, dict):
            effects = [effect for entry in _differing(before, after) for effect in self._top(*entry)]
        else:
            effects = list(self._top(_LOOSE, before, after))
        self.history += effects
        return effects

    @property
    def size(self) -> int:
        return len(self._seen)

    def tables_changed(self, allowed: Mapping[str, str]) -> list[str]:
        return collections_changed(self.history, allowed)

    def left_over(self, effects: list[Effect]) -> list[Effect]:
        now = from_json(self._seen)
        listed = DataChanges(self._source, {}).effects(now if isinstance(now, dict) else {_LOOSE: now})
        records = {each.record: each.after for each in listed}
        return [effect for effect in effects if records.get(effect.record, _ABSENT) == effect.after]

    def _top(self, name: str, before: Any, after: Any) -> Iterator[Effect]:
        collection = name.replace("/", ".")
        if _are(dict, before, after):
            yield from self._entries(collection, before, after)
        elif _are(list, before, after):
            yield from self._items(collection, before, after)
        else:
            yield self._effect(_LOOSE, name, before, after)

    def _entries(self, collection: str, before: Any, after: Any) -> Iterator[Effect]:
        for key, old, new in _differing(_filled(before, {}), _filled(after, {})):
            if _are(list, old, new) or (_are(dict, old, new) and _holds_records(old, new)):
                yield from self._top(f"{collection}.{key}", old, new)
            else:
                yield self._effect(collection, key, old, new)

    def _items(self, collection: str, before: Any, after: Any) -> Iterator[Effect]:
        before = _filled(before, [])
        after = _filled(after, [])
        old_keys = self._keys.get(collection)
        if old_keys is None or len(old_keys) != len(before):
            old_keys = _ids(before) or [str(place) for place in range(len(before))]
            self._issued[collection] = len(before)
        if old_keys == _ids(before) and (ids := _ids(after)) is not None:
            new_keys = ids
        else:
            new_keys = self._matched(collection, old_keys, before, after)
        self._keys[collection] = new_keys
        entries = _differing(dict(zip(old_keys, before, strict=True)), dict(zip(new_keys, after, strict=True)))
        return (self._effect(collection, *entry) for entry in entries)

    def _matched(self, collection: str, old_keys: list[str], before: list[Any], after: list[Any]) -> list[str]:
        """The keys of `after`. An item that is unchanged keeps its key wherever it went, so sorting changes nothing."""
        old = [canonical(item) for item in before]
        new = [canonical(item) for item in after]
        places: dict[bytes, deque[int]] = {}
        for place, item in enumerate(old):
            places.setdefault(item, deque()).append(place)
        origins = [places[item].popleft() if places.get(item) else None for item in new]
        _pair_edits(origins, sorted(place for left in places.values() for place in left), before, after)
        taken = set(old_keys)
        return [self._new_key(collection, taken) if origin is None else old_keys[origin] for origin in origins]

    def _new_key(self, collection: str, taken: set[str]) -> str:
        number = self._issued[collection]
        while str(number) in taken:
            number += 1
        self._issued[collection] = number + 1
        return str(number)

    def _effect(self, collection: str, key: str, before: Any, after: Any) -> Effect:
        record = f"{collection}/{key}"
        if before is _ABSENT:
            return Effect(self._source, record, "insert", None, storable(after))
        if after is _ABSENT:
            return Effect(self._source, record, "delete", storable(before), None)
        return Effect(self._source, record, "update", storable(before), storable(after))


def _pair_edits(origins: list[int | None], gone: list[int], before: list[Any], after: list[Any]) -> None:
    """A new item that stands where a lost one stood, after the same neighbour, is that one edited."""
    left = set(gone)
    previous = -1
    for place, origin in enumerate(origins):
        if origin is None:
            candidates: list[int] = []
            while previous + len(candidates) + 1 in left and len(candidates) < 20:
                candidates.append(previous + len(candidates) + 1)
            if not candidates:
                continue
            origin = max(candidates, key=lambda each: _likeness(before[each], after[place]))
            origins[place] = origin
            left.remove(origin)
        previous = origin


def _likeness(old: Any, new: Any) -> int:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return 0
    return sum(old[name] == new[name] for name in old.keys() & new.keys())


def _differing(before: dict[str, Any], after: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    for key in before | after:
        old = before.get(key, _ABSENT)
        new = after.get(key, _ABSENT)
        if old != new or isinstance(old, bool) != isinstance(new, bool):
            yield key, old, new


def _are(kind: type, *values: Any) -> bool:
    return all(value is _ABSENT or isinstance(value, kind) for value in values)


def _filled(value: Any, empty: Any) -> Any:
    return empty if value is _ABSENT else value


def _holds_records(*versions: Any) -> bool:
    values = [value for version in versions for value in _filled(version, {}).values()]
    return bool(values) and all(isinstance(value, dict) for value in values)


def _ids(items: Sequence[Any]) -> list[str] | None:
    """Each item's `id`, if all have one and no two the same."""
    ids = [as_text(item["id"]) for item in items if isinstance(item, dict) and "id" in item]
    return ids if len(set(ids)) == len(items) else None


def collections_changed(effects: list[Effect], allowed: Mapping[str, str]) -> list[str]:
    """A condition is SQL on a record's fields, with its `key`, and a `value` if it has no fields."""
    return sorted({collection_of(effect) for effect in net(effects) if not _is_allowed(effect, allowed)})


def _is_allowed(effect: Effect, allowed: Mapping[str, str]) -> bool:
    condition = allowed.get(collection_of(effect))
    if condition is None:
        return False
    versions = {"insert": [effect.after], "delete": [effect.before], "update": [effect.before, effect.after]}[effect.op]
    rows = [version if isinstance(version, dict) else {"value": version} for version in versions]
    columns = list({"key": None}.keys() | {name for row in rows for name in row})
    aliases = ", ".join(f"? AS {quoted(name)}" for name in columns)
    with closing(sqlite3.connect(":memory:")) as db:
        for row in rows:
            values = [({"key": key_of(effect)} | row).get(name) for name in columns]
            values = [as_text(value) if isinstance(value, dict | list) else value for value in values]
            if db.execute(f"SELECT 1 FROM (SELECT {aliases}) WHERE ({condition}) IS NOT TRUE", values).fetchone():
                return False
    return True
