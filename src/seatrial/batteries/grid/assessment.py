"""Announced against silent, and agent against agent, for a run that has conditions in such pairs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

from msgspec.structs import replace

from seatrial.core.trace import ANNOUNCED, SILENT
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.estimate import Estimate, difference
from seatrial.metrics.sample import AgentSamples, Sample, by_verdict
from seatrial.metrics.stats.significance import holm, mann_whitney, sign_flip
from seatrial.report.data.entries import ends

Entry = dict[str, Any]

TESTED = ("success_rate", "behavioral_recovery", "adaptation_latency")
SHOWN = (
    *TESTED, "time_to_stable_recovery", "adaptation_efficiency", "failure_density", "goal_consistency", "goal_drift",
    "constraint_violation_rate",
)  # fmt: skip
ARMS = ("announced", "silent")
_OF_RECOVERED = {"adaptation_latency": "corrected_after", "time_to_stable_recovery": "stable_after"}


def assess(profiles: Sequence[AgentSamples]) -> Entry | None:
    twins = {profile.agent: found for profile in profiles if (found := dict(_twins(profile)))}
    if not twins:
        return None
    notice = [
        _notice(agent, name, *pair)
        for agent, pairs in twins.items()
        for name, pair in ((None, _pooled(pairs, list(pairs))), *pairs.items())
    ]
    between = [entry for first, second in combinations(twins, 2) for entry in _between(twins[first], twins[second])]
    _correct([entry["metrics"][name] for entry in notice if entry["perturbation"] is None for name in TESTED])
    _correct([entry["metrics"][name] for entry in notice if entry["perturbation"] is not None for name in TESTED])
    _correct([entry["metrics"][name] for entry in between for name in TESTED])
    return {"notice": notice, "between_agents": between, "termination": [*filter(None, map(_tiers, profiles))]}


Twins = dict[str, tuple[Sample, Sample]]


def _twins(profile: AgentSamples) -> Iterator[tuple[str, tuple[Sample, Sample]]]:
    samples = {sample.condition: sample for sample in profile.samples}
    for condition, sample in samples.items():
        name = condition.removesuffix(ANNOUNCED)
        if name != condition and name + SILENT in samples:
            yield name, (sample, samples[name + SILENT])


def _pooled(twins: Twins, names: Sequence[str]) -> tuple[Sample, Sample]:
    """Each arm as one sample. A task stays one unit, however many perturbations it met."""
    agent = next(iter(twins.values()))[0].agent

    def arm(index: int) -> Sample:
        # A task's trials are told apart, and matched, by their numbers.
        trials = (
            replace(trial, number=trial.number * len(names) + place)
            for place, name in enumerate(names)
            for trial in twins[name][index].stored
        )
        return Sample(agent, ARMS[index], "fault", *by_verdict(trials))

    return arm(0), arm(1)


def _notice(agent: str, perturbation: str | None, announced: Sample, silent: Sample) -> Entry:
    return {
        "agent": agent,
        "perturbation": perturbation,  # None for all of them together
        "episodes": {"announced": len(announced.trials), "silent": len(silent.trials)},
        "episodes_given_a_notice": sum(trial.noticed for trial in announced.trials),
        "metrics": {name: _contrast(name, ARMS, announced, silent) for name in SHOWN},
    }


def _between(first: Twins, second: Twins) -> Iterator[Entry]:
    if shared := [name for name in first if name in second]:
        for one, other in zip(_pooled(first, shared), _pooled(second, shared), strict=True):
            metrics = {name: _contrast(name, ("first", "second"), one, other) for name in TESTED}
            yield {"first": one.agent, "second": other.agent, "arm": one.condition, "metrics": metrics}


def _contrast(name: str, labels: Sequence[str], first: Sample, second: Sample) -> Entry:
    """The difference is the first less the second, over the tasks for which both are defined."""
    metric = METRICS[name]
    if name in _OF_RECOVERED:
        first, second = _where_both_have(_OF_RECOVERED[name], first, second)
    one = metric.of(first)
    other = metric.of(second)
    gap = difference(other, one, metric.bounded)
    entry = _figure(labels[0], one) | _figure(labels[1], other) | _figure("difference", gap)
    if name in TESTED:
        entry |= dict.fromkeys(("p_value", "p_value_holm", "p_mann_whitney"))
        if tasks := gap.by_task:
            entry["p_value"] = sign_flip(list(tasks.values()))
            entry["p_mann_whitney"] = mann_whitney(*([each.by_task[task] for task in tasks] for each in (one, other)))
    return entry


def _where_both_have(field: str, first: Sample, second: Sample) -> tuple[Sample, Sample]:
    """Otherwise the side that recovers only from the easy perturbations would look the quicker."""
    ours, theirs = (
        {(trial.task_id, trial.number) for trial in sample.trials if getattr(trial.recovery, field, None) is not None}
        for sample in (first, second)
    )
    both = ours & theirs
    one, other = (each.only(t for t in each.trials if (t.task_id, t.number) in both) for each in (first, second))
    return one, other


def _figure(label: str, estimate: Estimate) -> Entry:
    entry: Entry = {label: estimate.value, f"{label}_ci": ends(estimate.tasks), f"{label}_over": estimate.over}
    return entry if estimate.value is not None else entry | {f"{label}_undefined": estimate.reason}


def _correct(family: list[Entry]) -> None:
    tested = [entry for entry in family if entry["p_value"] is not None]
    for entry, corrected in zip(tested, holm([entry["p_value"] for entry in tested]), strict=True):
        entry["p_value_holm"] = corrected


def _tiers(profile: AgentSamples) -> Entry | None:
    tiers = Counter(trial.termination_tier for sample in profile.samples for trial in sample.trials)
    counts = {str(tier): tiers[tier] for tier in (1, 2, 3, 4)}
    return {"agent": profile.agent, "episodes_by_tier": counts} if any(counts.values()) else None
