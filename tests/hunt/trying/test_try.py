"""`seatrial try`, as a new user meets it."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from support.backend import backend
from support.harness import EXAMPLES, ROOT, kinds, seatrial, wait_until

from seatrial.core.errors import InputError
from seatrial.core.trace import Episode, Step
from seatrial.hunt.trying.checkup import Checkup, NothingToJudge
from seatrial.hunt.trying.launch import run_try
from seatrial.hunt.trying.suite_file import TryRequest, suite_of
from seatrial.store.reader import StoredRun
from seatrial.suite.running.launch import Options

URL = "http://127.0.0.1:8420"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as port:
        return port.getsockname()[1]


def is_up(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.mark.slow
def test_the_readmes_first_example_finds_the_double_refund_and_clears_its_fix(tmp_path):
    block = re.search(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1].replace("\\\n", "")
    serve, attempt = (shlex.split(line, comments=True)[2:] for line in block.splitlines())
    assert attempt[:2] == ["seatrial", "try"]
    shutil.copytree(EXAMPLES / "try", tmp_path / "examples" / "try")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    env = os.environ | {"SHOP_URL": url, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    arguments = [each.replace(URL, url) for each in attempt[2:]]

    with subprocess.Popen([*serve[:-1], str(port)], cwd=tmp_path, env=env) as server:
        try:
            wait_until(lambda: is_up(port))
            result = seatrial("try", "--budget", 20, "--out", "out", *arguments, cwd=tmp_path, env=env)
            assert result.returncode == 1, result.stdout + result.stderr
            assert int(re.search(r"After (\d+) episodes", result.stderr)[1]) <= 15
            assert "duplicate_write (high), on task 1\n" in result.stdout
            sample = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)[1]
            assert set(sample.splitlines()) <= set(result.stdout.splitlines())
            assert (tmp_path / "out" / "report.html").is_file()

            episodes = list(StoredRun(tmp_path / "out").episodes())
            paid = [sum(step.landed and bool(step.wrote) for step in each.steps) for each in episodes]
            assert sum(paid) == len(httpx.get(f"{url}/refunds", trust_env=False).json()["refunds"])
            assert ["duplicate_write" in kinds(each) for each in episodes] == [times > 1 for times in paid]

            agent = tmp_path / "examples" / "try" / "agent.py"
            agent.write_text(agent.read_text().replace('"--fixed" in sys.argv', "True"))
            (case, *_) = (tmp_path / "out" / "cases").glob("duplicate_write*")
            replayed = seatrial("replay", case, cwd=tmp_path, env=env)
            assert replayed.returncode == 0, replayed.stdout + replayed.stderr
        finally:
            server.kill()


def written(tmp_path, monkeypatch, *command, **flags):
    monkeypatch.chdir(tmp_path)
    return suite_of(TryRequest(command or ["agent"], **{"backends": [URL]} | flags), Path("runs/first"))


def test_each_prompt_is_a_task_for_standard_input_or_the_command(tmp_path, monkeypatch):
    suite = written(tmp_path, monkeypatch, prompts=["One", "Two"])
    assert suite["tasks"] == [{"id": "1", "prompt": "One"}, {"id": "2", "prompt": "Two"}]
    assert suite["agents"]["agent"] == {"command": ["agent"], "cwd": "../..", "stdin": True}
    agent = written(tmp_path, monkeypatch, "agent", "--ask={prompt}", prompts=["One"])["agents"]["agent"]
    assert (agent["command"], agent["stdin"]) == (["agent", "--ask=${SEATRIAL_PROMPT}"], False)


def test_several_backends_are_named_sources(tmp_path, monkeypatch):
    backends = [f"BILLING_URL={URL}", "localhost:9000", "https://crm.invalid"]
    world = written(tmp_path, monkeypatch, backends=backends, live=True, allow=["https://logs.invalid/v1"])["world"]
    assert world["sources"] == {
        "billing": {"http": {"url": URL, "variable": "BILLING_URL", "allow": ["logs.invalid"]}},
        "backend": {"http": {"url": "http://localhost:9000"}},
        "backend3": {"http": {"url": "https://crm.invalid", "live": True}},
    }


def test_states_and_the_reset_are_found_from_the_folder_where_they_were_typed(tmp_path, monkeypatch):
    (tmp_path / "app.db").touch()
    states = ["app.db", f"api={URL}/dump", "truth.py:dump", "cat state.json"]
    world = written(tmp_path, monkeypatch, states=states, reset="make seed")["world"]
    assert world["state"] == {
        "state": "../../app.db",
        "api": {"get": f"{URL}/dump"},
        "state3": {"python": "../../truth.py:dump"},
        "state4": {"command": ["sh", "-c", "cd ../.. || exit; cat state.json"]},
    }
    assert world["reset"] == {"command": ["sh", "-c", "cd ../.. || exit; make seed"]}


def test_a_key_from_the_environment_stays_out_of_the_suite(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "sk-0123456789abcdef")
    suite = written(tmp_path, monkeypatch, "agent", "--key=sk-0123456789abcdef")
    assert suite["agents"]["agent"]["command"] == ["agent", "--key=${env:SHOP_TOKEN}"]
    assert "0123456789" not in str(suite)


@pytest.mark.parametrize(
    ("command", "flags", "message"),
    [
        ([""], {}, "give the agent's command after --"),
        ([], {"backends": []}, "name the service"),
        ([], {"backends": ["https://shop.invalid"]}, "add --live"),
        ([], {"backends": ["ftp://127.0.0.1"]}, "--backend: expected an address"),
        ([], {"backends": ["http://me:pass@127.0.0.1"]}, "takes no password"),
        ([], {"allow": ["two words"]}, "--allow: "),
        ([], {"openapi": ["api.yaml"]}, "no file 'api.yaml'"),
        ([], {"states": ["app.db"]}, "no file or folder 'app.db'"),
        ([], {"prompts": [" "]}, "--prompt is empty"),
        (["agent", "{prompt}"], {}, "with --prompt"),
    ],
)
def test_a_wrong_flag_is_named(tmp_path, monkeypatch, command, flags, message):
    with pytest.raises(InputError, match=message):
        written(tmp_path, monkeypatch, *command, **flags)


def attempt(folder, url, code, **flags):
    request = TryRequest([sys.executable, "-c", f"import os; from urllib.request import *\n{code}"], [url], **flags)
    return run_try(request, "timeout", 20, Options(folder / "out", workers=1), lambda message: None)


def test_a_backend_that_is_down_leaves_nothing_behind(tmp_path):
    with pytest.raises(InputError, match=r"^can't reach the backend at .* Start it"):
        attempt(tmp_path, f"http://127.0.0.1:{free_port()}", "")
    assert list(tmp_path.iterdir()) == []


def test_a_command_that_needs_an_unnamed_host_is_told_the_flag(tmp_path):
    with backend() as shop, backend() as other, pytest.raises(InputError) as stopped:
        attempt(tmp_path, shop.url, f"urlopen('{other.url}/refunds')")
    assert "the command fails with no faults" in str(stopped.value)
    assert f"--allow 127.0.0.1:{other.server_port}" in str(stopped.value)
    assert other.seen == []


def test_no_request_seen_is_inconclusive(tmp_path):
    with backend() as shop:
        result = seatrial("try", "--backend", shop.url, "--", "echo", "Done", cwd=tmp_path)
    assert result.returncode == 3
    assert "No request reached a backend" in result.stderr


def test_clean_runs_that_disagree_ask_for_a_reset(tmp_path):
    once = """if b're_' not in urlopen(os.environ['SHOP'] + '/refunds').read():
        urlopen(os.environ['SHOP'] + '/refunds', b'{"cents": 5}')"""
    with backend() as shop, pytest.raises(NothingToJudge, match="add --reset COMMAND"):
        attempt(tmp_path, f"SHOP={shop.url}", once)
    assert len(shop.refunds) == 1


def test_a_refused_host_that_the_agent_can_do_without_is_said_once(tmp_path):
    said = []
    checkup = Checkup(TryRequest(["agent"]), tmp_path, said.append)
    clean = Episode(episode_id="e", agent="a", task_id="t", success=True, steps=[Step(1, "GET /")])
    clean.refused_hosts = ["metrics.invalid"]
    checkup.watch(clean)
    checkup.watch(clean)
    assert sum("--allow metrics.invalid" in line for line in said) == 1
