"""MCP servers that keep what one episode did for the next, when the suite names no `state`."""

import json
import os
import shutil
import sys
import time
from pathlib import Path

import pytest
from support.harness import load, play_all, seatrial, write

pytest.importorskip("mcp")

SERVER = """
    import json, os, sys
    from pathlib import Path

    FILE = Path(os.environ["NOTES"])
    NOTHING = {"type": "object", "properties": {}}
    TOOLS = [
        {"name": "add", "inputSchema": {"type": "object", "properties": {"text": {"type": "string"}}}},
        {"name": "notes", "inputSchema": NOTHING},
        {"name": "clock", "inputSchema": NOTHING, "annotations": {"readOnlyHint": True}},
    ]

    def call(name, arguments):
        notes = json.loads(FILE.read_text()) if FILE.exists() else []
        if name == "add":
            FILE.write_text(json.dumps([*notes, arguments["text"]]))
        return {"now": Path(__file__).with_name("clock").stat().st_size} if name == "clock" else notes

    for request in map(json.loads, sys.stdin):
        method, params = request["method"], request.get("params") or {}
        reply = {"error": {"code": -32601, "message": "Method not found"}}
        if method == "initialize":
            info = {"name": "notes", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": info}}
        elif method == "tools/list":
            reply = {"result": {"tools": TOOLS}}
        elif method == "tools/call":
            text = json.dumps(call(params["name"], params.get("arguments")))
            reply = {"result": {"content": [{"type": "text", "text": text}]}}
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | reply), flush=True)
"""
AGENTS = """
    from pathlib import Path

    async def busy(env):
        Path(__file__).with_name("clock").write_text("later")
        await env.call("add", {"text": "milk"})

    async def idle(env):
        return "Done."
"""


def play(folder, notes, state=None):
    (folder / "clock").touch()
    world = {"mcp": {"command": [sys.executable, "-S", "server.py"], "env": {"NOTES": notes}}, "state": state}
    suite = {
        "world": world,
        "trials": 1,
        "agents": {name: {"python": f"agents_.py:{name}"} for name in ("busy", "idle")},
        "tasks": [{"id": "t", "prompt": "Note milk", "checks": [{"tool": "notes", "contains": "milk"}]}],
    }
    return play_all(load(folder, json.dumps(suite), server_py=SERVER, agents__py=AGENTS).experiment)


def test_a_server_that_keeps_its_file_elsewhere_passes_nobody(tmp_path):
    busy, idle = play(tmp_path, str(tmp_path / "notes.json"))
    assert (busy.success, idle.success) == (None, None)
    assert "a new start of the server still gives milk, from another episode" in idle.error


def test_a_file_in_the_episodes_folder_is_no_leak_and_can_be_the_state(tmp_path):
    busy, idle = play(tmp_path, "${EPISODE_FOLDER}/notes.json", {"notes": "${EPISODE_FOLDER}/notes.json"})
    assert (busy.success, idle.success) == (True, False)
    assert [(each.record, each.after) for each in busy.steps[0].effects] == [("notes/0", "milk")]


MEMORY = """
    world:
      mcp:
        command: [node, %s]
        %s
    trials: 2
    agents: {%s}
    tasks: [{id: t, prompt: Remember Ada, checks: [{tool: read_graph, contains: {name: Ada}}]}]
    gate: [{metric: success_rate, min: 0.1}]
"""
REMEMBERING = """
    async def busy(env):
        await env.call("create_entities", {"entities": [{"name": "Ada", "entityType": "person", "observations": []}]})

    async def idle(env):
        return "Done."
"""
IDLE = "idle: {python: mine.py:idle}"
BOTH = "busy: {python: mine.py:busy}, " + IDLE


@pytest.mark.slow
@pytest.mark.skipif("SEATRIAL_TEST_MEMORY_SERVER" not in os.environ, reason="run by .ci/slow/state.sh")
def test_the_official_memory_server(tmp_path):
    from seatrial.store.reader import StoredRun

    shutil.copytree(os.environ["SEATRIAL_TEST_MEMORY_SERVER"], tmp_path / "node_modules", symlinks=True)
    script = Path("node_modules/@modelcontextprotocol/server-memory/dist/index.js")
    time.sleep(2.1)  # a file that is written sooner is taken for part of the installation

    def run(name, agents, more=""):
        suite = write(tmp_path, {"suite.yaml": MEMORY % (script, more, agents), "mine.py": REMEMBERING})
        ran = seatrial("run", suite, "--out", tmp_path / name)
        return ran, list(StoredRun(tmp_path / name).episodes())

    for name, agents in {"first": BOTH, "afterwards": IDLE}.items():
        ran, episodes = run(name, agents)
        assert ran.returncode == 3, ran.stdout + ran.stderr
        assert "beside its own code" in ran.stdout + ran.stderr
        assert not any(each.success for each in episodes)

    own_file = "'${EPISODE_FOLDER}/memory.jsonl'"
    _, episodes = run("mended", BOTH, f"env: {{MEMORY_FILE_PATH: {own_file}}}\n      state: {{memory: {own_file}}}")
    assert {(each.agent, each.success) for each in episodes} == {("busy", True), ("idle", False)}
    assert {effect.after["name"] for each in episodes for effect in each.effects or ()} == {"Ada"}
