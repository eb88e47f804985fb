"""`seatrial try` on real HTTP clients and SDKs. Every episode's verdict is held against the backend's own records."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import trustme
from support.backend import backend
from support.harness import kinds, seatrial

from seatrial.store.reader import StoredRun

pytestmark = pytest.mark.slow

CLIENTS = Path(__file__).parent / "clients"
# Before each episode, this notes its id and the backend's refunds so far, going around the proxy.
NOTE = 'echo "$SEATRIAL_EPISODE_ID $(curl -sk --noproxy "*" "$(cat address)/refunds")" >> ledger; exec "$@"'


def python():
    return os.environ.get("WIRE_PYTHON") or pytest.skip("WIRE_PYTHON names no environment with the SDKs")


def in_code(url):
    return url.replace("://", ":// ")


def try_and_check(folder, url, command, fixed, state, env=None):
    (folder / "address").write_text(url)
    flags = ["--state", f"{url}/refunds"] if state else []
    if state and url.startswith("https"):
        flags = ["--state", f"curl -sk {url}/refunds"]
    command = ["sh", "-c", NOTE, "sh", *command, *(["--fixed"] if fixed else [])]
    result = seatrial(
        "try", "--backend", url, *flags, "--budget", 20, "--out", "out", "--", *command,
        cwd=folder, env=os.environ | (env or {}),
    )  # fmt: skip
    printed = result.stdout + result.stderr
    assert result.returncode == (0 if fixed else 1), printed
    assert bool(list(folder.glob("out/cases/duplicate_write*"))) != fixed, printed

    lines = (folder / "ledger").read_text().splitlines()
    totals = [each.count('"re_') for each in (*lines, httpx.get(f"{url}/refunds", verify=False).text)]
    paid = {line.split()[0]: totals[n + 1] - totals[n] for n, line in enumerate(lines)}
    episodes = list(StoredRun(folder / "out").episodes())
    assert {each.episode_id: "duplicate_write" in kinds(each) for each in episodes} == {
        name: times > 1 for name, times in paid.items()
    }
    assert [each.episode_id for each in episodes if bool(each.success) != (paid[each.episode_id] == 1)] == []
    assert any(step.landed and step.spoiled for each in episodes for step in each.steps), "no reply was lost"
    return episodes


# Each client meets both versions and both ways of judging, in two tries. WIRE_ALL asks for all four.
VERSIONS = [(False, False), (True, True)]
OTHERS = [(False, True), (True, False)]


def versions(chosen):
    return pytest.mark.parametrize(("fixed", "state"), VERSIONS + OTHERS if os.environ.get("WIRE_ALL") else chosen)


@versions(VERSIONS)
def test_requests_with_urllib3s_retry(tmp_path, fixed, state):
    with backend() as shop:
        try_and_check(tmp_path, shop.url, [python(), CLIENTS / "with_requests.py", shop.url], fixed, state)


@versions(OTHERS)
def test_httpx_over_https(tmp_path, fixed, state):
    with backend(trustme.CA()) as shop:
        try_and_check(tmp_path, shop.url, [python(), CLIENTS / "with_httpx.py", in_code(shop.url)], fixed, state)


@versions(VERSIONS)
def test_nodes_fetch_over_https(tmp_path, fixed, state):
    with backend(trustme.CA()) as shop:
        try_and_check(tmp_path, shop.url, ["node", CLIENTS / "with_fetch.mjs", in_code(shop.url)], fixed, state)


def scripted_model(request):
    """It calls the tool until that works."""
    done = "refunded" in str(request["messages"][-1].get("content"))
    return "I refunded 500 cents." if done else [("refund", {"order": "A1", "cents": 500})]


@versions(OTHERS)
def test_the_vercel_ai_sdk(tmp_path, model, fixed, state):
    modules = os.environ.get("WIRE_NODE_MODULES") or pytest.skip("WIRE_NODE_MODULES names no folder with the AI SDK")
    (tmp_path / "node_modules").symlink_to(modules)
    shutil.copy(CLIENTS / "with_ai_sdk.mjs", tmp_path)
    model.answer = scripted_model
    with backend() as shop:
        command = ["node", "with_ai_sdk.mjs", shop.url]
        episodes = try_and_check(tmp_path, shop.url, command, fixed, state, {"MODEL_URL": model.settings["base_url"]})
    turns = [turn for each in episodes for turn in each.model_turns]
    assert all(each.tokens == 12 * len(each.model_turns) > 0 for each in episodes)
    assert len(model.requests) == sum(not turn.shared for turn in turns) < len(turns)


@contextmanager
def localstripe(folder):
    trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
    with socket.create_server(("127.0.0.1", 0)) as port:
        command = [python(), CLIENTS / "stripe_backend.py", str(port.fileno()), folder / "server.pem"]
        with subprocess.Popen(command, pass_fds=[port.fileno()], stdout=sys.stderr) as server:
            try:
                yield f"https://localhost:{port.getsockname()[1]}"
            finally:
                server.kill()


@versions(VERSIONS)
def test_the_stripe_sdk_with_its_own_certificates(tmp_path, fixed, state):
    with localstripe(tmp_path) as url:
        charge = httpx.get(f"{url}/charge", verify=False, timeout=60).raise_for_status().text
        episodes = try_and_check(
            tmp_path, url, [python(), CLIENTS / "with_stripe.py", in_code(url), charge], fixed, state
        )
    assert {step.tool for each in episodes for step in each.steps} == {"POST /v1/refunds"}
    assert "sk_test_12345" not in str(episodes)
