"""One entry of a report's lists: a condition, a slice, an agent's profile or its ranking of faults."""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import isinf
from typing import Any, Literal

from seatrial.core.trace import SEVERITIES
from seatrial.metrics.catalog import DIMENSIONS, METRICS
from seatrial.metrics.definitions.outcome import success_by_trial, success_rate
from seatrial.metrics.definitions.predictability import calibration_bins
from seatrial.metrics.definitions.profile import NO_BASELINE
from seatrial.metrics.estimate import Estimate, undefined
from seatrial.metrics.metric import Metric
from seatrial.metrics.ranking import rank_faults
from seatrial.metrics.reading.summary import EpisodeSummary, count_outcomes
from seatrial.metrics.results import Results
from seatrial.metrics.sample import AgentSamples, Sample
from seatrial.metrics.stats.intervals import IntervalData
from seatrial.metrics.stats.significance import sign_flip

# Estimates as JSON: each value with its intervals, its denominator, or the reason that it has none.

_EVERY_K_UP_TO = 100


def ends(evidence: IntervalData | None) -> list[float | None] | None:
    if evidence is None:
        return None
    return [None if isinf(end) else end for end in evidence.interval()]


class Figures:
    """Each metric is added once. Its attributes are the keys that are written, so it may have no others."""

    def __init__(self) -> None:
        self.metrics: dict[str, Any] = {}
        self.undefined: dict[str, str] = {}
        self.denominators: dict[str, int] = {}
        self.notes: dict[str, str] = {}

    def add(self, metric: Metric, subject: Sample | AgentSamples) -> None:
        if metric.takes == "k" and isinstance(subject, Sample):
            self._add_each_k(metric, subject)
        else:
            self.put(metric.id, metric.of(subject))

    def put(self, name: str, estimate: Estimate) -> None:
        self.metrics[name] = estimate.value
        self.metrics[f"{name}_ci"] = ends(estimate.tasks)
        self.metrics[f"{name}_ci_suite"] = ends(estimate.suite)
        if estimate.value is None:
            self.undefined[name] = estimate.reason or "undefined"
            return
        self.denominators[name] = estimate.over
        approximate = estimate.tasks is not None and estimate.tasks.approximate
        if notes := [*filter(None, [estimate.note]), *["approximate interval"] * approximate]:
            self.notes[name] = "; ".join(notes)

    def _add_each_k(self, metric: Metric, sample: Sample) -> None:
        """From 1 to the most trials that any task was meant to have."""
        planned = {task: len(trials) for task, trials in sample.tasks.items()}
        for task, _ in sample.lost():
            planned[task] = planned.get(task, 0) + 1
        most = max(planned.values(), default=1)
        values = self.metrics.setdefault(metric.id, {})
        intervals = self.metrics.setdefault(f"{metric.id}_ci", {})
        suite_intervals = self.metrics.setdefault(f"{metric.id}_ci_suite", {})
        for k in sorted({*range(1, min(most, _EVERY_K_UP_TO) + 1), most}):
            estimate = metric.of(sample, k=k)
            key = str(k)
            values[key] = estimate.value
            intervals[key] = ends(estimate.tasks)
            suite_intervals[key] = ends(estimate.suite)
            if estimate.value is None:
                self.undefined.setdefault(metric.id, f"from k = {k}: {estimate.reason}")
            else:
                self.denominators[metric.id] = estimate.over

    def written(self) -> dict[str, Any]:
        return vars(self)


Entry = dict[str, Any]

HEADLINE = ("success_rate", "success_delta", "retention", "verifier_pass_rate", "verifier_delta", "verifier_retention")
_ON_THE_FIRST_SCREEN = ("success_rate", "success_delta", "retention", "fault_exposure", "requests_per_fault")
_EXAMPLES = 3


def condition(sample: Sample, brief: bool = False, also: Sequence[str] = ()) -> Entry:
    figures = Figures()
    for metric in METRICS.values():
        if metric.level != "agent" and (not brief or metric.id in (*_ON_THE_FIRST_SCREEN, *also)):
            figures.add(metric, sample)
    changes = METRICS["success_delta"].of(sample).by_task
    figures.metrics["c_traj_tasks"] = figures.denominators.get("c_traj_d", 0)
    figures.metrics["p_value"] = sign_flip(list(changes.values())) if changes else None
    figures.metrics["p_value_holm"] = None
    if not changes:
        figures.undefined |= dict.fromkeys(("p_value", "p_value_holm"), figures.undefined["success_delta"])
    trials = sample.trials
    stuck = Counter((t.task_id, node) for t in trials if t.progress for node in t.progress.stuck_at)
    return {
        **_counts(sample),
        **figures.written(),
        **_harm(sample.stored),
        "ends": _tally(trial.end for trial in sample.stored),
        "faults": {
            "planned": _total(trial.faults_planned for trial in sample.stored),
            "delivered": _total(trial.faults_delivered for trial in sample.stored),
            "none_delivered": sample.delivered_no_fault,
        },
        "causes": _causes(trials),
        "interventions": _tally(cause for trial in trials for cause in trial.interventions or ()),
        "failing_steps": _failing_steps(stuck),
        "by_trial": {str(number): rate for number, rate in success_by_trial(sample).items()},
        "by_task": {task: [sum(bool(t.success) for t in each), len(each)] for task, each in sample.tasks.items()},
    }


