"""What a backend writes for itself, beside what it was asked to: logs, counters, sessions and a journal of events."""

import re
from collections.abc import Mapping, Sequence

from seatrial.core.effects import collection_of
from seatrial.core.trace import Effect, Step
from seatrial.core.world import Tool
from seatrial.grading.effects import vocabulary

_IN_A_CACHE = re.compile(r"/[._][\w.]*cache_*(/|$)", re.IGNORECASE)  # a hidden folder, such as `.cache`


class Bookkeeping:
    """Learnt from one episode's steps, and never changed."""

    def __init__(self, steps: Sequence[Step], tools: Mapping[str, Tool]) -> None:
        self._sessions: set[tuple[str, str]] = set()
        self._journals: set[tuple[str, str]] = set()
        for step in steps:
            effects = step.effects or ()
            if effects and step.tool in tools and signs_in(tools[step.tool]):
                self._sessions |= {(each.source, each.record) for each in effects if each.op == "insert"}
            if len(effects) > 1 and len({collection_of(each) for each in effects}) > 1:
                self._journals |= {(each.source, collection_of(each)) for each in effects if _is_an_entry(each, step)}

    def holds(self, effect: Effect, step: Step | None = None) -> bool:
        if (effect.source, effect.record) in self._sessions or _IN_A_CACHE.search(effect.record):
            return True
        collection = collection_of(effect)
        if step is not None and (effect.source, collection) in self._journals:
            return _is_an_entry(effect, step)
        # Whoever deletes from an audit trail is not keeping it.
        return vocabulary.is_bookkeeping(collection) and (effect.op != "delete" or "cache" in collection)


def signs_in(tool: Tool) -> bool:
    """A new token or session is the right answer to a 401, and no part of any task's work."""
    return tool.renews_access or vocabulary.signs_in(tool.spec.name)


def _is_an_entry(effect: Effect, step: Step) -> bool:
    """`events` may be a calendar too. Then the tool is named after it, or the record holds the caller's words."""
    if effect.op != "insert" or not vocabulary.is_journal(collection_of(effect)) or vocabulary.is_journal(step.tool):
        return False
    if not (isinstance(effect.after, dict) and isinstance(step.args, dict)):
        return False
    texts = (value for name, value in step.args.items() if not vocabulary.names_a_subject(name, value))
    return not any(isinstance(text, str) and text in effect.after.values() for text in texts)
