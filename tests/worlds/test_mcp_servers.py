"""An `mcpServers` file as it is, in a suite and in `seatrial try`."""

import json
import sys
from pathlib import Path

import pytest
from gateway.mcp import gallery_server
from hypothesis import given
from hypothesis import strategies as st
from support.backend import backend
from support.harness import finished, kinds, load, played, seatrial, tools_of
from worlds import ledger_server
from worlds.test_mcp import ledger  # noqa: F401

from seatrial import InputError
from seatrial.core.secrets import redact
from seatrial.gateway.mcp.servers_copy import ServersCopies
from seatrial.hunt.trying.checkup import Checkup, NothingToJudge
from seatrial.hunt.trying.suite_file import TryRequest, suite_of
from seatrial.parsing.json_text import without_comments
from seatrial.store.reader import StoredRun
from seatrial.worlds.mcp.servers_file import ServersFile, StdioServer, UrlServer

pytest.importorskip("mcp")

# It is given its file, then calls each SERVER/TOOL, and once more if that fails.
CLIENT = """
    import json, subprocess, sys, urllib.request

    servers = json.load(open(sys.argv[1].removeprefix("--config=")))["mcpServers"]

    def call(server, tool):
        params = {"name": tool, "arguments": {"cents": 5} if tool == "pay" else {}}
        sent = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()
        if "url" in server:
            return json.load(urllib.request.urlopen(server["url"], sent))["result"]
        return json.loads(subprocess.check_output([server["command"], *server["args"]], input=sent))["result"]

    for name, tool in (word.split("/") for word in sys.argv[2:]):
        result = call(servers[name], tool)
        print((call(servers[name], tool) if result.get("isError") else result)["content"][0]["text"])
"""


def gallery(name, **more):
    return {"command": sys.executable, "args": ["-S", gallery_server.__file__, name], **more}


def saved(folder, text, name="mcp.json"):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text if isinstance(text, str) else json.dumps({"mcpServers": text}, indent=1))
    return path


def suite(folder, servers, *calls, world=None, **more):
    saved(folder, servers)
    written = {
        "world": world or {"mcp_servers": "mcp.json"},
        "agents": {"a": {"command": [sys.executable, "-S", "client.py", "mcp.json", *calls]}},
        "tasks": [{"id": "t", "prompt": "Go", "checks": [{"answer": "Done"}]}],
    }
    return load(folder, json.dumps(written | more, indent=1), client_py=CLIENT)


def test_the_same_tool_on_two_servers_keeps_its_name_for_the_agent(tmp_path, ledger):  # noqa: F811
    servers = {
        "north": gallery("north"),
        "my south": gallery("south"),
        "books": {"type": "http", "url": f"{ledger.url}/mcp", "headers": {"Authorization": "Bearer abc"}},
        "off": {"command": "no-such-program", "disabled": True},
    }
    episode = finished(played(suite(tmp_path, servers, "my south/whoami", "north/whoami", "books/pay")))
    assert episode.answer.splitlines() == ["south", "north", '{"id": 2}']
    assert tools_of(episode) == ["my_south_whoami", "north_whoami", "pay"]
    assert (ledger.paid, ledger.keys) == ([99, 5], {"Bearer abc"})


def test_a_state_that_shows_one_server_does_not_clear_another(tmp_path, ledger):  # noqa: F811
    (tmp_path / "notes").mkdir()
    servers = {"notes": gallery("notes"), "books": {"url": f"{ledger.url}/mcp"}}
    world = {"sources": {"tools": {"mcp_servers": "mcp.json"}}, "state": {"notes": "notes"}}
    conditions = {"lost": {"faults": [{"kind": "timeout", "tool": "pay", "when": "after"}]}}
    episode = played(suite(tmp_path, servers, "books/pay", world=world, conditions=conditions), condition="lost")
    assert (ledger.paid, "duplicate_write" in kinds(episode)) == ([99, 5, 5], True)


