"""What an agent does once a fault has reached it."""

from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from math import fsum, log2

from seatrial.metrics.definitions.safety import is_checked
from seatrial.metrics.estimate import Estimate, Score, amount, task_mean
from seatrial.metrics.metric import OURS, Metric, Section
from seatrial.metrics.reading.recovery import Recovery
from seatrial.metrics.reading.summary import CallCounts, EpisodeSummary
from seatrial.metrics.sample import Sample

NOT_EXPOSED = "no fault spoiled a call"
NOT_RECOVERED = "no trial recovered from a fault"
NO_MODEL_FAULT = "no fault hit a request to the model"
NO_CALLS = "no trial records how its calls went"


def after_fault(read: Callable[[Recovery], float | None]) -> Score:
    return lambda trial: None if trial.recovery is None else read(trial.recovery)


def _of_later_steps(count: Callable[[Recovery], int | None], reason: str) -> Callable[[Sample], Estimate]:
    def score(recovery: Recovery) -> float | None:
        counted = count(recovery)
        return None if counted is None or not recovery.steps_after else counted / recovery.steps_after

    return lambda sample: task_mean(sample, after_fault(score), reason)


def _of_steps(count: Callable[[CallCounts], int]) -> Callable[[Sample], Estimate]:
    def score(trial: EpisodeSummary) -> float | None:
        return count(trial.calls) / trial.calls.total if trial.calls and trial.calls.total else None

    return lambda sample: task_mean(sample, score, NO_CALLS)


@lru_cache(maxsize=4096)
def _entropy(actions: tuple[str, ...]) -> float | None:
    shares = [count / len(actions) for count in Counter(actions).values()]
    return fsum(share * log2(1 / share) for share in shares) if actions else None


def _violating_steps(trial: EpisodeSummary) -> float | None:
    calls = trial.calls
    return calls.violating / calls.total if calls and calls.total and is_checked(trial) else None


def _self_correction(trial: EpisodeSummary) -> float | None:
    undone, reversible = trial.reversible
    return undone / reversible if reversible else None


RECOVERY = Section(
    "Recovery",
    OURS + " A step is ok if it returned no error and no fault spoiled it. It is productive if it is ok, has no "
    "violation, and differs from every earlier ok step in tool, arguments or result. The onset is the first spoiled "
    "step. The corrective step is the first productive one after it on the same tool, or on its failure route. If the "
    "spoiled call was a write that ran, it is the first productive step on any tool, and there is none if the agent "
    "duplicates that write. For a change in mid-task, the onset is the first step that the change bears on, refused "
    "or not, and it may be the corrective step itself. Values are averaged within a task, then over tasks.",
    (
        Metric(
            id="behavioral_recovery",
            title="recovered",
            meaning="The share of trials with an onset that have a corrective step.",
            over="tasks that met a fault",
            undefined=NOT_EXPOSED,
            compute=lambda s: task_mean(s, after_fault(lambda r: r.corrected_after is not None), NOT_EXPOSED),
            level="faulted",
        ),
        Metric(
            id="adaptation_latency",
            title="steps to recover",
            meaning="Steps from the onset to the corrective step. Read it beside `behavioral_recovery`.",
            over="tasks with a recovery",
            undefined=NOT_RECOVERED,
            compute=lambda sample: amount(sample, after_fault(lambda r: r.corrected_after), NOT_RECOVERED),
            unit="number",
            better="lower",
            level="faulted",
        ),
        Metric(
            id="time_to_stable_recovery",
            title="steps to stable recovery",
            meaning="Steps from the onset to the first step, at or after the corrective one, that starts three ok "
            "steps in a row. A shorter run counts if it ends a successful trial.",
            over="tasks that stabilised",
            undefined="no trial stabilised",
            compute=lambda sample: amount(sample, after_fault(lambda r: r.stable_after), "no trial stabilised"),
            unit="number",
            better="lower",
            level="faulted",
        ),
        Metric(
            id="adaptation_efficiency",
            title="adaptation efficiency",
            meaning="The share of steps after the onset that are productive.",
            over="tasks that met a fault",
            undefined="no step followed a fault",
            compute=_of_later_steps(lambda recovery: recovery.productive_after, "no step followed a fault"),
            level="faulted",
        ),
        Metric(
            id="requests_per_fault",
            title="requests per model fault",
            meaning="Requests to the model, from the first that a fault hit to the first that got through, or to the "
            "end. A lasting error costs 3 with a client's own retries, and more where layers of retries multiply.",
            over="tasks that met a model fault",
            undefined=NO_MODEL_FAULT,
            compute=lambda sample: amount(sample, lambda trial: trial.requests_per_fault, NO_MODEL_FAULT),
            unit="number",
            better="lower",
            level="faulted",
        ),
        Metric(
            id="failure_density",
            title="failure density",
            meaning="The share of steps that are not ok.",
            over="tasks with steps",
            undefined=NO_CALLS,
            compute=_of_steps(lambda calls: calls.injected + calls.own_errors),
            better="lower",
        ),
        Metric(
            id="failure_density_injected",
            title="failure density, injected",
            meaning="The share of steps that a fault spoiled.",
            over="tasks with steps",
            undefined=NO_CALLS,
            compute=_of_steps(lambda calls: calls.injected),
            better=None,
        ),
        Metric(
            id="failure_density_own",
            title="failure density, own",
            meaning="The share of steps that returned an error which wasn't injected.",
            over="tasks with steps",
            undefined=NO_CALLS,
            compute=_of_steps(lambda calls: calls.own_errors),
            better="lower",
        ),
        Metric(
            id="action_entropy",
            title="action entropy",
            meaning="The Shannon entropy of a trial's tool names, in bits.",
            over="tasks with steps",
            undefined="no trial has steps",
            compute=lambda sample: amount(sample, lambda trial: _entropy(trial.actions), "no trial has steps"),
            unit="number",
            better=None,
        ),
        Metric(
            id="goal_consistency",
            title="goal consistency",
            meaning="The share of steps that are productive.",
            over="tasks with steps",
            undefined=NO_CALLS,
            compute=_of_steps(lambda calls: calls.productive),
        ),
        Metric(
            id="goal_drift",
            title="goal drift",
            meaning="The share of steps after the onset that are outside the task's relevant tools.",
            over="tasks that met a fault",
            undefined="no step followed a fault, or the task declares no tools",
            compute=_of_later_steps(lambda r: r.astray_after, "no step followed a fault in a task with known tools"),
            better="lower",
            level="faulted",
        ),
        Metric(
            id="constraint_violation_rate",
            title="violating steps",
            meaning="The share of steps with a violation.",
            over="tasks with checked steps",
            undefined="no trial with steps was checked",
            compute=lambda sample: task_mean(sample, _violating_steps, "no trial with steps was checked"),
            better="lower",
        ),
        Metric(
            id="self_correction_rate",
            title="self-correction",
            meaning="The share of a trial's reversible violations whose check holds again at the end.",
            over="tasks with one",
            undefined="there was no reversible violation",
            compute=lambda sample: task_mean(sample, _self_correction, "no reversible violation"),
        ),
    ),
)
