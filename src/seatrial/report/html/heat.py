"""Where each fault hurts: the values of a tag against the faults."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from seatrial.metrics.catalog import METRICS
from seatrial.metrics.ranking import rank_faults
from seatrial.metrics.results import Results
from seatrial.metrics.sample import AgentSamples

_MOST_TAGS = 4
_MOST_ROWS = 16  # unless the tag is asked for

Columns = Literal["family", "kind", "condition"]


@dataclass(frozen=True)
class Cell:
    lost: float  # success, from -1 to 1
    over: int


@dataclass(frozen=True)
class HeatMap:
    agent: str
    by: Columns
    columns: list[str]
    rows: dict[str, dict[str, Cell]]


def heat_maps(results: Results, asked: Sequence[str], agents: Sequence[str]) -> dict[str, list[HeatMap]]:
    """By tag, for each agent whose success moved. A small suite with no tags goes by task."""
    values = results.tags()
    few = sorted((tag for tag in values if 1 < len(values[tag]) <= _MOST_ROWS), key=lambda tag: (tag != "gym", tag))
    tags = list(dict.fromkeys(asked)) or few[:_MOST_TAGS]
    maps: dict[str, list[HeatMap]] = {}
    for profile in sorted(results.profiles, key=lambda each: agents.index(each.agent)):
        by = _columns(profile)
        for name, parts in [(tag, profile.split(tag)) for tag in tags] or [("task", _by_task(profile))]:
            rows = {value: cells for value, part in parts if (cells := _cells(part, by))}
            if any(cell.lost for cells in rows.values() for cell in cells.values()):
                columns = sorted({column for cells in rows.values() for column in cells}, key=lambda c: ("+" in c, c))
                maps.setdefault(name, []).append(HeatMap(profile.agent, by, columns, rows))
    return maps


def _columns(profile: AgentSamples) -> Columns:
    """The coarsest way to tell its faults apart."""
    given = {trial.assigned for sample in profile.samples if sample.kind == "fault" for trial in sample.trials}
    if len({frozenset(family for _, family in each) for each in given}) > 1:
        return "family"
    return "kind" if len(given) > 1 else "condition"


def _cells(part: AgentSamples, by: Columns) -> dict[str, Cell]:
    if by == "condition":
        change = METRICS["performance_degradation"]
        costs = {sample.condition: change.of(sample) for sample in part.samples if change.applies_to(sample)}
    else:
        costs = {fault.name: fault.cost for fault in rank_faults(part, by)}
    return {name: Cell(cost.value, cost.over) for name, cost in costs.items() if cost.value is not None}


def _by_task(profile: AgentSamples) -> Iterator[tuple[str, AgentSamples]]:
    tasks = profile.baseline.tasks if profile.baseline else {}
    for task in tasks if 1 < len(tasks) <= _MOST_ROWS else ():
        yield task, AgentSamples.of(profile.agent, [each.only(each.tasks.get(task, ())) for each in profile.samples])
