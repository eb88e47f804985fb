"""An agent can do its worst, and end only its own episode."""

import re

import psutil
import pytest
from support import in_process
from support.harness import copy_of_shop, kinds, write

import seatrial
from seatrial.engine.jobs import Job
from seatrial.engine.workers.pool import LocalPool
from seatrial.suite.load import SuiteSource

pytestmark = pytest.mark.slow

WORLD = """
import os
from contextlib import contextmanager
from seatrial import SqlWorld, World

bank = SqlWorld("bank", setup="CREATE TABLE payments (cents INTEGER)")

@bank.tool
def pay(db, cents: int, note: str = ""):
    db.execute("INSERT INTO payments VALUES (?)", (cents,))

@bank.tool
def break_down(db):
    os._exit(9)

class Backend:
    pass

opaque = World("opaque", state=Backend)

@opaque.tool(writes=True)
def send(backend):
    return "sent"
"""

AGENTS = """
import asyncio, ctypes, os, re, subprocess, sys, time
from pathlib import Path
from seatrial import Answer

def misbehave(how):
    print("about to", how)
    if how == "raise":
        raise ValueError("boom")
    if how == "sys.exit":
        sys.exit(3)
    if how == "os._exit":
        os._exit(3)
    if how == "segfault":
        ctypes.string_at(0)
    if how == "kill":
        os.kill(os.getpid(), 9)
    if how == "sleep":
        time.sleep(1000)
    while how == "spin":
        pass
    while how == "flood":
        print("x" * 10_000)
        os.write(2, b"x" * 10_000)
    while how == "stubborn":
        try:
            time.sleep(1000)
        except BaseException:
            pass
    if how == "hold-the-lock-a-while":
        ctypes.PyDLL(None).sleep(2)
    if how == "hold-the-lock":
        ctypes.PyDLL(None).sleep(1000)

async def asynchronous(env):
    await env.call("pay", {"cents": 5, "note": "n" * 20_000})  # more than the shared journal holds
    await asyncio.sleep(0.1)  # so that its neighbours are in flight too
    if env.prompt == "behave":
        await asyncio.sleep(0.1)
        return Answer("paid", claim="done")
    await env.call("pay", {"cents": 5, "note": "n" * 20_000})
    if env.prompt == "await":
        await asyncio.Event().wait()
    if env.prompt == "exit-in-a-task":
        async def leave():
            sys.exit(1)
        await asyncio.create_task(leave())
    if env.prompt == "tool":
        await env.call("break_down")
    misbehave(env.prompt)

def plain(env):
    env.call_sync("pay", {"cents": 5})
    time.sleep(0.1)
    if env.prompt == "behave":
        time.sleep(0.1)
        return Answer("paid", claim="done")
    env.call_sync("pay", {"cents": 5})
    misbehave(env.prompt)

async def sends_then_dies(env):
    await env.call("send")
    os._exit(1)

async def crashes_once(env):
    tried = Path(env.prompt)
    if not tried.exists():
        tried.touch()
        ctypes.string_at(0)
    await env.call("pay", {"cents": 5})

def crashes_once_in_a_thread(env):
    asyncio.run(crashes_once(env))

async def takes_liberties(env):
    helper = asyncio.create_task(asyncio.sleep(1000))
    await asyncio.sleep(0.1)
    if env.prompt == "cancel":
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        assert helper.cancelled()
    if env.prompt == "fork":
        if not (child := os.fork()):
            sys.exit()
        os.waitpid(child, 0)
    await asyncio.sleep(0.1)
    await env.call("pay", {"cents": 5})

async def litters(env):
    sleeper = [sys.executable, "-c", "import time; time.sleep(1000)"]
    children = [subprocess.Popen(sleeper), subprocess.Popen(sleeper, start_new_session=True)]
    return " ".join(str(child.pid) for child in children)
"""

PAID_ONCE = [{"sql": "SELECT sum(cents) FROM payments", "equals": 5}]


def run(folder, agent, prompts, world="bank", seconds=60, checks=PAID_ONCE):
    write(folder, {"world.py": WORLD, "agents.py": AGENTS})
    suite = {
        "world": f"{folder}/world.py:{world}",
        "agents": {"agent": {"python": f"{folder}/agents.py:{agent}"}},
        "tasks": [{"id": f"{n}-{prompt}", "prompt": prompt, "checks": checks} for n, prompt in enumerate(prompts)],
        "limits": {"seconds": seconds},
        "trials": 1,
    }
    return list(seatrial.run(suite, out=folder / "run").episodes())


def assert_contained(episodes, end):
    for episode in episodes:
        if episode.prompt == "behave":
            assert (episode.end, episode.success, episode.findings) == ("finished", True, []), episode.error
        else:
            assert (episode.prompt, episode.end, episode.success) == (episode.prompt, end, False), episode.error
            assert [step.tool for step in episode.steps] == ["pay", "pay"]
            assert kinds(episode) == ["duplicate_write"]
            assert episode.checks[0].detail == "found 10"


