"""Whether two writes are the same change, once noise is set aside."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

from seatrial.core.trace import Step
from seatrial.core.values import equal, is_number
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.writes import KEY, Fields, Place, Write

Noise = Collection[tuple[Place, str]]
"""The fields that differ between clean episodes."""


class Likeness(IntEnum):
    DIFFERENT = 0
    REWORDED = 1  # about the same things, in other words
    SAME = 2


@dataclass
class Comparer:
    """Compares writes in the light of one episode: what its agent was asked, and what it had been shown."""

    noise: Noise
    asked: str
    steps: Sequence[Step]

    @cached_property
    def _named(self) -> set[str]:
        return vocabulary.tokens(self.asked)

    @cached_property
    def _known(self) -> set[str]:
        """What the agent could have learnt. A reply that echoes a value which it made up teaches it nothing."""
        known = set(self._named)
        made_up: set[str] = set()
        for step in self.steps:
            made_up |= vocabulary.tokens(step.args) - known
            known |= vocabulary.tokens(step.shown) - made_up
        return known

    def is_named(self, value: Any) -> bool:
        """Whether the request itself names the value."""
        found = vocabulary.tokens(value) if isinstance(value, str | int) else None
        return bool(found and found <= self._named)

    def compare(self, first: Write, second: Write, ignore: Collection[str] = ()) -> Likeness:
        if first.place != second.place:
            return Likeness.DIFFERENT
        # Whatever differs after equal calls is the backend's own doing: an id, a time, a running balance.
        same_call = self.compare_calls(first, second) if first.seen else Likeness.DIFFERENT
        likeness = Likeness.SAME
        for name, one, other in _differing(first.fields, second.fields):
            if name in ignore or self.is_noise(first, name, one, other):
                continue
            made_by_backend = not (self._was_chosen(one, first, second) or self._was_chosen(other, second, first))
            if made_by_backend and (same_call or vocabulary.is_time(one)) and not self._is_another_item(first, second):
                likeness = min(likeness, same_call or likeness)
            else:
                likeness = min(likeness, self._of_values(name, one, other))
        return likeness

    def compare_calls(self, first: Write, second: Write) -> Likeness:
        if first.tool is None or first.tool != second.tool:
            return Likeness.DIFFERENT
        likeness = Likeness.SAME
        for name, one, other in _differing(first.args, second.args):
            if not self.is_noise(first, name, one, other):
                likeness = min(likeness, self._of_values(name, one, other))
        return likeness

    def is_noise(self, write: Write, field: str, one: Any, other: Any) -> bool:
        if (write.place, field) in self.noise or (one is not None and one == write.request_key):
            return True
        if self.is_named(one) and not is_number(one):
            return False
        if vocabulary.is_made_up_key(field) or (vocabulary.is_stamp(field) and vocabulary.is_time(one or other)):
            return not (isinstance(other, str) and self._was_learnt(one) and self._was_learnt(other))
        if write.seen and str(one) == write.key and not self._was_given(one, write):
            return True  # the record's own id
        if vocabulary.is_time(one) and vocabulary.is_time(other):
            return _is_the_clock(one) and _is_the_clock(other)
        return vocabulary.looks_random(one) and vocabulary.looks_random(other) and not self._was_learnt(other)

    def subjects(self, write: Write) -> Fields:
        """The fields that say whom or what it is about."""
        return {
            name: value
            for name, value in write.fields.items()
            if (name == KEY or vocabulary.names_a_subject(name, value))
            and value not in (None, "")
            and not vocabulary.is_prose(name, value)
            and not self.is_noise(write, name, value, value)
        }

    def _of_values(self, field: str, one: Any, other: Any) -> Likeness:
        if is_number(one) or is_number(other):
            return Likeness.SAME if _as_number(one) == _as_number(other) else Likeness.DIFFERENT
        if vocabulary.squashed(one) == vocabulary.squashed(other):
            return Likeness.SAME
        if not (vocabulary.is_prose(field, one) or vocabulary.is_prose(field, other)):
            return Likeness.DIFFERENT
        mine = self._figures(one)
        theirs = self._figures(other)
        if mine - theirs and theirs - mine:  # the same sentence, about another order or amount
            return Likeness.DIFFERENT
        return Likeness.SAME if vocabulary.are_similar(one, other) else Likeness.REWORDED

    def _figures(self, text: Any) -> set[str]:
        """The ids and amounts in a text, but not a count of attempts, nor a key that was made up for it."""
        figures = {word for word in vocabulary.tokens(text) if len(word) > 1 and vocabulary.has_figures(word)}
        return {word for word in figures if word in self._known or not vocabulary.looks_random(word)}

    def _was_learnt(self, value: Any) -> bool:
        found = vocabulary.tokens(value)
        return bool(found) and found <= self._known

    @staticmethod
    def _was_given(value: Any, write: Write) -> bool:
        return value is not None and write.was_given(value)

    def _was_chosen(self, value: Any, write: Write, beside: Write) -> bool:
        """A number that both calls were given explains no difference: order 1's first refund may get the id 1."""
        is_shared = _as_number(value) is not None and self._was_given(value, beside)
        return self._was_given(value, write) and not is_shared

    @staticmethod
    def _is_another_item(first: Write, second: Write) -> bool:
        """One call may make many records, as `notify_team` does. Equal arguments then don't make two of them equal."""
        return first.is_one_of_several or second.is_one_of_several


def _differing(first: Fields, second: Fields) -> Iterator[tuple[str, Any, Any]]:
    for name in first | second:
        one = first.get(name)
        other = second.get(name)
        if not equal(one, other):
            yield name, one, other


def _as_number(value: Any) -> float | None:
    try:
        return float(value)
    except (TypeError, ValueError):
        return None


def _is_the_clock(moment: Any) -> bool:
    """A time that someone chose, such as a meeting's start, falls on a whole minute."""
    return bool(moment % 60) if is_number(moment) else moment[16:19] not in ("", ":00") or "." in moment
