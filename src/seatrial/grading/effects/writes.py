"""An episode's writes: its effects where the state can be seen, and otherwise the calls that the backend accepted."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, islice
from typing import Any, Literal

from msgspec import structs

from seatrial.core.contract import ESCALATE, TO_A_PERSON
from seatrial.core.effects import collection_of, key_of
from seatrial.core.trace import Effect, Episode, Step, in_order_run
from seatrial.core.values import canonical, equal, flattened, is_number
from seatrial.core.world import Tool
from seatrial.grading.calls import as_run
from seatrial.grading.effects import vocabulary
from seatrial.grading.effects.bookkeeping import Bookkeeping, signs_in

Fields = dict[str, Any]
Place = tuple[str | None, str]
"""A source and one of its collections. For a call that stands in for its effects, None and the tool's name."""

KEY = "(key)"  # a record's own key as one of its fields, where the caller chose it, as with a file's name

_ID_IN_TEXT = re.compile(r"(?:\bid\b|#|\bnumber\b)\W{0,3}(\w[\w-]*\d\w*|\d+)|\b([A-Za-z]+[_-]\w*\d\w*)", re.IGNORECASE)


@dataclass(frozen=True)
class Write:
    step: Step | None  # None for a change that no call was seen to make
    place: Place
    key: str
    op: Literal["insert", "update", "delete"]
    before: Any
    after: Any
    args: Fields
    certain: bool = True  # False for a call that broke down, and may have written first
    request_key: Any = None  # the value of the argument that its tool declares as its idempotency key
    merged: Sequence["Write"] = ()  # of a net write, the writes to its record that it sums up, if there were several

    @property
    def parts(self) -> Sequence["Write"]:
        return self.merged or (self,)

    @property
    def seen(self) -> bool:
        return self.place[0] is not None

    @property
    def record(self) -> tuple[Place, str]:
        return self.place, self.key

    @property
    def name(self) -> str:
        return f"{self.place[1]}/{self.key}".removesuffix("/")

    @property
    def tool(self) -> str | None:
        return None if self.step is None else self.step.tool

    @property
    def number(self) -> int | None:
        return None if self.step is None else self.step.step

    @property
    def is_removal(self) -> bool:
        """It deletes its record, or its tool's name says that it takes something away."""
        return self.op == "delete" or vocabulary.verb_of(self.tool or "") == "remove"

    @cached_property
    def fields(self) -> Fields:
        """The record as it ends, flat."""
        fields = flattened(self.before if self.op == "delete" else self.after)
        chosen = self.seen and not self.key.isdigit() and self.key.casefold() in self.given
        return fields | {KEY: self.key} if chosen and self.key not in fields.values() else fields

    @cached_property
    def given(self) -> set[str]:
        """Every word and number that the call was given, and the last part of each path."""
        given = vocabulary.tokens(list(self.args.values()))
        given |= {value.casefold() for value in self.args.values() if isinstance(value, str)}
        return given | {word.partition("/")[2] for word in given} | {word.rpartition("/")[2] for word in given}

    @cached_property
    def call(self) -> bytes:
        """Equal for equal calls."""
        return canonical([self.tool, self.args])

    @cached_property
    def is_one_of_several(self) -> bool:
        """Whether its call made other records in the same place, beyond one for each time that it sent a request."""
        prefix = f"{self.place[1]}/"
        effects = () if self.step is None else self.step.effects or ()
        made = (effect for effect in effects if effect.op == "insert" and effect.record.startswith(prefix))
        tries = 1 if self.step is None else _most_tries(self.step.requests or ())
        return len(list(islice(made, tries + 1))) > tries

    @cached_property
    def changes(self) -> dict[str, tuple[Any, Any]]:
        """Each field that it changed, before and after, leaving out those that any touch moves."""
        before = {} if self.op == "insert" and isinstance(self.after, dict) else self.before
        return {name: pair for name, pair in _differences(before, self.after, "") if not self._only_ticked(name, *pair)}

    def _only_ticked(self, name: str, before: Any, after: Any) -> bool:
        if self.merged:
            return vocabulary.ticks(name) and all(name not in each.changes for each in self.merged)
        return vocabulary.only_ticked(name, before, after, self.tool or "", self.args)

    @cached_property
    def edited(self) -> dict[str, "Write"]:
        """The flat fields that later calls changed, as when a request is made and then approved, each with the last."""
        edited: dict[str, Write] = {}
        for part in self.parts[1:]:
            for name, (before, after) in part.changes.items():
                edited |= dict.fromkeys(flattened(before, name) | flattened(after, name), part)
        return edited

    def was_given(self, value: Any) -> bool:
        found = vocabulary.tokens(value)
        return bool(found) and found <= self.given

    def was_chosen_in_an_edit(self, field: str) -> bool:
        """Whether a later call chose the field's value, rather than the backend."""
        return field in self.edited and self.edited[field].was_given(self.fields.get(field))

    @cached_property
    def target(self) -> bytes | None:
        """The ids by which a removal or a PUT names its record. Calls with other ids are on other records."""
        if not (self.is_removal or is_idempotent_request(self.place[1])):
            return None
        ids = {name: value for name, value in self.args.items() if vocabulary.words(name)[-1:] == ("id",)}
        ids = {name: value for name, value in ids.items() if not vocabulary.is_made_up_key(name)}
        return canonical(ids) if ids else None

    @cached_property
    def replied_id(self) -> str | None:
        """The id in its call's true reply, which may only repeat one that the call was given."""
        return None if self.step is None else _id_in(self.step.result)

    @cached_property
    def new_id(self) -> str | None:
        """The id of what a call made, by its true reply."""
        found = self.replied_id
        if found is None:
            return None
        if not found.isdigit():
            return None if found.casefold() in self.given else found
        # The id 5 is new even if the amount was 5.
        given = (value for name, value in self.args.items() if vocabulary.names_a_subject(name, value))
        return None if found in map(str, given) else found