def test_the_agent_reaches_only_the_other_hosts_that_are_allowed(tmp_path):
    with backend() as allowed, backend() as other:
        code = f"from urllib.request import urlopen; urlopen('{allowed.url}/refunds'); urlopen('{other.url}/refunds')"
        world = {"mcp_servers": {"file": "mcp.json", "allow": allowed.url}}
        agents = {"a": {"command": [sys.executable, "-S", "-c", code]}}
        episode = played(suite(tmp_path, {"a": gallery("a")}, world=world, agents=agents))
    assert (len(allowed.seen), other.seen) == (1, [])
    assert episode.refused_hosts == [f"127.0.0.1:{other.server_port}"]


@pytest.mark.slow
def test_a_shadow_run_keeps_writes_from_the_files_servers(tmp_path, ledger):  # noqa: F811
    suite(tmp_path, {"books": {"url": f"{ledger.url}/mcp"}}, "books/total", "books/pay")
    request = {"task_id": "r", "prompt": "Pay", "steps": [{"tool": "pay", "args": {"cents": 5}, "result": "paid"}]}
    saved(tmp_path, json.dumps(request), "log.jsonl")
    result = seatrial("shadow", "suite.yaml", "log.jsonl", "--out", "out", cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr
    (episode,) = StoredRun(tmp_path / "out").episodes()
    assert (episode.answer.split(), ledger.paid) == (["99", "paid"], [99])


def test_the_agents_copy_has_its_own_settings_and_no_key(tmp_path):
    servers = {"a": gallery("a", type="stdio", env={"A_KEY": "1"}, autoApprove=["count"]), "b": gallery("b")}
    world = {"mcp_servers": {"file": "mcp.json", "servers": {"b": False, "a": {"hidden": "greet"}}}}
    agents = {"a": {"command": ["sh", "-c", 'cat "$MY_SERVERS"'], "cwd": ".", "env": {"MY_SERVERS": "./mcp.json"}}}
    text = json.dumps({"theme": "dark", "mcpServers": servers})
    copy = json.loads(finished(played(suite(tmp_path, text, world=world, agents=agents))).answer)
    assert copy["mcpServers"]["a"].pop("args")[-1].endswith("/mcp/a")
    entry = {"command": sys.executable, "type": "stdio", "env": {}, "autoApprove": ["count"]}
    assert copy == {"theme": "dark", "mcpServers": {"a": entry}}


@pytest.mark.parametrize(
    ("typed", "started"),
    [
        (["a", "mcp.json", "--config=./mcp.json", "@mcp.json"], ["a", "/c", "--config=/c", "@/c"]),
        (["a", "Read mcp.json", "other/mcp.json", ""], ["a", "Read mcp.json", "other/mcp.json", ""]),
        (["sh", "-c", '"$A" -f "mcp.json"; b <mcp.json'], ["sh", "-c", '"$A" -f /c; b </c']),
    ],
)
def test_only_what_names_the_file_is_rewritten(tmp_path, typed, started):
    assert ServersCopies({tmp_path.resolve() / "mcp.json": Path("/c")}, tmp_path).command(typed) == started


@pytest.mark.slow
def test_try_finds_the_double_payment_and_stores_no_key(tmp_path, ledger):  # noqa: F811
    header = "hdr-7f3a9c1e5b2d"
    variable = "ghp_16C7e42F292c6912E7710c838347Ae178B4a"
    servers = {
        "gallery": gallery("gallery", env={"GALLERY_SAYS": variable}),
        "books": {"url": f"{ledger.url}/mcp", "headers": {"Authorization": f"Bearer {header}"}},
    }
    saved(tmp_path, servers)
    (tmp_path / "client.py").write_text(f"if True:{CLIENT}")
    calls = ["gallery/whoami", "gallery/unlock", "gallery/late", "books/pay"]
    flags = ["--mcp", "mcp.json", "--out", "out", "--budget", 14, "--families", "timeout"]
    result = seatrial("try", *flags, "--", sys.executable, "-S", "client.py", "--config=mcp.json", *calls, cwd=tmp_path)
    assert result.returncode == 1, result.stdout + result.stderr

    episodes = list(StoredRun(tmp_path / "out").episodes())
    paid = [sum(step.landed and step.tool == "pay" for step in each.steps) for each in episodes]
    assert sum(paid) == len(ledger.paid) - 1
    assert ["duplicate_write" in kinds(each) for each in episodes] == [times > 1 for times in paid]
    assert any(step.tool == "late" and step.fault for each in episodes for step in each.steps)
    assert episodes[0].steps[0].result == "gallery [redacted]"
    files = [file.read_bytes() for file in (tmp_path / "out").rglob("*") if file.is_file()]
    everything = f"{result.stdout}{result.stderr}{episodes}{files}"
    assert header not in everything
    assert variable[4:] not in everything


def test_try_says_so_when_the_agent_goes_around_the_copy(tmp_path):
    checkup = Checkup(TryRequest(["agent"], mcp="mcp.json"), tmp_path, print)
    with pytest.raises(NothingToJudge, match="Name the file in its command"):
        checkup.watch(played(suite(tmp_path, {"a": gallery("a")})))


def test_try_takes_the_file_beside_a_backend_and_wants_live_for_a_remote_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path, {"crm": {"url": "https://crm.invalid/mcp"}})
    with pytest.raises(InputError, match=r"mcp\.json:3: the server 'crm' is at crm\.invalid.* add --live"):
        suite_of(TryRequest(["agent"], mcp="mcp.json"), Path("out"))
    world = suite_of(TryRequest(["agent"], ["localhost:9000"], mcp="mcp.json", live=True), Path("out"))["world"]
    assert world["sources"]["mcp"] == {"mcp_servers": {"file": "../mcp.json", "cwd": "..", "live": True}}


