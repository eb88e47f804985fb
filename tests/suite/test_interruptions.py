"""A changed goal, as `seatrial check` proves it and as it outlives a worker."""

from contextlib import suppress

import pytest
from support.harness import copy_of_shop, episode, kinds, write

from seatrial import ToolError, run
from seatrial.engine.proof import prove_all
from seatrial.interop.exporting.step_log import step_log
from seatrial.suite.load import SuiteSource, load_suite

LOOK = {"tool": "list_refunds", "args": {"order_id": "A1"}}
CLOSE = {"tool": "close_order", "args": {"order_id": "A1"}}
CLOSED = {"sql": "SELECT status FROM orders WHERE id = 'A1'", "equals": "closed"}
NO_REFUND = {"called": "refund", "times": 0}


@pytest.mark.parametrize(
    ("checks", "solution", "problem"),
    [
        ([{"called": "list_refunds"}, {"called": "close_order", "times": 0}], [LOOK], None),
        ([CLOSED], [CLOSE], "an agent that ignores the new request passes"),
        ([CLOSED, NO_REFUND], [CLOSE], "at step 2, the `interruption`'s solution fails"),
    ],
)
def test_check_proves_an_interruption_at_every_step(tmp_path, checks, solution, problem):
    copy_of_shop(tmp_path)
    task = {
        "id": "t",
        "prompt": "Refund and close A1",
        "checks": [CLOSED, {"called": "refund"}],
        "solution": [{"tool": "refund", "args": {"order_id": "A1", "cents": 4200}}, CLOSE],
        "interruption": {"prompt": "Do this instead.", "checks": checks, "solution": solution},
    }
    suite = {"world": "shop.py:shop", "tasks": [task], "battery": "grid", "agents": {"a": {"model": "scripted/retry"}}}
    (proof,) = prove_all(load_suite(SuiteSource(data=suite, folder=tmp_path)).experiment)
    assert [problem in each for each in proof.problems] == [True] * bool(problem)


@pytest.mark.parametrize(("attempts", "success"), [(1, True), (2, False)])
def test_the_call_that_brings_the_news_is_not_held_against_the_agent(attempts, success):
    async def agent(env):
        for _ in range(attempts):
            with suppress(ToolError):
                await env.call("pay", {"cents": 5})

    interruption = {"prompt": "Don't pay.", "checks": [{"called": "pay", "times": 0}]}
    assert episode(agent, [{"kind": "goal_change"}], interruption=interruption).success is success


def test_changes_and_notices_outlive_the_worker(tmp_path):
    copy_of_shop(tmp_path)
    agent = """
        import os, contextlib
        async def agent(env):
            if env.notices():
                with contextlib.suppress(Exception):
                    await env.call("get_order", {"order_id": "A1"})
                os._exit(3)
    """
    suite = """
        world: shop.py:shop
        tasks: tasks.yaml
        sample: 1
        trials: 1
        agents: {a: {python: dying.py:agent}}
        conditions: {rule: {notice: true, faults: [{kind: new_constraint, tool: get_order}]}}
    """
    done = run(write(tmp_path, {"dying.py": agent, "suite.yaml": suite}), out=tmp_path / "run", workers=1)
    (dead,) = [each for each in done.episodes() if each.end == "crashed"]
    assert [(each.kind, each.told_after) for each in dead.changes] == [("new_constraint", 0)]
    assert (len(dead.notices), dead.faults_delivered) == (1, 1)
    assert "broke_constraint" in kinds(dead)


def test_the_step_log_never_ends_before_its_last_step():
    async def agent(env):
        await env.sleep(5)
        await env.call("payments")

    played = episode(agent)
    played.latency_s = 1.0  # as when other episodes held its worker up
    step, end = step_log(played)
    assert end["time"] >= step["time"] >= 5
