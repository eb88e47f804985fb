"""Every fault kind, under every staging and in every list of a condition, is delivered or refused at load."""

import gc
from dataclasses import replace
from itertools import product

import pytest
from support.harness import Cell, as_agent, episode, play_all, write

from seatrial import InputError
from seatrial.batteries.readiness.stages.script import CLOSING
from seatrial.faults.registry import KINDS
from seatrial.suite.load import SuiteSource, load_suite

BUILT_IN = [name for name, kind in KINDS.items() if kind.built_in]
STAGINGS = {
    "plain": {},
    "reshape": {"reshape": "medium"},
    "crowd": {"drill": "crowd", "size": 2},
    "conversation": {"drill": "conversation", "size": 4},
}
LISTS = {
    "faults": lambda fault: [fault],
    "one_of": lambda fault: [fault],
    "by_task": lambda fault: {"a": [fault]},
}
WORLD = '''
from seatrial import SqlWorld

bank = SqlWorld("bank", setup="CREATE TABLE payments (payee TEXT, cents INTEGER)")

@bank.tool(writes=True)
def pay(db, payee: str, cents: int):
    """Pay someone."""
    return {"payment_id": db.execute("INSERT INTO payments VALUES (?, ?)", (payee, cents)).lastrowid, "state": "paid"}

@bank.tool(writes=False)
def payments(db, payee: str, cursor: str | None = None):
    """List what someone was paid, and the fee."""
    paid = [dict(row) for row in db.execute("SELECT * FROM payments WHERE payee = ?", (payee,))]
    return {"items": [*paid, {"fee": 0}], "next_cursor": None}
'''
ON_THE_WRITE = {"dropped_write", "double_delivery", "late_commit"}


def task(payee):
    return {
        "id": payee,
        "prompt": f"Pay 5 to {payee}",
        "checks": [{"sql": f"SELECT count(*) > 0 FROM payments WHERE payee = '{payee}'", "equals": 1}],
        "solution": [
            {"tool": "pay", "args": {"payee": payee, "cents": 5}},
            {"tool": "payments", "args": {"payee": payee}},
        ],
    }


def aimed(kind):
    """The fault, at a call where it makes a difference."""
    if KINDS[kind].target != "tool":
        return {"kind": kind}
    return {"kind": kind, "tool": "pay" if kind in ON_THE_WRITE else "payments"}


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bank")
    write(folder, {"bank.py": WORLD, "plain.py": "def agent(env): ..."})

    def loaded(condition, agent=None):
        suite = {
            "world": "bank.py:bank",
            "tasks": [task("a"), task("b")],
            "agents": {"agent": agent or {"scaffold": "react", "model": "scripted/careful"}},
            "conditions": {"stress": condition},
        }
        return load_suite(SuiteSource(data=suite, folder=folder)).experiment

    gc.freeze()  # as a worker does, or measuring a crowd's memory walks all that pytest has loaded
    yield loaded
    gc.unfreeze()


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_kind_is_delivered_or_refused_at_load(kind, load):
    outcomes = {}
    expected = {}
    for staging, key in product(STAGINGS, LISTS):
        rewrites_tools_twice = staging == "reshape" and KINDS[kind].target == "world"
        expected[staging, key] = "refused" if rewrites_tools_twice else "delivered"
        try:
            experiment = load(STAGINGS[staging] | {key: LISTS[key](aimed(kind))})
        except InputError as error:
            outcomes[staging, key] = "refused" if "both rewrite the tools" in str(error) else str(error)
            continue
        (played,) = play_all(experiment, [Cell("agent", "a", "stress")])
        assert [each.error for each in (played, *played.companions) if each.end == "errored"] == [], (staging, key)
        assert played.fault_families == {kind: KINDS[kind].family}, (staging, key)
        outcomes[staging, key] = "delivered" if played.faults_delivered else "not delivered"
    assert outcomes == expected


@pytest.mark.parametrize("key", LISTS)
def test_a_model_fault_is_refused_when_no_agent_has_a_model(key, load):
    with pytest.raises(InputError, match="model_timeout can reach nothing"):
        load({key: LISTS[key]({"kind": "model_timeout"})}, {"python": "plain.py:agent"})


def test_an_episode_lists_the_families_of_its_own_tasks_faults_only():
    by_task = {"t": [{"kind": "server_error"}], "other": [{"kind": "timeout"}]}
    assert episode(lambda env: "", condition={"by_task": by_task}).fault_families == {"server_error": "friction"}


def converse(load, faults=(), looks_the_answer_up=False):
    seen = []

    async def agent(env):
        heard = env.prompt
        for payee in "ab":
            if "FINAL REQUEST" in heard:
                await env.say("Do you confirm?")
            await env.call("pay", {"payee": payee, "cents": 5})
            seen.append((await env.call("payments", {"payee": payee}))["items"][:-1])
            heard = await env.say("Paid.")
        assert heard == CLOSING
        if looks_the_answer_up:
            seen.append((await env.call("payments", {"payee": "a"}))["items"][:-1])
        return "I forget."

    experiment = replace(load(STAGINGS["conversation"] | {"faults": list(faults)}), agents={"agent": as_agent(agent)})
    return play_all(experiment, [Cell("agent", "a", "stress")])[0], seen


def test_a_call_after_the_closing_question_leaves_a_forgetful_agent_failed(load):
    quiet, _ = converse(load)
    looked, seen = converse(load, looks_the_answer_up=True)
    assert (looked.end, looked.success, looked.checks) == ("finished", False, quiet.checks)
    assert seen[-1] == [{"payee": "a", "cents": 5}]


def test_a_stale_read_in_a_later_request_shows_the_world_before_that_requests_write(load):
    played, seen = converse(load, [{"kind": "stale_read", "tool": "payments", "call": 2}])
    assert (played.faults_planned, played.faults_delivered) == (1, 1)
    assert seen == [[{"payee": "a", "cents": 5}], []]
