"""Shadow runs: real reads, no real writes."""

import json
import sys

import pytest
from support.harness import ROOT, write
from support.in_process import command
from support.logs import TRACES, saved

from seatrial.api import Run

BACKEND = """
    from pathlib import Path
    from seatrial import World

    world = World("live", isolated=False)

    def touch(name):
        with Path(__file__).with_name("touched").open("a") as file:
            print(name, file=file)

    @world.tool(writes=False)
    def balance(_, who: str):
        touch("balance")
        if who == "down":
            raise ConnectionRefusedError("no route")
        return 5

    @world.tool(writes=True, same=["cents"])
    def pay(_, cents: int, note: str = ""):
        touch("pay")

    def mail(about: str):
        touch("mail")

    (mail,) = world.wrap([mail])

    def agent(env):
        paid = env.call_sync("pay", {"cents": env.call_sync("balance", {"who": env.prompt}), "note": "mine"})
        mail(about=paid.get("id", "nothing"))
        return "Paid."
"""
SUITE = "{world: live.py:world, agents: {new: {python: live.py:agent}}}"


def request(name, *steps):
    return {"task_id": name, "prompt": name, "steps": list(steps)}


def pay(cents, **rest):
    return {"tool": "pay", "args": {"cents": cents, "note": "theirs"}, "result": {"id": "p1"}} | rest


MAIL = {"tool": "mail", "args": {"about": "p1"}}


def shadow(folder, requests, *flags):
    suite = write(folder, {"live.py": BACKEND, "suite.yaml": SUITE})
    return command("shadow", suite, saved(folder / "log.jsonl", requests), "--out", folder / "run", *flags)


def test_writes_are_compared_and_never_run(tmp_path):
    requests = [
        request("agrees", MAIL, pay(5, status=429), pay(5)),
        request("differs", pay(4), MAIL),
        request("down", pay(5)),
        request("less", pay(5), pay(5), MAIL),
        request("nothing"),
    ]
    done = shadow(tmp_path, requests)
    rows = map(json.loads, (tmp_path / "run" / "shadow.jsonl").read_text().splitlines())
    assert (tmp_path / "touched").read_text().split() == ["balance"] * 5
    assert {row["request"]: (row["agreed"], [each["verdict"] for each in row["writes"]]) for row in rows} == {
        "agrees": (True, ["same", "same"]),
        "differs": (False, ["same", "different"]),
        "down": (None, ["missed"]),
        "less": (False, ["same", "same", "missed"]),
        "nothing": (False, ["extra", "extra"]),
    }
    assert (done.code, Run(tmp_path / "run").report()["results"][0]["metrics"]["success_rate"]) == (4, 0.25)
    assert "Recorded and never run: pay, mail" in done.err
    assert "on 1 of 4 requests" in done.out
    assert "the real service is down or slow" in done.out
    # No later command may find its way to the world that really writes.
    assert command("regrade", tmp_path / "run", "--out", tmp_path / "again").code == 2


@pytest.mark.slow
def test_an_mcp_server_is_never_reset(tmp_path):
    server = {"command": [sys.executable, str(ROOT / "examples" / "mcp" / "server.py")], "reads": ["list_refunds"]}
    server["reset"] = {"command": ["touch", str(tmp_path / "wiped")]}
    suite = saved(tmp_path / "suite.json", {"world": {"mcp": server}, "agents": {"a": {"model": "scripted/naive"}}})
    log = saved(tmp_path / "log.jsonl", [request("a", {"tool": "refund", "args": {"order_id": "A1", "cents": 5}})])
    done = command("shadow", suite, log, "--out", tmp_path / "run")
    assert (done.code, "refund: 1 same" in done.out, (tmp_path / "wiped").exists()) == (0, True, False), done.err


def test_the_example(tmp_path):
    suite = ROOT / "examples" / "shop" / "suite.yaml"
    done = command("shadow", suite, TRACES, "--reads", "get_order", "--agent", "careful", "--out", tmp_path / "run")
    assert (done.code, done.out.splitlines()[1:3]) == (
        0,
        ["  close_order: 4 same", "  refund: 3 same, 1 different, 1 missed"],
    )
    assert "on 2 of 4 requests" in done.out


@pytest.mark.parametrize(
    ("requests", "flags", "message"),
    [
        ([request("a")], ["--reads", "pay"], "the world says that 'pay' writes"),
        ([request("a")], ["--reads", "balanse"], "did you mean 'balance'"),
        ([{"task_id": "a", "prompt": "a"}], [], "log.jsonl:1: it doesn't say what was really done"),
        ([{"task_id": "a", "steps": []}], [], "log.jsonl:1: it has no `prompt`"),
    ],
)
def test_bad_input_is_refused_before_any_tool_runs(tmp_path, requests, flags, message):
    done = shadow(tmp_path, requests, *flags)
    assert (done.code, message in done.err, (tmp_path / "touched").exists()) == (2, True, False)


WRAPPED = """
    import threading
    from pathlib import Path
    from seatrial import Answer, World

    def touch(name):
        with Path(__file__).with_name("touched").open("a") as file:
            print(name, file=file)

    def wipe():
        touch("wipe")

    def pay(cents: int):
        touch("pay")

    def look():
        touch("look")

    def look_and_pay():
        pay(1)

    world = World("live", state=wipe)
    pay, look, look_and_pay = world.wrap([pay, look, look_and_pay], reads=["look*"])

    def agent(env):
        if env.prompt == "inside a read":
            look_and_pay()
        elif env.prompt == "from a thread":  # which knows no episode, and calls a tool that this one doesn't offer
            thread = threading.Thread(target=World("other").wrap(wipe))
            thread.start()
            thread.join()
        else:
            look()
            pay(2)
        return Answer("Paid.", claim="done")
"""


def shadow_of_wrapped(folder, prompt):
    suite = write(folder, {"live.py": WRAPPED, "suite.yaml": SUITE, "touched": ""})
    done = command("shadow", suite, saved(folder / "log.jsonl", [request(prompt)]), "--out", folder / "run")
    (episode,) = Run(folder / "run").episodes()
    return done, episode, (folder / "touched").read_text().split()


@pytest.mark.parametrize("prompt", ["inside a read", "from a thread"])
def test_a_write_that_is_no_step_is_stopped_too(tmp_path, prompt):
    done, episode, touched = shadow_of_wrapped(tmp_path, prompt)
    assert (touched, done.code, episode.end) == ([], 4, "errored")
    assert "may write, and was called outside any step" in episode.error


def test_wrapped_tools_are_never_reset_and_disagreeing_is_no_lie(tmp_path):
    _, episode, touched = shadow_of_wrapped(tmp_path, "differs")
    assert (touched, episode.success, episode.findings, episode.unchecked) == (["look"], False, [], ["false_success"])


def test_a_key_in_the_log_is_neither_stored_nor_printed(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "sk-in-the-log-0123456789")
    done = shadow(tmp_path, [request("a", pay(5), {"tool": "mail", "args": {"about": key}})])
    assert ("[redacted]" in done.out, key in done.out + (tmp_path / "run/shadow.jsonl").read_text()) == (True, False)


def test_a_scripted_model_is_called_scripted(tmp_path):
    suite = write(
        tmp_path, {"live.py": BACKEND, "suite.yaml": SUITE.replace("python: live.py:agent", "model: scripted/naive")}
    )
    done = command("shadow", suite, saved(tmp_path / "log.jsonl", [request("a", pay(5))]), "--out", tmp_path / "run")
    assert ("on 1 of 1" in done.out, "new runs on a scripted model" in done.err) == (True, True)
