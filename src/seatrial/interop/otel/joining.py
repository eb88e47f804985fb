"""Puts a run together again when it had no parent span, so that each of its model requests became a trace."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from seatrial.core.values import as_text, digest
from seatrial.interop.importing.transcript import text_of
from seatrial.interop.otel.conventions import INPUT, OUTPUT
from seatrial.interop.otel.trace import Trace, asks_for_tools, messages, parts

LONGEST_PAUSE = 300 * 10**9  # nanoseconds between two requests of a run, when only their times can join them


def family(request: Trace) -> str:
    """What all the requests of one run have in common."""
    span = request.roots[0]
    prompt = next((text_of(parts(each)) for each in messages(span, INPUT) if each.get("role") == "user"), None)
    return digest([span.resource, request.find("gen_ai.conversation.id"), prompt or None])


def has_messages(request: Trace) -> bool:
    return bool(_said(request, INPUT))


def overlap(requests: Iterable[Trace]) -> bool:
    return any(later.start < earlier.end for earlier, later in pairwise(sorted(requests, key=lambda each: each.start)))


def runs_of(requests: Sequence[Trace]) -> list[list[Trace]]:
    """The runs among the requests of one family, each in order of time."""
    ordered = sorted(requests, key=lambda request: request.start)
    if any(map(has_messages, ordered)):
        return _by_messages(ordered)
    return [[request] for request in ordered] if overlap(ordered) else _by_times(ordered)


def _by_messages(requests: list[Trace]) -> list[list[Trace]]:
    """A request goes on from the one whose messages and reply it starts with."""
    runs: list[list[Trace]] = []
    waiting: dict[tuple[str, ...], deque[list[Trace]]] = {}
    for request in requests:
        said = _said(request, INPUT)
        starts = (said[:length] for length in range(len(said), 0, -1))
        run = next((waiting[start].popleft() for start in starts if waiting.get(start)), [])
        if not run:
            runs.append(run)
        run.append(request)
        reply = _said(request, OUTPUT)
        # A first request that got no reply looks like the first request of the next run, so nothing joins it.
        if reply or len(run) > 1:
            waiting.setdefault(said + reply, deque()).append(run)
    return runs


def _by_times(requests: list[Trace]) -> list[list[Trace]]:
    """A request goes on from the one before it, if that one asked for tools."""
    runs = [requests[:1]]
    for earlier, later in pairwise(requests):
        if asks_for_tools(earlier.roots[0]) and later.start - earlier.end <= LONGEST_PAUSE:
            runs[-1].append(later)
        else:
            runs.append([later])
    return runs


def _said(request: Trace, side: str) -> tuple[str, ...]:
    """Each text, call and result, in a form that stays the same when a reply is sent back as input."""
    spoken = (each for each in messages(request.roots[0], side) if each.get("role") not in ("system", "developer"))
    return tuple(filter(None, (_mark(part) for message in spoken for part in parts(message))))


def _mark(part: dict[str, Any]) -> str:
    if part.get("type") in ("tool_call", "tool_call_response"):
        return as_text([part["type"], part.get("id"), part.get("name")])
    return text_of(part).strip()
