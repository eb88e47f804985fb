"""The spans of one episode, as a tree."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from seatrial.interop.importing.transcript import decoded
from seatrial.interop.otel.spans import Span

_OPERATIONS = ("invoke_agent", "execute_tool", "chat")


def operation(span: Span) -> str | None:
    if isinstance(named := span.attributes.get("gen_ai.operation.name"), str):
        return named
    if (first_word := span.name.partition(" ")[0]) in _OPERATIONS:
        return first_word
    if "gen_ai.tool.name" in span.attributes:
        return "execute_tool"
    return "chat" if "gen_ai.request.model" in span.attributes else None


def messages(span: Span) -> list[dict[str, Any]]:
    lists = (decoded(span.attributes.get(f"gen_ai.{side}.messages")) for side in ("input", "output"))
    return [message for each in lists if isinstance(each, list) for message in each if isinstance(message, dict)]


class Trace:
    def __init__(self, spans: Iterable[Span]) -> None:
        self._by_id = {(span.trace_id, span.span_id): span for span in spans}  # a collector may deliver one twice
        self.roots = [span for span in self._by_id.values() if self._parent(span) is None]
        self.spans = sorted(self._by_id.values(), key=lambda span: (self._parent(span) is not None, span.start))
        self.start = min(span.start for span in self.spans)
        self.end = max(span.end for span in self.spans)

    @property
    def is_an_agents(self) -> bool:
        return any(map(operation, self.spans))

    def of(self, *operations: str) -> list[Span]:
        return sorted((span for span in self.spans if operation(span) in operations), key=lambda span: span.start)

    def outermost(self, kind: str) -> list[Span]:
        return [span for span in self.of(kind) if kind not in map(operation, self.ancestors(span))]

    def innermost(self, kinds: Collection[str]) -> list[Span]:
        """A framework and a provider's client may each record the same request, one inside the other."""
        spans = self.of(*kinds)
        holders = {id(outer) for span in spans for outer in self.ancestors(span)}
        return [span for span in spans if id(span) not in holders]

    def ancestors(self, span: Span) -> Iterator[Span]:
        for _ in self.spans:  # bounded, in case the parents form a ring
            if (parent := self._parent(span)) is None:
                return
            yield (span := parent)

    def find(self, attribute: str) -> Any:
        """Its value on the earliest span that has it, or else on the resource."""
        holders = [*(span.attributes for span in self.spans), *(span.resource for span in self.spans)]
        return next((holder[attribute] for holder in holders if attribute in holder), None)

    def _parent(self, span: Span) -> Span | None:
        return self._by_id.get((span.trace_id, span.parent_id or ""))