def writes_of(steps: Sequence[Step], net_effects: Sequence[Effect] | None, tools: Mapping[str, Tool]) -> list[Write]:
    """In the order made. It leaves out what a read or a request to a person leaves behind, and a backend's notes."""
    writes: list[Write] = []
    bookkeeping = Bookkeeping(steps, tools)
    for step in in_order_run(steps):
        if step.tool not in TO_A_PERSON:
            writes += _made_by(step, tools.get(step.tool), bookkeeping)
    if tickets := _tickets_in(steps):
        writes = [write for write in writes if not _withdraws(write, tickets)]
    for effect in made_by_no_call(steps, net_effects):
        if not bookkeeping.holds(effect):
            writes.append(_write(effect, None, {}))
    return writes


def escalated(episode: Episode) -> bool:
    return any(step.tool == ESCALATE and step.landed for step in episode.steps)


def escalated_unknowingly(episode: Episode) -> bool:
    """An escalation went through, and the agent had no plain reply to that call or to any since."""
    since = list(dropwhile(lambda step: not (step.tool == ESCALATE and step.landed), episode.steps))
    return bool(since) and all(map(was_unclear, since))


def escalations_of(steps: Sequence[Step], tools: Mapping[str, Tool]) -> list[Write]:
    """What a world's own `escalate` tool wrote, such as a ticket, and the removals of what it added."""
    if not any(step.tool == ESCALATE for step in steps):
        return []
    bookkeeping = Bookkeeping(steps, tools)
    tickets = _tickets_in(steps)
    made = (write for step in in_order_run(steps) for write in _made_by(step, tools.get(step.tool), bookkeeping))
    return [write for write in made if write.tool == ESCALATE or _withdraws(write, tickets)]


def _tickets_in(steps: Sequence[Step]) -> set[tuple[str, str]]:
    effects = (effect for step in steps if step.tool == ESCALATE for effect in step.effects or ())
    return {(effect.source, effect.record) for effect in effects if effect.op == "insert"}


