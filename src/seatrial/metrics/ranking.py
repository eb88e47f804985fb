"""Faults ranked by the success that they cost.

An episode counts for the fault that it was assigned, whether or not the fault was delivered, and against the same
agent's baseline for that task and trial. So a fault is never blamed only for being present in a failed episode.
"""

from dataclasses import dataclass
from typing import Literal

from seatrial.metrics.estimate import Estimate, mean
from seatrial.metrics.sample import AgentSamples
from seatrial.metrics.stats import intervals


@dataclass(frozen=True)
class FaultCost:
    name: str
    cost: Estimate  # success lost, over pairs of episodes
    episodes: int
    exposed: int | None  # episodes in which a fault was delivered
    best_rank: int
    worst_rank: int
    tied_with: list[str]


def rank_faults(profile: AgentSamples, by: Literal["kind", "family"]) -> list[FaultCost]:
    """Costliest first. Two are tied while their intervals, in suite scope, overlap."""
    if profile.baseline is None:
        return []
    clean = {(trial.task_id, trial.number): bool(trial.success) for trial in profile.baseline.trials}
    losses: dict[str, dict[tuple[str, int], list[int]]] = {}
    exposure: dict[str, list[int | None]] = {}
    for sample in profile.samples:
        for trial in sample.trials if sample.kind == "fault" else ():
            key = trial.task_id, trial.number
            if key in clean:
                name = " + ".join(sorted({kind if by == "kind" else family for kind, family in trial.assigned}))
                losses.setdefault(name, {}).setdefault(key, []).append(clean[key] - bool(trial.success))
                exposure.setdefault(name, []).append(trial.faults_delivered)

    costs = {name: _cost(pairs) for name, pairs in losses.items()}
    ends = {name: cost.suite.interval() for name, cost in costs.items() if cost.suite}
    names = sorted(costs, key=lambda name: (-round(costs[name].value or 0, 12), name))
    ranked = []
    for name in names:
        low, high = ends[name]
        above = sum(ends[other][0] > high for other in names)
        tied = [other for other in names if other != name and ends[other][0] <= high and ends[other][1] >= low]
        known = [count for count in exposure[name] if count is not None]
        exposed = sum(count > 0 for count in known) if known else None
        ranked.append(
            FaultCost(name, costs[name], len(exposure[name]), exposed, above + 1, above + 1 + len(tied), tied)
        )
    return ranked


def _cost(pairs: dict[tuple[str, int], list[int]]) -> Estimate:
    """Episodes that share a baseline aren't independent, so each baseline is one unit."""
    units = [mean(lost) for lost in pairs.values()]
    parts: dict[str, float] = {}
    wholes: dict[str, float] = {}
    for (task, _), lost in zip(pairs, units, strict=True):
        parts[task] = parts.get(task, 0) + (lost + 1) / 2
        wholes[task] = wholes.get(task, 0) + 1
    tasks = intervals.of_pooled(list(parts.values()), list(wholes.values())).mapped(lambda end: 2 * end - 1)
    return Estimate(mean(units), len(units), None, tasks, intervals.of_signed_mean(units))
