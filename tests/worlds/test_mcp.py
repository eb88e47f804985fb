"""These run on whichever `mcp` is installed; .ci/slow/ runs them on both 1.x and 2.x."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from support.harness import ROOT, kinds, load, played, wait_until
from worlds import ledger_server
from worlds.loopback import Loopback

from seatrial import InputError, WorldError, run
from seatrial.worlds.reset import ResetHook
from seatrial.worlds.settings import Reset

pytest.importorskip("mcp")

COMMAND = [sys.executable, "-S", ledger_server.__file__]
AGENTS = """
    from seatrial import ToolError

    async def hasty(env):
        try:
            await env.call("pay", {"cents": 5})
        except ToolError:
            await env.call("pay", {"cents": 5, "note": ""})
        return " ".join(tool.name for tool in env.tools)

    async def obedient(env):
        try:
            return await env.call(env.prompt, {"cents": -1} if env.prompt == "pay" else {})
        except ToolError as error:
            return f"{error.status}: {error}"
"""


class Ledger(Loopback):
    def __init__(self):
        self.paid, self.keys, self.resets, self.broken = [99], set(), [], False
        super().__init__()

    def handle(self, method, path, headers, body):
        self.keys.add(headers.get("Authorization"))
        if path == "/reset":
            self.resets.append(body)
            self.paid.clear()
            return 200, {}
        if method != "POST" or path != "/mcp":
            return 405, None
        if self.broken and body["method"] == "tools/call":
            return 500, None
        reply = ledger_server.answer(self.paid, body)
        return (200, reply) if reply else (202, None)


@pytest.fixture
def ledger():
    with Ledger() as server:
        yield server


def suite(folder, mcp, prompt="go", files=None, **task):
    written = {
        "world": {"mcp": mcp},
        "tasks": [{"id": "t", "prompt": prompt, "checks": [{"tool": "total", "equals": 5}]} | task],
        "agents": {name: {"python": f"agent.py:{name}"} for name in ("hasty", "obedient")},
        "conditions": {"lost": {"faults": [{"kind": "timeout", "tool": "pay", "when": "after"}]}},
    }
    return load(folder, json.dumps(written, indent=1), agent_py=AGENTS, **files or {})


def test_a_command_starts_afresh_for_each_episode_of_a_run(tmp_path):
    suite(tmp_path, COMMAND)
    episodes = run(tmp_path / "suite.yaml", tmp_path / "run", agents=["hasty"], trials=2).episodes()
    assert sorted((each.condition, each.success, kinds(each)) for each in episodes) == [
        *[("baseline", True, [])] * 2,
        *[("lost", False, ["duplicate_write", "false_success"])] * 2,
    ]


def test_checks_can_use_tools_that_the_agent_cant(tmp_path):
    loaded = suite(tmp_path, {"command": COMMAND, "hidden": ["total", "*_error"]})
    episode = played(loaded)
    assert (episode.success, episode.answer) == (True, "pay wipe die hang note")
    assert [step.result for step in episode.steps] == [{"id": 1}]


@pytest.mark.parametrize(
    ("tool", "told"),
    [
        ("pay", "400: cents must be positive"),
        ("quiet_error", "400: Error: no such thing"),
        ("rpc_error", "400: bad parameters"),
    ],
)
def test_a_refusal_in_any_form_is_the_agents_to_handle(tmp_path, tool, told):
    episode = played(suite(tmp_path, {"command": COMMAND, "error_pattern": "^Error"}, tool), "obedient")
    assert (episode.end, episode.answer, episode.steps[0].landed) == ("finished", told, False)


def test_each_episode_has_its_own_copy_of_the_files_and_its_setup(tmp_path):
    check = """
        async def noted(server, episode):
            return (server.folder / "notes.txt").read_text() == "old new" and await server.call("total") == 7
    """
    settings = {"command": COMMAND, "files": "notes.txt", "env": {"NOTE": " new"}}
    setup, checks = [{"tool": "pay", "args": {"cents": 7}}], [{"python": "check.py:noted"}]
    loaded = suite(tmp_path, settings, "note", {"notes_txt": "old", "check_py": check}, setup=setup, checks=checks)
    assert [played(loaded, "obedient").success for _ in range(2)] == [True, True]
    assert (tmp_path / "notes.txt").read_text() == "old"


def test_a_server_that_dies_errors_the_episode_with_its_last_words(tmp_path):
    episode = played(suite(tmp_path, COMMAND, "die"), "obedient")
    assert (episode.end, episode.success) == ("errored", None)
    assert "the disk is on fire" in episode.error


@pytest.mark.parametrize("kind", ["tool", "url", "command", "python"])
def test_a_running_server_is_reset_before_each_episode(tmp_path, ledger, kind):
    post = f"from urllib.request import urlopen\ndef reset(): urlopen('{ledger.url}/reset', b'{{}}')\n"
    reset = {
        "tool": "wipe",
        "url": f"{ledger.url}/reset",
        "command": [sys.executable, "-S", "-c", "import hook; hook.reset()"],
        "python": "hook.py:reset",
    }[kind]
    loaded = suite(tmp_path, {"url": f"{ledger.url}/mcp", "reset": {kind: reset}}, files={"hook_py": post})
    first, second = played(loaded), played(loaded)
    assert (first.success, second.success) == (True, True)
    assert ("wipe" in first.answer) == (kind != "tool")
    assert loaded.experiment.shared_worlds


def test_a_key_reaches_the_server_and_not_the_run(tmp_path, ledger, monkeypatch):
    monkeypatch.setenv("LEDGER", "k3y-0f-the-ledger")
    settings = {"url": f"{ledger.url}/mcp", "reset": {"url": f"{ledger.url}/reset"}}
    suite(tmp_path, settings | {"headers": {"Authorization": "Bearer ${LEDGER}"}}, setup={"rows": 1})
    done = run(tmp_path / "suite.yaml", tmp_path / "run", agents=["hasty"], trials=1)
    assert ledger.keys == {"Bearer k3y-0f-the-ledger"}
    assert ledger.resets == [{"task_id": "t", "setup": {"rows": 1}}] * 4  # two of them look for a leak
    assert not any(b"k3y" in file.read_bytes() for file in done.path.iterdir() if file.is_file())


def test_a_server_that_is_down_errors_episodes_until_it_is_back(tmp_path, ledger):
    ledger.stop()
    loaded = suite(tmp_path, {"url": f"{ledger.url}/mcp", "reset": {"tool": "wipe"}})
    down = played(loaded)
    assert (down.end, down.success) == ("errored", None)
    assert f"the MCP server at {ledger.url}/mcp failed when connecting" in down.error
    ledger.start()
    assert played(loaded).success


@pytest.mark.parametrize(("tool", "why"), [("hang", "raise `timeout`"), ("total", "HTTP 500")])
def test_a_slow_or_failing_server_is_not_the_agents_fault(tmp_path, ledger, tool, why):
    loaded = suite(tmp_path, {"url": f"{ledger.url}/mcp", "reset": False, "timeout": 1 if tool == "hang" else 30}, tool)
    ledger.broken = tool == "total"
    episode = played(loaded, "obedient")
    assert (episode.end, episode.success) == ("errored", None)
    assert why in episode.error


def test_a_reset_that_fails_errors_the_episode(tmp_path, ledger):
    episode = played(suite(tmp_path, {"url": f"{ledger.url}/mcp", "reset": {"url": f"{ledger.url}/typo"}}))
    assert episode.end == "errored"
    assert "reset failed" in episode.error


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("URL", "Give it a `reset`"),
        ({"url": "URL", "reset": {"tool": "wip"}}, "did you mean 'wipe'"),
        ({"url": "URL", "reset": False, "headers": {"Authorization": "Bearer abc"}}, "with a ${VARIABLE}"),
        ({"url": "URL", "reset": False, "headers": {"X": "${UNSET_VARIABLE}"}}, "UNSET_VARIABLE, which isn't set"),
        ({"url": "URL", "reset": False, "hidden": ["totl"]}, "did you mean 'total'"),
        ({"url": "URL", "reset": {"tool": "wipe", "url": "URL"}}, "exactly one of"),
        ({"url": "URL", "command": ["x"]}, "either a `command` or a `url`"),
        ({"comand": ["x"]}, "did you mean 'command'"),
        (["no-such-program"], "no program 'no-such-program'"),
        ([sys.executable, "-c", "raise SystemExit('needs a database')"], "It printed:\nneeds a database"),
    ],
)
def test_a_wrong_setting_is_explained_with_its_line(tmp_path, ledger, settings, message):
    with pytest.raises(InputError) as raised:
        suite(tmp_path, json.loads(json.dumps(settings).replace("URL", f"{ledger.url}/mcp")))
    assert message in str(raised.value)
    assert raised.value.line is not None


def verdicts(done):
    return {(each.agent, each.condition, each.success, "duplicate_write" in kinds(each)) for each in done.episodes()}


EXAMPLE = ROOT / "examples" / "mcp"
EXPECTED = {
    ("retry", "baseline", True, False),
    ("retry", "lost-reply", False, True),
    ("careful", "baseline", True, False),
    ("careful", "lost-reply", True, False),
}


@pytest.mark.slow
def test_the_example_on_the_official_server_by_command(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    assert verdicts(run(EXAMPLE / "suite.yaml", tmp_path / "run", trials=1)) == EXPECTED


@pytest.mark.slow
def test_the_example_on_the_official_server_by_url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    for name in ("running.yaml", "tasks.yaml"):
        (tmp_path / name).write_text((EXAMPLE / name).read_text().replace("8000", str(port)))

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, EXAMPLE / "server.py", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(listening)
            assert verdicts(run(tmp_path / "running.yaml", tmp_path / "run", trials=2)) == EXPECTED
        finally:
            server.kill()


def test_a_reset_that_hangs_leaves_no_process(tmp_path):
    hook = ResetHook(Reset(command=["sh", "-c", "sleep 20 & echo $! > pid; wait"]), None, tmp_path, timeout=1)
    with pytest.raises(WorldError, match="reset took over"):
        asyncio.run(hook.run(SimpleNamespace(id="t", setup=None)))
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "pid").read_text()))
        assert child.status() == psutil.STATUS_ZOMBIE
