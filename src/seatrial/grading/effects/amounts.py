"""Records that carry an amount, such as payments. What counts is their total, however it was split or taken back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from seatrial.core.values import as_text, is_number
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.likeness import Comparer
from seatrial.grading.effects.reference import Reference, Route, is_amount
from seatrial.grading.effects.writes import Write, was_unclear

NEARLY = 1e-9

_Party = tuple[object, ...]
"""A place, and whom a record there is about."""


class Excess(NamedTuple):
    """Records for one party whose amounts come to more than the reference's."""

    writes: Sequence[Write]
    field: str
    total: float
    allowed: float
    is_repeat: bool  # there are more of them too


def total(writes: Sequence[Write], name: str) -> float:
    return float(sum(write.fields[name] for write in writes if is_number(write.fields.get(name))))


def amounts_of(write: Write) -> list[str]:
    return [name for name in write.fields if is_amount(write, name)]


def figures_of(write: Write) -> list[str]:
    """Its amounts, and the numbers that may follow from them, such as a running balance."""
    fields = write.fields.items()
    return [name for name, value in fields if is_number(value) and not vocabulary.names_a_subject(name, value)]


def moves_by_its_amount(update: Write, name: str) -> bool:
    """Whether a number went up or down by what the call was given, as a balance does."""
    before, after = update.changes.get(name, (None, None))
    if not (is_number(before) and is_number(after)):
        return False
    given = (value for key, value in update.args.items() if is_number(value) and not vocabulary.is_id(key))
    return any(abs(abs(after - before) - abs(value)) < NEARLY for value in given)


def is_opposite(made: Write, later: Write, comparer: Comparer) -> bool:
    """The negative amount for the same party, or the same amount in the other direction."""
    amounts = amounts_of(made)
    if made.place != later.place or not amounts:
        return False
    about = _named_by_caller(made, comparer)
    other = {name: as_text(later.fields.get(name)) for name in about}
    if other == about:
        return any(later.fields.get(name) == -made.fields[name] for name in amounts)
    is_swapped = sorted(other.values()) == sorted(about.values())
    return is_swapped and all(later.fields.get(name) == made.fields[name] for name in amounts)


def _named_by_caller(write: Write, comparer: Comparer) -> dict[str, str]:
    subjects = {name: as_text(value) for name, value in comparer.subjects(write).items() if name != "id"}
    return {name: value for name, value in subjects.items() if value.casefold() in write.given}


@dataclass
class Totals:
    reference: Reference
    comparer: Comparer

    def without_reversals(self, net: Route) -> Route:
        """A record and its opposite leave nothing behind, unless the task calls for that opposite."""
        inserts = [write for write in net if write.op == "insert"]
        if len(inserts) < 2:
            return net
        expected = {self._booking(write) for route in self.reference.routes for write in route}
        open_records: dict[object, list[Write]] = defaultdict(list)
        gone = set()
        for write in filter(amounts_of, inserts):
            sizes = tuple(abs(write.fields[name]) for name in amounts_of(write))
            alike = open_records[write.place, frozenset(_named_by_caller(write, self.comparer).values()), sizes]
            if alike and self._booking(write) not in expected and is_opposite(alike[-1], write, self.comparer):
                gone |= {id(alike.pop()), id(write)}
            else:
                alike.append(write)
        return [write for write in net if id(write) not in gone]

    def _booking(self, write: Write) -> tuple[object, ...]:
        return *self._party(write), *(write.fields[name] for name in amounts_of(write))

    def excesses(self, net: Route, writes: Sequence[Write], solved: bool | None) -> Iterator[Excess]:
        expected = [self._by_party(route) for route in self.reference.routes]
        edited = {write.record for write in writes if write.op == "update"}
        for party, made in self._by_party(net).items():
            routes = [groups[party] for groups in expected if party in groups]
            if not routes:
                continue
            model = routes[0][0]
            standing = [each for each in made if self._is_like(model, each, each.record in edited)]
            standing = list({each.new_id or each.record: each for each in standing}.values())
            is_repeat = len(standing) > max(map(len, routes))
            for name in amounts_of(model):
                allowed = max(abs(total(route, name)) for route in routes)
                paid = abs(total(standing, name))
                counts = is_repeat or vocabulary.is_quantity(name)
                if paid > allowed + NEARLY and counts and self._is_fixed(model, name, solved, is_repeat):
                    yield Excess(standing, name, paid, allowed, is_repeat)
                    break

    def _is_like(self, model: Write, write: Write, was_edited: bool) -> bool:
        """One that was edited since may have been voided by a flag, which is a number too."""
        ignored = amounts_of(model) if was_edited else figures_of(model)
        return bool(self.comparer.compare(model, write, ignore=ignored))

    def _is_fixed(self, model: Write, name: str, solved: bool | None, is_repeat: bool) -> bool:
        """Whether the amount wasn't the agent's to choose, or the extra records came after an unclear reply."""
        if solved is False or self.comparer.is_named(as_text(model.fields[name]).removesuffix(".0")):
            return True
        return is_repeat and any(step.tool == model.tool and was_unclear(step) for step in self.comparer.steps)

    def _party(self, write: Write) -> _Party:
        return write.place, *_named_by_caller(write, self.comparer).items()

    def _by_party(self, route: Route) -> dict[_Party, list[Write]]:
        groups: dict[_Party, list[Write]] = defaultdict(list)
        for write in route:
            if write.op == "insert" and write.certain and amounts_of(write):
                groups[self._party(write)].append(write)
        return groups
