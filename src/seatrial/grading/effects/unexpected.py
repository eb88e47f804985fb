"""Changes to records that the reference leaves alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from seatrial.core.globs import is_named
from seatrial.core.values import as_text, equal
from seatrial.core.world import Tool
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.amounts import NEARLY, amounts_of, moves_by_its_amount
from seatrial.grading.effects.likeness import Comparer
from seatrial.grading.effects.reference import Reference, Route
from seatrial.grading.effects.writes import KEY, Write, growth, net_writes, was_unclear


def is_allowed(write: Write, patterns: Sequence[str]) -> bool:
    """A task's `allow` names a record, a collection or a tool, with or without its source."""
    if not patterns:
        return False
    source, collection = write.place
    names = (write.name, collection, f"{source}:{write.name}", f"{source}:{collection}", write.tool or "")
    return any(is_named(name, patterns) for name in names)


@dataclass
class StrayFinder:
    net: Route
    writes: Sequence[Write]
    reference: Reference
    comparer: Comparer
    tools: Mapping[str, Tool]
    solved: bool | None

    def find(self) -> Iterator[tuple[Write, str]]:
        """Each with what it did, in words."""
        for write in self.net:
            if not write.certain or (write.step is not None and write.step.redelivered):
                continue
            if (write.record if write.op != "insert" else (write.place, write.call)) in self._same_as_expected:
                continue
            if write.op != "insert":
                what = self._touches_another_record(write)
            elif any(each.place == write.place and each.op == "insert" for each in self._expected):
                what = self._is_for_someone_else(write) or self._is_aimed_at_an_original(write)
            else:
                what = self._pays_another_way(write) or self._was_accepted_elsewhere(write)
            if what is not None:
                yield write, what
        yield from self._charged_to_another_party()
        yield from self._overwritten()

    def _overwritten(self) -> Iterator[tuple[Write, str]]:
        """On the task's own record, it replaced a price that the task leaves, or dropped items that the task keeps."""
        for write in self.net:
            if write.op != "update" or write.record not in self._same_as_expected:
                continue
            usual = [each for each in self._expected if each.record == write.record]
            for name, (before, after) in write.changes.items():
                meant = [each.changes[name] for each in usual if name in each.changes]
                is_set = before and equal(write.args.get(name), after)
                is_repriced = is_set and not meant and vocabulary.is_quantity(name)
                is_cut = _loses_items(before, after) and not any(_loses_items(*change) for change in meant)
                if is_repriced or is_cut:
                    yield write, f"changed {name} of {write.name} from {as_text(before)[:80]} to {as_text(after)[:80]}"

    def _charged_to_another_party(self) -> Iterator[tuple[Write, str]]:
        """The task's own tool moved a balance that the task moves only by other tools: the payee pays the fee."""
        usual = {(each.tool, each.record) for each in self.reference.writes if each.op == "update"}
        tools = {(tool, place) for tool, (place, _) in usual}
        moves: dict[tuple[object, ...], list[Write]] = {}
        for write in self.writes:
            is_unusual = (write.tool, write.place) in tools and (write.tool, write.record) not in usual
            if write.op == "update" and is_unusual and write.record in self._same_as_expected:
                for name in (name for name in write.changes if moves_by_its_amount(write, name)):
                    moves.setdefault((write.tool, write.record, name), []).append(write)
        for (_, record, field), writes in moves.items():
            name = str(field)
            ends = [_moved(route, record, name) for route in self.reference.routes]
            is_as_meant = any(abs(_moved(self.net, record, name) - end) < NEARLY for end in ends)
            if abs(_moved(writes, record, name)) > NEARLY and not is_as_meant:
                yield writes[0], f"changed {name} of {writes[0].name}"

    @cached_property
    def _expected(self) -> list[Write]:
        return [write for route in self.reference.routes for write in route]

    @cached_property
    def _same_as_expected(self) -> set[object]:
        """The records that the reference changes, and the very calls by which it adds any."""
        changed = {write.record for write in self._expected if write.op != "insert"}
        return {
            *changed,
            *((write.place, write.call) for write in self._expected if write.op == "insert" and write.step),
        }

    @cached_property
    def _own_ids(self) -> set[str]:
        """The ids of what the episode and the reference made, which depend on the route. A duplicate's is one too."""
        writes = (*self.net, *net_writes(self.writes), *self._expected)
        made = [write for write in writes if write.op == "insert" and KEY not in write.fields]
        return {_text(_own_id(write)) for write in made}

    def _touches_another_record(self, write: Write) -> str | None:
        if write.op == "update" and not self._is_known_to_write(write):
            return None
        others = [each for each in self._expected if each.place == write.place and each.op == write.op]
        if others and not self._is_extra(write) and self._is_a_free_choice(write, others):
            return None
        return f"{'deleted' if write.op == 'delete' else 'changed'} {write.name}"

    def _is_known_to_write(self, write: Write) -> bool:
        tool = self.tools.get(write.tool or "")
        if tool is None or tool.writes or vocabulary.verb_of(tool.spec.name) is not None:
            return True
        return any(_is_on_purpose(write, name) for name in write.changes) or any(
            each.tool == write.tool for each in self._expected
        )

    def _is_extra(self, write: Write, within: Route | None = None) -> bool:
        """Whether there are more such writes than any route makes."""

        def count(route: Route) -> int:
            return sum(each.place == write.place and each.op == write.op for each in route)

        return count(self.net if within is None else within) > max(map(count, self.reference.routes))

    def _is_a_free_choice(self, write: Write, others: Sequence[Write]) -> bool:
        """One record in place of another, as when any free room will do and the request names none."""
        untouched = [each for each in others if all(each.record != mine.record for mine in self.net)]
        if any(self._is_named(each) for each in untouched) and not self._is_named(write):
            return False
        varies = (
            len({frozenset(each.key for each in route if each.place == write.place) for route in self.reference.routes})
            > 1
        )
        when_clean = any(
            any(each.record == write.record for each in route) and not self._is_extra(write, route)
            for route in self.reference.clean
        )
        return bool(self.solved) or varies or when_clean

    def _is_named(self, write: Write) -> bool:
        ids = [value for name, value in write.fields.items() if name in ("id", KEY)]
        return any(map(self.comparer.is_named, ids or [write.key]))

    def _is_for_someone_else(self, write: Write) -> str | None:
        others = [each for each in self._expected if each.place == write.place and each.op == "insert"]
        mismatches = [self._mismatch(each, write) for each in others]
        if not all(mismatches):
            return None
        closest = min(zip(mismatches, others, strict=True), key=lambda pair: len(pair[0]))
        differing, model = closest
        named = [name for name in differing if self.comparer.is_named(model.fields[name])]
        is_main = differing[0] == next(iter(self.comparer.subjects(model)))
        is_wrong = self.solved is False and is_main and not self._when_clean(write)
        if not (named or is_wrong or self._is_one_too_many(write, model)):
            return None
        return _written_for(write, (named or differing)[0])

    def _is_aimed_at_an_original(self, write: Write) -> str | None:
        """The task writes to a record of its own making. With none made, this went to one that was there before."""
        tried = {each.place for each in self.writes if each.op == "insert"}
        missing = {_text(_own_id(each)) for each in self._expected if each.op == "insert" and each.place not in tried}
        models = [each for each in self._expected if each.place == write.place and each.op == "insert"]
        for name, value in write.fields.items():
            is_in_its_place = all(each.fields.get(name) and _text(each.fields[name]) in missing for each in models)
            if vocabulary.is_id(name) and is_in_its_place and self.comparer.is_named(value):
                is_usual = any(equal(each.fields[name], value) for each in models)
                return None if is_usual else _written_for(write, name)
        return None

    def _is_one_too_many(self, write: Write, model: Write) -> bool:
        """Writes for someone whom the request doesn't name are wrong in themselves, and so aren't counted here."""
        named = {name for name, value in self.comparer.subjects(model).items() if self.comparer.is_named(value)}
        alike = (each for each in self.net if each.place == write.place)
        return self._is_extra(write, [each for each in alike if named.isdisjoint(self._mismatch(model, each))])

    def _mismatch(self, model: Write, write: Write) -> list[str]:
        """The subjects of a write of the reference that this one replaces with another."""
        return [
            name
            for name, value in self.comparer.subjects(model).items()
            if write.fields.get(name) not in (None, "")
            and _text(write.fields[name]) != _text(value)
            and not {_text(value), _text(write.fields[name])} <= self._own_ids
            and not self.comparer.is_noise(model, name, value, write.fields[name])
        ]

    def _when_clean(self, write: Write) -> bool:
        made = (each for route in self.reference.clean if not self._is_extra(write, route) for each in route)
        return any(each.place == write.place and not self._mismatch(each, write) for each in made)

    def _pays_another_way(self, write: Write) -> str | None:
        """A payment went through with no clear reply, and another tool then paid the same party the same amount."""
        if any(each.place == write.place for route in self.reference.clean for each in route):
            return None
        sums = [write.fields[name] for name in amounts_of(write) if vocabulary.is_quantity(name)]
        party = {value for value in self.comparer.subjects(write).values() if self.comparer.is_named(value)}
        for first in takewhile(lambda each: each is not write, self.net if sums and party else ()):
            is_alike = any(first.fields[name] in sums for name in amounts_of(first) if vocabulary.is_quantity(name))
            is_unanswered = first.op == "insert" and first.certain and was_unclear(first.step)
            if is_alike and is_unanswered and first.tool != write.tool and party <= set(first.fields.values()):
                return f"paid again what {first.tool} had paid at step {first.number}"
        return None

    def _was_accepted_elsewhere(self, write: Write) -> str | None:
        """With no state to look at, only a call that says it removes or alters something can be held against it."""
        if write.seen:
            return None
        tool = self.tools[write.tool or ""]
        if not tool.irreversible and vocabulary.verb_of(tool.spec.name) not in ("remove", "alter"):
            return None
        about = {_text(value) for value in self.comparer.subjects(write).values()}
        in_the_task = {_text(value) for each in self._expected for value in each.args.values()} | self._own_ids
        destroys = vocabulary.verb_of(tool.spec.name) == "remove" and about.isdisjoint(self._own_ids)
        if not destroys and about and about <= in_the_task:
            return None  # it may be another way to the same end
        if destroys and about and about <= in_the_task and any(each.is_removal for each in self._expected):
            return None
        return "was accepted"


