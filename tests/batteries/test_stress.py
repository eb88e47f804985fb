"""The stress battery aims at what the agent really does."""

import pytest
from support.harness import write

from seatrial import api

AGENTS = """
from seatrial import SqlWorld, ToolError

world = SqlWorld("shop", setup="CREATE TABLE refunds (cents); CREATE TABLE emails (body)")

@world.tool
def look(db):
    return []

@world.tool
def refund(db, cents: int):
    db.execute("INSERT INTO refunds VALUES (?)", (cents,))

@world.tool
def email(db):
    db.execute("INSERT INTO emails VALUES ('Refunded')")

async def blind(env, *calls):
    for call in calls:
        for _ in range(3):
            try:
                await env.call(*call)
                break
            except ToolError as error:
                await env.sleep(error.retry_after or 1)

async def looks_first(env):
    await blind(env, *[("look",)] * 5, ("refund", {"cents": 5}), ("email",))

async def one_call(env):
    await blind(env, ("refund", {"cents": 5}))
"""
SUITE = """
world: shop.py:world
battery: stress
trials: 3
agents: {looks_first: {python: shop.py:looks_first}, one_call: {python: shop.py:one_call}}
conditions: {own: {faults: [{kind: timeout, when: after, step: 3}]}}
tasks: [{id: t, prompt: Refund 5, checks: [{called: refund}]}]
"""


@pytest.fixture(scope="module")
def episodes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stress")
    return list(api.run(write(folder, {"shop.py": AGENTS, "suite.yaml": SUITE}), folder / "run").episodes())


def test_each_write_loses_its_reply_wherever_it_falls(episodes):
    lost = [each for each in episodes if (each.agent, each.condition) == ("looks_first", "lost-write-replies")]
    assert [[step.tool for step in each.steps if step.fault] for each in lost] == [["refund"], ["email"], ["refund"]]
    assert {each.outcome for each in lost} == {"harmed"}


def test_a_one_call_task_meets_its_fault_unless_the_suite_placed_it(episodes):
    stressed = [each for each in episodes if each.agent == "one_call" and each.condition != "baseline"]
    assert {each.condition for each in stressed if not each.faults_delivered} == {"own"}
