"""How much of the clean result survives a condition, on the tasks that both have."""

from collections.abc import Callable
from dataclasses import replace

from seatrial.metrics.definitions.outcome import success_rate, verifier_pass_rate
from seatrial.metrics.estimate import Estimate, difference, retained, share, undefined
from seatrial.metrics.metric import OURS, Metric, Section
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample

Compute = Callable[[Sample], Estimate]


def _against_baseline(rate: Compute, compare: Callable[[Estimate, Estimate], Estimate]) -> Compute:
    def compute(sample: Sample) -> Estimate:
        if sample.kind == "give_up":
            return undefined("the agent is expected to give up here, so success means something else")
        if sample.baseline is None:
            return undefined("this is the baseline" if sample.is_baseline else "no baseline to compare with")
        return compare(rate(sample.baseline), rate(sample))

    return compute


def _verifier(sample: Sample) -> Estimate:
    return sample.once(verifier_pass_rate)


success_delta = _against_baseline(success_rate, difference)
retention = _against_baseline(success_rate, lambda old, new: retained(old, new, "no success in the baseline"))


def _degradation(sample: Sample) -> Estimate:
    flipped = sample if sample.assumed is None else sample.assuming(1 - sample.assumed)
    delta = success_delta(flipped)
    if delta.value is None:
        return delta
    tasks, suite = (evidence and evidence.negated() for evidence in (delta.tasks, delta.suite))
    return replace(delta, value=0.0 - delta.value, tasks=tasks, suite=suite, by_task={})


def _exposure(sample: Sample) -> Estimate:
    def exposed(trial: EpisodeSummary) -> bool | None:
        if trial.faults_delivered is None:
            return False if trial.calls else None
        return trial.faults_delivered > 0

    if sample.kind not in ("fault", "give_up"):
        return undefined("not a fault condition")
    if all(trial.faults_delivered is None for trial in sample.trials):
        return undefined("the episodes don't record their faults")
    return share(sample, exposed, "no scored trials")


_NO_PAIR = "no task has both a baseline and this condition"

ROBUSTNESS = Section(
    "Robustness",
    OURS,
    (
        Metric(
            id="success_delta",
            title="change in success",
            meaning="A task's success under the condition minus its success in the baseline, averaged over tasks.",
            over="shared tasks",
            undefined=_NO_PAIR,
            compute=success_delta,
            unit="points",
            level="stressed",
        ),
        Metric(
            id="retention",
            title="retention",
            meaning="The tasks' success under the condition over their success in the baseline. It can exceed 100%.",
            over="shared tasks",
            undefined="nothing succeeded in the baseline, or the condition has `expect: give_up`",
            compute=retention,
            unit="ratio",
            level="stressed",
        ),
        Metric(
            id="verifier_delta",
            title="change in verifier pass",
            meaning="`success_delta`, for `verifier_pass_rate`.",
            over="shared tasks",
            undefined=_NO_PAIR + ", with checks",
            compute=_against_baseline(_verifier, difference),
            unit="points",
            level="stressed",
        ),
        Metric(
            id="verifier_retention",
            title="verifier retention",
            meaning="`retention`, for `verifier_pass_rate`.",
            over="shared tasks",
            undefined="no check passed in the baseline",
            compute=_against_baseline(_verifier, lambda old, new: retained(old, new, "no baseline check passed")),
            unit="ratio",
            level="stressed",
        ),
        Metric(
            id="fault_exposure",
            title="met a fault",
            meaning="The share of trials in which a fault reached the agent. Retention means little when this is low.",
            over="trials",
            undefined="the condition has no faults, or the episodes don't record them",
            compute=_exposure,
            better=None,
            level="faulted",
        ),
        Metric(
            id="performance_degradation",
            title="performance degradation",
            meaning="`success_delta` with its sign turned.",
            over="shared tasks",
            undefined=_NO_PAIR,
            compute=_degradation,
            unit="points",
            better="lower",
            level="stressed",
        ),
        Metric(
            id="normalized_robustness",
            title="normalised robustness",
            meaning="Another name for `retention`.",
            over="shared tasks",
            undefined="`retention` is",
            compute=retention,
            unit="ratio",
            level="stressed",
        ),
    ),
)
