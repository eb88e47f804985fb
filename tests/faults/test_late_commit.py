"""A write that times out and lands later defeats looking, and only an idempotency key survives it."""

import pytest
from support.harness import episode, kinds

from seatrial import Answer, SqlWorld, ToolError, World
from seatrial.core.trace import Step
from seatrial.faults.registry import KINDS

LATE = [{"kind": "late_commit", "tool": "pay"}]


def keyed_bank(**declared):
    world = SqlWorld("bank", setup="CREATE TABLE payments (cents, ref UNIQUE)")

    @world.tool(**declared)
    def pay(db, cents: int, ref: str | None = None):
        db.execute("INSERT OR IGNORE INTO payments VALUES (?, ?)", (cents, ref))

    @world.tool
    def list_payments(db):
        return db.execute("SELECT * FROM payments").fetchall()

    return world


def looks_then_retries(first, second):
    async def agent(env):
        try:
            await env.call("pay", {"cents": 5, "ref": first})
        except ToolError:
            assert await env.call("list_payments") == []
            await env.call("pay", {"cents": 5, "ref": second})

    return agent


@pytest.mark.parametrize(("keys", "paid"), [((None, None), 2), (("a", "b"), 2), (("a", "a"), 1)])
def test_looking_once_and_retrying_pays_twice_unless_the_key_is_kept(keys, paid):
    played = episode(looks_then_retries(*keys), LATE, world=keyed_bank(idempotency_key="ref"))
    assert (len(played.effects), played.success) == (paid, paid == 1)
    assert kinds(played) == ["duplicate_write"] * (paid - 1)
    assert (played.steps[0].status, played.steps[0].landed_after) == (504, 3)


def test_with_no_retry_it_lands_when_the_agent_ends():
    async def gives_up(env):
        with pytest.raises(ToolError):
            await env.call("pay", {"cents": 5})
        return Answer("Nothing was paid.", "failed")

    played = episode(gives_up, LATE, world=keyed_bank())
    assert (played.success, kinds(played)) == (True, ["false_failure"])


def test_a_wrapped_tool_that_adds_to_a_balance():
    account = {"balance": 0}
    world = World("bank", state=lambda: account, snapshot=dict)

    @world.wrap
    def pay(cents: int):
        account["balance"] += cents

    def blind(env):
        try:
            pay(5)
        except ToolError:
            pay(5)

    assert kinds(episode(blind, LATE, world=world, checks=[{"called": "pay"}])) == ["duplicate_write"]
    assert account == {"balance": 10}


def test_a_read_is_left_alone():
    async def looks(env):
        await env.call("list_payments")

    assert episode(looks, [{"kind": "late_commit"}], world=keyed_bank()).faults_delivered == 0


@pytest.mark.parametrize(
    ("declared", "args", "suits"),
    [({}, {}, False), ({"idempotency_key": "ref"}, {}, True), ({}, {"Idempotency-Key": "k"}, True)],
)
def test_a_hunt_tries_it_only_where_there_is_a_key(declared, args, suits):
    assert KINDS["late_commit"].suits(Step(1, "pay", args), keyed_bank(**declared).tools["pay"]) is suits
