"""`code_executor`, and the gym that needs it."""

import psutil
import pytest
from support.harness import copy_of_shop, episode

from seatrial import InputError, ToolError, run
from seatrial.engine.proof import prove_all
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.worlds import sandbox


def outcomes(*codes, **inputs):
    async def agent(env):
        for code in codes:
            try:
                await env.call("code_executor", {"code": code, "inputs": inputs})
            except ToolError as error:
                assert error.status == 422
        await env.call("pay", {"cents": 5})

    played = episode(agent, code_executor=True)
    assert played.success
    return [step.shown for step in played.steps[:-1]]


def test_code_gives_its_value_and_output_and_keeps_nothing():
    first, second = outcomes("print('hi')\ny = sum(xs)\n{'y': y, (1, 2): {3}}", "y", xs=[1, 2])
    assert first == {"result": {"y": 3, "[1,2]": [3]}, "output": "hi\n"}
    assert second["error"].startswith("NameError")


def test_code_repeats_exactly():
    code = "import random, datetime\n[random.random(), datetime.datetime.now()]"
    first, second = outcomes(code, code)
    assert first == second
    assert first["result"][1].startswith("2026-01-01")


def test_code_reaches_no_file_socket_variable_or_host_module(tmp_path):
    (file := tmp_path / "note").write_text("ours")
    codes = (
        "open(path).read()",
        "open(path, 'w').write('x')",
        "import socket",
        "import seatrial",
        "import os\nos.environ",
    )
    assert all("error" in shown for shown in outcomes(*codes, path=str(file)))
    assert file.read_text() == "ours"


def test_runaway_code_is_a_tool_error_and_leaves_no_process(monkeypatch):
    monkeypatch.setattr(sandbox, "SECONDS", 0.3)
    runaways = {
        "while True: print('x' * 1000)": "TimeoutError",
        "x = 7 ** (3 * 10**7)": "TimeoutError",  # one operation, which only killing the process can stop
        "[0] * 10**9": "MemoryError",
        "def f(): return f()\nf()": "RecursionError",
        "a = [0]\nfor _ in range(40): a = [a, a]\na": "The result is longer",
        "1 +": "SyntaxError",
    }
    for shown, start in zip(outcomes(*runaways), runaways.values(), strict=True):
        assert shown["error"].startswith(start)
    assert not [child for child in psutil.Process().children() if "monty" in child.name()]


def test_a_suite_offers_it_on_any_world_and_says_when_the_extra_is_missing(tmp_path, monkeypatch):
    suite = copy_of_shop(tmp_path)
    (tmp_path / "a.py").write_text("def agent(env): return env.call_sync('code_executor', {'code': '6 * 7'})['result']")
    suite.write_text("world: shop.py:shop\ntasks: tasks.yaml\ncode_executor: true\nagents: {a: {python: a.py:agent}}")
    assert {each.answer for each in run(suite, out=tmp_path / "run", trials=1).episodes()} == {"42"}
    monkeypatch.setattr(sandbox, "is_installed", lambda: False)
    with pytest.raises(InputError, match=r"suite.yaml:3: .*seatrial\[sandbox\]"):
        run(suite, out=tmp_path / "other")


def test_the_ledger_gyms_tasks_are_proven(tmp_path):
    suite = tmp_path / "suite.yaml"
    suite.write_text("world: gym:ledger\ngenerate: {per_workflow: 3}\nagents: {a: {model: scripted/naive}}")
    proofs = prove_all(load_suite(SuiteSource(suite)).experiment)
    assert [(proof.problems, proof.writes_left_out) for proof in proofs] == [([], 1)] * 9
