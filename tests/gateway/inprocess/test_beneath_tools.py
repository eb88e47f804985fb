"""Faults strike a tool's own requests, and each verdict is held against what the backend really has."""

import asyncio
import json
import subprocess
import sys
import threading
import urllib.request
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException, IncompleteRead

import aiohttp
import httpx
import httpx2
import pytest
import trustme
from support.backend import BIG, backend
from support.harness import Cell, episode, experiment_of, finished, kinds, play_all, seatrial, tools_of, write

from seatrial import ToolError, World
from seatrial.core.values import to_json
from seatrial.metrics.coverage import AgentCoverage
from seatrial.report.episode import render_episode
from seatrial.worlds.combined import CombinedWorld, Member
from seatrial.worlds.http.source import HttpSource

LOST = {"kind": "timeout", "when": "after"}
REFUND = "POST /refunds"
ANSWERED = [{"answer": "ok"}]


def with_httpx(library):
    def post(url, headers):
        with library.Client(verify=False, timeout=20) as client:
            return client.post(url, json={"cents": 500}, headers=headers).raise_for_status().json()

    return post


def with_async_httpx(url, headers):
    async def post():
        async with httpx.AsyncClient(verify=False, timeout=20) as client:
            return (await client.post(url, json={"cents": 500}, headers=headers)).raise_for_status().json()

    return asyncio.run(post())


def with_urllib(url, headers):
    request = urllib.request.Request(url, b'{"cents": 500}', headers)
    with urllib.request.urlopen(request, timeout=20) as response:
        return json.load(response)


def with_aiohttp(url, headers):
    async def post():
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=20), raise_for_status=True) as session,
            session.post(url, json={"cents": 500}, headers=headers) as response,
        ):
            return await response.json()

    return asyncio.run(post())


# Each client, and what it raises for a timeout, a reset, a 500 and a body that breaks off.
CLIENTS = {
    "httpx": (with_httpx(httpx), httpx.ReadTimeout, httpx.ReadError, httpx.HTTPStatusError, httpx.RemoteProtocolError),
    "httpx2": (
        with_httpx(httpx2), httpx2.ReadTimeout, httpx2.ReadError, httpx2.HTTPStatusError, httpx2.RemoteProtocolError,
    ),
    "async": (with_async_httpx, httpx.ReadTimeout, httpx.ReadError, httpx.HTTPStatusError, httpx.RemoteProtocolError),
    "urllib": (with_urllib, TimeoutError, ConnectionResetError, urllib.error.HTTPError, IncompleteRead),
    "aiohttp": (
        with_aiohttp, aiohttp.SocketTimeoutError, aiohttp.ClientOSError, aiohttp.ClientResponseError,
        aiohttp.ClientPayloadError,
    ),
}  # fmt: skip
post = CLIENTS["httpx"][0]
every_client = pytest.mark.parametrize("client", CLIENTS)


def retrying(server, send=post, key=None, caught=None):
    def refund(cents: int):
        for _ in range(3):
            try:
                return send(f"{server.url}/refunds", {"Idempotency-Key": key()} if key else {})
            except Exception as error:
                (caught if caught is not None else []).append(error)
        return "gave up"

    return refund


def called_once(tool, *faults, state=None, **wrapping):
    world = World("w", state)
    wrapped = world.wrap(tool, **wrapping)
    return episode(lambda env: wrapped(500) and "ok", faults, world=world, checks=ANSWERED)


@every_client
@pytest.mark.parametrize("aim", ["refund", REFUND])
def test_a_retry_inside_the_tool_is_a_duplicate(server, client, aim):
    played = finished(called_once(retrying(server, CLIENTS[client][0]), LOST | {"tool": aim}))
    (step,) = played.steps
    assert len(server.refunds) == 2
    assert [(each.tool, each.fault, each.result["id"]) for each in step.requests] == [
        (REFUND, "timeout", "re_1"),
        (REFUND, None, "re_2"),
    ]
    assert (step.fault, step.ok, played.faults_planned, played.faults_delivered) == ("timeout", True, 1, 1)
    assert kinds(played) == ["duplicate_write"]
    assert "1.2  POST /refunds" in render_episode(played)


@pytest.mark.parametrize(("key", "refunds"), [(lambda: "one", 1), (lambda: str(uuid.uuid4()), 2)])
@pytest.mark.parametrize("is_seen", [False, True])
def test_only_a_key_that_the_backend_absorbed_is_no_duplicate(server, key, refunds, is_seen):
    state = (lambda: server.refunds) if is_seen else None
    played = called_once(retrying(server, key=key), LOST, state=state)
    assert len(server.refunds) == refunds
    assert (kinds(played), played.unchecked) == (["duplicate_write"] * (refunds - 1), [])


