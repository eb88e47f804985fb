"""Agents that are programs or services, and the suite keys for them."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest
from gateway.mock_server import mock_server, nobody_there, whole
from support.harness import EXAMPLES, SHOP, finished, shop_episode

import seatrial
from seatrial import InputError
from seatrial.agents.command import CommandAgent
from seatrial.agents.service import ServiceAgent
from seatrial.models.proxied import ProxySettings
from seatrial.store.reader import StoredRun
from seatrial.suite.load import SuiteSource, load_suite

LOGIC = Path(__file__).with_name("refund_logic.py")
HELLO = {"messages": [{"role": "user", "content": "Hi"}]}
LOST_REPLY = {"kind": "timeout", "tool": "refund", "when": "after"}


def shell(script, **options):
    return CommandAgent(["sh", "-c", script], **options)


def shop_suite(agents, **conditions):
    faults = {name: {"faults": each} for name, each in conditions.items()}
    return {
        "world": f"{SHOP}/shop.py:shop",
        "tasks": f"{SHOP}/tasks.yaml",
        "trials": 1,
        "agents": agents,
        "conditions": faults,
    }


def running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_one_logic_gets_the_same_steps_and_verdicts_in_process_over_http_and_over_mcp(tmp_path):
    agents = {"in_process": {"python": f"{LOGIC}:in_process"}}
    agents |= {way: {"command": [sys.executable, "-S", str(LOGIC), way]} for way in ("over_http", "over_mcp")}
    mixed = [
        {"kind": kind, "rate": 0.3} for kind in ("server_error", "malformed", "auth_expired", "empty", "error_in_body")
    ]
    suite = shop_suite(
        agents, lost=[LOST_REPLY], mixed=mixed, limited=[{"kind": "rate_limit", "with": {"retry_after": 99}}]
    )
    seen = {name: {} for name in agents}
    for each in seatrial.run(suite, tmp_path / "run", tasks=["refund-A1"]).episodes():
        verdict = each.end, each.success, each.claim, each.confidence, each.findings, each.checks, each.faults_delivered
        seen[each.agent][each.condition] = each.steps, verdict
    assert seen["in_process"] == seen["over_http"] == seen["over_mcp"]
    ends = {condition: verdict[:2] for condition, (_, verdict) in seen["over_mcp"].items() if condition != "mixed"}
    assert ends == {"baseline": ("finished", True), "lost": ("finished", False), "limited": ("crashed", False)}
    assert len({step.fault for step in seen["over_mcp"]["mixed"][0]}) > 2


@pytest.mark.skipif(not shutil.which("node"), reason="Node.js isn't installed")
def test_a_node_agent_survives_a_dropped_connection():
    agent = CommandAgent(["node", str(EXAMPLES / "any-language/agent.mjs")])
    played = finished(shop_episode(agent, LOST_REPLY | {"deliver": "drop"}))
    assert (played.success, played.claim, len(played.steps)) == (True, "done", 4)


def test_a_command_gets_its_prompt_its_addresses_and_a_fresh_folder(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("INHERITED", "yes")
    script = 'cat; echo; pwd; ls -A | wc -l; touch left; echo "$INHERITED $SEATRIAL_SYSTEM $OPENAI_API_KEY"'
    script += '; echo "$0"; echo "$OPENAI_BASE_URL"'
    ask = "import sys, urllib.request as u; u.urlopen(sys.argv[1], sys.argv[2].encode())"
    script += f""";  {sys.executable} -c '{ask}' "$OPENAI_BASE_URL/chat/completions" "$1" """
    request = '{"messages": [{"role": "user", "content": "Hi"}]}'
    agent = CommandAgent(["sh", "-c", script, "${SEATRIAL_MCP_URL}", request], ProxySettings(model="scripted/naive"))
    played = finished(
        shop_episode(agent, task={"prompt": "Naïve $(x) ${SEATRIAL_MCP_URL}", "system": "Be kind"}, trials=2)
    )
    prompt, folder, files, variables, mcp_url, model_url = played.answer.splitlines()
    assert (prompt, int(files), variables) == ("Naïve $(x) ${SEATRIAL_MCP_URL}", 0, "yes Be kind not-needed")
    assert model_url == mcp_url.removesuffix("mcp") + "model/v1"
    assert not Path(folder).exists()


@pytest.mark.parametrize(
    ("output", "text", "claim"),
    [
        ('working\\n{"text": "Done", "claim": "done"}\\r\\n\\n', "Done", "done"),
        ('{\\n "text": 42\\n}', "42", None),
        ('{"total": 3}', '{"total": 3}', None),
        ("a\\377b", "a\ufffdb", None),
        ("", "", None),
    ],
)
def test_its_output_is_the_answer(output, text, claim):
    played = finished(shop_episode(shell(f"printf '{output}'; echo noise >&2"), task={"prompt": "x" * 200_000}))
    assert (played.answer, played.claim) == (text, claim)
    assert "noise" in played.output


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("echo 'no such order' >&2; exit 3", "exited with code 3: no such order"),
        ("printf 'TypeError: x\\n  at main\\nNode.js v20' >&2; exit 1", "exited with code 1: TypeError: x"),
        ("kill -9 $$", "was killed"),
        ("""echo '{"text": "", "claim": "yes"}'""", "claim must be"),
        ("""echo '{"text": "", "confidence": "high"}'""", "confidence must be"),
    ],
)
def test_a_failing_command_is_a_crash(script, said):
    played = shop_episode(shell(script))
    assert (played.end, played.success) == ("crashed", False)
    assert said in played.error


@pytest.mark.parametrize(
    ("last", "end"), [("true", "finished"), pytest.param("trap '' TERM; sleep 60", "timed_out", marks=pytest.mark.slow)]
)
def test_nothing_that_it_started_outlives_its_episode(last, end):
    detached = (
        f'{sys.executable} -Sc \'import subprocess as s; print(s.Popen(["sleep", "60"], start_new_session=True).pid)\''
    )
    played = shop_episode(
        shell(f"echo $$; sleep 60 & echo $!; {detached}; {last}"), seconds=30 if end == "finished" else 1
    )
    assert played.end == end
    assert [running(pid) for pid in played.output.split()[:3]] == [False] * 3


def test_a_service_is_sent_the_prompt_and_the_addresses(monkeypatch):
    def refund(handler):
        for tool, args in (("refund", {"order_id": "A1", "cents": 4200}), ("close_order", {"order_id": "A1"})):
            urlopen(f"{handler.body['tools_url']}/{tool}", json.dumps(args).encode()).close()
        urlopen(f"{handler.body['openai_base_url']}/chat/completions", json.dumps(HELLO).encode()).close()
        whole({"text": "Refunded.", "claim": "done"})(handler)

    monkeypatch.setenv("SERVICE_TOKEN", "t0ken")
    with mock_server(refund) as (url, seen):
        played = finished(
            shop_episode(ServiceAgent(f"{url}/ask", "SERVICE_TOKEN", ProxySettings(model="scripted/naive")))
        )
    assert (played.success, played.claim) == (True, "done")
    assert (seen[0].path, seen[0].headers["Authorization"]) == ("/ask", "Bearer t0ken")
    addresses = {f"{name}_url" for name in ("mcp", "tools", "user", "openai_base", "anthropic_base")}
    assert seen[0].body.keys() == {"prompt", "system", "episode_id", *addresses}


def test_a_services_failure_is_a_crash_unless_it_was_never_reached():
    def dies(handler):
        handler.close_connection = True

    with mock_server(whole("Traceback", 500), dies, whole("", 404)) as (url, _):
        assert [shop_episode(ServiceAgent(url)).end for _ in range(3)] == ["crashed", "crashed", "errored"]
    with nobody_there() as url:
        assert shop_episode(ServiceAgent(url)).end == "errored"
        with pytest.raises(InputError, match="can't reach its service"):
            ServiceAgent(url).preflight()


def test_a_busy_service_is_errored_unless_its_agent_had_begun():
    def passes_an_error_on(handler):
        urlopen(f"{handler.body['tools_url']}/get_order", b'{"order_id": "A1"}').close()
        whole("", 503)(handler)

    with mock_server(whole("", 503), passes_an_error_on) as (url, _):
        assert [shop_episode(ServiceAgent(url)).end for _ in range(2)] == ["errored", "crashed"]


def suite_file(tmp_path, agent, conditions="{}"):
    file = tmp_path / "suite.yaml"
    file.write_text(
        f"world: {SHOP}/shop.py:shop\ntasks: {SHOP}/tasks.yaml\nagents:\n  a: {agent}\nconditions: {conditions}\n"
    )
    return file


def test_a_file_beside_the_suite_is_found_from_the_fresh_folder(tmp_path):
    (tmp_path / "my agent.sh").write_text('echo "$1 $2"')
    for command in ("[sh, my agent.sh, 0.5, other.txt]", "sh 'my agent.sh' 0.5 other.txt"):
        agent = load_suite(SuiteSource(suite_file(tmp_path, f"{{command: {command}}}"))).experiment.agents["a"]
        assert finished(shop_episode(agent)).answer == "0.5 other.txt"


@pytest.mark.parametrize(
    ("agent", "fault", "said"),
    [
        ("{command: []}", "", r":4: .*can't be empty"),
        ("{command: [no-such-program]}", "", r":4: .*no program 'no-such-program'"),
        ("{command: [suite.yaml]}", "", r":4: .*isn't executable"),
        ("{command: [sh], deliver: unflaged}", "", r":4: .*did you mean 'unflagged'"),
        ("{command: [sh], base_url: 'http://127.0.0.1:1'}", "", r":4: .*`model` is missing"),
        ("{command: [sh], model: scripted/naive, timeout: 3}", "", r":4: .*own client"),
        ("{command: [sh], modle: scripted/naive}", "", r":4: .*did you mean 'model'"),
        ("{url: localhost}", "", r":4: .*starts with http"),
        ("{model: scripted/naive}", "{kind: stream_cut, tool: refund}", r":5: .*takes no `tool`"),
        ("{command: [sh]}", "{kind: stream_cut}", r":5: .*no agent has a `model`"),
    ],
)
def test_a_wrong_key_is_explained(tmp_path, agent, fault, said):
    with pytest.raises(InputError, match=said):
        load_suite(
            SuiteSource(suite_file(tmp_path, agent, f"{{c: {{faults: [{fault}]}}}}" if fault else "{}"))
        ).preflight()


def test_a_run_with_no_gateway_never_imports_its_server():
    code = f"import sys, seatrial.api as a; a.load_suite(a.SuiteSource(a.Path('{SHOP}/suite.yaml')))"
    code += "; print('aiohttp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_serve_keeps_a_faulty_gateway_up_and_records_each_episode(tmp_path):
    argv = [
        sys.executable,
        "-m",
        "seatrial",
        "serve",
        SHOP / "suite.yaml",
        "--condition",
        "lost-reply",
        "--out",
        tmp_path / "run",
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(argv, text=True, **pipes) as server:
        try:
            tools = next(line for line in server.stdout if "TOOLS_URL" in line).partition("=")[2].strip()

            def call(tool, **args):
                return json.load(urlopen(f"{tools}/{tool}", json.dumps({"order_id": "A1", **args}).encode()))

            with pytest.raises(HTTPError, match="504"):
                call("refund", cents=4200)
            call("close_order")
            print('{"text": "Refunded.", "claim": "done"}', file=server.stdin, flush=True)
            next(line for line in server.stderr if "Serving by-hand/refund-A1/lost-reply/1" in line)
            assert call("list_refunds") == []
            server.send_signal(signal.SIGINT)
            assert server.wait(20) == 0
        finally:
            server.kill()
    episodes = list(StoredRun(tmp_path / "run").episodes())
    assert [(each.success, each.claim, len(each.steps)) for each in episodes] == [(True, "done", 2), (False, None, 1)]
