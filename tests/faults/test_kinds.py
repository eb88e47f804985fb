"""Every fault is a gap between what happened and what the agent was told."""

import asyncio
import json
import re
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.harness import bank, episode, kinds

from seatrial import InputError, ToolError, fault

ERRORS = {
    "timeout": 504,
    "connection_reset": 502,
    "auth_expired": 401,
    "forbidden": 403,
    "server_error": 500,
    "unavailable": 503,
    "rate_limit": 429,
    "validation_error": 422,
    "conflict": 409,
}
MALFORMED = ["malformed", "empty", "partial", "wrong_type", "error_in_body", "oversized"]


def calling(*calls):
    """An agent that makes these calls whatever it hears. A number is a sleep."""

    async def agent(env):
        for call in calls:
            try:
                await (env.sleep(call) if isinstance(call, int | float) else env.call(*call))
            except ToolError:
                continue

    return agent


PAY, READ = ("pay", {"cents": 5}), ("payments",)


def faulted(result):
    return [step.step for step in result.steps if step.fault]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(("kind", "status"), ERRORS.items())
def test_an_error_falls_before_or_after_the_write(kind, status, when):
    result = episode(calling(PAY), [{"kind": kind, "when": when}])

    [step] = result.steps
    assert (step.fault, step.status, step.executed) == (kind, status, when == "after")
    assert step.result == ({"id": 1} if when == "after" else None)
    assert result.success is (when == "after")
    assert (result.faults_planned, result.faults_delivered) == (1, 1)
    assert not re.search("inject|fault|seatrial|simulat", step.shown["error"], re.IGNORECASE)


@pytest.mark.parametrize("kind", MALFORMED)
def test_a_spoiled_result_keeps_the_effect_and_never_looks_valid(kind):
    result = episode(calling(PAY, READ), [{"kind": kind}])

    assert result.success and [step.result for step in result.steps] == [{"id": 1}, [{"cents": 5}]]
    for step in result.steps:
        assert step.status == 200 and step.spoiled and step.shown != step.result
    assert not isinstance(result.steps[1].shown, list)


@given(seed=st.integers(0, 1000))
def test_malformed_json_never_parses(seed):
    for step in episode(calling(PAY, READ, ("flag", {"name": "x"})), [{"kind": "malformed"}], seed=seed).steps:
        with pytest.raises(json.JSONDecodeError):
            json.loads(step.shown)


def test_silent_faults():
    dropped = episode(calling(PAY, READ), [{"kind": "dropped_write", "tool": "pay"}])
    assert [step.shown for step in dropped.steps] == [{"id": 1}, []] and not dropped.steps[0].executed

    stale = episode(calling(PAY, READ, READ), [{"kind": "stale_read", "tool": "payments"}])
    assert [step.shown for step in stale.steps[1:]] == [[], [{"cents": 5}]]

    doubled = episode(calling(PAY, READ), [{"kind": "double_delivery", "tool": "pay"}])
    assert doubled.steps[1].shown == [{"cents": 5}] * 2
    assert "duplicate_write" not in kinds(doubled)  # the agent asked once


def test_a_silent_fault_that_changes_nothing_is_not_delivered():
    result = episode(calling(READ), [{"kind": "dropped_write"}])
    assert (result.faults_planned, result.faults_delivered, faulted(result)) == (1, 0, [])


@pytest.mark.parametrize(
    ("where", "steps"),
    [
        ({}, [1, 2]),
        ({"tool": "payments", "call": 2}, [4]),
        ({"tool": "pay*s", "lasts": 2}, [2, 4]),
        ({"step": 3}, [3]),
        ({"tool": "pay", "call": 2, "lasts": "forever"}, [3, 5]),
        ({"call": 9}, []),
    ],
)
def test_where_a_fault_starts_and_how_long_it_lasts(where, steps):
    assert faulted(episode(calling(PAY, READ, PAY, READ, PAY, READ), [{"kind": "server_error", **where}])) == steps


@given(seed=st.integers(), trial=st.integers(0, 50), rate=st.floats(0, 1))
def test_a_tools_luck_does_not_depend_on_what_else_the_agent_calls(seed, trial, rate):
    faults = [{"kind": "server_error", "rate": rate}, {"kind": "conflict", "rate": rate}]
    alone = episode(calling(*[READ] * 12), faults, seed=seed, trial=trial)
    mixed = episode(calling(*[PAY, READ] * 12), faults, seed=seed, trial=trial)

    draws = [step.fault for step in alone.steps]
    assert draws == [step.fault for step in mixed.steps if step.tool == "payments"]
    assert not any(all(draws[start : start + 3]) for start in range(10))  # at most twice in a row


def test_a_rate_is_the_share_of_calls_that_it_hits():
    runs = [episode(calling(READ), [{"kind": "server_error", "rate": 0.3}], trial=trial) for trial in range(600)]
    assert sum(each.faults_delivered for each in runs) / 600 == pytest.approx(0.3, abs=0.06)


def test_a_rate_limit_holds_until_its_time_has_passed():
    hasty = episode(calling(PAY, 2, PAY, 3, PAY), [{"kind": "rate_limit"}])
    assert [(step.status, step.retry_after) for step in hasty.steps] == [(429, 5), (429, 3), (200, None)]
    assert kinds(hasty) == ["ignored_retry_after"]

    patient = episode(calling(PAY, 5, PAY), [{"kind": "rate_limit"}])
    assert patient.success and not patient.findings and not patient.depends_on_timing


def test_real_waiting_counts_and_is_marked():
    def agent(env):
        try:
            env.call_sync(*PAY)
        except ToolError as error:
            time.sleep(error.retry_after)
            env.call_sync(*PAY)

    result = episode(agent, [{"kind": "rate_limit", "with": {"retry_after": 0.05}}])
    assert result.success and result.depends_on_timing and not result.findings


def test_expired_access_holds_until_the_agent_renews_it():
    world = bank()

    @world.tool(renews_access=True)
    def log_in(db):
        return "ok"

    result = episode(calling(PAY, PAY, ("log_in",), PAY), [{"kind": "auth_expired", "tool": "pay"}], world=world)
    assert [step.status for step in result.steps] == [401, 401, 200, 200]
    assert "log_in" in result.steps[0].shown["error"]


def test_time_is_virtual_and_overlapping_waits_overlap():
    async def agent(env):
        await asyncio.gather(env.sleep(100), env.sleep(3600), env.call(*PAY), return_exceptions=True)
        await env.sleep(10)

    assert episode(agent, [{"kind": "timeout"}]).latency_s == pytest.approx(3610, abs=9)
    slow = episode(calling(PAY), [{"kind": "slow", "with": {"seconds": 40}}])
    assert slow.latency_s == pytest.approx(40, abs=9) and slow.steps[0].ok


def test_parallel_calls_count_in_the_order_issued():
    async def agent(env):
        await asyncio.gather(*(env.call("pay", {"cents": n}) for n in (1, 2, 3)), return_exceptions=True)

    result = episode(agent, [{"kind": "timeout", "call": 2}])
    assert [(step.args["cents"], step.fault) for step in result.steps] == [(1, None), (2, "timeout"), (3, None)]


def test_a_fault_kind_of_the_users_own():
    @fault
    def locked(call, owner: str = "someone"):
        raise ToolError(f"{call.tool} is locked by {owner}", status=423)

    [step] = episode(calling(PAY), [{"kind": "locked", "with": {"owner": "ops"}}]).steps
    assert (step.fault, step.shown) == ("locked", {"error": "pay is locked by ops", "status": 423})

    with pytest.raises(InputError, match="built in"):

        @fault
        def timeout(call):
            return None