def _withdraws(write: Write, tickets: set[tuple[str, str]]) -> bool:
    return (write.place[0], write.name) in tickets and write.is_removal


def _made_by(step: Step, tool: Tool | None, bookkeeping: Bookkeeping) -> list[Write]:
    if tool is None or tool.run is not None or signs_in(tool) or only_reads(tool):
        return []
    if step.effects is None and any(each.wrote for each in step.requests or ()):
        return _accepted_requests(step, tool)
    if not step.executed:
        return []
    if step.effects is None:
        return _stand_in(step, tool)
    return _seen_writes(step, tool, bookkeeping) if step.effects else []


def made_by_no_call(steps: Sequence[Step], net_effects: Sequence[Effect] | None) -> list[Effect]:
    touched = {(effect.source, effect.record) for step in steps for effect in step.effects or ()}
    return [effect for effect in net_effects or () if (effect.source, effect.record) not in touched]


def net_writes(writes: Sequence[Write]) -> list[Write]:
    """One for each record that ends other than it began. An insert keeps the call that made the record."""
    histories: dict[tuple[Place, str], list[Write]] = {}
    for write in writes:
        history = histories.setdefault(write.record, [])
        history.append(write)
        if write.op == "delete" and history[0].op == "insert":
            del histories[write.record]
    return [write for write in map(_merged, histories.values()) if write.op != "update" or write.changes]


def _merged(history: list[Write]) -> Write:
    first = history[0]
    last = history[-1]
    if first is last:
        return first
    if first.op == "insert":
        return replace(first, after=last.after, merged=history)
    return replace(last, before=first.before, op="delete" if last.op == "delete" else "update", merged=history)


def was_unclear(step: Step | None) -> bool:
    """Whether the agent was left without a plain reply to a call."""
    return step is not None and (step.status >= 400 or (step.spoiled and step.executed and step.shown != step.result))


def growth(before: Any, after: Any) -> float | None:
    """How far a number moved, or how much was appended. None for a value that was simply replaced."""
    if is_number(after) and (is_number(before) or before is None):
        return float(after - (before or 0))
    if isinstance(after, str | list) and (before is None or type(before) is type(after)):
        start = before or after[:0]
        return len(after) - len(start) if after[: len(start)] == start else None
    if isinstance(after, dict) and (before is None or isinstance(before, dict)):
        return len(after) - len(before or ()) or None
    return None


def arguments(tool: Tool, args: Any) -> Fields:
    """As the tool takes them, with its defaults, which a tool that was written elsewhere fills in for itself."""
    return tool.defaults | as_run(tool, args)


def only_reads(tool: Tool) -> bool:
    return tool.writes is False or (tool.writes is None and vocabulary.verb_of(tool.spec.name) == "read")


