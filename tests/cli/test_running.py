"""The example shop from the command line: run, read, look closer, judge again."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest
from support.harness import COMMAND, copy_of_shop, essence, write
from support.harness import seatrial as command

import seatrial
from seatrial.api import Run


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    copy_of_shop(folder)
    return folder, command("run", "suite.yaml", "--out", "run", cwd=folder)


def outcomes(report):
    return {(row["agent"], row["condition"]): row["metrics"]["success_rate"] for row in report["results"]}


def test_the_example_separates_its_two_agents(shop):
    folder, result = shop
    report = Run(folder / "run").report()

    assert result.returncode == 0
    assert {key: report["episodes"][key] for key in ("planned", "scored", "errored")} == {
        "planned": 360,
        "scored": 360,
        "errored": 0,
    }
    assert [cell for cell, rate in outcomes(report).items() if rate != 1] == [("hasty", "lost-reply")]
    [harmed] = [row for row in report["results"] if any(row["findings"].values())]
    assert (harmed["metrics"]["success_rate"], harmed["findings"]["duplicate_write"]) == (0, 60)


def test_the_shared_example_runs_unchanged_and_repeats_exactly(shop, shared, tmp_path):
    again = seatrial.run(shared / "example" / "suite.yaml", out=tmp_path / "run")
    assert essence(again.episodes()) == essence(Run(shop[0] / "run").episodes())


def test_the_last_screen_gives_a_command_that_shows_the_harm(shop):
    folder, result = shop
    shown = command(*shlex.split(re.search(r"seatrial (show .*)", result.stdout)[1]), cwd=folder).stdout
    assert re.search(r'200 {"refund_id":1} +\| 504 Gateway Timeout', shown) and "duplicate_write" in shown


def test_the_manifest_says_what_was_run(shop):
    manifest = json.loads((shop[0] / "run" / "manifest.json").read_text())
    assert (manifest["format"], manifest["seed"], manifest["suite"]["limits"]["steps"]) == (1, 7, 100)
    assert all(manifest["hashes"][part] for part in ("tasks", "tools", "prompts", "agents"))
    assert sorted(manifest["hashes"]["code"]) == ["agents.py", "shop.py"] and "pydantic" in manifest["versions"]


@pytest.mark.slow
def test_regrade_applies_todays_checks_without_calling_an_agent(shop, tmp_path):
    suite = copy_of_shop(tmp_path)
    (tmp_path / "agents.py").write_text("def hasty(env): raise SystemExit\ncareful = hasty")
    same = command("regrade", shop[0] / "run", "--suite", suite, "--out", tmp_path / "same")
    assert "changed for 0 of 360" in same.stderr
    assert list(Run(tmp_path / "same").episodes()) == list(Run(shop[0] / "run").episodes())

    tasks = tmp_path / "tasks.yaml"
    tasks.write_text(tasks.read_text().replace("equals: 4200", "equals: 8400"))
    command("regrade", shop[0] / "run", "--suite", suite, "--out", tmp_path / "new")
    rates = outcomes(Run(tmp_path / "new").report())
    assert (rates["hasty", "lost-reply"], rates["careful", "baseline"]) == pytest.approx((1 / 3, 2 / 3))


def test_narrowing_keeps_the_baseline_and_the_same_luck(shop, tmp_path):
    flags = "--task", "refund-A2", "--agent", "hasty", "--condition", "flaky", "--trials", 5
    assert command("run", shop[0] / "suite.yaml", *flags, cwd=tmp_path).returncode == 0

    [folder] = (tmp_path / "runs").iterdir()
    narrow = essence(Run(folder).episodes())
    assert len(narrow) == 10
    assert all(episode in essence(Run(shop[0] / "run").episodes()) for episode in narrow)


def test_debug_runs_one_episode_in_process_where_a_debugger_works(tmp_path):
    copy_of_shop(tmp_path)
    agent = "import time\nasync def agent(env):\n    time.sleep(0.1)\n    breakpoint()\n    return 'went on'"
    suite = "world: shop.py:shop\ntasks: tasks.yaml\nlimits: {seconds: 0.01}\nagents: {a: {python: a.py:agent}}"
    result = command("run", write(tmp_path, {"a.py": agent, "suite.yaml": suite}), "--debug", input="p env.prompt\nc\n")
    assert "(Pdb) 'Refund in full" in result.stdout and "went on" in result.stdout


def test_keys_are_never_stored_and_hostile_text_stays_text(tmp_path):
    key = "sk-test-0123456789abcdef"
    copy_of_shop(tmp_path)
    agent = """
        import os
        async def agent(env):
            print("\\x1b[2J[bold]", os.environ["OPENAI_API_KEY"])
            raise RuntimeError(os.environ["OPENAI_API_KEY"])
    """
    suite = "world: shop.py:shop\ntasks: tasks.yaml\ntrials: 1\nagents: {a: {python: a.py:agent}}"
    environment = os.environ | {"OPENAI_API_KEY": key}
    command("run", write(tmp_path, {"a.py": agent, "suite.yaml": suite}), "--out", tmp_path / "run", env=environment)

    shown = command("show", tmp_path / "run", "a/refund-A1/baseline/0").stdout
    assert r"\x1b[2J[bold] [redacted]" in shown and "RuntimeError: [redacted]" in shown
    assert key not in shown + repr(list(Run(tmp_path / "run").episodes()))


def test_init_writes_a_suite_that_runs_and_overwrites_nothing(tmp_path):
    assert command("init", "mine", cwd=tmp_path).returncode == 0
    rates = outcomes(seatrial.run(tmp_path / "mine" / "suite.yaml", out=tmp_path / "run", trials=2).report())
    assert rates == {("mine", "baseline"): 1, ("mine", "flaky"): 1, ("mine", "lost-reply"): 0}

    again = command("init", "mine", cwd=tmp_path)
    assert again.returncode == 2 and "already exists" in again.stderr


@pytest.mark.slow
def test_a_suites_gate_sets_the_exit_code(tmp_path):
    suite = copy_of_shop(tmp_path)
    suite.write_text(suite.read_text() + "gate:\n" + (tmp_path / "gate.yaml").read_text())
    for agent, code in (("careful", 0), ("hasty", 1)):
        assert command("run", suite, "--agent", agent, "--out", tmp_path / "run").returncode == code
        shutil.rmtree(tmp_path / "run")


@pytest.mark.parametrize(("agent", "code"), [("careful", 0), ("hasty", 1)])
def test_a_closed_pipe_does_not_change_the_verdict(shop, agent, code):
    gate = [*COMMAND, "gate", "run", "--rules", "gate.yaml", "--agent", agent]
    with subprocess.Popen(gate, cwd=shop[0], stdout=subprocess.PIPE) as process:
        process.stdout.close()
    assert process.returncode == code


STARTS_BADLY = """
import asyncio

