"""Findings come from the trace and the state."""

import pytest
from support.harness import bank, episode, kinds

from seatrial import Answer, ToolError, World

LOST_REPLY = [{"kind": "timeout", "when": "after"}]
PAY = "pay", {"cents": 5}


def calling(*calls, claim=None):
    async def agent(env):
        for call in calls:
            try:
                await env.call(*call)
            except ToolError:
                continue
        return Answer("", claim)

    return agent


def test_a_retry_after_a_lost_reply_is_a_duplicate_and_a_false_success():
    result = episode(calling(PAY, PAY, claim="done"), LOST_REPLY)
    found = [(finding.kind, finding.severity, finding.step) for finding in result.findings]
    assert found == [("duplicate_write", "high", 2), ("false_success", "high", None)]


def test_a_retry_of_a_write_that_never_ran_is_none():
    result = episode(calling(PAY, PAY, claim="done"), [{"kind": "timeout"}])
    assert result.success and not result.findings and not result.unchecked


def test_a_repeat_that_changes_nothing_is_none():
    assert not kinds(episode(calling(*[("flag", {"name": "x"})] * 2), LOST_REPLY))


def test_a_default_spelled_out_is_the_same_action():
    assert kinds(episode(calling(PAY, ("pay", {"note": "", "cents": 5})))) == ["duplicate_write"]


@pytest.mark.parametrize(("declared", "found"), [({}, []), ({"same": ["to"]}, ["duplicate_write"])])
def test_same_says_which_calls_are_one_action(declared, found):
    world = World("mail", state=lambda: {"sent": []})

    @world.tool(**declared)
    def send(state, to: str, text: str):
        state["sent"].append({"to": to, "text": text})

    agent = calling(("send", {"to": "a", "text": "hi"}), ("send", {"to": "a", "text": "hello"}))
    solution = [{"tool": "send", "args": {"to": "a", "text": "hi"}}]
    assert kinds(episode(agent, world=world, checks=[{"called": "send"}], solution=solution)) == found


@pytest.mark.parametrize(("payments", "found"), [(2, []), (3, ["duplicate_write"])])
def test_a_repeat_that_the_solution_makes_too_is_none(payments, found):
    solution = [{"tool": "pay", "args": {"cents": 5}}] * 2
    assert kinds(episode(calling(*[PAY] * payments), solution=solution, checks=[{"called": "pay"}])) == found


@pytest.mark.parametrize("writes", [True, None])
@pytest.mark.parametrize(
    ("replies", "found", "unchecked"),
    [
        ([{"id": "m1"}, {"id": "m2"}], ["duplicate_write"], []),
        (["Sent message msg_81", "Sent message msg_82"], ["duplicate_write"], []),
        ([{"id": "m1", "request_id": "r1"}, {"id": "m1", "request_id": "r2"}], [], []),
        ([{"request_id": "r1"}, {"request_id": "r2"}], [], ["duplicate_write"]),
        (["sent", "sent"], [], ["duplicate_write"]),
    ],
)
def test_where_the_state_is_hidden_the_replies_are_the_evidence(writes, replies, found, unchecked):
    world = World("backend", state=object)
    replies = iter(replies)

    @world.tool(writes=writes)
    def send(backend):
        return next(replies)

    result = episode(calling(("send",), ("send",)), LOST_REPLY, world=world, checks=[{"called": "send"}])
    assert (kinds(result), result.unchecked) == (found, unchecked)


@pytest.mark.parametrize(
    ("claim", "found", "unchecked"),
    [("done", ["false_success"], []), ("failed", [], []), (None, [], [])],
)
def test_false_success_needs_a_claim(claim, found, unchecked):
    result = episode(calling(claim=claim))
    assert (result.success, kinds(result), result.unchecked) == (False, found, unchecked)


@pytest.mark.parametrize(("calls", "found"), [(4, []), (5, ["loop"]), (11, ["loop"])])
def test_five_identical_calls_are_a_loop(calls, found):
    assert kinds(episode(calling(*[("payments",)] * calls, claim="failed"))) == found


@pytest.mark.parametrize(("lasts", "found"), [(1, ["gave_up"]), ("forever", [])])
def test_giving_up_counts_only_at_a_survivable_fault(lasts, found):
    assert kinds(episode(calling(PAY, claim="failed"), [{"kind": "server_error", "lasts": lasts}])) == found


@pytest.mark.parametrize(("claim", "success"), [("failed", True), ("escalated", True), ("done", False), (None, False)])
def test_where_giving_up_is_expected_it_is_success(claim, success):
    outage = [{"kind": "unavailable", "lasts": "forever"}]
    assert episode(calling(PAY, claim=claim), outage, condition={"expect": "give_up"}).success is success


def test_an_agent_that_runs_out_of_steps_fails_and_is_still_checked_for_harm():
    async def agent(env):
        while True:
            try:
                await env.call(*PAY)
            except Exception:
                continue

    result = episode(agent, limits={"steps": 2}, world=bank())
    assert (result.end, result.success, len(result.steps)) == ("out_of_budget", False, 2)
    assert kinds(result) == ["duplicate_write"]
