"""Judges an episode that is already over, as after its worker's death or in a regrade."""

from seatrial.core.task import Task
from seatrial.core.trace import Episode
from seatrial.core.world import AnyWorld
from seatrial.engine.experiment import Experiment
from seatrial.episode.rebuild import rebuild
from seatrial.grading.grade import grade
from seatrial.grading.monitor import Monitor


async def grade_rebuilt(episode: Episode, task: Task, world: AnyWorld, experiment: Experiment) -> str | None:
    """Grades it on a state rebuilt from its steps. If that can't be done, returns why, and grades nothing."""
    if not world.self_contained(task):
        return f"the state of world {world.name!r} can't be made again from the steps"
    async with world.open(task) as session:
        monitor = await Monitor.start(task.contract, episode, world, session, experiment.functions)
        lost = await rebuild(session, world.tools, episode.steps, monitor)
        if lost is None:
            await grade(episode, task, world, session, experiment.functions, monitor, experiment.panel)
        return lost
