"""How a command is started, and how it is led to its backends with no change to its code."""

import asyncio
import json
import shutil
import sys
from pathlib import Path
from urllib.request import urlopen

import pytest
import trustme
from support.backend import backend
from support.harness import LOOK_THEN_PAY, Caller, episode, finished, load, played, tools_of

from seatrial.core.errors import InputError

PYTHON = sys.executable
HELLO = b'{"messages": [{"role": "user", "content": "Hi"}]}'


def suite(folder, world, agent, **files):
    task = {"id": "t", "prompt": "Say $HOME", "checks": [{"answer": {"contains": "ok"}}]}
    written = {"world": world, "agents": {"a": agent}, "tasks": [task]}
    return load(folder, json.dumps(written), world_py="from seatrial import World\nworld = World('w')", **files)


def test_a_command_takes_a_folder_variables_and_its_prompt_as_an_argument(tmp_path, monkeypatch):
    monkeypatch.setenv("THEIRS", "kept")
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "start").write_text('#!/bin/sh\necho "$PWD|$PORT|$DEBUG|$PASSED|$1|$2|$(cat)"')
    (tmp_path / "app" / "start").chmod(0o755)
    agent = {
        "command": ["./start", "${SEATRIAL_PROMPT}", "${env:THEIRS}"],
        "cwd": "app",
        "env": {"PORT": 80, "DEBUG": True, "PASSED": "${THEIRS}!"},
        "stdin": False,
    }
    answer = finished(played(suite(tmp_path, "world.py:world", agent))).answer
    assert answer == f"{tmp_path.resolve() / 'app'}|80|true|kept!|Say $HOME|kept|"


def test_a_folder_that_isnt_there_is_named(tmp_path):
    with pytest.raises(InputError, match="there is no folder 'nowhere'"):
        suite(tmp_path, "world.py:world", {"command": ["true"], "cwd": "nowhere"})


def test_a_model_that_the_proxy_never_hears_from_is_an_error(tmp_path, model):
    episode = played(suite(tmp_path, "world.py:world", {"command": ["echo", "ok"], **model.settings}))
    assert (episode.success, episode.end) == (None, "errored")
    assert "no request reached the model proxy" in episode.error


def test_values_that_start_with_a_backends_address_are_rewritten(tmp_path):
    with backend() as shop:
        as_localhost = shop.url.replace("127.0.0.1", "localhost")
        agent = {
            "command": ["sh", "-c", 'echo "$NAMED $OTHER $LONGER $0"', f"--url={shop.url}/v1"],
            "env": {"OTHER": f"{as_localhost}/a?b", "LONGER": f"{shop.url}.example"},
        }
        episode = played(suite(tmp_path, {"http": {"url": shop.url, "variable": "NAMED"}}, agent))
    alias, *others = finished(episode).answer.split()
    assert alias != shop.url
    assert others == [f"{alias}/a?b", f"{shop.url}.example", f"--url={alias}/v1"]


OWN_WAYS = """
    import asyncio, http.client, os, ssl, urllib.request
    import aiohttp

    port = int(os.environ["PORT"])
    urllib.request.urlopen(f"https://localhost:{port}/usual").read()

    own = ssl.create_default_context(cafile=os.environ["OWN_CA"])
    bare = http.client.HTTPSConnection("localhost", port, context=own)
    bare.request("GET", "/bare")
    bare.getresponse().read()

    async def main():
        async with aiohttp.ClientSession() as session:
            await session.get(f"https://127.0.0.1:{port}/async", ssl=own)

    asyncio.run(main())
    print(os.environ.get("THEIR_SITE"), os.environ["SEATRIAL_CA_FILE"])
"""


def test_python_clients_that_ignore_the_proxy_or_bring_their_own_certificates(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "own.pem")
    with backend(authority) as shop:
        variables = {"PORT": shop.server_port, "OWN_CA": str(tmp_path / "own.pem"), "PYTHONPATH": str(tmp_path)}
        loaded = suite(
            tmp_path,
            {"http": shop.url},
            {"command": [PYTHON, "agent.py"], "env": variables},
            agent_py=OWN_WAYS,
            sitecustomize_py="import os; os.environ['THEIR_SITE'] = 'ran'",
        )
        episode = finished(played(loaded))
    assert tools_of(episode) == ["GET /usual", "GET /bare", "GET /async"]
    their_site, certificate = episode.answer.split()
    assert their_site == "ran"
    assert not Path(certificate).exists()


