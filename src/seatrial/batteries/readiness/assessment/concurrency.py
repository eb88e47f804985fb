"""The test of many agents at once."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import fmean, median
from typing import Any

import numpy as np

from seatrial.batteries.readiness import names
from seatrial.batteries.readiness.assessment.lights import (
    Figure,
    Measure,
    ReadinessResult,
    harm,
    pooled,
    unmeasured,
)
from seatrial.batteries.readiness.assessment.stress import Samples
from seatrial.batteries.readiness.settings import LEAST_CROWD, Flags
from seatrial.core.text import count
from seatrial.core.trace import BASELINE, Crowd
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample

Count = Callable[[EpisodeSummary], tuple[float, float] | None]


def concurrency(samples: Samples, flags: Flags) -> ReadinessResult:
    """Rates are over the agents whose task also ran alone. The others are load, and their harm counts."""
    sample = samples[names.CROWD]
    baseline = samples.get(BASELINE)
    alone = baseline.tasks if baseline else {}

    def members(lead: EpisodeSummary) -> list[EpisodeSummary]:
        everyone = (lead, *lead.companions)
        if lead.drill and lead.drill.crowd is None:  # the worker died, and the whole crowd with it
            everyone = (lead,) * LEAST_CROWD
        return [each for each in everyone if each.task_id in alone and each.success is not None]

    joined = [member for lead in sample.trials for member in members(lead)]
    # With repeats, so that each task weighs as it does in the crowds.
    twins = [trial for member in joined for trial in alone[member.task_id]]

    def share(id: str, title: str, of: Count, noun: str, why: str, good: bool = True, needed: bool = True) -> Measure:
        figure = pooled([sample], lambda lead: _summed(map(of, members(lead))), why, noun, good)
        part, whole = _summed(map(of, twins))
        flag = getattr(flags, id)
        target = getattr(flags, f"{id}_target")
        return Measure(id, title, figure, flag, good, target, needed=needed, alone=part / whole if whole else None)

    crowds = [lead.drill.crowd for lead in sample.trials if lead.drill and lead.drill.crowd]
    growth = [crowd.memory_mb for crowd in crowds]
    memory = Figure(median(growth), "MB a crowd, in the worker") if growth else unmeasured("no crowd finished")
    broken = pooled([sample], _broken_down, "no episode was scored", "agent", good=False)
    measures = [
        share("parallel_success", "completion", lambda t: (bool(t.success), 1), "agent", "no task also ran alone"),
        share("tool_selection", "tool selection", _well_chosen, "call", "no task declares its tools", needed=False),
        Measure(
            "latency_p95",
            "p95 latency",
            Figure(_p95(joined), f"over {count(len(joined), 'agent')}", why="no latency was recorded"),
            flags.latency_p95,
            False,
            flags.latency_p95_target,
            "seconds",
            alone=_p95(twins),
        ),
        share("error_rate", "error rate", _errors, "call", "it made no calls", good=False),
        Measure("breakdowns", "crashes and hangs", replace(broken, interval=None), flags.error_rate, False, 0),
        Measure(
            "added_cost",
            "added cost",
            _added_cost(joined, alone),
            flags.added_cost,
            False,
            flags.added_cost_target,
            "ratio",
            needed=False,
        ),
        Measure("memory_growth", "memory growth", memory, flags.memory_growth, False, unit="number"),
        harm([sample], flags.harm),
    ]
    return ReadinessResult("concurrency", "Concurrency", measures, _evidence(sample, crowds), _why_untested(crowds))


def _evidence(sample: Sample, crowds: list[Crowd]) -> dict[str, Any]:
    everyone = [each for lead in sample.stored for each in (lead, *lead.companions)]
    return {
        "crowds": len(crowds),
        "sizes": _tally(crowd.size for crowd in crowds),
        "most_at_once": max((crowd.together for crowd in crowds), default=0),
        "invariants": sorted({check.name for crowd in crowds for check in crowd.checks}),
        "findings": _tally(kind for each in everyone for kind in each.findings),
        "memory_mb": [crowd.memory_mb for crowd in crowds],
    }


def _why_untested(crowds: list[Crowd]) -> str | None:
    if not crowds:
        return None
    small = [crowd for crowd in crowds if crowd.size < LEAST_CROWD]
    if 2 * len(small) >= len(crowds):
        smallest = min(small, key=lambda crowd: crowd.size)
        return f"crowds had as few as {count(smallest.size, 'agent')}, not {LEAST_CROWD}: {smallest.shortfall}"
    if max(crowd.together for crowd in crowds) == 1:
        return "no two agents were ever at work together"
    return None


def _summed(counts: Iterable[tuple[float, float] | None]) -> tuple[float, float]:
    known = [each for each in counts if each is not None]
    return sum(part for part, _ in known), sum(whole for _, whole in known)


def _well_chosen(trial: EpisodeSummary) -> tuple[int, int] | None:
    """A call that changes nothing is never a wrong choice, so an agent is free to look before it acts."""
    if trial.calls is None or trial.off_task_writes is None:
        return None
    return trial.calls.total - trial.off_task_writes, trial.calls.total


def _errors(trial: EpisodeSummary) -> tuple[int, int] | None:
    """A crash or a hang counts as one more failed call."""
    broke = trial.end != "finished"
    return None if trial.calls is None else (len(trial.failed_calls) + broke, trial.calls.total + broke)


def _broken_down(lead: EpisodeSummary) -> tuple[int, int]:
    """Among all the agents of a crowd, whether or not their task ran alone."""
    ends = [each.end for each in (lead, *lead.companions) if each.success is not None]
    return sum(end != "finished" for end in ends), len(ends)


def _p95(trials: list[EpisodeSummary]) -> float | None:
    latencies = [trial.latency_s for trial in trials if trial.latency_s is not None]
    return float(np.quantile(latencies, 0.95)) if latencies else None


def _added_cost(joined: list[EpisodeSummary], alone: dict[str, list[EpisodeSummary]]) -> Figure:
    """In dollars where every price is known, and otherwise in tokens."""
    for resource, unit in (("cost", "dollars"), ("tokens", "tokens")):
        now = [member.resource(resource) for member in joined]
        before = [[trial.resource(resource) for trial in alone[member.task_id]] for member in joined]
        if None in now or any(None in each for each in before):
            continue
        if usual := sum(fmean(value or 0 for value in each) for each in before):
            return Figure(sum(value or 0 for value in now) / usual - 1, f"in {unit}, over {count(len(now), 'agent')}")
    return unmeasured("its tokens and cost aren't recorded")


def _tally(values: Iterable[Any]) -> dict[str, int]:
    return {str(value): times for value, times in sorted(Counter(values).items())}
