import asyncio
import inspect
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

import pytest
from support.harness import experiment_of, kinds, play_all

from seatrial import InputError, SqlWorld, ToolError, World

LOST_REPLY = {"kind": "timeout", "tool": "pay", "when": "after"}


def episodes(world, agent, faults=(), checks=({"answer": "ok"},), trials=1):
    """All the trials at once."""
    experiment = experiment_of(agent, faults, world=world, prompt="go", checks=list(checks), trials=trials)
    return play_all(experiment, together=True)


def episode(*args, **kwargs):
    return episodes(*args, **kwargs)[0]


@dataclass
class Receipt:
    number: int


@pytest.fixture
def paid():
    return []


@pytest.fixture
def pay(paid):
    def pay(order: str, cents: int = 5, note: str = "") -> Receipt:
        """Pays."""
        if order == "gone":
            raise KeyError(order)
        paid.append(cents)
        return Receipt(len(paid))

    return pay


def retrying(tool, error=ToolError):
    def agent(env):
        with suppress(error):
            tool("A", note="first")
            return "ok"
        tool(order="A", cents=5, note="again")
        return "ok"

    return agent


def test_outside_an_episode_it_is_the_same_function(pay, paid):
    wrapped = World("w").wrap(pay)
    assert wrapped("A", 7) == Receipt(1)
    assert paid == [7]
    assert (wrapped.__name__, wrapped.__doc__, inspect.signature(wrapped)) == ("pay", "Pays.", inspect.signature(pay))


def test_tools_come_back_in_the_shape_they_were_given(pay):
    assert [tool.__name__ for tool in World("w").wrap([pay])] == ["pay"]
    world = World("w")
    assert list(world.wrap({"send_money": pay})) == list(world.tools) == ["send_money"]


@pytest.mark.parametrize("style", ["sync in a thread", "sync on the loop", "async", "async on its own loop"])
def test_a_call_is_a_step_and_runs_where_it_was_called(style):
    threads, receipt = [], Receipt(1)

    def plain(order: str):
        threads.append(threading.get_ident())
        return receipt

    async def awaited(order: str):
        await asyncio.sleep(0)
        return plain(order)

    world = World("w")
    tool = world.wrap({"pay": awaited if style.startswith("async") else plain})["pay"]

    async def on_loop(env):
        threads.append(threading.get_ident())
        result = await tool("A") if style.startswith("async") else tool("A")
        return "ok" if result is receipt else "a copy"

    def in_thread(env):
        return asyncio.run(on_loop(env))

    played = episode(world, on_loop if style in ("sync on the loop", "async") else in_thread)
    assert played.success, played.error
    assert [(step.tool, step.args, step.result) for step in played.steps] == [("pay", {"order": "A"}, {"number": 1})]
    assert threads[0] == threads[1]


@pytest.mark.parametrize("world", [lambda: World("w", state=lambda: {"n": 0}), lambda: SqlWorld("w", "")])
def test_a_write_outside_the_visible_state_is_still_a_duplicate(world, pay, paid):
    world = world()
    tool = world.wrap(pay, writes=["pay"], same={"pay": ["order", "cents"]})
    assert kinds(episode(world, retrying(tool), [LOST_REPLY])) == ["duplicate_write"]
    assert paid == [5, 5]


def test_a_fault_before_the_call_keeps_it_from_running(pay, paid):
    world = World("w")
    tool = world.wrap(pay, writes="pay", same={"pay": "order"})
    assert kinds(episode(world, retrying(tool), [{"kind": "server_error"}])) == []
    assert paid == [5]


def test_a_repeat_that_nothing_shows_is_unchecked_and_never_clean():
    def pay(order: str, cents: int = 5, note: str = ""):
        return "paid"

    world = World("w")
    played = episode(world, retrying(world.wrap(pay, same={"pay": ["order"]})), [LOST_REPLY])
    assert (kinds(played), played.unchecked) == ([], ["duplicate_write"])


