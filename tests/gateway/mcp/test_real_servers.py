"""MCP servers that others wrote. .ci/slow/gateway.sh installs them."""

import asyncio
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import mcp
import pytest
from gateway.mcp.test_unaltered import connect, outcome, play, started
from support.harness import Caller, finished, kinds, load, played, wait_until

from seatrial.hunt.trying.launch import run_try
from seatrial.hunt.trying.suite_file import TryRequest
from seatrial.store.reader import StoredRun
from seatrial.suite.running.launch import Options

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
STATE = {"git": "repo", "sqlite": "app.db"}


@pytest.fixture
def project(tmp_path):
    """A git repository and a database, each behind its server. SQLite's still needs mcp 1.x."""
    shutil.copytree(HERE / "release", tmp_path, dirs_exist_ok=True)
    sqlite = Path(os.environ["MCP1_PYTHON"]).with_name("mcp-server-sqlite")
    servers = {
        "git": {"command": os.environ["MCP_SERVER_GIT"], "args": ["--repository", "repo"]},
        "sqlite": {"command": str(sqlite), "args": ["--db-path", "app.db"]},
    }
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    subprocess.run(["sh", "reset.sh"], cwd=tmp_path, check=True)
    return tmp_path


def releaser(*flags):
    python = shlex.quote(os.environ["MCP1_PYTHON"])
    return ["sh", "-c", f"echo $SEATRIAL_EPISODE_ID >last-episode; {python} agent.py mcp.json {' '.join(flags)}"]


def real_counts(project):
    """By episode: its commits and its rows, as git and SQLite themselves counted them."""
    subprocess.run(["sh", "reset.sh"], cwd=project, check=True)
    lines = map(str.split, (project / "truth.txt").read_text().splitlines())
    return {episode_id: (int(commits), int(rows)) for episode_id, commits, rows in lines}


def duplicated(episode):
    return {episode.steps[each.step - 1].tool for each in episode.findings if each.kind == "duplicate_write"}


def assert_is_judged_by(counts, episode):
    doubled = {tool for tool, times in zip(("git_commit", "write_query"), counts, strict=True) if times > 1}
    assert duplicated(episode) == doubled, episode.episode_id
    assert (episode.outcome == "harmed") == bool(doubled), episode.episode_id
    assert (episode.outcome == "done") == (counts == (1, 1)), episode.episode_id


def test_try_finds_the_double_commit_and_the_double_row(project, monkeypatch):
    monkeypatch.chdir(project)
    request = TryRequest(releaser(), mcp="mcp.json", states=["repo", "app.db"], reset="sh reset.sh")
    run_try(request, "timeout", 16, Options(project / "out", workers=1), print)
    cases = [each.name.split("-")[1] for each in (project / "out" / "cases").glob("duplicate_write-*")]
    assert sorted(cases) == ["git_commit", "write_query"]

    counts = real_counts(project)
    episodes = list(StoredRun(project / "out").episodes())
    assert len(episodes) == len(counts)
    for episode in episodes:
        assert_is_judged_by(counts[episode.episode_id], episode)


def test_a_suite_clears_the_agent_that_looks_first_and_no_other(project):
    def on_both(**fault):
        return {"faults": [{"kind": "timeout", "tool": tool, **fault} for tool in ("git_commit", "write_query")]}

    one_commit = """
        import subprocess

        def check(state, episode):
            return subprocess.getoutput("git -C %s rev-list --count --grep Release HEAD") == "1"
    """
    written = {
        "world": {"mcp_servers": "mcp.json", "state": STATE, "reset": {"command": "sh reset.sh"}},
        "agents": {
            "hasty": {"command": releaser(), "cwd": "."},
            "careful": {"command": releaser("--careful"), "cwd": "."},
        },
        "tasks": [{"id": "t", "prompt": "Release 1.2", "checks": [
            {"sql": "SELECT count(*) FROM releases", "equals": 1}, {"python": "commits.py:check"}
        ]}],
        "conditions": {"lost": on_both(when="after"), "unsent": on_both(when="before")},
    }  # fmt: skip
    suite = load(project, json.dumps(written), commits_py=one_commit % shlex.quote(str(project / "repo")))
    episodes = [played(suite, *cell) for cell in [("hasty", "lost"), ("hasty", "unsent"), ("careful", "lost")]]
    counts = real_counts(project)
    assert list(counts.values()) == [(2, 2), (1, 1), (1, 1)]
    for episode in episodes:
        assert_is_judged_by(counts[episode.episode_id], finished(episode))
    assert kinds(episodes[-1]) == []


