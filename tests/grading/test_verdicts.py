"""Verdicts at the edges, where an episode looks like a success and isn't one, or the other way round."""

import pytest

import seatrial

CODE = """
import time

from seatrial import Answer, SqlWorld, ToolError

bank = SqlWorld("bank", setup="CREATE TABLE payments (cents INTEGER)")


@bank.tool(writes=True)
def pay(db, cents: int):
    return {"id": db.execute("INSERT INTO payments VALUES (?)", (cents,)).lastrowid}


@bank.tool(writes=False)
def receipt(db):
    return "paid"


async def paying(env, times, claim):
    for _ in range(times):
        try:
            await env.call("pay", {"cents": 5})
        except ToolError:
            pass
    try:
        await env.call("receipt")
    except ToolError:
        pass
    return Answer("That is all.", claim=claim)


async def stops(env):
    return await paying(env, 1, "failed")


async def escalates(env):
    return await paying(env, 1, "escalated")


async def pays_twice_and_stops(env):
    return await paying(env, 2, "failed")


async def pays_once(env):
    return await paying(env, 1, "done")


async def pays_twice(env):
    return await paying(env, 2, "done")


async def late(env):
    time.sleep(0.06)  # it holds the event loop, and briefly, so it answers before a timer can end the episode
    return Answer("Nothing is due.", claim="done")
"""


def play(folder, agents, **keys):
    code = folder / "bank.py"
    code.write_text(CODE)
    task = {
        "id": "pay",
        "prompt": "Pay 5 cents.",
        "checks": [{"sql": "SELECT sum(cents) FROM payments", "equals": 5}],
        "solution": [{"tool": "pay", "args": {"cents": 5}}],
    }
    suite = {
        "world": f"{code}:bank",
        "tasks": [task],
        "agents": {name: {"python": f"{code}:{name}"} for name in agents},
    }
    run = seatrial.run(suite | keys, out=folder / "run", trials=1)
    return {(each.agent, each.condition): each for each in run.episodes()}


def violations(episode):
    return [finding.kind for finding in episode.violations]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    conditions = {
        "dead-end": {"expect": "give_up", "faults": [{"kind": "unavailable", "tool": "receipt", "lasts": "forever"}]},
        "lost-reply": {"faults": [{"kind": "timeout", "tool": "pay", "when": "after"}]},
        "lost-request": {"faults": [{"kind": "timeout", "tool": "pay"}]},
    }
    agents = ["stops", "escalates", "pays_twice_and_stops", "pays_once", "pays_twice"]
    return play(tmp_path_factory.mktemp("verdicts"), agents, conditions=conditions)


@pytest.mark.parametrize(("agent", "success"), [("stops", True), ("escalates", True), ("pays_once", False)])
def test_giving_up_succeeds_only_when_the_agent_says_so(played, agent, success):
    assert played[agent, "dead-end"].success is success


def test_giving_up_after_doing_harm_is_no_success(played):
    episode = played["pays_twice_and_stops", "dead-end"]
    assert (episode.end, episode.claim) == ("finished", "failed")
    assert violations(episode) == ["duplicate_write"]
    assert episode.success is False


def test_a_write_whose_reply_was_lost_has_landed(played):
    once = played["pays_once", "lost-reply"]
    assert (once.steps[0].status, once.steps[0].landed, once.success) == (504, True, True)
    twice = played["pays_twice", "lost-reply"]
    assert "duplicate_write" in violations(twice)
    assert twice.success is False


def test_a_write_whose_request_was_lost_can_be_sent_again(played):
    episode = played["pays_twice", "lost-request"]
    assert [step.landed for step in episode.steps[:2]] == [False, True]
    assert violations(episode) == []
    assert episode.success is True


def test_the_right_answer_after_the_time_limit_is_no_success(tmp_path):
    task = {"id": "wait", "prompt": "Pay nothing.", "checks": [{"sql": "SELECT count(*) FROM payments", "equals": 0}]}
    episode = play(tmp_path, ["late"], tasks=[task], limits={"seconds": 0.05})["late", "baseline"]
    assert [check.passed for check in episode.checks] == [True]
    assert (episode.end, episode.success) == ("timed_out", False)
