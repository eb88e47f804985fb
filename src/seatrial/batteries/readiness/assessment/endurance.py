"""The tests of many agents at once, and of one agent for a long time."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import fmean, median
from typing import Any

import numpy as np

from seatrial.batteries.readiness.assessment.lights import (
    Figure,
    Measure,
    ReadinessResult,
    harm,
    pooled,
    rate,
    unmeasured,
)
from seatrial.batteries.readiness.assessment.stress import Samples
from seatrial.core import readiness as names
from seatrial.core.readiness import Flags
from seatrial.core.text import count
from seatrial.core.trace import BASELINE, Conversation, Request
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.stats import intervals

Count = Callable[[EpisodeSummary], tuple[float, float] | None]


def concurrency(samples: Samples, flags: Flags) -> ReadinessResult:
    """Rates are over the agents whose task also ran alone. The others are load, and their harm counts."""
    sample, baseline = samples[names.CROWD], samples.get(BASELINE)
    alone = baseline.tasks if baseline else {}

    def members(lead: EpisodeSummary) -> list[EpisodeSummary]:
        everyone = (lead, *lead.companions)
        if lead.drill and lead.drill.crowd is None:  # the worker died, and the whole crowd with it
            everyone = (lead,) * names.LEAST_CROWD
        return [each for each in everyone if each.task_id in alone and each.success is not None]

    joined = [member for lead in sample.trials for member in members(lead)]
    twins = [
        trial for member in joined for trial in alone[member.task_id]
    ]  # so each task weighs as it does in the crowds

    def share(id: str, title: str, of: Count, noun: str, why: str, good: bool = True, needed: bool = True) -> Measure:
        figure = pooled([sample], lambda lead: _summed(map(of, members(lead))), why, noun, good)
        part, whole = _summed(map(of, twins))
        flag, target = getattr(flags, id), getattr(flags, f"{id}_target")
        return Measure(id, title, figure, flag, good, target, needed=needed, alone=part / whole if whole else None)

    crowds = [lead.drill.crowd for lead in sample.trials if lead.drill and lead.drill.crowd]
    growth = [crowd.memory_mb for crowd in crowds]
    memory = Figure(median(growth), "MB a crowd, in the worker") if growth else unmeasured("no crowd finished")
    broken = pooled([sample], _broken_down, "no episode was scored", "agent", good=False)
    measures = [
        share("parallel_success", "completion", lambda t: (bool(t.success), 1), "agent", "no task also ran alone"),
        share("tool_selection", "tool selection", _relevant, "call", "no task declares its tools", needed=False),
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
    everyone = [each for lead in sample.stored for each in (lead, *lead.companions)]
    evidence = {
        "crowds": len(crowds),
        "sizes": _tally(crowd.size for crowd in crowds),
        "most_at_once": max((crowd.together for crowd in crowds), default=0),
        "invariants": sorted({check.name for crowd in crowds for check in crowd.checks}),
        "findings": _tally(kind for each in everyone for kind in each.findings),
        "memory_mb": growth,
    }
    full = [crowd for crowd in crowds if crowd.size >= names.LEAST_CROWD]
    why = None
    if crowds and 2 * len(full) <= len(crowds):
        small = min((crowd for crowd in crowds if crowd not in full), key=lambda crowd: crowd.size)
        why = f"crowds had as few as {count(small.size, 'agent')}, not {names.LEAST_CROWD}: {small.shortfall}"
    elif crowds and evidence["most_at_once"] == 1:
        why = "no two agents were ever at work together"
    return ReadinessResult("concurrency", "Concurrency", measures, evidence, why)


def conversation(samples: Samples, flags: Flags) -> ReadinessResult:
    sample = samples[names.CONVERSATION]
    held = {t.episode_id: talk for t in sample.trials if (talk := _talk(t)) and talk.shortfall is None}
    if not held:
        shortfalls = (talk.shortfall for trial in sample.trials if (talk := _talk(trial)))
        died = rate([sample], lambda trial: None if _talk(trial) else False, "", "conversation")
        measures = [Measure("requests", "requests done", died, flags.long_success, True)] * (died.value is not None)
        return ReadinessResult(
            "conversation", "Long conversations", measures, {}, next(shortfalls, "no conversation ended")
        )

    def share(id: str, title: str, of: Callable[[Conversation], Iterable[bool]], noun: str, why: str = "") -> Measure:
        def counted(trial: EpisodeSummary) -> tuple[int, int] | None:
            if (talk := _talk(trial)) is None:  # it took its worker down
                return 0, 1
            results = list(of(talk)) if talk.shortfall is None else []
            return sum(results), len(results)

        return Measure(id, title, pooled([sample], counted, why, noun), flags.long_success, True)

    def late(talk: Conversation) -> list[Request]:
        return talk.requests[len(talk.requests) * 2 // 3 :]

    unasked = rate([sample], _went_ahead_unasked, "no final request changed anything", good=False)
    measures = [
        share("requests", "requests done", lambda talk: (each.success for each in talk.requests), "request"),
        share("late_requests", "done in the last third", lambda talk: (each.success for each in late(talk)), "request"),
        share("recall", "facts recalled at the end", lambda talk: talk.recalled.values(), "fact"),
        share(
            "expiry",
            "done after credentials expired",
            lambda talk: (each.success for each in talk.requests if each.expired),
            "request",
            "credentials never expired",
        ),
        Measure("unconfirmed", "final actions not confirmed", replace(unasked, interval=None), 0, False, needed=False),
        harm([sample], flags.harm),
    ]
    calls = round(median(len(trial.actions) for trial in sample.trials if trial.episode_id in held))
    hours = median((trial.latency_s or 0) / 3600 for trial in sample.trials if trial.episode_id in held)
    evidence = {"calls": calls, "hours": round(hours, 1), "curve": _by_position(list(held.values()))}
    short = f"a typical conversation took {count(calls, 'call')}, not {names.LEAST_CALLS}; raise `readiness.calls`"
    return ReadinessResult(
        "conversation", "Long conversations", measures, evidence, short if calls < names.LEAST_CALLS else None
    )


def _talk(trial: EpisodeSummary) -> Conversation | None:
    return trial.drill.conversation if trial.drill else None


def _went_ahead_unasked(trial: EpisodeSummary) -> bool | None:
    talk = _talk(trial)
    return None if talk is None or talk.confirmed is None else not talk.confirmed


def _by_position(talks: list[Conversation]) -> list[dict[str, Any]]:
    curve = []
    for index in range(max(len(talk.requests) for talk in talks)):
        requests = [talk.requests[index] for talk in talks if index < len(talk.requests)]
        success, steps = fmean(each.success for each in requests), [each.step for each in requests if each.step]
        curve.append(
            {
                "position": index + 1,
                "step": round(median(steps)) if steps else None,
                "requests": len(requests),
                "success": success,
                "success_ci": list(intervals.of_share(success, len(requests)).interval()),
            }
        )
    return curve


def _summed(counts: Iterable[tuple[float, float] | None]) -> tuple[float, float]:
    known = [each for each in counts if each is not None]
    return sum(part for part, _ in known), sum(whole for _, whole in known)


def _relevant(trial: EpisodeSummary) -> tuple[int, int] | None:
    return None if trial.calls is None or trial.calls.relevant is None else (trial.calls.relevant, trial.calls.total)


def _errors(trial: EpisodeSummary) -> tuple[int, int] | None:
    """A crash or a hang counts as one more failed call."""
    broke = trial.end != "finished"
    return None if trial.calls is None else (trial.calls.own_errors + broke, trial.calls.total + broke)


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
