"""A suite's gate, checked against the suite before anything runs."""

from collections.abc import Collection, Iterable, Sequence

from seatrial.core.task import Task
from seatrial.engine.experiment import facts_of
from seatrial.files.documents import Document
from seatrial.metrics.reading.trial import tags_of
from seatrial.verdict.rules import Rule, wrong_names


def check_gate(
    rules: Sequence[Rule],
    written: Document,
    agents: Collection[str],
    conditions: Collection[str],
    tasks: Iterable[Task],
) -> None:
    tags: dict[str, set[str]] = {}
    for task in tasks:
        for name, value in tags_of(task.tags, facts_of(task)):
            tags.setdefault(name, set()).add(value)
    for message, *keys in wrong_names(rules, agents, conditions, tags):
        raise written.error(f"gate: {message}", *keys)