def test_a_client_that_refuses_the_certificate_is_a_set_up_error(tmp_path):
    authority = trustme.CA()
    pinned = f"""
        import os, ssl, urllib.request
        own = ssl.create_default_context(cadata={authority.cert_pem.bytes().decode()!r})
        urllib.request.urlopen(os.environ["SHOP"], context=own)
    """
    with backend(authority) as shop:
        agent = {"command": [PYTHON, "-I", "agent.py"]}  # -I leaves the preload out, as another language would
        episode = played(suite(tmp_path, {"http": {"url": shop.url, "variable": "SHOP"}}, agent, agent_py=pinned))
    assert (episode.end, episode.success, shop.seen) == ("errored", None, [])
    assert "refused Seatrial's certificate" in episode.error
    assert "$SEATRIAL_CA_FILE" in episode.error


def test_the_suites_model_is_caught_at_an_address_in_the_agents_code(tmp_path, model):
    model.answer = lambda request: "ok"
    code = """
        import json, sys, urllib.request
        asked = json.dumps({"model": "another", "messages": [{"role": "user", "content": "Hi"}]}).encode()
        print(json.load(urllib.request.urlopen(sys.argv[1], asked))["choices"][0]["message"]["content"])
    """
    with backend() as shop:
        agent = {"command": [PYTHON, "agent.py", f"{model.settings['base_url']}/chat/completions"], **model.settings}
        episode = finished(played(suite(tmp_path, {"http": shop.url}, agent, agent_py=code)))
    assert (episode.success, episode.tokens) == (True, 12)
    assert model.requests[0]["model"] == "mock"


ASKS = {
    PYTHON: """
        import json, sys, urllib.request
        model, other = sys.argv[1:]
        asked = json.dumps({"model": "another", "messages": [{"role": "user", "content": "Hi"}]}).encode()
        for address, body in ((f"{model}/models", None), (f"{model}/chat/completions", asked), (other, asked)):
            urllib.request.urlopen(address, body).close()
    """,
    "node": """
        const [model, other] = process.argv.slice(2);
        const body = JSON.stringify({model: "another", messages: [{role: "user", content: "Hi"}]});
        const asked = {method: "POST", body};
        fetch(`${model}/models`).then(() => fetch(`${model}/chat/completions`, asked)).then(() => fetch(other, asked));
    """,
}


@pytest.mark.parametrize("program", ASKS, ids=["python", "node"])
def test_with_no_backend_the_models_server_is_caught_and_no_other(tmp_path, model, program):
    if not shutil.which(program):
        pytest.skip("Node.js isn't installed")
    model.answer = lambda request: "ok"
    with backend() as other:
        addresses = [model.settings["base_url"].replace("127.0.0.1", "localhost"), f"{other.url}/v1/chat/completions"]
        agent = {"command": [program, "agent.cjs", *addresses], **model.settings}
        episode = finished(played(suite(tmp_path, "world.py:world", agent, agent_cjs=ASKS[program])))
    assert (len(episode.model_turns), episode.tokens, len(other.seen)) == (1, 12, 1)
    assert model.requests[0]["model"] == "mock"


def test_a_fault_that_stops_an_agent_before_it_needs_its_model_stays_in_the_score():
    async def looks_first(served):
        if (await served.call("payments", {})).error is None:
            await asyncio.to_thread(urlopen, f"{served.model_url}/v1/chat/completions", HELLO)

    class Checked(Caller):
        async def converse(self, live, served):
            answer = await super().converse(live, served)
            self.check_model_was_asked(live, "")
            return answer

    agent = Checked(looks_first, "scripted/naive")
    down = [{"kind": "server_error"}]
    assert episode(agent, down).end == "errored"  # nothing shows yet that it uses the proxy at all
    assert [episode(agent, faults, solution=LOOK_THEN_PAY).end for faults in ([], down)] == ["finished"] * 2


def test_a_backend_on_another_machine_needs_live(tmp_path):
    with pytest.raises(InputError, match="say `live: true`"):
        suite(tmp_path, {"http": "https://shop.invalid"}, {"command": ["true"]})
