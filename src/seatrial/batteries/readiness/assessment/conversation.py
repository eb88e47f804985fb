"""The test of one agent in a long conversation."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from statistics import fmean, median
from typing import Any

from seatrial.batteries.readiness import names
from seatrial.batteries.readiness.assessment.lights import (
    Measure,
    ReadinessResult,
    harm,
    pooled,
    rate,
)
from seatrial.batteries.readiness.assessment.stress import Samples
from seatrial.batteries.readiness.settings import LEAST_CALLS, Flags
from seatrial.core.text import count
from seatrial.core.trace import Conversation, Request
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.stats import intervals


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
    short = (
        f"a typical conversation took {count(calls, 'call')}, not {LEAST_CALLS}. Raise `readiness.calls`, or add tasks "
        "that can follow each other on one world, each with a `solution` unless you set `readiness.independent`"
    )
    return ReadinessResult(
        "conversation", "Long conversations", measures, evidence, short if calls < LEAST_CALLS else None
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
        success = fmean(each.success for each in requests)
        steps = [each.step for each in requests if each.step]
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
