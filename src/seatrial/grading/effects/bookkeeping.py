"""What a backend writes for itself, beside what it was asked to: logs, counters, sessions and a journal of events."""

from collections.abc import Mapping, Sequence
from typing import Any

from seatrial.core.effects import changed_fields, collection_of
from seatrial.core.names import bookkeeping_kind, is_in_a_cache, words
from seatrial.core.trace import Effect, Step
from seatrial.core.values import equal, flattened, is_number
from seatrial.core.world import Tool
from seatrial.grading.effects import vocabulary

_WHAT_HAPPENED = {"action", "event", "kind", "message", "method", "op", "operation", "type", "verb"}


class Bookkeeping:
    """Learnt from one episode's steps, and never changed.

    A table's name is only a hint, so what a call wrote there, and beside what, settles it. `_aside` has each table
    with such a name that a tool was seen to write beside its real work.
    """

    def __init__(self, steps: Sequence[Step], tools: Mapping[str, Tool]) -> None:
        self._sessions: set[tuple[str, str]] = set()
        self._journals: set[tuple[str, str]] = set()
        self._aside: set[tuple[str, str, str]] = set()
        for step in steps:
            effects = step.effects or ()
            if effects and step.tool in tools and signs_in(tools[step.tool]):
                self._sessions |= {(each.source, each.record) for each in effects if each.op == "insert"}
            if len(effects) > 1 and len({collection_of(each) for each in effects}) > 1:
                self._journals |= {_table(each) for each in effects if _is_an_entry(each, step)}
                held = [each for each in effects if self.holds(each, step)]
                if held and any(not (self.holds(each, step) or _is_a_touch(each, step)) for each in effects):
                    self._aside |= {(step.tool, *_table(each)) for each in held}

    def holds(self, effect: Effect, step: Step | None = None) -> bool:
        if (effect.source, effect.record) in self._sessions or is_in_a_cache(effect.record):
            return True
        collection = collection_of(effect)
        kind = bookkeeping_kind(collection)
        if kind == "journal":
            return step is not None and _table(effect) in self._journals and _is_an_entry(effect, step)
        # Whoever deletes from an audit trail is not keeping it.
        return kind is not None and (effect.op != "delete" or "cache" in collection)

    def work_of(self, step: Step, tool: Tool, args: Mapping[str, Any]) -> list[Effect]:
        """A call's effects without the bookkeeping. If that is all there is, it may be what the call was for."""
        effects = step.effects or []
        work = [effect for effect in effects if not self.holds(effect, step)]
        if len(work) == len(effects) or not all(_is_a_touch(effect, step) for effect in work):
            return work
        # A retry that the backend absorbed leaves only what the first try wrote on the side.
        alone = [effect for effect in effects if effect not in work and (step.tool, *_table(effect)) not in self._aside]
        if vocabulary.mentions_bookkeeping(step.tool):  # `add_log_entry` is there to write to the log
            return work + alone
        was_refused = 400 <= (step.true_status or 0) < 500
        return work if was_refused else work + [effect for effect in alone if _is_the_callers(effect, tool, args)]


def signs_in(tool: Tool) -> bool:
    """A new token or session is the right answer to a 401, and no part of any task's work."""
    return tool.renews_access or vocabulary.signs_in(tool.spec.name)


def _table(effect: Effect) -> tuple[str, str]:
    return effect.source, collection_of(effect)


def _is_a_touch(effect: Effect, step: Step) -> bool:
    """It moved only fields such as `updated_at`."""
    moves = [(name, effect.before.get(name), effect.after.get(name)) for name in changed_fields(effect)]
    args = flattened(step.args)
    return bool(moves) and all(vocabulary.only_ticked(*move, step.tool, args) for move in moves)


def _is_an_entry(effect: Effect, step: Step) -> bool:
    """`events` may be a calendar too. Then the tool is named after it, or the record holds the caller's words."""
    if effect.op != "insert" or bookkeeping_kind(collection_of(effect)) != "journal":
        return False
    if vocabulary.mentions_a_journal(step.tool) or not (isinstance(effect.after, dict) and isinstance(step.args, dict)):
        return False
    added = [each for each in step.effects or () if each.op == "insert" and not bookkeeping_kind(collection_of(each))]
    if vocabulary.verb_of(step.tool) == "add" and not added and not _tells_of_the_call(effect, step.tool, step.args):
        return False  # it is what the tool adds
    texts = (value for name, value in step.args.items() if not vocabulary.names_a_subject(name, value))
    return not any(isinstance(text, str) and text in effect.after.values() for text in texts)


def _is_the_callers(effect: Effect, tool: Tool, args: Mapping[str, Any]) -> bool:
    """Hours in `work_logs`, or a number in `calls`: it holds what the caller gave, and is no note about the call."""
    if bookkeeping_kind(collection_of(effect)) not in ("counter", "log"):
        return False
    if any(value in (collection_of(effect), effect.record) for value in args.values()):
        return True
    verb = vocabulary.verb_of(tool.spec.name)
    if (effect.op == "insert" and verb in ("alter", "remove")) or _tells_of_the_call(effect, tool.spec.name, args):
        return False
    if verb is None and not tool.writes:  # it may be a read, and the log of one holds the id that was read
        args = {name: value for name, value in args.items() if not vocabulary.names_a_subject(name, value)}
    return any(_was_given(effect, name, value, args) for name, value in _written(effect).items())


def _written(effect: Effect) -> dict[str, Any]:
    if not isinstance(effect.after, dict):
        return {"value": effect.after}
    return {name: effect.after.get(name) for name in changed_fields(effect) or effect.after}


def _was_given(effect: Effect, name: str, value: Any, args: Mapping[str, Any]) -> bool:
    """A count may equal an argument by chance, so a number must also go by the argument's name."""
    if not is_number(value):
        return isinstance(value, str) and bool(value) and value in args.values()
    before = effect.before.get(name) if isinstance(effect.before, dict) else None
    return equal(args.get(name), value) or (is_number(before) and equal(args.get(name), abs(value - before)))


def _tells_of_the_call(effect: Effect, tool: str, args: Mapping[str, Any]) -> bool:
    """In the backend's own words, as `{"type": "order.paid"}` and `{"path": "/orders"}` do."""
    own = {name: text for name, text in _written(effect).items() if isinstance(text, str) and text not in args.values()}
    says_what = any(not _WHAT_HAPPENED.isdisjoint(words(name)[-1:]) for name in own)
    return says_what or any(not set(words(tool)).isdisjoint(words(text)) for text in own.values())
