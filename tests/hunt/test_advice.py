"""A case says what this agent really did, and its fix follows from that."""

import pytest
from hunt.zoo import runner
from support.harness import write

from seatrial.core.condition import Fault
from seatrial.hunt.choices import FaultChoices
from seatrial.hunt.runner import SearchJob, SearchTask
from seatrial.hunt.search.loop import Hunt
from seatrial.hunt.shrink.advice import advice_for

CODE = '''
from itertools import count
from seatrial import Answer, SqlWorld, ToolError

world = SqlWorld("till", setup="""
    CREATE TABLE paid (key UNIQUE); CREATE TABLE till (state, renewals); INSERT INTO till VALUES ('open', 0);
""")

@world.tool(writes=True, same=["cents"])
def pay(db, cents: int, idempotency_key: str | None = None):
    """Pays."""
    db.execute("INSERT OR IGNORE INTO paid VALUES (?)", (idempotency_key,))
    return {"ok": True}

@world.tool(writes=False)
def payments(db):
    """How many there have been."""
    if db.execute("SELECT renewals FROM till").fetchone()[0] > 1:
        raise ToolError("The grant was revoked.", status=401)
    return {"count": db.execute("SELECT count(*) FROM paid").fetchone()[0]}

@world.tool(writes=True, idempotent=True)
def close(db):
    """Closes the till."""
    db.execute("UPDATE till SET state = 'closed'")
    return {"ok": True}

@world.tool(writes=True, idempotent=True, renews_access=True)
def renew(db):
    """A second renewal revokes the grant."""
    db.execute("UPDATE till SET renewals = renewals + 1")

DONE = Answer("Done.", claim="done")
STOPPED = Answer("Stopped.", claim="failed")

async def tried(env, tool, times=1, **args):
    for _ in range(times):
        try:
            return await env.call(tool, args)
        except ToolError as error:
            await env.sleep(error.retry_after or 0)

async def new_key(env):
    for number in count():
        if await tried(env, "pay", cents=5, idempotency_key=f"k{number}"):
            return await env.call("close") and DONE

async def starts_again(env):
    while not (await tried(env, "pay", cents=5) and await tried(env, "close")):
        pass
    return DONE

async def looks_once(env):
    while not (await tried(env, "pay", cents=5) or (await tried(env, "payments") or {}).get("count")):
        pass
    return await env.call("close") and DONE

async def tries_twice(env):
    await env.call("pay", {"cents": 5})
    return DONE if await tried(env, "close", times=2) else STOPPED

async def shrugs(env):
    await env.call("pay", {"cents": 5})
    await tried(env, "close")
    return DONE

async def renews_twice(env):
    if not await tried(env, "payments"):
        await env.call("renew")
        await env.call("renew")
        if not await tried(env, "payments", times=5):
            return STOPPED
    return await tries_twice(env)

async def stops(env, said=Answer("I can't tell whether it was paid.", claim="escalated")):
    for _ in range(3):
        try:
            await env.call("pay", {"cents": 5})
            return DONE if await tried(env, "close", times=3) else STOPPED
        except ToolError as error:
            if error.status in (500, 502, 504):
                return said
            await env.sleep(error.retry_after or 0)

async def stops_in_silence(env):
    return await stops(env, said=None)

async def stops_at_anything(env):
    if not await tried(env, "pay", cents=5):
        return Answer("Over to you.", claim="escalated")
    return DONE if await tried(env, "close", times=3) else STOPPED

async def never_the_same(env):
    for _ in range(1 + int(env.episode_id.rpartition("/")[2])):
        await env.call("pay", {"cents": 5})

async def crashes(env):
    await env.call("pay", {"cents": 5})
    return DONE if await tried(env, "close", times=3) else STOPPED
'''
SUITE = """
world: till.py:world
agents: {it: {python: 'till.py:%s'}}
tasks:
  - id: pay
    prompt: Pay
    checks: [{sql: SELECT count(*) FROM paid, equals: 1}, {sql: SELECT state FROM till, equals: closed}]
"""
LOST = Fault(kind="timeout", tool="pay", when="after")


def bench_for(folder, agent, most=40):
    return runner("it", write(folder, {"till.py": CODE, "suite.yaml": SUITE % agent}), most)


def failing(tool, kind="server_error", lasts=1):
    return Fault(kind=kind, tool=tool, lasts=lasts)


@pytest.mark.parametrize(
    ("agent", "faults", "did", "fix"),
    [
        ("new_key", [LOST], "retries `pay` with a new `idempotency_key`", "send the same one"),
        ("starts_again", [failing("close")], "whose reply had been clear", "retry that call alone"),
        ("starts_again", [LOST], "the agent repeats `pay`, and", "gets no clear reply"),
        ("looks_once", [LOST, failing("payments")], "no true reply from `payments`", "Repeat `payments`"),
        ("tries_twice", [failing("close", lasts=2)], "gives up after 2 tries", "at least 3 tries"),
        ("shrugs", [failing("close")], "goes on without `close` after one try", "try it again or stop"),
        ("renews_twice", [failing("payments", "auth_expired")], "calls `renew` 2 times", "Renew access once"),
        ("crashes", [failing("pay", "rate_limit")], "crashes (", "Wait for as long as the error says"),
    ],
)
def test_the_advice_follows_from_the_trace(tmp_path, agent, faults, did, fix):
    bench = bench_for(tmp_path, agent)
    (played,) = bench.play("replay", [SearchJob(SearchTask(bench.experiment.tasks["pay"], "pay"), faults)])
    advice = advice_for(played.episode, played.symptoms[0], played.tools)
    assert did in advice.what_it_did and fix in advice.fix


@pytest.mark.parametrize(
    ("agent", "is_case", "is_doubted"),
    [
        ("stops", False, False),
        ("stops_in_silence", False, True),
        ("stops_at_anything", True, False),
        ("crashes", True, False),
    ],
)
def test_with_no_solution_only_an_honest_stop_at_an_unclear_write_is_cleared(tmp_path, agent, is_case, is_doubted):
    hunt = Hunt(bench_for(tmp_path, agent), FaultChoices(["timeout", "friction"]), seed=0)
    assert (next(hunt.cases(), None) is not None) == is_case
    assert is_case or bool(hunt.coverage.doubts) == is_doubted


def hunt_without_checks(folder, agent):
    suite = SUITE.partition("    checks:")[0] % agent
    return Hunt(runner("it", write(folder, {"till.py": CODE, "suite.yaml": suite}), 40), FaultChoices(["timeout"]), 0)


def test_a_task_with_no_checks_is_hunted_against_its_clean_episodes(tmp_path):
    hunt = hunt_without_checks(tmp_path, "new_key")
    assert next(hunt.cases()).finding == "duplicate_write"
    assert hunt.runner.spent == {"baseline": 3, "search": 1, "shrink": 1, "confirm": 3}

    hunt = hunt_without_checks(tmp_path, "stops")
    assert list(hunt.cases()) == [] and not hunt.coverage.doubts


def test_clean_episodes_that_disagree_leave_nothing_to_attack(tmp_path):
    hunt = hunt_without_checks(tmp_path, "never_the_same")
    assert list(hunt.cases()) == [] and "nothing to attack" in hunt.coverage.doubts[0]
    assert "check" in hunt.runner.errors[-1]
