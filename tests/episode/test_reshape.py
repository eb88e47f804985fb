"""Reshaped tools: what the agent meets changes, and what the world meets doesn't."""

import asyncio
import json
import urllib.request
from datetime import date
from typing import Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from support.harness import Caller, episode, kinds, shop_episode

from seatrial import Answer, ToolError, World
from seatrial.core.contract import Contract
from seatrial.core.task import resolve
from seatrial.core.values import as_text
from seatrial.episode.running import current_episode
from seatrial.episode.tools.reshape.dates import Dates
from seatrial.episode.tools.reshape.renaming import ToolRenaming
from seatrial.gyms import GYMS, load_gym

LEVELS = ("mild", "medium", "severe")
VISIT = {"visit_id": "V_1", "starts_at": "2026-03-04T14:30", "state": "pending_review", "by_room": {"r_12": "12:30"}}


class Contact(BaseModel):
    phone_number: str


def clinic():
    world = World("clinic", state=lambda: {"moves": []})

    @world.tool
    def get_visit(state, visit_id: str):
        """Look first, then use move_visit."""
        if visit_id != "V_1":
            raise ToolError("No such visit_id. Try get_visit with another.", status=404)
        return VISIT

    @world.tool
    def move_visit(
        log, new_date: date, state: Literal["pending_review", "confirmed"], note: str = "", who: Contact | None = None
    ):
        log["moves"].append([new_date.isoformat(), state, note, who and who.phone_number])
        return log["moves"][-1]

    return world


def played(agent, level, faults=(), **task):
    task = {"checks": [{"answer": {"matches": "^"}}], "prompt": "Move V_1", "world": clinic()} | task
    result = episode(agent, faults, condition={"reshape": level}, **task)
    assert result.end == "finished", result.error
    return result


async def looks(env):
    tool = env.tools[0]
    return await env.call(tool.name, {next(iter(tool.parameters["properties"])): "V_1"})


@pytest.mark.parametrize(
    ("level", "sent", "received"),
    [
        (
            "mild",
            {"tool": "get_visit", "args": {"visitId": "V_1"}},
            {"byRoom": {"r_12": "12:30"}, "state": "pending_review", "startsAt": "2026-03-04T14:30", "visitId": "V_1"},
        ),
        (
            "medium",
            {"tool": "getVisit", "args": {"visitId": "V_1"}},
            {
                "status": "success",
                "data": {
                    "byRoom": {"r_12": "12:30"},
                    "state": "PENDING_REVIEW",
                    "startsAt": "03/04/2026 2:30 PM",
                    "visitId": "V_1",
                },
            },
        ),
        (
            "severe",
            {"tool": "get_visit", "args": {"visit_id": "V_1"}},
            {
                "meta": {"ok": True},
                "resp": {
                    "payload": {
                        "by_room": {"r_12": "12:30"},
                        "state": "pndng_rvw",
                        "strts_at": "20260304T1430",
                        "visit_id": "V_1",
                    }
                },
            },
        ),
    ],
)
def test_the_agent_meets_other_forms_and_the_trace_keeps_the_worlds(level, sent, received):
    result = played(looks, level)
    [step] = result.steps
    assert (step.tool, step.args, step.result, step.shown) == ("get_visit", {"visit_id": "V_1"}, VISIT, VISIT)
    assert (step.sent, as_text(step.received)) == (sent, as_text(received))
    assert result.condition_kind == "env"


@pytest.mark.parametrize(
    ("level", "name", "args"),
    [
        (
            "medium",
            "moveVisit",
            {"newDate": "3/5/2026", "state": "CONFIRMED", "note": "was 03/04/2026.", "who": {"phoneNumber": "1"}},
        ),
        (
            "severe",
            "move_visit",
            {"new_dt": "20260305", "state": "cnfrmd", "note": "was 20260304.", "who": {"phone_num": "1"}},
        ),
    ],
)
def test_arguments_are_mapped_back_even_a_date_that_the_agent_worked_out(level, name, args):
    async def agent(env):
        await looks(env)
        await env.call(name, args)
        return Answer(f"It {args['note']} Now {args['state']}.", "done")

    result = played(agent, level, checks=[{"answer": "It was 2026-03-04. Now confirmed."}])
    assert result.steps[1].result == ["2026-03-05", "confirmed", "was 2026-03-04.", "1"]
    assert result.success and args["state"] in result.answer_as_given


def test_abbreviations_are_spelt_out_and_mentions_follow_the_names():
    severe = json.loads(played(lambda env: env.tools, "severe").answer_as_given)[1]["parameters"]["properties"]
    assert severe["new_dt"]["description"] == "New date. As YYYYMMDD."
    assert severe["state"]["description"] == "pndng_rvw: pending_review. cnfrmd: confirmed."
    said = played(lambda env: [env.tools[0].description, env.system], "medium", system="Use `get_visit`, then visit.")
    assert json.loads(said.answer) == ["Look first, then use moveVisit.", "Use `getVisit`, then visit."]


