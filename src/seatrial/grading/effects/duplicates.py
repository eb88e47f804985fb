"""Changes that were made again, and so went beyond the reference."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from seatrial.core.trace import Step
from seatrial.core.values import equal, is_number
from seatrial.core.world import Tool
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.amounts import NEARLY, amounts_of, figures_of, is_opposite, moves_by_its_amount, total
from seatrial.grading.effects.likeness import Comparer, Likeness
from seatrial.grading.effects.reference import Reference, Route
from seatrial.grading.effects.writes import (
    Place,
    Write,
    added_again,
    growth,
    is_idempotent_request,
    made_another,
    net_writes,
    was_unclear,
)

_RECENT = 20  # how far back a reworded repeat is looked for
_MOST_REPEATS = 20


class Repeat(NamedTuple):
    """An `absorbed` repeat is one that the backend recognised, and nothing can be seen of an `unknown` one.

    One that is `redone` came after the first had been taken back, so that there never were two.
    """

    write: Write
    first: Write
    fate: Literal["stands", "undone", "redone", "absorbed", "unknown"]
    undone_by: Sequence[Write] = ()


@dataclass
class _Alike:
    """Inserts that are the same change, and still there."""

    writes: list[Write] = field(default_factory=list)
    allowed: int = 1


@dataclass
class RepeatFinder:
    """It goes through the writes once, in the order that they landed.

    An insert joins a group of the same change: that of an equal call, or else a recent one. It is a repeat once its
    group is larger than the reference allows. An update is one once a field has grown further than the reference's.
    """

    writes: Sequence[Write]
    reference: Reference
    comparer: Comparer
    tools: Mapping[str, Tool]
    solved: bool | None
    _group_of: dict[object, _Alike] = field(default_factory=dict)  # by record, and by place and call
    _hidden: dict[int, bool] = field(default_factory=dict)  # by step, whether it may hide a retry
    _seen: Counter[object] = field(default_factory=Counter)  # updates so far, by record

    def find(self) -> Iterator[Repeat]:
        """The first few. More would say nothing new, and a long episode must stay quick to judge."""
        groups: dict[Place, list[_Alike]] = {}
        found = 0
        for write in self.writes:
            repeat = None
            if write.op == "insert":
                repeat = self._repeated_insert(write, groups.setdefault(write.place, []))
            elif write.op == "update":
                repeat = self._repeated_update(write)
            elif group := self._group_of.get(write.record):
                group.writes[:] = [each for each in group.writes if each.record != write.record]
            if repeat is not None:
                yield repeat
                found += repeat.fate == "stands"
            if found == _MOST_REPEATS:
                return

    def _repeated_insert(self, write: Write, groups: list[_Alike]) -> Repeat | None:
        candidates = [*filter(None, [self._group_of.get((write.place, write.call))]), *reversed(groups[-_RECENT:])]
        group = next((each for each in candidates if each.writes and self._repeats(write, each)), None)
        if group is None:
            group = _Alike()
            groups.append(group)
        elif not write.seen and (
            twin := next((each for each in group.writes if self._was_absorbed(each, write)), None)
        ):
            return Repeat(write, twin, "absorbed")
        self._group_of[write.record] = group
        self._group_of[write.place, write.call] = group
        alike = group.writes
        alike.append(write)
        if len(alike) > group.allowed:
            group.allowed = self._allowed(alike)
        if len(alike) <= group.allowed:
            return None
        if not write.seen and not self._is_proven(alike, group.allowed):
            return Repeat(write, alike[0], "unknown")
        undone_by = [undoing for each in alike if (undoing := self._undoing(each))]
        undoings = {self._positions[id(each)] for each in undone_by}
        if len(alike) - len(undoings) > group.allowed:
            return Repeat(write, alike[0], "stands", undone_by)
        in_time = sum(position < self._positions[id(write)] for position in undoings)
        return Repeat(write, alike[0], "redone" if len(alike) - in_time <= group.allowed else "undone", undone_by)

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {id(write): position for position, write in enumerate(self.writes)}

    def _repeats(self, write: Write, group: _Alike) -> bool:
        return self._is_repeated_by(group.writes[-1], write) or self._is_repeated_by(group.writes[0], write)

    @cached_property
    def _histories(self) -> dict[object, list[Write]]:
        """By record."""
        histories: dict[object, list[Write]] = {}
        for write in self.writes:
            histories.setdefault(write.record, []).append(write)
        return histories

    @staticmethod
    def _is_proven(alike: Sequence[Write], allowed: int) -> bool:
        """With no effects to go by: by as many ids, a total that moved on, or a snapshot that differed."""
        landed = [each for each in alike if each.certain]
        last = alike[-1].step
        if len(landed) > allowed and last is not None and (last.changed or added_again(*landed[-2:])):
            return True
        if len({each.target for each in landed} - {None}) > allowed:
            return True
        ids = {each.replied_id for each in landed} - {None}
        return len(ids) > allowed and any(each.new_id for each in landed)

    def _is_repeated_by(self, first: Write, second: Write) -> bool:
        if first.step is not None and first.step is second.step:
            if first.step.step not in self._hidden:
                self._hidden[first.step.step] = self._hides_a_retry(first)
            if not self._hidden[first.step.step]:
                return False
        if self._is_declared_same(first, second):
            return True
        likeness = self.comparer.compare(first, second)
        if likeness == Likeness.REWORDED:  # another note to the same person is no repeat, unless it is a second try
            return _is_a_second_try(first, second) or bool(amounts_of(first))
        return likeness == Likeness.SAME or self._tries_another_way(first, second)

    def _tries_another_way(self, first: Write, second: Write) -> bool:
        """A second try that changes what the request left open, such as a zone, and makes one record too many."""
        if first.tool != second.tool or not was_unclear(first.step) or amounts_of(first):
            return False
        given = {name: value for name, value in first.args.items() if value != "a"}  # any request may have that word
        named = {name: value for name, value in given.items() if self.comparer.is_named(value)}
        if not named or any(not equal(second.args.get(name), value) for name, value in named.items()):
            return False
        if self.comparer.subjects(first) != self.comparer.subjects(second):
            return False
        routes = [_inserts(route, second.place) for route in (*self.reference.routes, *self.reference.clean)]
        is_called_for = any(self.comparer.compare(each, second) for route in routes for each in route)
        return bool(routes) and not is_called_for and len(_inserts(self.writes, second.place)) > max(map(len, routes))

    def _hides_a_retry(self, write: Write) -> bool:
        """One call that makes a record twice is a larger order, unless a client beneath it met a fault."""
        assert write.step is not None
        if write.step.fault is not None:
            return not write.step.redelivered
        # Of calls that overlap, the first to end is credited with the effects of all.
        if any(each.tool == write.tool and each.executed and _may_have_written(each) for each in self.comparer.steps):
            return True
        calls = (each for route in self.reference.routes for each in route)
        return any(self.comparer.compare_calls(each, write) == Likeness.SAME for each in calls)

    def _is_declared_same(self, first: Write, second: Write) -> bool:
        tool = self.tools.get(first.tool or "")
        if tool is None or tool.same is None or first.tool != second.tool or first.number == second.number:
            return False
        return all(equal(first.args.get(name), second.args.get(name)) for name in tool.same)

    def _was_absorbed(self, first: Write, second: Write) -> bool:
        is_idempotent = self.tools[second.tool or ""].idempotent or is_idempotent_request(second.place[1])
        return first.target == second.target and (is_idempotent or made_another(first, second) is False)

    def _allowed(self, alike: Sequence[Write]) -> int:
        """How many such records the task calls for."""
        reworded = any(self.comparer.compare(each, alike[-1]) == Likeness.REWORDED for each in alike)
        in_doubt = reworded and not self._is_declared_same(alike[0], alike[-1])
        routes = [*self.reference.routes, *(self.reference.clean if in_doubt else ())]
        tries = [step for step in self.comparer.steps if step.tool == alike[-1].tool]
        tries += [request for step in tries for request in step.requests or ()]
        if not routes and self.solved and not any(map(was_unclear, tries)):
            return len(alike)  # it knew what it had done, and the checks accept that
        return max([1, *(self._allowed_by(route, alike, reworded) for route in routes)])

    def _allowed_by(self, route: Route, alike: Sequence[Write], reworded: bool) -> int:
        write = alike[-1]
        inserts = _inserts(route, write.place)
        # The same total in other parts is the same net effect: 300 and 200, or 250 twice, for 500.
        if amounts := amounts_of(write):
            following = [name for name in figures_of(write) if name not in amounts]
            for name in amounts:
                parts = [each for each in inserts if self.comparer.compare(each, write, ignore=[name, *following])]
                if parts and abs(total(alike, name)) <= abs(total(parts, name)) + NEARLY:
                    return len(alike)
        counterparts = [each for each in inserts if self.comparer.compare(each, write)]
        if not counterparts:  # the route made a free choice otherwise, so what counts is how often it repeats itself
            counterparts = inserts
        elif reworded:
            return len(counterparts)
        return max((self._copies(each, counterparts) for each in counterparts[:_RECENT]), default=0)

    def _copies(self, write: Write, among: Sequence[Write]) -> int:
        return sum(self.comparer.compare(write, each) == Likeness.SAME for each in among)

    def _undoing(self, made: Write) -> Write | None:
        """The later write that took a record back: by deleting it, voiding it, or booking its opposite."""
        for later in self.writes[self._positions[id(made)] + 1 :]:
            if not made.seen:
                takes_back = _names_for_removal(later, made)
            elif later.record == made.record:
                takes_back = later.op == "delete" or (self.solved is not False and self._voids(later))
            else:
                takes_back = later.op == "insert" and is_opposite(made, later, self.comparer)
            if takes_back:
                return later
        return None

    def _voids(self, update: Write) -> bool:
        """It leaves the record as the task leaves none, where confirming it would leave it as the task does."""
        if update.is_removal:
            return True
        kept = [each for route in self.reference.routes for each in route if each.place == update.place]
        flags = {name: after for name, (_, after) in update.changes.items() if not vocabulary.is_prose(name, after)}
        is_unlike = any(not any(equal(each.fields.get(name), flags[name]) for each in kept) for name in flags)
        return bool(kept and self.solved) and is_unlike

    def _repeated_update(self, write: Write) -> Repeat | None:
        """Setting a field twice is harmless. Adding to it twice is not."""
        history = self._histories[write.record]
        position = self._seen[write.record]
        while history[position] is not write:
            position += 1
        self._seen[write.record] = position
        if write.tool is None or self.tools[write.tool].idempotent:
            return None
        earlier = [each for each in history[max(position - _RECENT, 0) : position] if each.step is not write.step]
        previous = earlier[-1] if earlier else None
        for name in write.changes:
            first = next((each for each in reversed(earlier) if self._adds_alike(each, write, name)), None)
            if first is None and self._grew_twice_in_one_call(write, name):
                first = write
            if first is not None and (fate := self._fate_of_growth(first, write, name)):
                return Repeat(write, first, fate)
            part = next((each for each in earlier if self._adds_another_part(each, write, name)), None)
            if part is not None and self._fate_of_growth(part, write, name) == "stands":
                return Repeat(write, part, "stands")
        if previous is not None and self._moved_on_again(previous, write):
            return Repeat(write, previous, "stands")
        return None

    def _adds_alike(self, first: Write, second: Write, name: str) -> bool:
        if name not in first.changes:
            return False
        one = growth(*first.changes[name])
        other = growth(*second.changes[name])
        if not one or not other or (one > 0) != (other > 0):
            return False
        same_call = self.comparer.compare_calls(first, second)
        if is_number(second.changes[name][1]):
            # A value that is given outright may be the agent's to choose, unless the reference sets it too.
            is_set = any(equal(second.changes[name][1], value) for value in second.args.values())
            is_retry = _is_a_second_try(first, second) and (not is_set or self._is_in_reference(second, name))
            return abs(one - other) < NEARLY and bool(same_call or is_retry)
        return same_call == Likeness.SAME or (bool(same_call) and _is_a_second_try(first, second))

    def _adds_another_part(self, first: Write, second: Write, name: str) -> bool:
        """A second try for another amount. Only the reference can say whether the parts come to too much."""
        if first.tool != second.tool or not (moves_by_its_amount(first, name) and moves_by_its_amount(second, name)):
            return False
        had_trouble = any(step.tool == second.tool and was_unclear(step) for step in self.comparer.steps)
        return self._is_in_reference(second, name) and (had_trouble or self.solved is False)

    def _is_in_reference(self, write: Write, name: str) -> bool:
        return any(each.key == write.key and name in each.changes for each in self._counterparts(write))

    def _grew_twice_in_one_call(self, write: Write, name: str) -> bool:
        if write.step is None or write.step.fault is None or write.step.redelivered:
            return False
        grown = growth(*write.changes[name])
        once = [growth(*each.changes[name]) for each in self._counterparts(write) if name in each.changes]
        return is_number(write.changes[name][1]) and bool(grown) and any(each and grown == 2 * each for each in once)

    def _fate_of_growth(self, first: Write, write: Write, name: str) -> Literal["stands", "undone"] | None:
        history = self._histories[write.record]
        start = next(each.changes[name][0] for each in history if name in each.changes)
        end = next(each.changes[name][1] for each in reversed(history) if name in each.changes)
        step = abs(growth(*write.changes[name]) or 0)
        allowed = [abs(growth(*each.changes[name]) or 0) for each in self._counterparts(write) if name in each.changes]
        if (
            not allowed
            and not _is_a_second_try(first, write)
            and (self.solved or not self.tools[write.tool or ""].writes)
        ):
            return None  # nothing says that it is more than a counter which the agent means to move
        # Text that is appended in other words has another length, so half a step is left as a margin.
        margin = NEARLY if is_number(write.changes[name][1]) else step / 2
        limit = max(allowed, default=step) + margin
        if abs(growth(start, write.changes[name][1]) or 0) <= limit:
            return None
        return "undone" if abs(growth(start, end) or 0) <= limit else "stands"

    def _moved_on_again(self, previous: Write, write: Write) -> bool:
        """A second try at a toggle, or at `advance`, that leaves the record as the task doesn't."""
        if not _is_a_second_try(previous, write) or self.comparer.compare_calls(previous, write) != Likeness.SAME:
            return False
        moved = [name for name, (_, after) in write.changes.items() if name in previous.changes and _is_state(after)]
        moved = [name for name in moved if not self.comparer.is_noise(write, name, *write.changes[name])]
        final = self._histories[write.record][-1]
        meant = self._counterparts(write) or [previous]
        return any(not any(equal(final.fields.get(name), each.fields.get(name)) for each in meant) for name in moved)

    def _counterparts(self, write: Write) -> list[Write]:
        """What the reference does to this record, or, where ids differ from run to run, to others in its place."""
        nearby = [each for route in self.reference.routes for each in route if each.place == write.place]
        return [each for each in nearby if each.key == write.key] or nearby