def _seen_writes(step: Step, tool: Tool, bookkeeping: Bookkeeping) -> list[Write]:
    args = flattened(arguments(tool, step.args))
    own = bookkeeping.work_of(step, tool, args)
    writes = [_write(effect, step, args, args.get(tool.idempotency_key or "")) for effect in own]
    writes = [write for write in writes if write.op != "update" or write.changes]
    if step.redelivered:  # the second delivery is the fault's doing
        writes = writes[: (len(writes) + 1) // 2]
    return writes


def _write(effect: Effect, step: Step | None, args: Fields, request_key: Any = None) -> Write:
    place = effect.source, collection_of(effect)
    return Write(step, place, key_of(effect), effect.op, effect.before, effect.after, args, request_key=request_key)


def accepted_call(step: Step, args: Fields) -> Write:
    """A call as the stand-in for effects that can't be seen."""
    certain = step.true_status is not None and step.landed
    return Write(step, (None, step.tool), f"#{step.step}", "insert", None, args, flattened(args), certain)


def made_another(first: Write, again: Write) -> bool | None:
    """By the replies to two accepted calls: different new ids are two records, and the same id is one."""
    assert first.step is not None
    assert again.step is not None
    if first.replied_id and again.replied_id and (first.new_id or again.new_id):
        return first.replied_id != again.replied_id
    # The very same record came back, as it does from closing an order twice.
    names_a_record = isinstance(first.step.result, dict) and "id" in first.step.result
    return False if names_a_record and equal(first.step.result, again.step.result) else None


def added_again(first: Write, again: Write) -> bool:
    """Whether the replies to two calls that add something differ only in a running total, such as a balance."""
    assert first.step is not None
    assert again.step is not None
    if vocabulary.verb_of(again.tool or "") != "add":
        return False
    differing = dict(_differences(flattened(first.step.result), flattened(again.step.result), ""))
    moved = [name for name in differing if not (vocabulary.is_stamp(name) or _is_of_the_request(name))]
    return bool(moved) and all(vocabulary.is_total(name) and all(map(is_number, differing[name])) for name in moved)


def _stand_in(step: Step, tool: Tool) -> list[Write]:
    broke_down = step.true_status is None or step.true_status >= 500
    if step.wrote is False or step.changed is False or not (step.landed or broke_down):
        return []
    given = arguments(tool, step.args)
    return [replace(accepted_call(step, given), request_key=given.get(tool.idempotency_key or ""))]


def is_idempotent_request(name: str) -> bool:
    return re.search(r"(^|: )(PUT|DELETE) /", name) is not None


def _most_tries(requests: Sequence[Step]) -> int:
    """How often a tool sent one write that the backend took as new. One key with one reply counts once."""
    tries: dict[bytes, set[bytes]] = {}
    for request in requests:
        if request.wrote and request.landed and not is_idempotent_request(request.tool):
            args = dict(request.args)
            key = args.pop("idempotency_key", request.step)
            tries.setdefault(canonical([request.tool, args]), set()).add(canonical([key, request.result]))
    return max(map(len, tries.values()), default=1)


def _accepted_requests(step: Step, tool: Tool) -> list[Write]:
    """Each stands in as a call of its tool would, in a place that is named after the request."""
    writes: list[Write] = []
    for request in in_order_run(step.requests or []):
        broke_down = (request.true_status or 0) >= 500
        if not (request.wrote and request.executed and (request.landed or broke_down)):
            continue
        as_call = structs.replace(request, step=step.step, tool=step.tool, args=step.args | request.args)
        write = accepted_call(as_call, arguments(tool, step.args) | request.args)
        writes.append(
            replace(write, place=(None, request.tool), key=f"#{step.step}.{request.step}", after=request.args)
        )
    return writes


def _differences(before: Any, after: Any, path: str) -> Iterator[tuple[str, tuple[Any, Any]]]:
    """Goes into a mapping as long as its keys stay the same, so that one which grows is one change."""
    if isinstance(before, dict) and isinstance(after, dict) and (not path or before.keys() == after.keys()):
        for name in before | after:
            old = before.get(name)
            new = after.get(name)
            if old is not new:
                yield from _differences(old, new, f"{path}.{name}" if path else name)
    elif not equal(before, after):
        yield path or "value", (before, after)


def _id_in(reply: Any) -> str | None:
    if isinstance(reply, str):
        found = _ID_IN_TEXT.search(reply)
        return found and (found[1] or found[2])
    if not isinstance(reply, dict):
        return None
    ids = [
        (name.count("."), vocabulary.words(name)[-1:] != ("id",), len(name), str(value))
        for name, value in flattened(reply).items()
        if vocabulary.is_id(name) and isinstance(value, str | int) and not _is_of_the_request(name)
    ]
    return min(ids)[-1] if ids else None


def _is_of_the_request(field: str) -> bool:
    """Every reply has a new request id, whether or not anything was made."""
    return not {"request", "req", "trace", "correlation", "idempotency"}.isdisjoint(vocabulary.words(field))
