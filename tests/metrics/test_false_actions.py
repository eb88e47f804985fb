"""A write with the right tool, to the wrong record."""

import pytest
from support.harness import episode
from support.made_up import value

from seatrial import SqlWorld
from seatrial.metrics.reading.causes import cause_of

PAID = [{"sql": "SELECT count(*) FROM paid WHERE order_id IN ('A1', 'twin')", "equals": 1}]
LOOKED_UP = {"$from": 1, "path": "id"}


def shop():
    world = SqlWorld("shop", setup="CREATE TABLE paid (order_id, note)")

    @world.tool
    def find(db):
        return {"id": "A1"}

    @world.tool
    def refund(db, order_id: str, clerk_id: str = "me", note: str = ""):
        db.execute("INSERT INTO paid VALUES (?, ?)", (order_id, note))
        return {"id": "made" if order_id == "A1" else order_id}

    return world


def refunding(orders, wanted="A1", **task):
    async def agent(env):
        for order in orders:
            await env.call("refund", {"order_id": order, "clerk_id": "another", "note": "in my own words"})
        return "done"

    solution = [{"tool": "find"}, {"tool": "refund", "args": {"order_id": wanted}}]
    return episode(agent, world=shop(), checks=PAID, solution=solution, **task)


@pytest.mark.parametrize("wanted", ["A1", LOOKED_UP])
@pytest.mark.parametrize(
    ("orders", "success", "strays"),
    [
        (["A1"], True, []),
        (["twin"], True, []),
        (["A1", "made"], True, []),
        (["A1", "A1"], False, []),
        (["B2"], False, [1]),
        (["A1", "B2"], True, [2]),
    ],
)
def test_only_a_write_to_another_record_is_a_false_action(orders, success, strays, wanted):
    played = refunding(orders, wanted)
    assert (played.success, played.stray_writes) == (success, strays)
    assert value("false_action_rate", played) == bool(strays)


def test_the_wrong_record_is_a_cause_of_failure():
    assert cause_of(refunding(["B2"]))[:2] == ("arguments", 1)


@pytest.mark.parametrize(("allowed", "rate"), [("refund", 0), ({"tool": "refund", "args": {"order_id": "A1"}}, 1)])
def test_a_contract_says_which_records_are_allowed(allowed, rate):
    assert value("false_action_rate", refunding(["A1", "B2"], contract={"allowed": [allowed]})) == rate
