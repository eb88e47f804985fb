"""What steps and episodes store of the changes that they made."""

import asyncio
from contextlib import suppress

from support.harness import episode, finished

from seatrial import ToolError, World
from seatrial.core.trace import Effect

ANY_ANSWER = [{"answer": "ok"}]


def paid(number):
    return Effect("bank", f"payments/{number}", "insert", None, {"cents": 5, "note": ""})


def records(effects):
    return None if effects is None else [(each.record, each.op) for each in effects]


def calling(*tools):
    async def agent(env):
        for tool in tools:
            with suppress(ToolError):
                await env.call(tool, {"cents": 5} if tool == "pay" else {})
        return "ok"

    return agent


def test_each_step_has_its_effects_and_the_episode_their_sum():
    played = finished(episode(calling("payments", "pay", "pay")))
    assert [step.effects for step in played.steps] == [[], [paid(1)], [paid(2)]]
    assert played.effects == [paid(1), paid(2)]


def test_a_write_that_is_delivered_twice_has_both_effects():
    (step,) = finished(episode(calling("pay"), [{"kind": "double_delivery", "tool": "pay"}])).steps
    assert step.effects == [paid(1), paid(2)]


def notebook():
    world = World("notebook", state=lambda: {"notes": ["old"]})

    @world.tool
    def add(state):
        state["notes"].append("new")

    @world.tool
    def undo(state):
        state["notes"].pop()

    @world.tool
    def add_and_break(state):
        add(state)
        raise RuntimeError

    @world.tool
    def look(state):
        return state["notes"]

    return world


def test_a_change_that_was_undone_is_no_net_effect():
    played = finished(episode(calling("add", "look", "undo"), world=notebook(), checks=[{"unchanged_except": {}}]))
    assert [step.wrote for step in played.steps] == [True, False, True]
    assert (played.effects, played.success) == ([], True)


def test_a_tool_that_failed_may_have_written():
    played = finished(episode(calling("add_and_break"), world=notebook(), checks=[{"unchanged_except": {}}]))
    assert (played.steps[0].wrote, records(played.steps[0].effects)) == (True, [("notes/1", "insert")])
    assert not played.success


def test_a_state_that_cannot_be_seen_has_null_effects():
    world = World("opaque", state=object)
    world.tool(lambda state: "done")
    played = finished(episode(calling("<lambda>"), world=world, checks=ANY_ANSWER))
    assert (played.steps[0].effects, played.effects) == (None, None)


def ledger():
    rows = []

    def refund():
        rows.append(500)

    def listing():
        return list(rows)

    world = World("ledger", state=rows.clear, snapshot=lambda state: {"refunds": listing()})
    refund, listing = world.wrap([refund, listing], writes=["refund"], reads=["listing"])
    return world, refund, rows


def test_what_a_snapshot_asks_of_wrapped_tools_is_no_step():
    world, refund, _ = ledger()
    played = finished(episode(lambda env: refund() or refund() or "ok", world=world, checks=ANY_ANSWER))
    assert [records(step.effects) for step in played.steps] == [[("refunds/0", "insert")], [("refunds/1", "insert")]]


def test_what_the_agent_does_without_a_tool_is_the_episodes_and_no_steps():
    world, refund, rows = ledger()

    def agent(env):
        rows.append(1)
        refund()
        rows.append(2)
        return "ok"

    played = finished(episode(agent, world=world, checks=ANY_ANSWER))
    assert [each.after for each in played.steps[0].effects] == [500]
    assert [each.after for each in played.effects] == [1, 500, 2]


def test_a_read_that_ends_while_a_write_is_in_flight_is_not_given_its_effect():
    world = World("slow", state=lambda: {"notes": ["old"]})

    @world.tool
    async def add(state):
        state["notes"].append("new")
        await asyncio.sleep(0.01)

    @world.tool(writes=False)
    def look(state):
        return state["notes"]

    async def agent(env):
        await asyncio.gather(env.call("add"), env.call("look"))
        return "ok"

    played = finished(episode(agent, world=world, checks=ANY_ANSWER))
    assert [records(step.effects) for step in played.steps] == [[("notes/1", "insert")], []]


def test_a_snapshot_that_fails_errors_the_episode():
    world = World("broken", state=object, snapshot=lambda state: 1 / 0)
    played = episode(calling(), world=world, checks=ANY_ANSWER)
    assert played.end == "errored"
    assert "`snapshot` of world 'broken' failed: " in played.error
