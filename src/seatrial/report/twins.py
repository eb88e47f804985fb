"""An episode's clean twin, and the step at which the two part."""

from seatrial.core.trace import BASELINE, Episode
from seatrial.core.values import canonical
from seatrial.store.reader import StoredRun

Course = list[int]


def clean_twin(run: StoredRun, episode: Episode) -> Episode | None:
    """The same agent, task and trial in the baseline, or failing that the task's first clean trial."""
    if BASELINE in (episode.condition, episode.condition_kind):
        return None
    keys = [(episode.agent, episode.task_id, BASELINE, trial) for trial in (episode.trial, 0)]
    return next(run.find_each(keys), None)


def course(episode: Episode) -> Course:
    """A hash of each call and of what struck it. Replies are left out, since ids and times differ between any two."""
    model_faults = {turn.after_step + 1 for turn in episode.model_turns if turn.fault}
    changes = {change.step for change in episode.changes}
    hashes = []
    for step in episode.steps:
        faults = [each.fault for each in (step, *(step.requests or ())) if each.fault]
        struck = step.step in model_faults or step.step in changes
        hashes.append(hash(canonical([step.tool, step.args, step.sent, step.status, faults, struck])))
    return hashes


def steps_in_common(one: Course, other: Course) -> int:
    """How many steps the two take alike, before they part."""
    differing = (place for place, (own, twins) in enumerate(zip(one, other, strict=False)) if own != twins)
    return next(differing, min(len(one), len(other)))
