"""Shrinks a stored episode's failure to a case."""

from dataclasses import dataclass

from seatrial.core.case import TASK_FAILED, Case, Tally
from seatrial.core.condition import Condition
from seatrial.core.errors import InputError
from seatrial.hunt.lab import Attempt, OutOfBudget, Played, Scene, open_lab
from seatrial.hunt.moves import DEFAULT_FAMILIES, Repertoire
from seatrial.hunt.shrink.inquiry import Inquiry, witness_of
from seatrial.hunt.stored import Stored
from seatrial.hunt.symptoms import symptoms
from seatrial.suite.launch import Options

_CLEAN_TRIES = 3
_FAULTS = {"faults", "one_of", "by_task", "expect"}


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
    if not episode.faults_delivered:
        return Shrunk(shown[0], 0, 0, why_not="no_faults")

    rest = Condition.model_validate(stored.condition.model_dump(by_alias=True, exclude_defaults=True, exclude=_FAULTS))
    scene = Scene(stored.suite.experiment.tasks[episode.task_id], episode.task_id, rest)
    with open_lab(stored.suite, options, budget, **stored.settings) as lab:
        original = Played(Attempt(scene), episode, b"", lab.experiment)
        calls = original.calls_under(stored.condition)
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
        met = sum(call.move is not None for call in calls)
        return Shrunk(symptom, met, lab.spent.total(), case, why_not, lab.without_faults(scene, symptom))
