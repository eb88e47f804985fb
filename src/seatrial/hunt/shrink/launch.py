"""Shrinks a stored episode's failure to a case."""

from dataclasses import dataclass, replace

from seatrial.core.case import TASK_FAILED, Case, Tally
from seatrial.core.condition import Condition
from seatrial.core.errors import InputError
from seatrial.faults.schedule import Luck, arm
from seatrial.hunt.lab import Attempt, OutOfBudget, Played, Scene, open_lab
from seatrial.hunt.moves import DEFAULT_FAMILIES, Repertoire
from seatrial.hunt.shrink.inquiry import Inquiry, witness_of
from seatrial.hunt.stored import Stored
from seatrial.hunt.symptoms import symptoms
from seatrial.suite.running.launch import Options

_CLEAN_TRIES = 3


@dataclass(frozen=True)
class Shrunk:
    symptom: str
    faults: int  # that the episode met
    episodes: int
    case: Case | None = None
    why_not: str | None = None  # a dismissal, `out_of_budget` or `no_faults`
    without_faults: Tally | None = None


def shrink_episode(stored: Stored, budget: int, options: Options) -> Shrunk:
    episode = stored.episode
    # Where giving up is expected, `success` means something that no case can check.
    shown = [each for each in symptoms(episode) if each != TASK_FAILED or stored.condition.expect == "succeed"]
    if not shown:
        state = "errored" if episode.success is None else "passed" if episode.success else "was expected to give up"
        raise InputError(f"{episode.episode_id} {state}, and has no violation, so there is nothing to shrink")

    experiment = replace(stored.suite.experiment, **stored.settings)
    task = experiment.tasks[episode.task_id]
    scene = Scene(task, task.id, _all_but_call_faults(stored.condition, Luck(experiment.seed, task, episode.trial)))
    original = Played(Attempt(scene), episode, b"", experiment)
    calls = original.calls_under(stored.condition)
    met = sum(call.move is not None for call in calls)
    if not met:
        return Shrunk(shown[0], 0, 0, why_not="no_faults")

    with open_lab(stored.suite, options, budget, **stored.settings) as lab:
        inquiry = Inquiry(lab, Repertoire([*DEFAULT_FAMILIES, "model"]))
        symptom, case = shown[0], None
        why_not: str | None
        try:
            clean = min(lab.scored("scout", [Attempt(scene)] * _CLEAN_TRIES), key=lambda each: len(each.symptoms))
            if (unusual := inquiry.symptom_of(original)) in shown and unusual is not None:
                symptom = unusual
                _, case, why_not = inquiry.investigate(witness_of(original, symptom, calls), symptom, clean)
            else:
                why_not = "not_the_faults"
        except OutOfBudget:
            why_not = "out_of_budget"
        if case is not None and options.out is None:
            case = case.model_copy(update={"episode": None})  # it wasn't kept
        return Shrunk(symptom, met, lab.spent.total(), case, why_not, lab.without_faults(scene, symptom))


def _all_but_call_faults(condition: Condition, luck: Luck) -> Condition:
    """What stays in every trial: reshaped tools, a rephrased prompt, and changes to the world."""
    given = [*condition.faults_for(luck.task.id), luck.pick(condition)]
    changes = [fault for fault in given if fault is not None and arm(fault).is_change]
    return condition.model_copy(update={"faults": changes, "one_of": [], "by_task": {}, "expect": "succeed"})
