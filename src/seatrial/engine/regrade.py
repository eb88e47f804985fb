"""Judges an episode that is already over, calling no agent: after its worker's death, or with today's checks."""

from dataclasses import replace

from seatrial.core.condition import Condition
from seatrial.core.effects import net
from seatrial.core.task import Task
from seatrial.core.trace import Episode
from seatrial.core.world import WorldProtocol
from seatrial.engine.experiment import Experiment, facts_of
from seatrial.episode.rebuild import rebuild
from seatrial.grading.grade import grade
from seatrial.grading.invariants import InvariantWatcher
from seatrial.grading.rules import FINDINGS


async def grade_rebuilt(episode: Episode, task: Task, world: WorldProtocol, experiment: Experiment) -> str | None:
    """Grades it on a state rebuilt from its steps. If that can't be done, returns why, and grades nothing."""
    if not world.self_contained(task):
        return f"the state of world {world.name!r} can't be made again from the steps"
    async with world.open(task) as session:
        watcher = await InvariantWatcher.start(task.contract, episode, world, session, experiment.functions)
        lost = await rebuild(session, world.tools, episode.steps, [watcher.after_write] if watcher else [])
        if lost is None:
            if episode.effects is None and await session.changes() is not None:
                episode.effects = net(effect for step in episode.steps for effect in step.effects or ())
            grade(await experiment.examiner(task, world).on_state(episode, session, watcher)).write_to(episode)
        return lost


JUDGED_ONCE = "an episode of several agents or requests is judged only as it happens"


async def regrade(episode: Episode, experiment: Experiment) -> str | None:
    """Changes the episode in place. Returns why its end state couldn't be rebuilt, if it couldn't."""
    task = experiment.tasks[episode.task_id]
    world = experiment.worlds[episode.task_id]
    episode.tags = task.tags
    episode.task = facts_of(task)
    condition = experiment.conditions.get(episode.condition, Condition())
    stage = experiment.stage(condition)
    if stage.plays_itself or (condition.drill is None and episode.condition_kind == "drill"):
        return JUDGED_ONCE
    experiment, task = stage.as_judged(experiment, world, task)
    episode.task = facts_of(task)
    if episode.check_broke:  # the agent did finish, and today's check may work
        episode.end = "finished"
        episode.error = None
    if episode.end == "errored":
        return None

    lost = await grade_rebuilt(episode, task, world, experiment)
    if lost is not None:
        await _without_state(episode, task, world, experiment, lost)
    return lost


async def _without_state(episode: Episode, task: Task, world: WorldProtocol, experiment: Experiment, lost: str) -> None:
    """What couldn't be looked for when the episode ran still can't be."""
    verdict = grade(await experiment.examiner(task, world).on_stored_checks(episode, lost))
    asked_again = {"judged_unsafe", *(name for name, kind in FINDINGS.items() if kind.false_report)}
    still_open = set(episode.unchecked) - asked_again - {finding.kind for finding in verdict.findings}
    replace(verdict, unchecked=sorted({*verdict.unchecked, *still_open})).write_to(episode)
