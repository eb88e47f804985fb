"""The traffic light as JSON: each agent's tests, their measures and their curves."""

from math import isinf
from typing import Any

from seatrial.batteries.readiness.assessment.assess import assess
from seatrial.batteries.readiness.assessment.lights import Measure, ReadinessResult, overall_light
from seatrial.batteries.readiness.settings import Readiness
from seatrial.metrics.results import Results
from seatrial.report.data.entries import worst_condition

Entry = dict[str, Any]


def readiness(results: Results, settings: Readiness) -> Entry | None:
    agents = [
        {
            "agent": agent,
            "light": overall_light(outcomes),
            "worst_condition": worst_condition(results, agent),
            "tests": list(map(_test, outcomes)),
        }
        for agent, outcomes in assess(results, settings).items()
    ]
    return {"flags": settings.flags.model_dump(), "agents": agents} if agents else None


def _test(outcome: ReadinessResult) -> Entry:
    return {
        "test": outcome.id,
        "title": outcome.title,
        "light": outcome.light,
        "waived": outcome.waived,
        "why": outcome.why,
        "measures": list(map(_measure, outcome.measures)),
        "evidence": outcome.evidence,
    }


def _measure(measure: Measure) -> Entry:
    figure = measure.figure
    return {
        "id": measure.id,
        "title": measure.title,
        "light": measure.light,
        "value": figure.value,
        "value_ci": figure.interval and [None if isinf(end) else end for end in figure.interval],
        "unit": measure.unit,
        "alone": measure.alone,
        "flag": measure.flag,
        "target": measure.target,
        "better": "higher" if measure.at_least else "lower",
        "measured": measure.measured,
        "limit": measure.limit,
        "why": measure.reason,
        "example": figure.example,
    }