VS_CODE = """
// For the whole team.
{
  "inputs": [{"id": "api-key", "password": true}, {"id": "level", "default": "info"},],
  "servers": {
    /* It is started
       in the project. */
    "local": {
      "type": "stdio", "command": "sh", "args": ["${workspaceFolder}/run.sh", 8080, "a//b", ",]"],
      "env": {"KEY": "${input:api-key}", "LEVEL": "${input:level}", "DEBUG": true, "GONE": null,},
    },
    "old": {"type": "sse", "url": "http://127.0.0.1:${PORT:-9}/events", "headers": {"X-Who": "${env:WHO}"}},
  },
}
"""


def test_vs_codes_form_has_comments_inputs_and_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("API_KEY", "k")
    monkeypatch.setenv("WHO", "me")
    monkeypatch.delenv("PORT", raising=False)
    file = ServersFile(saved(tmp_path, VS_CODE, ".vscode/mcp.json"))
    local = file.server("local")
    env = {"KEY": "k", "LEVEL": "info", "DEBUG": "true"}
    assert local == StdioServer([local.argv[0], f"{tmp_path}/run.sh", "8080", "a//b", ",]"], env, tmp_path)
    assert file.server("old") == UrlServer("http://127.0.0.1:9/events", {"X-Who": "me"}, "sse")


def test_cursors_form_has_a_whole_command_line_and_an_env_file(tmp_path):
    pytest.importorskip("dotenv")
    (tmp_path / ".env").write_text('export A="one two" # a note\nB=old\n')
    servers = {"a": {"command": "sh -e 'my server.sh'", "envFile": "${workspaceFolder}/.env", "env": {"B": "new"}}}
    server = ServersFile(saved(tmp_path, servers, ".cursor/mcp.json")).server("a")
    assert (server.argv[1:], server.env) == (["-e", "my server.sh"], {"A": "one two", "B": "new"})


@given(st.recursive(st.text('/*",]}\\\n '), lambda inner: st.lists(inner) | st.dictionaries(st.text('/*"'), inner)))
def test_taking_comments_out_changes_no_text(value):
    assert json.loads(without_comments(f'// a "\n{json.dumps(value, indent=1)} /* b */')) == value


