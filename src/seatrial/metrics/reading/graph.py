"""How far an episode got through its task's step graph."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from seatrial.core.trace import GraphNode, Step
from seatrial.core.values import canonical, from_json
from seatrial.metrics.reading.steps import is_ok


class GraphProgress(Struct, frozen=True, gc=False):
    nodes: int
    reached: int
    stuck_at: tuple[str, ...]  # not reached, though everything that they wait for was


def read_progress(graph: Sequence[GraphNode], steps: Sequence[Step]) -> GraphProgress:
    """Walks the steps in order. A step serves one node: the first that is ready for it and that it completes."""
    stands_in_for: dict[str, list[GraphNode]] = {}
    for node in graph:
        if node.on_failure is not None:
            stands_in_for.setdefault(node.on_failure, []).append(node)
    reached: set[str] = set()
    failures = dict.fromkeys((node.id for node in graph), 0)

    def failing(route: str) -> list[GraphNode]:
        return [node for node in stands_in_for.get(route, ()) if failures[node.id] and node.id not in reached]

    def is_ready(node: GraphNode) -> bool:
        if node.id in reached or not reached.issuperset(node.after):
            return False
        if node.retries is not None and failures[node.id] > node.retries:
            return False
        return node.id not in stands_in_for or bool(failing(node.id))

    def reach(node: GraphNode) -> None:
        reached.add(node.id)
        for rescued in failing(node.id):
            reach(rescued)

    for step in steps:
        tried = [node for node in graph if node.tool == step.tool and is_ready(node) and _fits(node.args, step.args)]
        worked = is_ok(step) or (step.landed and bool(step.wrote))  # a write counts even if its reply was lost
        done = next((node for node in tried if worked and _fits(node.result, step.result)), None)
        if done is not None:
            reach(done)
        elif tried:
            failures[tried[0].id] += 1

    required = [node for node in graph if node.id not in stands_in_for]
    stuck = (node.id for node in required if node.id not in reached and reached.issuperset(node.after))
    return GraphProgress(len(required), sum(node.id in reached for node in required), tuple(stuck))


def _fits(schema: dict[str, Any] | None, value: Any) -> bool:
    return schema is None or _validator(canonical(schema))(value)


@lru_cache(maxsize=1024)
def _validator(schema: bytes) -> Callable[[Any], bool]:
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator = Draft202012Validator(from_json(schema), registry=Registry())  # an empty registry fetches nothing

    def fits(value: Any) -> bool:
        try:
            return bool(validator.is_valid(value))
        except (Unresolvable, RecursionError):
            return False

    return fits
