"""On a stand-in, and with `-m slow` on the real tau2-bench where that is installed."""

import importlib.util
import json
import os
import sys
from pathlib import Path

import pytest
from support.harness import kinds, load, played
from worlds.loopback import ChatServer

from seatrial import InputError, run

INSTALLED = importlib.util.find_spec("tau2") is not None
REAL = pytest.param("real", marks=[pytest.mark.slow, pytest.mark.skipif(not INSTALLED, reason="no tau2-bench")])
TASK = "create_task_1"
AGENTS = """
    from seatrial import ToolError

    async def talker(env):
        heard = [env.prompt, await env.say("Which title?")]
        try:
            await env.call("create_task", {"user_id": "nobody", "title": "x"})
        except ToolError as error:
            heard.append(error.status)
        await env.call("create_task", {"user_id": "user_1", "title": "Important Meeting"})
        return [*heard, await env.say("Done."), await env.say("Anything else?"), "policy" in env.system.lower()]
"""


@pytest.fixture(params=["stand-in", REAL])
def tau2(request, monkeypatch):
    if request.param == "real":
        yield
        return
    if INSTALLED:
        pytest.skip("the real one is installed")
    folder = str(Path(__file__).parent / "stand_in")
    sys.path.insert(0, folder)  # monkeypatch would put the whole path back, with an earlier suite's folder
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    yield
    sys.path.remove(folder)
    for name in [name for name in sys.modules if name.partition(".")[0] == "tau2"]:
        del sys.modules[name]


@pytest.fixture
def user():
    def reply(request):
        heard = request["messages"][-1]["content"]
        return (
            "Make me a task." if heard.startswith("Hi!") else "Important Meeting" if "title?" in heard else "###STOP###"
        )

    with ChatServer(reply) as server:
        yield server


def suite(folder, server, /, **settings):
    written = {
        "world": {"tau2": {"domain": "mock", "user": {"model": "openai/user", "base_url": server.url}} | settings},
        "agents": {name: {"model": f"scripted/{name}"} for name in ("naive", "retry")}
        | {"talker": {"python": "agent.py:talker"}},
        "conditions": {when: {"faults": [{"kind": "timeout", "when": when}]} for when in ("before", "after")},
    }
    return load(folder, json.dumps(written, indent=1), only=[TASK], agent_py=AGENTS)


def test_the_grader_sees_only_what_really_executed(tau2, tmp_path, user):
    suite(tmp_path, user)
    done = run(tmp_path / "suite.yaml", tmp_path / "run", tasks=[TASK], agents=["naive", "retry"], trials=1)
    assert {(each.agent, each.condition): each.success for each in done.episodes()} == {
        ("naive", "baseline"): True,
        ("naive", "before"): False,
        ("naive", "after"): True,  # it was told that the write failed, and the write landed
        ("retry", "baseline"): True,
        ("retry", "before"): True,
        ("retry", "after"): False,
    }
    (twice,) = (each for each in done.episodes() if "duplicate_write" in kinds(each))
    assert (twice.agent, twice.checks[0].detail) == ("retry", "the reward was 0; these parts failed: DB")
    assert done.report()["episodes"] == {"planned": 6, "scored": 6, "errored": 0}


def test_the_agent_hears_the_simulated_user_and_never_the_scenario(tau2, tmp_path, user):
    episode = played(suite(tmp_path, user), "talker")
    assert json.loads(episode.answer) == ["Make me a task.", "Important Meeting", 400, None, None, True]
    assert (episode.success, episode.prompt, len(user.requests)) == (True, "Make me a task.", 3)
    assert "Important Meeting" in user.requests[0]["messages"][0]["content"]


def test_with_no_simulated_user_the_scenario_is_the_prompt(tau2, tmp_path, user):
    episode = played(suite(tmp_path, user, user=False, judge=False), "retry")
    assert (episode.success, user.requests) == (True, [])
    assert "Important Meeting" in episode.prompt


@pytest.mark.parametrize("replies", [0, 1])
def test_a_users_model_that_fails_errors_the_episode(tau2, tmp_path, user, replies):
    working = user.handle
    user.handle = lambda *request: working(*request) if len(user.requests) < replies else (400, {"error": {}})
    episode = played(suite(tmp_path, user), "talker")
    assert (episode.end, episode.success) == ("errored", None)
    assert episode.error.startswith("the simulated user's model, openai/user, failed")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"domain": "mok"}, "did you mean 'mock'"),
        ({"user": {"model": "scripted/naive"}}, "needs a language model"),
        ({"user": False}, "give `judge` a model, or false"),
    ],
)
def test_a_wrong_setting_is_explained(tau2, tmp_path, user, settings, message):
    with pytest.raises(InputError, match=message):
        suite(tmp_path, user, **settings)


@pytest.mark.skipif(INSTALLED, reason="it is installed")
def test_without_it_the_message_says_where_it_comes_from(tmp_path, user):
    with pytest.raises(InputError, match="The `tau2` on PyPI is another project"):
        suite(tmp_path, user)
