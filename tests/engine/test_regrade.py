"""Regrading an episode whose goal changed, in a world whose state can't be made again."""

import asyncio

import pytest
from support.harness import bank, experiment_of, play_all

from seatrial.engine.regrade import regrade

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
    world = bank()
    change = {"kind": "goal_change", "step": 2}
    experiment = experiment_of(flags, [change], world=world, condition={"notice": True}, interruption=interruption)
    (played,) = play_all(experiment)
    before = list(played.checks)
    monkeypatch.setattr(world, "self_contained", lambda task: False)
    assert "can't be made again" in asyncio.run(regrade(played, experiment))
    assert (played.success, played.checks) == (success, before)
