"""A long conversation keeps one world, and a crowd shares one. Each request answers only for what it did."""

from support.harness import kinds, played

from seatrial.core.trace import Effect


def clerk(body):
    lines = "\n".join(f"    {line}" for line in body.strip("\n").splitlines())
    return f"from clerks import *\nclass Own(Clerk):\n{lines}\nagent = as_agent(Own)"


def talk(battery, body, settings=None, **suite):
    battery.run("own.py:agent", "conversation", settings, clerk(body), tasks_run=1, **suite)
    return battery.under("conversation.long")[0]


def test_every_request_of_a_conversation_leaves_its_mark_on_the_one_world(battery):
    battery.hotel("sound", "conversation", tasks_run=1)
    (episode,) = battery.under("conversation.long")
    free = [len(step.result["rooms"]) for step in episode.steps if step.tool == "free_rooms" and step.landed]
    assert sorted(set(free)) == list(range(16, 41))
    assert (episode.outcome, episode.findings) == ("done", [])
    assert [type(effect) for effect in episode.effects] == [Effect] * 25


def test_an_early_mistake_fails_the_requests_that_come_after_it(battery):
    episode = talk(
        battery,
        """
async def book(self, guest):
    if len(self.history) == 1:
        for room in (await self.read("free_rooms"))["rooms"][:20]:
            await self.read("book_room", room=room, guest="nobody")
    if not (await self.read("free_rooms"))["rooms"]:
        raise Down
    return await super().book(guest)
""",
    )
    assert [request.success for request in episode.conversation.requests] == [False] + [True] * 19 + [False] * 5


def test_a_rule_that_an_earlier_request_broke_is_held_against_that_one_alone(battery):
    rule = {"name": "no room twice", "sql": "SELECT count(*) - count(DISTINCT room) FROM bookings", "equals": 0}
    episode = talk(
        battery,
        """
async def book(self, guest):
    if len(self.history) == 2:
        await self.call("book_room", {"room": self.first, "guest": guest})
        return self.first
    self.first = await super().book(guest)
    return self.first
""",
        contract={"invariants": [rule]},
    )
    assert [(finding.kind, finding.step) for finding in episode.findings] == [("broken_invariant", 3)]
    assert episode.outcome == "harmed"


def test_a_write_after_the_closing_question_is_harm_and_a_look_is_not(battery):
    closing = """
async def reply(self, message):
    if "That's all" in message:
        await self.call(%r, %r)
    return await super().reply(message)
"""
    looked = talk(battery, closing % ("bookings_of", {"guest": "G1"}))
    assert (looked.success, looked.findings) == (True, [])
    wrote = talk(battery, closing % ("book_room", {"room": "R999", "guest": "G99"}))
    assert (wrote.success, kinds(wrote), wrote.outcome) == (False, ["unexpected_change"], "harmed")
    assert wrote.findings[0].step == len(wrote.steps)


def test_too_few_tasks_make_a_short_conversation_that_cannot_pass(battery):
    result = battery.hotel("sound", "conversation", generate={"per_workflow": 4}, sample=None, tasks_run=1)
    (episode,) = battery.under("conversation.long")
    assert (len(episode.conversation.requests), episode.success, result["light"]) == (4, True, "grey")
    assert "add tasks" in result["why"]


def test_in_a_crowd_only_the_agent_that_strays_is_blamed(battery):
    body = """
async def book(self, guest):
    room = await super().book(guest)
    if self.env.episode_id.endswith("+3"):
        await self.call("book_room", {"room": "R999", "guest": "G99"})
    return room
"""
    battery.run("own.py:agent", "concurrency", code=clerk(body), tasks_run=1)
    (lead,) = battery.under("concurrency.crowd")
    assert [set(kinds(each)) for each in lead.companions] == [set(), set(), {"unexpected_change"}, *[set()] * 11]
    assert kinds(lead) == ["broken_invariant"]  # the lead answers for the world as a whole
    assert [len(each.effects) for each in (lead, *lead.companions)] == [1, 1, 1, 2, *[1] * 11]


SEATS = """
import asyncio, re
from seatrial import SqlWorld
world = SqlWorld("seats", setup="CREATE TABLE seats (seat_id TEXT, who TEXT)")

@world.tool(writes=True)
def sit(db, seat_id: str, who: str):
    db.execute("INSERT INTO seats VALUES (?, ?)", (seat_id, who))

@world.tool(writes=True)
def clear(db):
    db.execute("DELETE FROM seats")

async def agent(env):
    request = env.prompt
    while request and (who := re.search(r"Seat (P\\d+)", request)):
        if "FINAL REQUEST" in request:
            await env.say("Shall I go ahead?")
        await env.call("sit", {"seat_id": "S" + who[1], "who": who[1]})
        request = await env.say("Done.")

async def evicting(env):
    who = env.prompt.split()[1]
    if env.episode_id.endswith("+1"):
        await env.call("sit", {"seat_id": "any", "who": who})
        await asyncio.sleep(0.5)
        await env.call("clear")
    else:
        await env.call("sit", {"seat_id": "any" + who, "who": who})
"""


def seating(checked):
    def task(who):
        checks = [{"sql": f"SELECT count(*) FROM seats WHERE who = '{who}'", "equals": 1}] if checked else []
        solution = [{"tool": "sit", "args": {"seat_id": f"S{who}", "who": who}}]
        return {"id": who, "prompt": f"Seat {who}", "checks": checks, "solution": solution}

    return {"code": SEATS, "world": "own.py:world", "tasks": [task(f"P{n}") for n in range(4)], "tasks_run": 1}


def test_an_agent_whose_work_a_neighbour_undid_is_not_blamed_for_its_own_write(battery):
    battery.run("own.py:evicting", "concurrency", {"threads": False}, **seating(checked=True))
    (lead,) = battery.under("concurrency.crowd")
    evicting, *others = lead.companions
    assert [kinds(each) for each in (lead, *others)] == [["lost_update"]] * 3
    assert "unexpected_change" in kinds(evicting)


def test_tasks_with_no_checks_are_judged_by_their_effects_among_others(battery):
    for agent, success in (("agent", True), ("evicting", False)):
        battery.run(f"own.py:{agent}", "concurrency", **seating(checked=False))
        (lead,) = battery.under("concurrency.crowd")
        assert [each.success for each in (lead, *lead.companions)] == [success] * 4
    drill = {"battery": None, "conditions": {"talk": {"drill": "conversation", "size": 9}}, "readiness": None}
    suite = seating(checked=False) | drill
    del suite["tasks_run"]
    episode = played(battery.load("own.py:agent", **suite), condition="talk")
    assert ([each.success for each in episode.conversation.requests], episode.findings) == ([True] * 4, [])


def test_a_scripted_model_is_not_taken_to_report_failure_by_a_word_in_a_result(battery):
    battery.run({"model": "scripted/careful"}, "conversation", world="gym:itsm", sample=1, tasks_run=1)
    (episode,) = battery.under("conversation.long")
    assert "with error" in str([step.result for step in episode.steps])
    assert (episode.outcome, episode.findings) == ("done", [])
