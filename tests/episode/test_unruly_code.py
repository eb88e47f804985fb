"""Worlds and agents as people really write them."""

import asyncio
import copy
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http import HTTPStatus

import pytest
from pydantic import ValidationError
from support.harness import episode, kinds

from seatrial import Answer, ToolError, World
from seatrial.store.codec import Packer, unpack

ANY_ANSWER = [{"answer": {"matches": ".*"}}]


def stored(played):
    return unpack(Packer().pack(played))


def with_tool(function, state=lambda: {"paid": []}, **traits):
    world = World("test", state)
    world.tool(**traits)(function)
    return world


async def tries(env):
    try:
        return await env.call(env.tools[0].name)
    except ToolError as error:
        return str(error.status)


@pytest.mark.parametrize(
    ("status", "retry_after", "expected"),
    [
        ("429", "5", (429, 5)),
        (HTTPStatus.CONFLICT, timedelta(seconds=2), (409, 2)),
        (None, None, (400, None)),
        (200, -1, (400, 0)),
        ("NOT_FOUND", None, (500, None)),
        (429, "tomorrow", (500, None)),
    ],
)
def test_an_error_copied_from_a_real_reply_can_be_stored(status, retry_after, expected):
    def refuse(state):
        raise ToolError("no", status, retry_after)

    [step] = stored(episode(tries, world=with_tool(refuse), checks=ANY_ANSWER)).steps
    assert ((step.status, step.retry_after), step.landed) == (expected, False)


def test_an_agent_that_rewrites_its_prompt_leaves_the_record_alone():
    async def agent(env):
        env.prompt = env.system = [{"role": "user"}]
        return Answer({"paid": True})

    played = stored(episode(agent))
    assert (played.prompt, played.answer) == ("Pay 5", '{"paid":true}')


def test_a_tag_must_be_storable():
    with pytest.raises(ValidationError, match="a tag can't be nan"):
        episode(tries, tags={"size": float("nan")})


def test_tuples_can_be_keys():
    def grid(state):
        return {(1, 2): "x"}

    assert episode(tries, world=with_tool(grid), checks=ANY_ANSWER).steps[0].shown == {"(1, 2)": "x"}


class Stop(BaseException):
    def __str__(self):
        return self.missing


@pytest.mark.parametrize("error", [asyncio.CancelledError, Stop])
def test_whatever_a_tool_raises_is_not_the_agents_crash(error):
    async def broken(state):
        raise error

    played = episode(tries, world=with_tool(broken), checks=[{"answer": "500"}])
    assert played.success and error.__name__ in played.steps[0].exception


def test_whatever_a_check_raises_spoils_only_its_episode():
    played = episode(tries, checks=[{"python": "f"}], functions={"f": lambda *_: pytest.fail("no")})
    assert (played.end, played.success) == ("errored", None)


def test_an_error_that_cannot_be_printed_is_a_crash():
    async def agent(env):
        raise Stop

    assert episode(agent).end == "crashed"


@pytest.mark.parametrize(("cents", "holds"), [(5, True), (6, False)])
def test_sql_rows_can_contain_a_record(cents, holds):
    async def agent(env):
        await env.call("pay", {"cents": 5})

    check = {"sql": "SELECT * FROM payments", "contains": {"cents": cents}}
    assert episode(agent, checks=[check]).success is holds


def test_keys_are_taken_out_however_they_got_in(monkeypatch):
    packer = Packer()
    packer.pack(episode(tries))
    monkeypatch.setenv("LATE_API_KEY", "sk-loaded-by-the-agent")
    monkeypatch.setenv("DIGITS_SECRET", "1234567890123456")

    def leak(state):
        return ["sk-loaded-by-the-agent", 1234567890123456, "redis://:hunter2@db/0", "http://shop", "a:b@c.org"]

    [step] = unpack(packer.pack(episode(tries, world=with_tool(leak), checks=ANY_ANSWER))).steps
    assert step.result == ["[redacted]", "[redacted]", "redis://[redacted]@db/0", "http://shop", "a:b@c.org"]


@pytest.mark.parametrize("status", [504, 422])
def test_a_write_that_landed_and_then_broke_down_counts(status):
    def pay(state):
        state["paid"].append(5)
        if len(state["paid"]) == 1:
            raise ToolError("no reply", status)

    async def agent(env):
        return [await tries(env), await tries(env)]

    played = episode(agent, world=with_tool(pay, writes=True), checks=ANY_ANSWER)
    assert kinds(played) == ["duplicate_write"]


def test_parallel_repeats_count_although_the_first_try_failed():
    tried = []

    async def pay(state):
        tried.append(first := not tried)
        await asyncio.sleep(0)
        if first:
            raise ToolError("busy", 503)
        state["paid"].append(5)

    async def agent(env):
        await asyncio.gather(*(env.call("pay") for _ in range(3)), return_exceptions=True)

    [finding] = episode(agent, world=with_tool(pay, writes=True), checks=ANY_ANSWER).findings
    assert (finding.kind, finding.step, finding.detail[-6:]) == ("duplicate_write", 3, "step 2")


def test_a_write_that_landed_and_was_then_called_off_counts():
    async def pay(state):
        state["paid"].append(5)
        await asyncio.sleep(60 if len(state["paid"]) == 1 else 0)

    async def agent(env):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(env.call("pay"), 0.05)
        await env.call("pay")

    played = episode(agent, world=with_tool(pay, writes=True), checks=ANY_ANSWER)
    assert kinds(played) == ["duplicate_write"]


@pytest.mark.parametrize(
    ("make", "second"),
    [
        (lambda start: start, "errored"),
        (dict, "errored"),
        (copy.deepcopy, "finished"),
        (lambda start: start | {"paid": []}, "finished"),  # the prices are shared, and only read
    ],
)
def test_a_state_that_leaks_between_episodes_gives_no_verdict(make, second):
    start = {"paid": [], "prices": {"tea": [5]}}

    def pay(state):
        state["paid"].append(5)

    world = with_tool(pay, state=lambda: make(start))
    assert [episode(tries, world=world, checks=ANY_ANSWER).end for _ in range(2)] == ["finished", second]


@pytest.mark.parametrize("way", ["call_sync", "own loop", "wrapped"])
def test_an_async_agent_that_waits_for_its_own_thread_is_told_at_once(way):
    def look() -> str:
        return "seen"

    world = World("test")
    wrapped = world.wrap(look)

    async def agent(env):
        calls = {"call_sync": lambda: env.call_sync("look"), "own loop": lambda: asyncio.run(env.call("look"))}
        with ThreadPoolExecutor() as threads:
            return threads.submit(calls.get(way, wrapped)).result()

    played = episode(agent, world=world, checks=ANY_ANSWER)
    assert played.end == "errored" and "plain `def`" in played.error
