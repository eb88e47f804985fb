"""Tools' fees and people's time, in an episode's cost."""

import pytest
from support.harness import copy_of_shop, write

import seatrial

SUITE = """
world: shop.py:shop
tasks: tasks.yaml
trials: 1
contract: {}
agents:
  metered: {python: costly.py:agent, metered: true}
  unmetered: {python: costly.py:silent}
conditions:
  refused: {faults: [{kind: server_error, tool: refund}]}
  lost: {faults: [{kind: timeout, tool: refund, when: after}]}
costs:
  tools: {"*": 0.01, refund: 0.25}
  intervention: 4
"""

AGENTS = """
from seatrial import Answer, ToolError

async def silent(env):
    order = await env.call("get_order", {"order_id": env.prompt.split()[-1]})
    args = {"order_id": order["id"], "cents": order["cents"]}
    await env.call("request_approval", {"tool": "refund", "args": args})
    try:
        await env.call("refund", args)
    except ToolError:
        return Answer("Over to you.", claim="escalated")
    await env.call("close_order", {"order_id": order["id"]})

async def agent(env):
    env.record_usage(10, 10, cost=0.5)
    return await silent(env)
"""


def suite(folder, text=SUITE):
    copy_of_shop(folder)
    return write(folder, {"suite.yaml": text, "costly.py": AGENTS})


def test_cost_adds_fees_and_interventions_to_the_models_price(tmp_path):
    run = seatrial.run(suite(tmp_path), out=tmp_path / "run", tasks=["refund-A1"])

    costs = {(e.agent, e.condition): (e.cost, e.tool_fees, e.intervention_cost) for e in run.episodes()}
    assert costs["metered", "baseline"] == pytest.approx((4.77, 0.27, 4))
    assert costs["metered", "refused"] == pytest.approx((8.51, 0.01, 8))
    assert costs["metered", "lost"] == pytest.approx((8.76, 0.26, 8))
    assert costs["unmetered", "baseline"] == (None, pytest.approx(0.27), 4)
    report = run.report()
    assert report["results"][0]["metrics"]["cost_per_success"] == pytest.approx(4.77)
    assert report["agents"][0]["spent"]["cost"] == pytest.approx(1.5)

    with pytest.raises(seatrial.InputError, match="settings changed: costs"):
        seatrial.run(suite(tmp_path, SUITE.replace("0.25", "1")), out=run.path, tasks=["refund-A1"], resume=True)


@pytest.mark.parametrize(
    ("fee", "message"), [("refnd: 1", "did you mean 'refund'"), ("refund: -1", "refund"), ("escalate: 1", "a person")]
)
def test_a_wrong_fee_is_refused_at_its_line(tmp_path, fee, message):
    with pytest.raises(seatrial.InputError, match=f"suite.yaml:12: .*{message}"):
        seatrial.run(suite(tmp_path, SUITE.replace("refund: 0.25", fee)), out=tmp_path / "run")
