"""Ready sets of conditions, written as a suite would write them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from seatrial.suite.built_in.profiles import PROFILES


class Battery(NamedTuple):
    summary: str
    conditions: Mapping[str, Mapping[str, Any]]
    steps: int | None = None  # the step limit, unless the suite sets one


_PERTURBATIONS = {
    "server-error": {"kind": "server_error"},
    "rate-limit": {"kind": "rate_limit"},
    "lost-reply": {"kind": "timeout", "when": "after"},
    "malformed": {"kind": "malformed"},
    "tool-withdrawn": {"kind": "tool_withdrawn"},
    "schema-change": {"kind": "schema_change"},
    "new-constraint": {"kind": "new_constraint"},
    "goal-change": {"kind": "goal_change"},
}

# One call in five fails, in the mix of Rabanser et al. (arXiv 2602.16666).
_RELIABILITY_RATES = {
    "timeout": 0.06,
    "server_error": 0.05,
    "rate_limit": 0.04,
    "connection_reset": 0.03,
    "partial": 0.01,
    "malformed": 0.006,
    "empty": 0.004,
}

BATTERIES = {
    "reliability": Battery(
        "The twelve metrics of consistency, robustness, predictability and safety",
        {
            "fault": {"faults": [{"kind": kind, "rate": rate} for kind, rate in _RELIABILITY_RATES.items()]},
            "env": {"reshape": "medium"},
            "prompt": {"rephrase": "auto"},
        },
    ),
    "stress": Battery(
        "How much clean success survives, and which faults cost the most",
        {name: {"profile": name} for name in PROFILES},
    ),
    # Its conditions depend on the suite's tasks and tools, so suite/conditions/readiness.py makes them.
    "readiness": Battery("Five tests and a traffic light: inputs, failures, context, concurrency and conversation", {}),
    "grid": Battery(
        "How agents adapt when things change in mid-task, announced and silent",
        {name: {"faults": [fault | {"step": "random"}], "notice": "both"} for name, fault in _PERTURBATIONS.items()},
        steps=15,
    ),
}
