"""The spans of one episode, as a tree."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from seatrial.core.values import as_text
from seatrial.interop.importing.transcript import decoded
from seatrial.interop.otel.conventions import FINISH_REASONS, INPUT, OUTPUT, is_merged_call, translated
from seatrial.interop.otel.spans import Span, SpanEvent, SpanLog

MODEL_CALLS = ("chat", "text_completion", "generate_content")
_OPERATIONS = ("invoke_agent", "execute_tool", "chat")
_NO_AGENTS_WORK = (None, "embeddings", "create_agent")


def operation(span: Span) -> str | None:
    if isinstance(named := span.attributes.get("gen_ai.operation.name"), str):
        return named
    if (first_word := span.name.partition(" ")[0]) in _OPERATIONS:
        return first_word
    if "gen_ai.tool.name" in span.attributes:
        return "execute_tool"
    return "chat" if "gen_ai.request.model" in span.attributes else None


def messages(span: Span, *sides: str) -> list[dict[str, Any]]:
    """Its input and then its output, unless one side is named."""
    lists = (decoded(span.attributes.get(side)) for side in sides or (INPUT, OUTPUT))
    return [message for each in lists if isinstance(each, list) for message in each if isinstance(message, dict)]


def parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message.get("parts", message.get("content"))
    blocks = content if isinstance(content, list) else [content]
    return [block if isinstance(block, dict) else {"type": "text", "content": block} for block in blocks]


def asks_for_tools(request: Span) -> bool:
    called = any(part.get("type") == "tool_call" for message in messages(request, OUTPUT) for part in parts(message))
    return called or "tool" in as_text(request.attributes.get(FINISH_REASONS))


def _with_their_logs(given: Sequence[Span | SpanLog]) -> Iterator[Span]:
    logs: dict[tuple[str, str], list[SpanEvent]] = {}
    for log in given:
        if isinstance(log, SpanLog) and log.event not in (events := logs.setdefault((log.trace_id, log.span_id), [])):
            events.append(log.event)
    for span in given:
        if isinstance(span, Span):
            logged = sorted(logs.get((span.trace_id, span.span_id), ()), key=lambda event: event.time)
            yield replace(span, events=span.events + logged) if logged else span


class Trace:
    """It holds at least one span, each once and in the GenAI conventions. Roots come first, then the rest by time."""

    def __init__(self, given: Sequence[Span | SpanLog]) -> None:
        spans = map(translated, _with_their_logs(given))
        self._by_id = {(span.trace_id, span.span_id): span for span in spans}  # a collector may deliver one twice
        self.roots = [span for span in self._by_id.values() if self._parent(span) is None]
        self.spans = sorted(self._by_id.values(), key=lambda span: (self._parent(span) is not None, span.start))
        self.start = min(span.start for span in self.spans)
        self.end = max(span.end for span in self.spans)

    @property
    def is_an_agents(self) -> bool:
        return any(operation(span) not in _NO_AGENTS_WORK for span in self.spans)

    def is_lone(self, *operations: str) -> bool:
        """It is a single call of this kind, made outside any span."""
        root, *rest = self.spans
        alone = len(self.roots) == 1 and root.parent_id is None
        return alone and operation(root) in operations and all(operation(span) in (None, *operations) for span in rest)

    def of(self, *operations: str) -> list[Span]:
        spans = (span for span in self.spans if operation(span) in operations and not is_merged_call(span))
        return sorted(spans, key=lambda span: span.start)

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
