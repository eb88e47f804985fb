"""Judges an episode that is already over, calling no agent: after its worker's death, or with today's checks."""

from seatrial.core.task import Task
from seatrial.core.trace import Episode
from seatrial.core.world import WorldProtocol
from seatrial.engine.drills.prompts import with_no_request
from seatrial.engine.experiment import Experiment, facts_of
from seatrial.episode.rebuild import rebuild
from seatrial.grading.changes import final_goal
from seatrial.grading.checks import NEEDS_STATE, CheckError, CheckInput, run_check
from seatrial.grading.grade import grade, mark_check_error, read_claim
from seatrial.grading.invariants import InvariantWatcher


async def grade_rebuilt(episode: Episode, task: Task, world: WorldProtocol, experiment: Experiment) -> str | None:
    """Grades it on a state rebuilt from its steps. If that can't be done, returns why, and grades nothing."""
    if not world.self_contained(task):
        return f"the state of world {world.name!r} can't be made again from the steps"
    async with world.open(task) as session:
        monitor = await InvariantWatcher.start(task.contract, episode, world, session, experiment.functions)
        lost = await rebuild(session, world.tools, episode.steps, monitor)
        if lost is None:
            await grade(episode, task, world, session, experiment.functions, monitor, experiment.judges)
        return lost


JUDGED_ONCE = "a crowd or a long conversation is judged only as it happens"
_BROKEN_CHECK = "the check `"


async def regrade(episode: Episode, experiment: Experiment) -> str | None:
    """Changes the episode in place. Returns why its end state couldn't be rebuilt, if it couldn't."""
    task, world = experiment.tasks[episode.task_id], experiment.worlds[episode.task_id]
    episode.tags, episode.task = task.tags, facts_of(task)
    drill = experiment.conditions[episode.condition].drill if episode.condition in experiment.conditions else None
    if drill in ("crowd", "conversation") or (drill is None and episode.condition_kind == "drill"):
        return JUDGED_ONCE
    if drill == "null_prompt":
        experiment, task = with_no_request(experiment, world, task)
        episode.task = facts_of(task)
    if episode.end == "errored" and (episode.error or "").startswith(_BROKEN_CHECK):
        episode.end, episode.error = "finished", None  # the agent did finish, and today's check may work
    if episode.end == "errored":
        return None

    lost = await grade_rebuilt(episode, task, world, experiment)
    if lost is not None:
        await _without_state(episode, task, world, experiment, lost)
    return lost


async def _without_state(episode: Episode, task: Task, world: WorldProtocol, experiment: Experiment, lost: str) -> None:
    """A check on the state keeps its stored verdict, if it has one under the same definition."""
    stored, unchecked = {check.name: check for check in episode.checks}, set(episode.unchecked) - {"judged_unsafe"}
    evidence = CheckInput(episode, None, world.tools, experiment.functions)  # type: ignore[arg-type]
    wanted, checks = final_goal(task, episode)
    await read_claim(episode, experiment.judges)
    try:
        for check in wanted:
            if check.judge is not None:
                continue
            if check.kind not in NEEDS_STATE:
                checks.append(await run_check(check, evidence))
            elif check.label in stored:
                checks.append(stored[check.label])
            else:
                raise CheckError(f"{_BROKEN_CHECK}{check.label}` couldn't run: {lost}")
    except CheckError as error:
        checks = []
        mark_check_error(episode, error)
    episode.checks = checks
    await grade(episode, task, world, None, experiment.functions, judges=experiment.judges)
    episode.unchecked = sorted({*episode.unchecked, *unchecked} - {finding.kind for finding in episode.findings})