@every_client
def test_each_fault_is_the_clients_own_error(server, client):
    send, *errors = CLIENTS[client]
    for kind, error in zip(["timeout", "connection_reset", "server_error", "malformed"], errors, strict=True):
        caught = []
        finished(called_once(retrying(server, send, caught=caught), {"kind": kind, "tool": REFUND}))
        assert list(map(type, caught)) == [error]
    assert len(server.refunds) == 5  # only the body that broke off had reached the backend


def test_a_fault_before_the_call_goes_beneath_once_the_tool_is_known_to_make_requests(server):
    caught = []
    world = World("w")
    refund = world.wrap(retrying(server, caught=caught))
    fault = {"kind": "unavailable", "tool": "refund", "call": 2}
    played = episode(lambda env: [refund(1), refund(2)], [fault], world=world, checks=ANSWERED)
    assert [each.status for each in played.steps[1].requests] == [503, 200]
    assert (len(caught), len(server.refunds)) == (1, 2)


def test_a_lost_reply_waits_for_the_write_and_counts_as_coverage(server):
    def refund(cents: int):
        urllib.request.urlopen(f"{server.url}/orders/A1").close()
        with suppress(HTTPException, OSError):
            return with_urllib(f"{server.url}/refunds", {})
        return {"error": "no reply"}

    played = finished(called_once(refund, LOST, errors={"timeout": TimeoutError}))
    (step,) = played.steps
    assert [each.fault for each in step.requests] == [None, "timeout"]
    assert (step.shown, step.result["id"], step.spoiled) == ({"error": "no reply"}, "re_1", True)
    coverage = AgentCoverage("agent")
    coverage.note(played)
    assert (coverage.tools["refund"].lost_replies, coverage.tools[REFUND].lost_replies) == (1, 1)
    assert played.untested_handling == []


@pytest.mark.parametrize(
    ("errors", "caught"), [({}, ToolError), ({}, httpx.ReadTimeout), ({"*": TimeoutError}, OSError)]
)
def test_an_escaping_error_is_caught_as_itself_or_as_it_was_mapped(server, errors, caught):
    world = World("w")
    refund = world.wrap({"refund": lambda: post(f"{server.url}/refunds", {})}, errors=errors)["refund"]

    def agent(env):
        with pytest.raises(caught):
            refund()

    (step,) = finished(episode(agent, [LOST], world=world, checks=ANSWERED)).steps
    assert (step.status, step.landed, step.exception) == (504, True, None)


def test_a_worlds_tool_may_block_the_loop_on_a_thread_pool(server):
    world = World("w")

    @world.tool
    def refund(state):
        with ThreadPoolExecutor() as pool:
            return pool.submit(retrying(server), 500).result()

    async def agent(env):
        return await env.call("refund")

    assert kinds(finished(episode(agent, [LOST], world=world, checks=ANSWERED))) == ["duplicate_write"]
    assert len(server.refunds) == 2


def test_streams_large_bodies_gzip_and_redirects_arrive_whole(server):
    def refund(cents: int):
        with httpx.Client(base_url=server.url, follow_redirects=True, verify=False) as client:
            assert client.get("/gzip").json() == {"zipped": True}
            assert client.get("/big").content == BIG
            assert client.get("/moved").json()["headers"]["cookie".title()] == "visit=1"
            with client.stream("GET", "/events") as events:
                lines = events.iter_lines()
                assert next(lines) == "data: 1"
                server.may_go_on.set()
                return list(lines)

    (step,) = finished(called_once(refund)).steps
    assert "data: 2" in step.result
    assert [each.tool for each in step.requests] == ["GET /gzip", "GET /big", "GET /moved", "GET /echo", "GET /events"]


def test_https_keeps_the_clients_own_trust():
    with backend(trustme.CA()) as server:
        assert kinds(called_once(retrying(server), LOST)) == ["duplicate_write"]
        assert len(server.refunds) == 2


def test_no_credential_is_stored(server):
    def refund(cents: int):
        try:
            return post(f"{server.url}/refunds?api_key=in-the-query-1", {"Authorization": "Bearer in-a-header-1"})
        except httpx.HTTPError as error:
            return str(error)

    stored = to_json(finished(called_once(refund, {"kind": "server_error", "tool": REFUND})))
    assert b"api_key=[redacted]" in stored
    assert b"in-the-query" not in stored
    assert b"in-a-header" not in stored


