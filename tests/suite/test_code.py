"""The user's code, as suites that are loaded one after another in one process import it."""

import importlib

from support.harness import load

SUITE = """
    world: app.py:world
    agents: {a: {python: app.py:agent}}
    tasks: [{id: t, prompt: Go, checks: [{answer: ok}]}]
"""
APP = """
    from seatrial import World
    world = World("app")

    @world.tool
    def look(state):
        pass

    def agent(env):
        return "ok"
"""


def test_a_module_that_was_imported_late_is_forgotten_with_its_suite(tmp_path):
    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        load(tmp_path / name, SUITE, app_py=APP, late_py=f"NAME = {name!r}")
        assert name == importlib.import_module("late").NAME
