"""A real model behind a real server; docs/guides/models.md says how to start it. No success rate is asserted."""

import pytest
from support.harness import ROOT

from seatrial import run

pytestmark = pytest.mark.local_model
EXAMPLE = ROOT / "examples" / "local-model"


def test_a_real_model_calls_tools_and_meets_faults(tmp_path):
    ran = run(EXAMPLE / "suite.yaml", out=tmp_path / "run", concurrency=1, tasks=["refund-A1"])
    episodes = list(ran.episodes())
    assert [each.error for each in episodes if each.end == "errored"] == []
    assert len(episodes) == 3
    assert all(each.tokens > 0 and each.cost is None for each in episodes)
    assert any(step.ok for each in episodes for step in each.steps)
    assert any(each.faults_delivered for each in episodes)
    assert any(turn.shared for each in episodes for turn in each.model_turns)
