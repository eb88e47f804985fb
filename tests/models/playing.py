"""One episode of a built-in agent, in this process."""

import asyncio

from support.harness import PAID_ONCE, bank

from seatrial.agents import scaffolds
from seatrial.core.condition import Condition, Limits
from seatrial.core.task import Task
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.engine.sitting import Watch
from seatrial.suite.conditions.loading import has_timed_faults

EVERY_WAY = [
    {"scaffold": scaffold, "output": output}
    for scaffold in ("react", "planner", "decomposing", "reflective")
    for output in ("native", "json")
]
LOOK_THEN_PAY = [
    {"tool": "payments"},
    {"tool": "pay", "args": {"cents": 5}, "verify": {"tool": "payments", "contains": {"cents": 5}}},
]


def played(agent, faults=(), *, notice=False, steps=100, world=None, trial=0, **task):
    task = Task.model_validate({"id": "t", "prompt": "Pay 5", "checks": PAID_ONCE} | task)
    scaffold = scaffolds.build(scaffolds.ScaffoldSettings.model_validate(agent))
    conditions = {"stress": Condition.model_validate({"faults": list(faults), "notice": notice})}
    experiment = Experiment(
        name="test",
        seed=0,
        trials=1,
        tasks={task.id: task},
        worlds={task.id: world or bank()},
        agents={"agent": scaffold},
        conditions=conditions,
        limits=Limits(steps=steps),
        offers_wait=has_timed_faults(conditions),
    )

    async def once():
        try:
            return await play(experiment, Job("agent", task.id, "stress", trial), Watch())
        finally:
            await scaffold.aclose()

    return asyncio.run(once())


def tools_of(episode):
    return [step.tool for step in episode.steps]