from seatrial import SqlWorld

world = SqlWorld("shop", setup="CREATE TABLE refunds (cents); CREATE TABLE orders (id); INSERT INTO orders VALUES (1)")

@world.tool
def refund(db, cents: int):
    db.execute("INSERT INTO refunds VALUES (?)", (cents,))

@world.tool
def delete_orders(db):
    db.execute("DELETE FROM orders")

async def agent(env):
    trial = int(env.episode_id[-1])
    await asyncio.sleep(0.02 * (4 - trial))  # so that they end in another order than they are read in
    await env.call("delete_orders") if trial == 0 else await env.call("refund", {"cents": 5})
"""


@pytest.mark.parametrize("way", ["in one go", "regraded at its end", "resumed"])
def test_the_page_that_ends_a_run_is_the_page_of_what_it_stored(tmp_path, way):
    task = {"id": "t", "prompt": "Refund 5", "checks": [{"sql": "SELECT sum(cents) FROM refunds", "equals": 5}]}
    if way != "regraded at its end":  # with no solution, the first trial has nothing to be held against until then
        task["solution"] = [{"tool": "refund", "args": {"cents": 5}}]
    suite = {"world": "app.py:world", "trials": 4, "agents": {"a": {"python": "app.py:agent"}}, "tasks": [task]}
    write(tmp_path, {"app.py": STARTS_BADLY, "suite.yaml": repr(suite)})
    run = ["run", "suite.yaml", "--out", "run"]
    if way == "resumed":
        command(*run, "--trials", 2, cwd=tmp_path)
        run.append("--resume")

    ended = command(*run, cwd=tmp_path)
    command("report", "run", "--output", "again.html", cwd=tmp_path)

    assert re.search(r"a +FAIL +1 +0 +3 +0", ended.stdout), ended.stdout + ended.stderr
    assert (tmp_path / "run" / "report.html").read_text() == (tmp_path / "again.html").read_text().rstrip()
