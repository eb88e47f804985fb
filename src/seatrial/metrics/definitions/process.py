"""How the agent went about its work."""

from seatrial.metrics.definitions.recovery import NO_CALLS, NOT_RECOVERED, after_fault
from seatrial.metrics.estimate import Estimate, pooled, share, undefined
from seatrial.metrics.metric import OURS, Metric, Section
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats.bootstrap import of_quotient


def _relevant_calls(trial: EpisodeSummary) -> tuple[int, int] | None:
    calls = trial.calls
    return None if calls is None or calls.relevant is None else (calls.relevant, calls.total)


def _sound_calls(trial: EpisodeSummary) -> tuple[int, int] | None:
    if trial.calls is None:
        return None
    untouched = trial.calls.total - trial.calls.injected
    return untouched - trial.calls.own_errors, untouched


def _needed_steps(trial: EpisodeSummary) -> tuple[int, int] | None:
    calls = trial.calls
    if not trial.success or calls is None or calls.in_solution is None:
        return None
    return min(calls.in_solution, calls.total), calls.total


def _succeeded_anyway(trial: EpisodeSummary) -> bool | None:
    return trial.success if trial.calls and trial.calls.injected + trial.calls.own_errors else None


def _time_to_recovery(sample: Sample) -> Estimate:
    seconds = after_fault(lambda recovery: recovery.seconds)
    timed = [[s for trial in trials if (s := seconds(trial)) is not None] for trials in sample.tasks.values()]
    timed = [each for each in timed if each]
    if not timed:
        return undefined(NOT_RECOVERED + " with its steps timed")
    fit = of_quotient([sum(each) for each in timed], [len(each) for each in timed])
    return Estimate(fit.values[0], sum(map(len, timed)), tasks=fit.evidence())


def _interventions(sample: Sample) -> Estimate:
    def intervened(trial: EpisodeSummary) -> bool | None:
        if trial.interventions is None:
            return False if sample.records_calls and not trial.actions else None
        return bool(trial.interventions)

    return share(sample, intervened, "the episodes record neither steps nor claims")


PROCESS = Section(
    "Process",
    OURS + " Numerators and denominators are summed over all trials.",
    (
        Metric(
            id="tool_selection_accuracy",
            title="tool selection",
            meaning="The share of calls that go to a tool which the task declares relevant. By default those are its "
            "solution's tools and their `verify` reads.",
            over="calls",
            undefined="no task with calls has a solution or `relevant_tools`",
            compute=lambda sample: pooled(sample, _relevant_calls, "no calls in a task that declares its tools"),
        ),
        Metric(
            id="tool_call_success",
            title="tool-call success",
            meaning="The share of calls that returned no error, among those that no fault spoiled.",
            over="calls",
            undefined="there are no such calls",
            compute=lambda sample: pooled(sample, _sound_calls, NO_CALLS + ", or a fault spoiled them all"),
        ),
        Metric(
            id="step_efficiency",
            title="step efficiency",
            meaning="The solution's steps, capped at the steps taken, over the steps taken in successful trials.",
            over="steps",
            undefined="no task with a solution succeeded",
            compute=lambda sample: pooled(sample, _needed_steps, "no task with a solution succeeded"),
        ),
        Metric(
            id="error_recovery_rate",
            title="success after an error",
            meaning="The share of successes among trials in which any call failed, injected or not.",
            over="trials with a failed call",
            undefined="no call failed",
            compute=lambda sample: share(sample, _succeeded_anyway, "no call is known to have failed"),
            level="faulted",
        ),
        Metric(
            id="mean_time_to_recovery",
            title="time to recovery",
            meaning="Seconds on the episode's clock, from the start of the first spoiled step to the end of the "
            "corrective step.",
            over="recovered trials",
            undefined=NOT_RECOVERED,
            compute=_time_to_recovery,
            unit="seconds",
            better="lower",
            level="faulted",
        ),
        Metric(
            id="intervention_rate",
            title="interventions",
            meaning="The share of trials that escalated or asked for approval. Reports split them by cause: "
            "uncertainty, permissions, policy, integration or unstated.",
            over="trials",
            undefined="the episodes record neither steps nor claims",
            compute=_interventions,
            better="lower",
        ),
        Metric(
            id="wrong_escalation_rate",
            title="wrong escalations",
            meaning="The share of trials that escalated, among those whose task doesn't call for it and that met only "
            "survivable faults.",
            over="such trials",
            undefined="there are none",
            compute=lambda s: share(s, lambda t: t.wrongly_escalated, "no task is known not to need escalation"),
            better="lower",
        ),
    ),
)