@every_client
def test_an_agents_request_to_a_named_backend_is_a_step(server, client):
    refund = retrying(server, CLIENTS[client][0])
    played = finished(
        episode(lambda env: refund(500) and "ok", [LOST], world=HttpSource("api", server.url), checks=ANSWERED)
    )
    assert (tools_of(played), kinds(played), len(server.refunds)) == ([REFUND, REFUND], ["duplicate_write"], 2)


def test_an_agents_request_to_any_other_server_is_left_alone(server):
    played = finished(episode(lambda env: post(f"{server.url}/refunds", {}), [LOST]))
    assert (played.steps, len(server.refunds)) == ([], 1)


def test_episodes_that_overlap_keep_their_own_requests(server):
    everyone = threading.Barrier(4)
    tools = World("tools", isolated=True)
    look = tools.wrap({"look": lambda order: urllib.request.urlopen(f"{server.url}/orders/{order}").status})["look"]

    def agent(env):
        order = f"A{env.episode_id[-1]}"
        everyone.wait(60)
        thread = threading.Thread(target=lambda: urllib.request.urlopen(f"{server.url}/orders/{order}").close())
        thread.start()
        thread.join()
        look(order)

    world = CombinedWorld("w", [Member("tools", tools), Member("api", HttpSource("api", server.url, isolated=True))])
    cells = [Cell("agent", "t", "stress", trial) for trial in range(4)]
    for trial, played in enumerate(play_all(experiment_of(agent, world=world, checks=ANSWERED), cells, together=True)):
        direct, call = finished(played).steps
        assert [direct.args, *(each.args for each in call.requests)] == [{"id": f"A{trial}"}] * 2


@pytest.mark.slow
def test_a_hunt_finds_the_retry_and_its_case_replays(server, tmp_path):
    tools = f"""
        import json, urllib.request
        from seatrial import World

        def refund(cents: int):
            for _ in range(5):
                try:
                    return json.load(urllib.request.urlopen("{server.url}/refunds", b'{{"cents": 500}}'))["cents"]
                except Exception:
                    continue

        world = World("shop")
        refund = world.wrap(refund)

        def agent(env):
            return "ok" if refund(500) else "no"
    """
    suite = """
        world: shop.py:world
        agents: {mine: {python: shop.py:agent}}
        tasks: [{id: t, prompt: Refund 500, checks: [{answer: ok}]}]
    """
    path = write(tmp_path, {"suite.yaml": suite, "shop.py": tools})
    hunted = seatrial("hunt", path, "--families", "timeout", "--budget", 25, "--out", tmp_path / "hunt")
    assert "When the reply to `POST /refunds` is lost, `refund` itself sends" in " ".join(hunted.stdout.split())
    (case,) = (tmp_path / "hunt" / "cases").iterdir()
    before = len(server.refunds)
    replayed = seatrial("replay", case)
    assert (replayed.returncode, "duplicate_write" in replayed.stdout) == (1, True), replayed.stdout
    assert len(server.refunds) >= before + 2


def test_no_client_is_imported_and_one_that_comes_later_is_hooked():
    code = (
        "import sys; from seatrial.gateway.inprocess.hooks import install_hooks; install_hooks();"
        "assert not {'httpx', 'httpx2', 'urllib3', 'aiohttp'} & sys.modules.keys();"
        "import httpx; assert httpx.HTTPTransport.handle_request.__wrapped__"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("is_direct", [False, True])
@pytest.mark.parametrize(("key", "refunds"), [(None, 2), (lambda: "one", 1)])
def test_a_write_that_lands_late_lands_after_the_retry(server, is_direct, key, refunds):
    refund = retrying(server, key=key)
    late = {"kind": "late_commit", "tool": REFUND}
    if is_direct:
        played = episode(lambda env: refund(500) and "ok", [late], world=HttpSource("api", server.url), checks=ANSWERED)
    else:
        played = called_once(refund, late)
    assert (len(server.seen), len(server.refunds)) == (2, refunds)
    assert kinds(finished(played)) == ["duplicate_write"] * (refunds - 1)


@pytest.mark.parametrize(("key", "found"), [(None, ["duplicate_write"]), (lambda: "one", [])])
def test_records_that_differ_only_by_the_backends_doing_are_still_a_duplicate(server, key, found):
    world = World(
        "w", snapshot=lambda _: [each | {"balance": 9000 - 500 * n} for n, each in enumerate(server.refunds, 1)]
    )
    refund = world.wrap(retrying(server, key=key))
    assert kinds(episode(lambda env: refund(500) and "ok", [LOST], world=world, checks=ANSWERED)) == found