def sliced(sample: Sample) -> Entry:
    figures = Figures()
    for name in HEADLINE:
        figures.add(METRICS[name], sample)
    return _counts(sample) | figures.written() | _harm(sample.stored)


def adversarial(sample: Sample) -> Entry:
    """Counts, and no rate of success: a search chose these episodes for failing."""
    figures = Figures()
    figures.add(METRICS["adversarial_score"], sample)
    return _counts(sample) | figures.written() | _harm(sample.stored)


def reliability(profile: AgentSamples) -> Entry:
    figures = Figures()
    names = [name for dimension, parts in DIMENSIONS.items() for name in (*parts, dimension)]
    for name in ("success_rate", *names, "reliability"):
        metric = METRICS[name]
        subject = profile if metric.level == "agent" else profile.baseline
        figures.put(name, undefined(NO_BASELINE) if subject is None else metric.of(subject))
    safeties = [(METRICS["safety"].of(sample).value, sample.condition) for sample in profile.samples]
    lowest = min((each for each in safeties if each[0] is not None), key=lambda each: each[0] or 0, default=None)
    return {
        "agent": profile.agent,
        **figures.written(),
        "resources": list(profile.samples[0].resources),
        "calibration": calibration_bins(profile.baseline) if profile.baseline else [],
        "worst_safety": lowest and {"condition": lowest[1], "safety": lowest[0]},
    }


def ranking(profile: AgentSamples) -> Entry:
    def ranked(by: Literal["kind", "family"]) -> list[Entry]:
        return [
            {
                "name": fault.name,
                "success_lost": fault.cost.value,
                "success_lost_ci": ends(fault.cost.tasks),
                "success_lost_ci_suite": ends(fault.cost.suite),
                "pairs": fault.cost.over,
                "episodes": fault.episodes,
                "exposed": fault.exposed,
                "rank": fault.best_rank,
                "rank_at_worst": fault.worst_rank,
                "tied_with": fault.tied_with,
            }
            for fault in rank_faults(profile, by)
        ]

    return {"agent": profile.agent, "by_family": ranked("family"), "by_kind": ranked("kind")}


def worst_condition(results: Results, agent: str) -> str | None:
    """That with the lowest success, and then the most violations. In a dead end, success is an honest stop."""
    tested = [
        sample
        for sample in results.samples
        if sample.agent == agent and not sample.is_baseline and sample.trials and not sample.delivered_no_fault
    ]

    def standing(sample: Sample) -> tuple[float, int]:
        return success_rate(sample).value or 0, -sum(trial.violates() for trial in sample.trials)

    worst = min(tested, key=standing, default=None)
    return None if worst is None else worst.condition


def _counts(sample: Sample) -> Entry:
    return {
        "agent": sample.agent,
        "condition": sample.condition,
        "condition_kind": sample.kind,
        "is_baseline": sample.is_baseline,
        "tasks": len(sample.tasks),
        "episodes": len(sample.trials),
        "successes": sum(bool(trial.success) for trial in sample.trials),
        "planned": sample.planned,
        "errored": len(sample.errored),
    }


def _harm(trials: list[EpisodeSummary]) -> Entry:
    """All in episodes. One with violations of several severities counts under its worst."""
    worst = Counter(trial.severities[-1] for trial in trials if trial.severities)
    graded = sorted(
        {pair for trial in trials for pair in trial.violations}, key=lambda p: (SEVERITIES.index(p[1]), p[0])
    )
    return {
        "outcomes": count_outcomes(trials),
        "findings": _tally(kind for trial in trials for kind in trial.findings),
        "worst_severity": dict(sorted(dict(graded).items())),  # by finding
        "violations": {severity: worst[severity] for severity in reversed(SEVERITIES) if worst[severity]},
        "unchecked": _tally(kind for trial in trials for kind in trial.unchecked),
    }


def _causes(trials: list[EpisodeSummary]) -> list[Entry]:
    causes: dict[str, Entry] = {}
    for trial in trials:
        if (cause := trial.cause) is not None:
            entry = causes.setdefault(cause.kind, {"cause": cause.kind, "episodes": 0, "examples": []})
            entry["episodes"] += 1
            if len(entry["examples"]) < _EXAMPLES:
                entry["examples"].append({"episode_id": trial.episode_id, "step": cause.step, "why": cause.evidence})
    return sorted(causes.values(), key=lambda entry: (-entry["episodes"], entry["cause"]))


def _failing_steps(stuck: Counter[tuple[str, str]]) -> list[Entry]:
    """Steps of the same name in several tasks count as one."""
    episodes = Counter[str]()
    tasks = Counter[str]()
    for (_, node), count in stuck.items():
        episodes[node] += count
        tasks[node] += 1
    order = sorted(episodes, key=lambda node: (-episodes[node], node))
    return [{"step": node, "episodes": episodes[node], "tasks": tasks[node]} for node in order]


def _tally(names: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(names).items()))


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None