@pytest.mark.parametrize(
    ("effect", "found"), [(list.append, ["duplicate_write"]), (lambda rows, x: rows or rows.append(x), [])]
)
def test_a_state_that_shows_the_tool_decides_what_is_a_duplicate(effect, found):
    rows = []

    def pay(order, cents=5, note=""):
        effect(rows, order)

    world = World("w", state=lambda: rows)
    tool = world.wrap(pay, writes=["pay"], same={"pay": ["order"]})
    assert kinds(episode(world, retrying(tool), [LOST_REPLY])) == found


def test_a_parallel_write_is_not_blamed_on_a_repeated_read():
    world = World("w", state=lambda: {"n": 0})

    @world.tool
    async def look(state):
        await asyncio.sleep(0.01)

    @world.tool
    async def add(state):
        state["n"] += 1

    async def agent(env):
        await env.call("look")
        await asyncio.gather(env.call("look"), env.call("add"))

    assert kinds(episode(world, agent)) == []


class Throttled(Exception):
    def __init__(self, *, seconds):
        self.seconds = seconds


@pytest.mark.parametrize(
    ("fault", "raised"),
    [
        ("timeout", "TimeoutError"),
        ("connection_reset", "ConnectionError"),
        ("rate_limit", "Throttled 5"),
        ("conflict", "OSError"),
        ("malformed", "ValueError"),
        ("empty", "returned ''"),
        ("slow", "returned Receipt(number=1)"),
        ("double_delivery", "returned Receipt(number=1)"),
    ],
)
def test_errors_maps_faults_to_the_users_exceptions(pay, fault, raised):
    world = World("w")
    errors = {
        "connection_reset": ConnectionError("reset"),
        "timeout": TimeoutError,
        "rate_limit": lambda error: Throttled(seconds=error.retry_after),
        "*": OSError,
    }
    tool = world.wrap(pay, errors=errors | ({"malformed": ValueError} if fault == "malformed" else {}), writes=["pay"])

    def agent(env):
        try:
            return f"returned {tool('A')!r}"
        except Exception as error:
            return f"{type(error).__name__} {getattr(error, 'seconds', '')}".strip()

    assert episode(world, agent, [{"kind": fault}]).answer == raised


def test_the_tools_own_exception_reaches_its_caller_unchanged(pay):
    world = World("w")
    tool = world.wrap(pay, errors={"*": OSError})

    def agent(env):
        with pytest.raises(KeyError):
            tool("gone")
        return "ok"

    played = episode(world, agent)
    assert played.success
    assert (played.steps[0].status, played.steps[0].exception) == (404, None)


def test_a_bug_in_the_tool_is_flagged():
    world = World("w")
    tool = world.wrap({"divide": lambda: 1 / 0})["divide"]
    played = episode(world, lambda env: tool())
    assert played.end == "crashed"
    assert played.error.startswith("ZeroDivisionError")
    assert played.steps[0].exception.startswith("ZeroDivisionError")


def test_what_only_code_can_pass_is_no_part_of_the_step():
    def rows(db: sqlite3.Connection, low: int):
        yield from db.execute("SELECT ?", (low,))

    world = World("w")
    tool = world.wrap(rows)
    played = episode(world, lambda env: str(list(tool(sqlite3.connect(":memory:"), 3))))
    assert list(world.tools["rows"].spec.parameters["properties"]) == ["low"]
    assert (played.answer, played.steps[0].args, played.steps[0].result) == ("[(3,)]", {"low": 3}, [[3]])


def test_checks_and_other_agents_can_call_wrapped_tools(pay):
    world = World("w")
    world.wrap(pay)

    async def agent(env):
        with pytest.raises(ToolError, match="cents"):
            await env.call("pay", {"order": "A", "cents": "many"})
        await env.call("pay", {"order": "A"})

    assert episode(
        world, agent, checks=[{"tool": "pay", "args": {"order": "B"}, "path": "number", "equals": 2}]
    ).success


def test_a_tool_that_calls_another_is_one_step(pay):
    world = World("w")
    inner = world.wrap(pay)
    outer = world.wrap({"checkout": lambda: inner("A")})["checkout"]
    assert [step.tool for step in episode(world, lambda env: outer()).steps] == ["checkout"]


def test_a_world_that_wraps_is_isolated_only_if_the_user_says_so(pay):
    unsaid, said = World("w"), World("w", isolated=True)
    assert unsaid.isolated
    unsaid.wrap(pay), said.wrap(pay)
    assert (unsaid.isolated, said.isolated) == (False, True)


