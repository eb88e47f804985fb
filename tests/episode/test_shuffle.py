"""`reshape: shuffle` changes only an order that no tool promised."""

import asyncio

from support.harness import episode

from seatrial import World

ROWS = [{"id": number, "at": [number, 0]} for number in range(8)]
world = World("rows", state=lambda: ROWS[:])


@world.tool
def listed(rows, sort: str | None = None):
    return {"rows": rows}


@world.tool
def newest(rows):
    """The rows, newest first."""
    return rows


def shuffled(agent):
    return episode(agent, world=world, condition={"reshape": "shuffle"}, checks=[{"called": "listed"}])


def test_items_move_unless_an_order_was_promised_or_asked_for():
    got = []

    async def agent(env):
        got.extend([await env.call("listed"), await env.call("listed", {"sort": "id"}), await env.call("newest")])

    played = shuffled(agent)
    assert got[0]["rows"] != ROWS
    assert sorted(got[0]["rows"], key=lambda row: row["id"]) == ROWS
    assert got[1:] == [{"rows": ROWS}, ROWS]
    assert (played.steps[0].result, played.steps[0].received) == ({"rows": ROWS}, got[0])


def test_parallel_replies_arrive_in_another_order_and_the_same_one_each_time():
    arrived = []

    async def agent(env):
        async def ask(number):
            await env.call("listed")
            arrived.append(number)

        await asyncio.gather(*map(ask, range(6)))

    shuffled(agent)
    shuffled(agent)
    assert arrived[:6] == arrived[6:] != list(range(6))
