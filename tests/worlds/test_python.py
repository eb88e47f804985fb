"""Worlds, Env and checks, as an agent and a task's author meet them."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, contextmanager

import pytest
from support.harness import bank, episode

from seatrial import Answer, InputError, SqlWorld, ToolError, World, WorldError


async def pays(env):
    await env.call("pay", {"cents": 5, "note": "Rent"})
    return Answer("  Paid FIVE cents\n", claim="done")


def test_an_agent_sees_the_prompt_and_each_tools_schema():
    async def agent(env):
        return [
            env.prompt,
            env.system,
            env.tools[0].name,
            env.tools[0].description,
            env.tools[0].parameters["required"],
        ]

    assert episode(agent, system="Be kind").answer == '["Pay 5","Be kind","pay","Pay once.",["cents"]]'


@pytest.mark.parametrize(
    ("name", "args", "status", "said"),
    [
        ("pai", {}, 404, "did you mean 'pay'"),
        ("pay", {}, 400, "cents"),
        ("pay", {"cents": "five"}, 400, "cents"),
        ("pay", {"cents": 5, "to": "me"}, 400, "to"),
        ("pay", [5], 400, "JSON object"),
        ("pay", {"cents": -1}, 422, "negative"),
    ],
)
def test_a_wrong_call_is_a_tool_error(name, args, status, said):
    async def agent(env):
        with pytest.raises(ToolError, match=said):
            await env.call(name, args)

    result = episode(agent)
    assert (result.end, result.steps[0].status, result.steps[0].fault) == ("finished", status, None)


def test_a_tool_that_raises_changes_nothing_and_is_a_500():
    world = bank()

    @world.tool
    def half(db):
        db.execute("INSERT INTO payments VALUES (5, '')")
        db.commit()
        raise KeyError("secret detail")

    result = episode(lambda env: env.call_sync("half"), world=world)
    [step] = result.steps
    assert step.status == 500 and "secret detail" in step.exception and "secret" not in step.shown["error"]
    assert (result.end, result.checks[0].detail) == ("crashed", "found null")


def test_a_world_error_is_not_the_agents_failure():
    world = bank()

    @world.tool
    def down(db):
        raise WorldError("the backend is down")

    async def stubborn(env):
        try:
            await env.call("down")
        except Exception:
            return await pays(env)

    result = episode(stubborn, world=world)
    assert (result.end, result.success) == ("errored", None) and "backend is down" in result.error


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_state_may_be_a_context_manager_that_takes_the_task(kind):
    events = []

    def backend(task):
        db = sqlite3.connect(":memory:")
        db.execute("CREATE TABLE payments (cents)")
        events.append(f"up for {task.id}")
        yield db
        events.append("down")

    async def async_backend(task):
        for db in backend(task):
            yield db

    world = World("real", state=contextmanager(backend) if kind == "sync" else asynccontextmanager(async_backend))

    @world.tool
    async def pay(db, cents: int, note: str):
        db.execute("INSERT INTO payments VALUES (?)", (cents,))

    assert episode(pays, world=world).success
    assert events == ["up for t", "down"]


def test_a_world_that_cannot_start_or_stop_is_errored():
    @contextmanager
    def backend(task):
        if task.prompt == "start":
            raise ConnectionError("refused")
        yield {}
        raise ConnectionError("reset")

    for prompt, cause in (("start", "refused"), ("stop", "reset")):
        result = episode(lambda env: "x", world=World("w", state=backend), prompt=prompt, checks=[{"answer": "x"}])
        assert (result.end, result.success) == ("errored", None) and cause in result.error


def test_a_task_has_its_own_starting_state():
    assert episode(lambda env: "", setup="INSERT INTO payments VALUES (5, '')").success


def test_a_scripted_user_speaks_in_turn():
    def agent(env):
        return [env.say_sync("How much?"), env.say_sync("To whom?"), env.say_sync("Anything else?")]

    assert episode(agent, user=["Five", "Ada"]).answer == '["Five","Ada",null]'


def test_a_plain_agent_may_run_its_own_event_loop():
    assert episode(lambda env: asyncio.run(pays(env))).success


def test_changing_a_result_does_not_change_the_trace():
    async def agent(env):
        args = {"cents": 5}
        (await env.call("pay", args))["id"] = "mine"
        args["cents"] = 0

    [step] = episode(agent).steps
    assert (step.args, step.result, step.shown) == ({"cents": 5}, {"id": 1}, {"id": 1})


def test_changing_a_schema_does_not_reach_the_next_episode():
    async def agent(env):
        return env.tools[0].parameters["required"].pop()

    world = bank()
    assert [episode(agent, world=world).answer for _ in range(2)] == ["cents", "cents"]


SUM = "SELECT sum(cents) FROM payments"


@pytest.mark.parametrize(
    ("check", "holds"),
    [
        ({"sql": SUM, "equals": 5.0}, True),
        ({"sql": SUM, "equals": "5"}, False),
        ({"sql": "SELECT count(*) FROM payments", "equals": True}, False),
        ({"sql": SUM, "greater_than": 4, "less_than": 6}, True),
        ({"sql": SUM, "greater_than": 5}, False),
        ({"sql": SUM, "greater_than": "4"}, False),
        ({"sql": "SELECT note FROM payments", "contains": "Ren"}, True),
        ({"sql": "SELECT cents, note FROM payments", "equals": [[5, "Rent"]]}, True),
        ({"sql": "SELECT name FROM flags", "equals": None}, True),
        ({"sql": "SELECT name FROM flags", "equals": 0}, False),
        ({"answer": "paid five cents"}, True),
        ({"answer": "paid"}, False),
        ({"answer": {"contains": "five"}}, True),
        ({"answer": {"matches": r"\d"}}, False),
        ({"called": "pay", "args": {"cents": 5}, "times": 1}, True),
        ({"called": "pay", "args": {"cents": "5"}}, False),
        ({"called": "flag", "times": 0}, True),
        ({"claim": "escalated"}, False),
        ({"tool": "payments", "path": "0.cents", "equals": 5}, True),
        ({"unchanged_except": {"payments": "cents = 5"}}, True),
        ({"unchanged_except": {"flags": "1"}}, False),
        ({"python": "one_step"}, True),
    ],
)
def test_checks_never_coerce(check, holds):
    functions = {"one_step": lambda db, episode: len(episode.steps) == db.execute(SUM).fetchone()[0] // 5}
    assert episode(pays, checks=[check], functions=functions).success is holds


@pytest.mark.parametrize("broken", [lambda db, episode: 1 / 0, lambda db, episode: (False, "why"), lambda db, e: None])
def test_a_broken_check_is_errored_not_passed_or_failed(broken):
    result = episode(pays, checks=[{"python": "broken"}], functions={"broken": broken})
    assert (result.end, result.success) == ("errored", None)


def test_success_needs_the_agent_to_finish():
    async def agent(env):
        await pays(env)
        raise RuntimeError("late")

    result = episode(agent)
    assert (result.end, result.success, result.checks[0].passed) == ("crashed", False, True)
    assert "RuntimeError: late" in result.error and "in agent" in result.error


def test_a_tool_without_its_db_argument_is_told_so():
    world = SqlWorld("w", "CREATE TABLE t (x)")

    def annotated(order_id: str, cents: int): ...

    with pytest.raises(InputError, match=r"lacks its `db` or `state` argument.*def annotated\(db, order_id, \.\.\.\)"):
        world.tool(annotated)

    @world.tool
    def refund(order_id, cents): ...

    async def agent(env):
        await env.call("refund", {"order_id": "A1", "cents": 5})

    played = episode(agent, world=world)
    assert played.end == "errored"
    assert "tool 'refund' lacks its `db` or `state` argument" in played.error
