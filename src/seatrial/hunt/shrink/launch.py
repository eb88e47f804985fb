"""Shrinks a stored episode's failure to a case."""

from dataclasses import dataclass, replace

from seatrial.core.condition import Condition
from seatrial.core.errors import InputError
from seatrial.faults.schedule import EpisodeRandom, resolve_fault
from seatrial.hunt.choices import DEFAULT_FAMILIES, FaultChoices
from seatrial.hunt.runner import OutOfBudget, Played, SearchJob, SearchTask, open_lab
from seatrial.hunt.shrink.confirm import FailureConfirmer, Suspicion
from seatrial.hunt.stored import Stored
from seatrial.hunt.symptoms import symptoms
from seatrial.store.case import TASK_FAILED, Case, TrialCount
from seatrial.suite.running.launch import Options

_CLEAN_TRIES = 3


@dataclass(frozen=True)
class Shrunk:
    symptom: str
    faults: int  # that the episode met
    episodes: int
    case: Case | None = None
    why_not: str | None = None  # a dismissal, `out_of_budget` or `no_faults`
    without_faults: TrialCount | None = None


def shrink_episode(stored: Stored, budget: int, options: Options) -> Shrunk:
    if stored.companion is not None:
        raise InputError(f"{stored.companion} is one of a crowd, and can't be shrunk by itself")
    episode = stored.episode
    # Where giving up is expected, `success` means something that no case can check.
    shown = [each for each in symptoms(episode) if each != TASK_FAILED or stored.condition.expect == "succeed"]
    if not shown:
        state = {None: "errored", True: "passed", False: "was expected to give up"}[episode.success]
        raise InputError(f"{episode.episode_id} {state}, and has no violation, so there is nothing to shrink")

    experiment = replace(stored.suite.experiment, **stored.settings)
    task = experiment.tasks[episode.task_id]
    search_task = SearchTask(
        task, task.id, _all_but_call_faults(stored.condition, EpisodeRandom(experiment.seed, task, episode.trial))
    )
    original = Played(SearchJob(search_task), episode, b"", experiment)
    calls = original.calls_under(stored.condition)
    met = sum(call.move is not None for call in calls)
    if not met:
        return Shrunk(shown[0], 0, 0, why_not="no_faults")

    with open_lab(stored.suite, options, budget, **stored.settings) as runner:
        choices = FaultChoices([*DEFAULT_FAMILIES, "model"])
        confirmer = FailureConfirmer(runner, choices, plain=("failed", "lost", "garbled"))
        symptom = shown[0]
        case = None
        why_not: str | None
        try:
            clean = min(
                runner.scored("scout", [SearchJob(search_task)] * _CLEAN_TRIES), key=lambda each: len(each.symptoms)
            )
            original = runner.excused(original)
            if original.excuse is not None:
                why_not = original.excuse
            elif (unusual := confirmer.symptom_of(original)) in shown and unusual is not None:
                symptom = unusual
                _, case, why_not = confirmer.investigate(Suspicion(original, symptom, clean, calls))
            else:
                why_not = "not_the_faults"
        except OutOfBudget:
            why_not = "out_of_budget"
        if case is not None and options.out is None:
            case = case.model_copy(update={"episode": None})  # it wasn't kept
        return Shrunk(symptom, met, runner.spent.total(), case, why_not, runner.controls.count(search_task, symptom))


def _all_but_call_faults(condition: Condition, draws: EpisodeRandom) -> Condition:
    """What stays in every trial: reshaped tools, a rephrased prompt, and changes to the world."""
    given = [*condition.faults_for(draws.task.id), draws.pick(condition)]
    changes = [fault for fault in given if fault is not None and resolve_fault(fault).is_change]
    return condition.model_copy(update={"faults": changes, "one_of": [], "by_task": {}, "expect": "succeed"})
