import json

import pytest
from support.harness import load

WORLD = """
    from seatrial import World

    world = World("w", lambda: {"payments": 0})

    @world.tool
    def create_payment(state):
        state["payments"] += 1
"""


@pytest.fixture
def suite_of(tmp_path):
    """Loads a suite with this one agent. Each prompt is a task of that name."""

    def suite(agent, *prompts, task=None, **keys):
        checks = [{"answer": {"contains": "Refunded"}}]
        tasks = [{"id": each, "prompt": each, "checks": checks} | (task or {}) for each in prompts or ["refund"]]
        written = {"world": "world.py:world", "trials": 1, "agents": {"a": agent}, "tasks": tasks} | keys
        return load(tmp_path, json.dumps(written, indent=1), world_py=WORLD)

    return suite