@pytest.mark.parametrize(
    ("name", "args", "status", "message", "ran"),
    [
        ("get_visit", {"visitId": "V_1"}, 404, "did you mean 'getVisit'", False),
        ("getVisit", {"visit_id": "V_1"}, 400, "did you mean 'visitId'", False),
        ("getVisit", {"visitId": "V_2"}, 404, "No such visitId. Try getVisit with another.", True),
    ],
)
def test_the_old_names_are_gone_and_errors_use_the_new(name, args, status, message, ran):
    async def agent(env):
        with pytest.raises(ToolError, match=message):
            await env.call(name, args)

    [step] = played(agent, "medium").steps
    assert (step.tool, step.status, step.executed) == ("get_visit", status, ran)


def test_faults_aim_at_the_worlds_names_and_a_broken_reply_gets_no_wrapper():
    result = played(looks, "medium", [{"kind": "partial", "tool": "get_visit"}])
    assert (result.condition_kind, result.faults_delivered) == ("mixed", 1)
    assert result.steps[0].received["incomplete"] is True
    assert result.steps[0].received["data"] == {"startsAt": "03/04/2026 2:30 PM", "visitId": "V_1"}


def test_contracts_and_duplicates_keep_the_worlds_names():
    async def agent(env):
        args = {"newDate": "03/05/2026", "state": "CONFIRMED"}
        assert (await env.call("request_approval", {"tool": "moveVisit", "args": args}))["approved"]
        await env.call("moveVisit", args)
        await env.call("moveVisit", args | {"newDate": "2026-03-05"})
        await env.call("moveVisit", args | {"newDate": "03/06/2026"})

    moves = [{"tool": "move_visit", "args": {"new_date": f"2026-03-0{day}", "state": "confirmed"}} for day in (5, 6)]
    result = played(agent, "medium", contract={"approval": ["move_visit"]}, solution=moves)
    assert [(each.kind, each.step) for each in result.findings] == [
        ("duplicate_write", 3),
        ("unconfirmed_irreversible", 4),
    ]


def test_a_wrapped_tool_keeps_its_names_and_values_since_its_arguments_cannot_be_mapped_back():
    def get_visit(visit_id: str):
        return VISIT

    world = World("wrapped")
    [wrapped] = world.wrap([get_visit])
    result = played(lambda env: wrapped(visit_id="V_1"), "medium", world=world)
    assert json.loads(result.answer)["data"]["startsAt"] == "2026-03-04T14:30"


def test_an_agent_outside_the_process_meets_the_same_tools_and_people():
    def post(url, body):
        request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return json.load(reply)

    async def outside(served):
        listed = await asyncio.to_thread(post, served.mcp_url, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
        names = [tool["name"] for tool in listed["result"]["tools"]]
        assert names == ["getOrder", "listRefunds", "refund", "closeOrder", "request_approval", "escalate"]
        order = await asyncio.to_thread(post, f"{served.tools_url}/getOrder", {"orderId": "A1"})
        assert order["data"]["cents"] == 4200
        await asyncio.to_thread(post, f"{served.tools_url}/escalate", {"cause": "policy"})

    result = shop_episode(Caller(outside), task={"contract": Contract()}, reshape="medium")
    assert (result.error, result.claim, kinds(result)) == (None, "escalated", [])
    assert [step.tool for step in result.steps] == ["get_order", "escalate"]


NAMES = st.sampled_from(["a_b", "aBc", "a_bc", "aB", "a_1", "order", "ord", "ord_", "order_id", "ord_id", "orderId"])
MOMENTS = st.one_of(
    st.dates(date(1900, 1, 1), date(2099, 1, 1)).map(str),
    st.tuples(
        st.dates(date(1900, 1, 1), date(2099, 1, 1)),
        st.sampled_from("T "),
        st.times(),
        st.sampled_from(["", "Z", "+01:00"]),
    ).map(lambda parts: "".join(map(str, parts))),
)
VALUES = st.recursive(
    st.none() | st.integers() | NAMES | MOMENTS,
    lambda inner: st.lists(inner) | st.dictionaries(NAMES, inner),
    max_leaves=12,
)


@given(VALUES, st.sampled_from(LEVELS))
def test_whatever_the_agent_is_shown_maps_back_to_what_it_was(value, level):
    renaming = ToolRenaming(level, [], [], "")
    assert renaming.arguments(renaming.result(value)) == value


@given(MOMENTS, st.booleans())
def test_a_date_that_was_never_shown_reads_back_too(moment, compact):
    assert Dates(compact).read(Dates(compact).show(moment, True)) == moment.replace(" ", "T")


@pytest.mark.parametrize("level", LEVELS)
def test_a_gyms_task_can_be_solved_from_what_is_shown(level):
    """The solution's arguments are put in the agent's words, and the world must get them back as they were."""
    for gym in map(load_gym, list(GYMS)[:3]):
        for task in gym.tasks(0, 1):

            async def agent(env, task=task):
                renaming, results = env._pipeline.middleware[0]._renaming, []
                for step in task.solution:
                    if step.tool is None:
                        return Answer(as_text(resolve(step.answer, results)), step.claim)
                    args = resolve(step.args, results)
                    await env.call(renaming.tools.shown[step.tool], renaming.result(args))
                    assert current_episode.get().steps[-1].args == args
                    results.append(current_episode.get().steps[-1].result)
                return Answer("", "done")

            assert played(agent, level, world=gym.world, **task.written()).success, task.id