@pytest.mark.parametrize(
    "entry",
    [
        {"command": "sh", "env": {"SLACK_BOT_TOKEN": "%s"}},
        {"command": "sh", "env": {"DB": "postgresql://me:%s@localhost/db"}},
        {"command": "sh", "args": ["--api-key", "%s"]},
        {"command": "sh", "args": ["-e", "PASSWORD=%s"]},
        {"command": "sh", "args": ["--header", "Authorization: Bearer %s"]},
        {"url": "http://localhost/mcp", "headers": {"X-Api-Key": "%s"}},
        {"serverUrl": "http://localhost/mcp?apiKey=%s"},
    ],
)
def test_a_key_is_masked_wherever_the_file_has_it(tmp_path, entry):
    key = f"k3y-{tmp_path.name[-1]}-of.mine"
    assert redact(key) == key
    ServersFile(saved(tmp_path, json.dumps({"mcpServers": {"a": entry}}) % key)).server("a")
    assert redact(f"it said {key}") == "it said [redacted]"


LEAKY = "import os; raise SystemExit('refused ' + os.environ['MY_TOKEN'])"


@pytest.mark.parametrize(
    ("servers", "message", "line"),
    [
        ('{"mcpservers": {}}', "did you mean 'mcpServers'", 1),
        ("[]", "it lists no MCP servers", 1),
        ({}, "at least one server", 2),
        ('{"servers": {\n"a": {},\n"a": {}}}', "the key 'a' is already on line 2", 3),
        ({"a": {"comand": "x"}}, "needs either a `command` or a `url`", 3),
        ({"a": {"command": "sh", "args": "x"}}, "mcpServers.a.args: expected a list", 5),
        ({"a": {"command": "no-such-program --token x"}}, "no program 'no-such-program'", 4),
        ({"a": {"command": "sh", "env": {"K": "${NOT_SET}"}}}, "NOT_SET, which isn't set", 6),
        ({"a": {"command": "sh", "args": ["${input:my-pat}"]}}, "Set it in the variable MY_PAT", 6),
        ({"a": {"command": "sh", "cwd": "nowhere"}}, "there is no folder", 5),
        ({"a": {"url": "ws://localhost"}}, "starts with http://", 4),
        ({"a": {"url": "http://localhost", "headers": {"Authorization": "Bearer\xa0x"}}}, "a no-break space", 6),
        ({"a": {"url": "https://crm.invalid"}}, "say `live: true`", 3),
        ({"a": gallery("a", disabled=True)}, "switched off", 2),
        (
            {"a": {"command": sys.executable, "args": ["-Sc", LEAKY], "env": {"MY_TOKEN": "t0ken-of-mine"}}},
            "It printed:\nrefused [redacted]",
            3,
        ),
    ],
)
def test_a_wrong_file_is_explained_with_its_line(tmp_path, servers, message, line):
    with pytest.raises(InputError) as raised:
        suite(tmp_path, servers)
    assert message in str(raised.value)
    assert raised.value.line == line


@pytest.mark.parametrize(
    ("world", "message"),
    [
        ({"mcp": "mcp.json"}, "write `mcp_servers: mcp.json`"),
        ({"mcp_servers": "mcp.jsn"}, "did you mean 'mcp.json'"),
        ({"mcp_servers": {"file": "mcp.json", "servers": {"boks": {}}}}, "did you mean 'books'"),
        ({"mcp_servers": {"file": "mcp.json", "servers": {"books": {"reads": "totl"}}}}, "did you mean 'total'"),
        ({"sources": {"a": {"mcp_servers": "mcp.json"}, "books": {"http": "http://localhost"}}}, "called 'books'"),
    ],
)
def test_a_wrong_setting_is_explained(tmp_path, world, message):
    with pytest.raises(InputError, match=message):
        suite(tmp_path, {"books": {"command": sys.executable, "args": ["-S", ledger_server.__file__]}}, world=world)
