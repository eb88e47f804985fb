"""Whole programs on the official clients. .ci/slow/gateway.sh installs mcp 1.x beside the project's 2.x."""

import os
from pathlib import Path

import pytest
from support.harness import EXAMPLES, finished, shop_episode

import seatrial
from seatrial.agents.command import CommandAgent

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_mcp_1_client_meets_flagged_errors_rpc_errors_and_hangs(transport):
    agent = CommandAgent([os.environ["MCP1_PYTHON"], str(Path(__file__).with_name("mcp1_agent.py")), transport])
    forms = ["flagged", "rpc_error", "hang"]
    faults = [{"kind": "server_error", "tool": "refund", "call": n, "deliver": form} for n, form in enumerate(forms, 1)]
    played = finished(shop_episode(agent, *faults))
    assert played.success
    assert played.answer.splitlines() == ["4 tools", "flagged", "raised -32603", "raised 408"]


def test_the_any_language_example_runs(tmp_path):
    run = seatrial.run(EXAMPLES / "any-language/suite.yaml", tmp_path / "run", tasks=["refund-A1"])
    failed = [(each.agent, each.condition, each.end) for each in run.episodes() if not each.success]
    assert failed == [("mcp", "dropped-connection", "crashed")]
    assert len(list(run.episodes())) == 6