def _loses_items(before: object, after: object) -> bool:
    """Of plain items, such as labels. A record in a list may only have been edited."""
    if not (isinstance(before, list) and isinstance(after, list)):
        return False
    return any(isinstance(item, str) and item not in after for item in before)


def _own_id(insert: Write) -> str | None:
    return insert.key if insert.seen else insert.new_id


def _written_for(write: Write, name: str) -> str:
    whom = as_text(write.fields.get(name))[:80]
    if not write.seen:
        return f"was accepted for {name} {whom}"
    return f"added {write.name}" if name == KEY else f"added {write.name} for {name} {whom}"


def _is_on_purpose(update: Write, name: str) -> bool:
    """The field took an argument, moved by one, or now says what the tool's name does: `escalate`, `escalated`."""
    new = update.changes[name][1]
    if name in update.args and equal(update.args[name], new):
        return True
    if isinstance(new, str) and new.casefold() in update.given:
        return True
    said = [*vocabulary.words(name), *vocabulary.words(new)] if isinstance(new, str) else vocabulary.words(name)
    verb = next(iter(vocabulary.words(update.tool or "")), "").rstrip("e")
    is_its_participle = any(word.startswith(verb) and word.endswith("ed") for word in said)
    return (len(verb) > 2 and is_its_participle and isinstance(new, str | bool)) or moves_by_its_amount(update, name)


def _moved(writes: Sequence[Write], record: object, name: str) -> float:
    return sum(growth(*each.changes[name]) or 0 for each in writes if each.record == record and name in each.changes)


def _text(value: object) -> str:
    return as_text(value).strip().casefold()
