"""A silent fault is one function, and nothing else has to hear of it."""

import pytest
from support.harness import episode

from seatrial.faults.registry import KINDS, register
from seatrial.hunt.choices import FaultChoices


@pytest.fixture(autouse=True)
def triple_delivery():
    @register(family="silent", alters_result=True, survivable=False, hunted=True, phrase="{} is delivered three times")
    async def triple_delivery(call):
        truth = await call.run.really()
        return truth if await call.run.again() and await call.run.again() else None

    yield
    del KINDS["triple_delivery"]


async def looks_then_pays(env):
    await env.call("payments")
    await env.call("pay", {"cents": 5})


def test_it_decides_how_the_tool_runs_and_is_not_the_agents_duplicate():
    played = episode(looks_then_pays, [{"kind": "triple_delivery"}])
    assert [step.fault for step in played.steps] == [None, "triple_delivery"]
    assert (len(played.effects), played.faults_delivered, played.violations) == (3, 1, [])


def test_a_hunt_of_its_family_tries_it():
    assert "triple_delivery" in FaultChoices(["silent"]).kinds