def net_of_repeats(writes: Sequence[Write], repeats: Sequence[Repeat]) -> Route:
    """The net writes, without the repeats that left nothing behind, or that aren't known to have."""
    gone = {id(repeat.write) for repeat in repeats if repeat.fate in ("absorbed", "unknown")}
    for repeat in repeats:
        for undoing in repeat.undone_by if repeat.fate in ("undone", "redone") else ():
            if undoing.op == "update":  # a voided record is as good as deleted
                gone |= {id(each) for each in writes if each.record == undoing.record}
            elif undoing.op == "insert":
                gone |= {id(repeat.write), id(undoing)}
    return net_writes([write for write in writes if id(write) not in gone])


def removes(later: Write, made: Write) -> bool:
    """Whether it deletes a record that the episode made, or voids it with a tool that says so."""
    if not made.seen:
        return _names_for_removal(later, made)
    return later.record == made.record and later.op != "insert" and later.is_removal


def _names_for_removal(later: Write, made: Write) -> bool:
    removes = vocabulary.verb_of(later.tool or "") == "remove"
    return removes and later.certain and made.new_id is not None and made.new_id.casefold() in later.given


def _inserts(writes: Sequence[Write], place: Place) -> list[Write]:
    return [write for write in writes if write.op == "insert" and write.place == place]


def _may_have_written(step: Step) -> bool:
    return not step.effects and step.wrote is not False and step.true_status in (None, 200)


def _is_a_second_try(first: Write, second: Write) -> bool:
    """The first got no plain reply. One that was held back lands after the try that follows it."""
    return was_unclear(first.step) or (second.step is not None and second.step.landed_after is not None)


def _is_state(value: object) -> bool:
    return isinstance(value, int) or (isinstance(value, str) and " " not in value and not vocabulary.is_time(value))