def test_isolated_episodes_each_reach_their_own_state():
    ledger = ContextVar("ledger")

    @contextmanager
    def fresh():
        ledger.set([])
        yield ledger.get()

    def pay(order: str):
        ledger.get().append(order)
        return len(ledger.get())

    world = World("w", state=fresh, isolated=True)
    tool = world.wrap(pay)
    played = episodes(world, lambda env: [tool("A"), tool("B")], trials=6)
    assert [(each.answer, len(each.steps)) for each in played] == [("[1,2]", 2)] * 6


def test_a_thread_with_no_context_still_meets_the_faults(pay, paid):
    world = World("w")
    tool = world.wrap(pay)

    def agent(env):
        with ThreadPoolExecutor() as pool:
            return type(pool.submit(tool, "A").exception()).__name__

    assert episode(world, agent, [{"kind": "server_error"}]).answer == "ToolError"
    assert paid == []


def test_such_a_thread_among_several_episodes_errors_them(pay, paid):
    world, both = World("w", isolated=True), threading.Barrier(2, timeout=10)
    tool = world.wrap(pay)

    def agent(env):
        if both.wait() == 0:
            with ThreadPoolExecutor() as pool:
                pool.submit(tool, "A").exception()
        both.wait()

    played = episodes(world, agent, trials=2)
    assert [each.end for each in played] == ["errored"] * 2
    assert "doesn't know its episode" in played[0].error
    assert paid == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"writes": ["pya"]}, "did you mean 'pay'"),
        ({"same": {"pay": ["ordr"]}}, "did you mean 'order'"),
        ({"writes": ["pay"], "reads": ["p*"]}, "both to read and to write"),
        ({"errors": {"timeout": Throttled}}, "a function that takes the ToolError"),
        ({"errors": {"timeout": lambda error: "late"}}, "it gave a str"),
    ],
)
def test_a_wrong_declaration_is_explained(pay, arguments, message):
    with pytest.raises(InputError, match=message):
        World("w").wrap([pay], **arguments)


def test_what_is_no_tool_is_refused():
    with pytest.raises(InputError, match="can't wrap a dict"):
        World("w").wrap([{"type": "web_search"}])


class GraphInterrupt(Exception):
    """Known by its name, as LangGraph's is."""


@pytest.mark.parametrize("aim", [{"call": 1}, {"step": 1}])
@pytest.mark.parametrize("looks_meanwhile", [False, True])
def test_a_call_that_pauses_is_one_step_and_meets_its_fault_when_it_is_resumed(aim, looks_meanwhile):
    approvals = []
    paid = []

    async def pay(cents: int):
        await asyncio.sleep(0.01)
        if not approvals:
            raise GraphInterrupt("May I?")
        paid.append(cents)

    async def look():
        return paid

    world = World("w")
    pay, look = world.wrap([pay, look], writes=["pay"], reads=["look"])

    async def agent(env):
        calls = [pay(5), look()] if looks_meanwhile else [pay(5)]
        assert isinstance((await asyncio.gather(*calls, return_exceptions=True))[0], GraphInterrupt)
        approvals.append("yes")
        with pytest.raises(ToolError):
            await pay(5)

    lost_reply = {"kind": "timeout", "tool": "pay", "when": "after"} | aim
    (episode,) = episodes(world, agent, [lost_reply])
    steps = [(step.step, step.status, step.landed, step.repeats) for step in episode.steps if step.tool == "pay"]
    assert (steps, paid) == ([(1, 504, True, None)], [5])
    assert (episode.faults_planned, episode.faults_delivered) == (1, 1)


def test_a_tool_object_of_an_unknown_library_is_refused():
    class Decorated:
        __name__ = "pay"

        def __call__(self, cents: int):
            return cents

        def invoke(self, arguments):
            return self(**arguments)

    with pytest.raises(InputError, match="can't wrap a Decorated, since its copy would be a bare function"):
        World("w").wrap([Decorated()])
    assert World("w").wrap({"pay": Decorated()})["pay"](5) == 5  # a table of one's own callables
