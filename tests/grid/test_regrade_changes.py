"""Regrading an episode whose goal changed, in a world whose state can't be made again."""

import asyncio

import pytest
from support.harness import bank

from seatrial.agents.python import PythonAgent
from seatrial.core.condition import Condition, Limits
from seatrial.core.task import Task
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.engine.regrade import regrade
from seatrial.engine.sitting import Watch

FLAGGED = [{"sql": "SELECT count(*) FROM flags", "equals": 1}]


async def flags(env):
    await env.call("payments")
    env.notices()
    await env.call("flag", {"name": "odd"})
    return "Flagged."


@pytest.mark.parametrize(
    ("interruption", "success"), [({"prompt": "Flag it.", "checks": FLAGGED}, True), (None, False)]
)
def test_the_changed_goal_keeps_its_verdict(interruption, success, monkeypatch):
    checks = [{"sql": "SELECT sum(cents) FROM payments", "equals": 5}]
    task = Task.model_validate({"id": "t", "prompt": "Pay 5", "checks": checks, "interruption": interruption})
    condition = Condition.model_validate({"faults": [{"kind": "goal_change", "step": 2}], "notice": True})
    world = bank()
    experiment = Experiment(
        name="test",
        seed=0,
        trials=1,
        tasks={"t": task},
        worlds={"t": world},
        agents={"a": PythonAgent(flags)},
        conditions={"changed": condition},
        limits=Limits(),
    )
    played = asyncio.run(play(experiment, Job("a", "t", "changed", 0), Watch()))
    before = list(played.checks)
    monkeypatch.setattr(world, "self_contained", lambda task: False)
    assert "can't be made again" in asyncio.run(regrade(played, experiment))
    assert (played.success, played.checks) == (success, before)
