"""Effects: making them, and adding them up."""

from collections.abc import Iterable, Mapping
from hashlib import blake2b
from math import isfinite
from typing import Any

from seatrial.core.trace import Effect
from seatrial.core.values import equal

LONGEST_VALUE = 4096  # characters; a longer text is stored as its digest and size


def collection_of(effect: Effect) -> str:
    """The table, folder or container: `refunds` for the record `refunds/17`."""
    return effect.record.partition("/")[0]


def key_of(effect: Effect) -> str:
    return effect.record.partition("/")[2]


def net(effects: Iterable[Effect]) -> list[Effect]:
    """One effect for each record that ends other than it began, in the order that they were first touched."""
    by_record: dict[tuple[str, str], list[Effect]] = {}
    for effect in effects:
        by_record.setdefault((effect.source, effect.record), []).append(effect)
    return list(filter(None, map(_merged, by_record.values())))


def _merged(effects: list[Effect]) -> Effect | None:
    first = effects[0]
    last = effects[-1]
    if first is last:
        return first
    if first.op == "insert":
        return None if last.op == "delete" else Effect(first.source, first.record, "insert", None, last.after)
    if last.op == "delete":
        return Effect(first.source, first.record, "delete", first.before, None)
    if equal(first.before, last.after):
        return None
    return Effect(first.source, first.record, "update", first.before, last.after)


def between(source: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Effect]:
    """The effects that lead from one set of records to another."""
    effects = []
    for record, old in before.items():
        if record not in after:
            effects.append(Effect(source, record, "delete", old, None))
        elif old != after[record]:
            effects.append(Effect(source, record, "update", old, after[record]))
    effects += [Effect(source, record, "insert", None, new) for record, new in after.items() if record not in before]
    return effects


def changed_fields(effect: Effect) -> list[str]:
    """The fields that an update changed. Empty for a record that has no fields."""
    before = effect.before
    after = effect.after
    if not (isinstance(before, dict) and isinstance(after, dict)):
        return []
    both = before.keys() & after.keys()
    return [name for name in before | after if name not in both or not equal(before[name], after[name])]


def storable(value: Any) -> Any:
    """A value as an effect holds it: bytes and long texts become a digest and a size."""
    kind = type(value)
    if kind is str:
        return value if len(value) <= LONGEST_VALUE else digested(value.encode(errors="replace"))
    if kind is dict:
        return {name: storable(each) for name, each in value.items()}
    if kind is list:
        return [storable(each) for each in value]
    if kind is float and not isfinite(value):
        return str(value)
    return digested(value) if kind is bytes else value


def digested(data: bytes) -> dict[str, Any]:
    return {"digest": blake2b(data, digest_size=12).hexdigest(), "bytes": len(data)}