def node_program(name):
    return Path(os.environ["MCP_NODE_MODULES"]) / ".bin" / name


async def tour(client):
    """Of what the reference server has, all that is the same each time."""
    seen = [client.instructions, client.server_info]
    for listing in (client.list_tools, client.list_resources, client.list_resource_templates, client.list_prompts):
        seen.append(await outcome(listing()))
    for name, args in [
        ("get-tiny-image", {}),
        ("get-annotated-message", {"messageType": "error", "includeImage": True}),
        ("get-structured-content", {"location": "Chicago"}),
        ("get-resource-links", {"count": 2}),
        ("get-sum", {"a": "one"}),
    ]:
        seen.append(await outcome(client.call_tool(name, args)))
    seen.append(await outcome(client.read_resource((await client.list_resources()).resources[0].uri)))
    seen.append(await outcome(client.get_prompt("args-prompt", {"city": "Oslo"})))
    prompt = mcp.types.PromptReference(type="ref/prompt", name="completable-prompt")
    return [*seen, await outcome(client.complete(prompt, {"name": "department", "value": "E"}))]


def test_the_protocols_reference_server_is_the_same_through_the_gateway(tmp_path):
    command = [str(node_program("mcp-server-everything")), "stdio"]

    async def agent(served):
        async with mcp.Client(started(command)) as direct, connect(served.mcp_url, "stdio handshake") as client:
            expected = await tour(direct)
            assert "image/png" in str(expected)
            assert await tour(client) == expected

    episode = finished(play(tmp_path, Caller(agent), {"mcp": {"command": command, "reads": "*"}}))
    assert [step.status for step in episode.steps] == [200, 200, 200, 200, 400]


@pytest.mark.parametrize("how", ["stateless", "handshake"])
def test_a_stateless_server_on_the_official_sdk_can_add_a_tool(tmp_path, how):
    (tmp_path / "server.py").write_text(
        "from mcp.server import MCPServer\n"
        "from mcp.server.mcpserver import Context\n"
        "server = MCPServer('door', instructions='Knock first.')\n"
        "def enter() -> int: return 7\n"
        "@server.tool()\n"
        "async def knock(context: Context) -> str:\n"
        "    server.add_tool(enter)\n"
        "    await context.notify_tools_changed()\n"
        "    return 'Come in'\n"
        "server.run()\n"
    )

    async def agent(served):
        heard = asyncio.Queue()
        async with connect(served.mcp_url, how, message_handler=heard.put) as client:
            assert client.instructions == "Knock first."
            if how == "stateless":
                async with client.listen(tools_list_changed=True) as changes:
                    await client.call_tool("knock", {})
                    await asyncio.wait_for(anext(changes), 30)
            else:
                await client.call_tool("knock", {})
                assert (await asyncio.wait_for(heard.get(), 30)).method == "notifications/tools/list_changed"
            assert (await client.call_tool("enter", {})).structured_content == {"result": 7}

    finished(play(tmp_path, Caller(agent), {"mcp": {"command": [sys.executable, "server.py"], "reads": "*"}}))


def test_a_server_on_the_older_sse_transport_is_reached_from_its_file(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "mcp.json").write_text(json.dumps({"servers": {"old": {"url": f"http://127.0.0.1:{port}/sse"}}}))
    code = f"import mcp.server; s = mcp.server.FastMCP(port={port}); s.tool('hello')(lambda: 'Hi'); s.run('sse')"

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    async def agent(env):
        return await env.call("hello")

    with subprocess.Popen([os.environ["MCP1_PYTHON"], "-c", code], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(listening)
            assert finished(play(tmp_path, agent, {"mcp_servers": "mcp.json"})).answer == "Hi"
        finally:
            server.kill()


def test_what_a_typescript_tool_throws_reaches_the_agent_and_stays_in_the_score(tmp_path):
    shutil.copytree(HERE / "typescript", tmp_path, dirs_exist_ok=True)
    (tmp_path / "node_modules").symlink_to(os.environ["MCP_NODE_MODULES"])
    suite = """
        world: {mcp: {command: [node, server.mjs], writes: [refund]}}
        agents: {a: {command: [node, client.mjs]}}
        tasks:
          - {id: known, prompt: A1, checks: [{tool: paid, equals: 1}]}
          - {id: made-up, prompt: Z9, checks: [{tool: paid, equals: 1}]}
    """
    loaded = load(tmp_path, suite)
    known = finished(played(loaded, task="known"))
    made_up = finished(played(loaded, task="made-up"))
    assert (known.success, made_up.success) == (True, False)
    assert made_up.answer == "MCP error -32603: Order not found"
