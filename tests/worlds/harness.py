"""Plays episodes in this process, which is far quicker than starting a worker."""

import asyncio
from textwrap import dedent

from seatrial.agents.python import PythonAgent
from seatrial.core.condition import Condition, Limits
from seatrial.core.task import Task
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.engine.sitting import Watch
from seatrial.suite.load import Source, load_suite


def episodes(world, agent, faults=(), checks=({"answer": "ok"},), trials=1):
    """All the trials at once."""
    task = Task(id="t", prompt="go", checks=list(checks))
    conditions = {"c": Condition(faults=list(faults))}
    experiment = Experiment("x", 0, trials, {"t": task}, {"t": world}, {"a": PythonAgent(agent)}, conditions, Limits())

    async def together():
        return await asyncio.gather(*(play(experiment, Job("a", "t", "c", n), Watch()) for n in range(trials)))

    return asyncio.run(asyncio.wait_for(together(), 60))


def episode(*args, **kwargs):
    return episodes(*args, **kwargs)[0]


def load(folder, suite, only=(), **files):
    """`agent_py="..."` is written as agent.py."""
    for name, text in files.items():
        (folder / ".".join(name.rsplit("_", 1))).write_text(dedent(text))
    (folder / "suite.yaml").write_text(dedent(suite))
    return load_suite(Source(folder / "suite.yaml", tasks=only))


def played(suite, agent=None, condition="baseline", task=None):
    experiment = suite.experiment
    job = Job(agent or next(iter(experiment.agents)), task or next(iter(experiment.tasks)), condition, 0)

    async def once():
        try:
            return await play(experiment, job, Watch())
        finally:
            await experiment.agents[job.agent].aclose()

    return asyncio.run(asyncio.wait_for(once(), 120))