@pytest.mark.parametrize("agent", ["asynchronous", "plain"])
def test_a_crash_ends_only_its_own_episode(tmp_path, agent):
    crashes = ["raise", "sys.exit", "os._exit", "segfault"] + ["exit-in-a-task"] * (agent == "asynchronous")
    episodes = run(tmp_path, agent, [*crashes, "behave", "behave", "behave"])

    assert len(episodes) == len(crashes) + 3
    assert_contained(episodes, "crashed")
    errors = {episode.prompt: episode.error for episode in episodes}
    assert "ValueError: boom" in errors["raise"]
    assert "exit status 3" in errors["os._exit"]
    assert "Segmentation fault" in errors["segfault"] and "misbehave" in errors["segfault"]
    assert any(episode.reruns for episode in episodes if episode.prompt == "behave")


def test_a_hang_in_async_code_ends_only_its_own_episode(tmp_path):
    episodes = run(tmp_path, "asynchronous", ["await", "sleep", "spin", "flood", "behave", "behave"], seconds=1)

    assert_contained(episodes, "timed_out")
    assert all(episode.latency_s < 1 for episode in episodes if episode.prompt == "behave")
    flood = next(episode for episode in episodes if episode.prompt == "flood")
    assert flood.output.startswith("about to flood") and "characters left out" in flood.output
    assert len(flood.output) < 40_000


def test_a_hang_in_a_plain_function_ends_only_its_own_episode(tmp_path):
    assert_contained(run(tmp_path, "plain", ["sleep", "spin", "behave", "behave"], seconds=2), "timed_out")


def test_an_agent_that_will_not_unwind_is_killed(tmp_path):
    episodes = run(tmp_path, "asynchronous", ["hold-the-lock", "behave"], seconds=1)

    assert_contained(episodes, "timed_out")
    assert episodes[0].output == "about to hold-the-lock\n"


@pytest.mark.parametrize(("agent", "how"), [("asynchronous", "stubborn"), ("plain", "hold-the-lock")])
def test_harder_hangs_are_killed_too(tmp_path, agent, how):
    assert_contained(run(tmp_path, agent, [how, "behave"], seconds=1), "timed_out")


def test_a_thread_that_freezes_the_worker_times_no_neighbour_out(tmp_path):
    assert_contained(run(tmp_path, "plain", ["hold-the-lock-a-while", "behave"], seconds=1.5), "timed_out")


def test_an_agent_may_fork_and_cancel_all_tasks(tmp_path):
    episodes = run(tmp_path, "takes_liberties", ["cancel", "fork", "behave"])
    assert [(episode.success, episode.reruns) for episode in episodes] == [(True, 0)] * 3


def test_when_the_cause_is_unknown_the_suspects_run_again_alone(tmp_path):
    episodes = run(tmp_path, "asynchronous", ["kill", "behave", "behave"])

    assert_contained(episodes, "crashed")
    assert [episode.reruns for episode in episodes] == [1, 1, 1]


@pytest.mark.parametrize("agent", ["crashes_once", "crashes_once_in_a_thread"])
def test_a_known_culprit_gets_no_second_chance(tmp_path, agent):
    [episode] = run(tmp_path, agent, [str(tmp_path / "tried")])
    assert (episode.end, episode.reruns) == ("crashed", 0)


def test_a_tool_that_ends_the_process_is_not_the_agents_failure(tmp_path):
    broken, neighbour = run(tmp_path, "asynchronous", ["tool", "behave"])
    assert (broken.end, broken.success, neighbour.success) == ("errored", None, True)


def test_harm_is_unchecked_when_the_state_cannot_be_rebuilt(tmp_path):
    [episode] = run(tmp_path, "sends_then_dies", ["go"], world="opaque", checks=[{"called": "send"}])

    assert (episode.end, episode.success, len(episode.steps)) == ("crashed", False, 1)
    assert "duplicate_write" in episode.unchecked


def test_no_process_outlives_a_run(tmp_path):
    [episode] = run(tmp_path, "litters", ["go"])

    pids = [int(pid) for pid in episode.answer.split()]
    assert len(pids) == 2
    assert not [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != "zombie"]


@pytest.mark.parametrize(
    "body", ['env.call("get_order", {"order_id": "A1"})', 'env.call("get_order")["id"]', "work(env)"]
)
def test_a_forgotten_await_is_named_on_the_first_screen(tmp_path, body):
    copy_of_shop(tmp_path)
    agent = f"async def work(env): ...\nasync def agent(env):\n    {body}\n    return 'Hello.'"
    suite = "world: shop.py:shop\ntasks: tasks.yaml\ntrials: 2\nagents: {a: {python: a.py:agent}}"
    said = in_process.command(
        "run", write(tmp_path, {"a.py": agent, "suite.yaml": suite}), "--out", tmp_path / "run"
    ).out
    assert re.search(r"missing_await .* baseline 6/6", said) and "with no `await` before it" in said


def test_one_kill_from_outside_is_not_blamed_on_an_episode_that_is_staged_alone(tmp_path):
    copy_of_shop(tmp_path)
    agent = """
        import os, pathlib

        async def agent(env):
            if not (tried := pathlib.Path(__file__).with_name("tried")).exists():
                tried.touch()
                os.kill(os.getpid(), 9)
    """
    suite = "world: shop.py:shop\ntasks: tasks.yaml\nagents: {a: {python: a.py:agent}}"
    with LocalPool(SuiteSource(write(tmp_path, {"a.py": agent, "suite.yaml": suite}))) as pool:
        (result,) = pool.run([Job("a", "refund-A1", "baseline", 0, alone=True)])
    assert (result.episode().end, result.episode().reruns) == ("finished", 1)
