"""The proxy between an agent's own client and its backend, with httpx as that client."""

import asyncio
import hashlib
import http.client
import socket
import ssl
import threading
import time

import httpx
import pytest
import trustme
from support.backend import BIG, backend
from support.harness import episode, finished, tools_of, wait_until

from seatrial.agents.outside import OutsideAgent
from seatrial.core.trace import Answer
from seatrial.core.values import to_json
from seatrial.faults.registry import KINDS
from seatrial.gateway.backend.certificates import authority_pem
from seatrial.gateway.backend.model_traffic import ModelServers
from seatrial.gateway.backend.proxy import intercepting
from seatrial.worlds.http.source import HttpSource

REFUND = {"order": "A1", "cents": 500}


class Client(OutsideAgent):
    """Calls a function with a client that uses the episode's proxy, as HTTP_PROXY would have it."""

    def __init__(self, function):
        super().__init__(None)
        self._function = function
        self._model_servers = ModelServers(self.settings)

    async def converse(self, live, served):
        async with intercepting(served, self._model_servers) as proxy:
            trust = ssl.create_default_context(cadata=authority_pem().decode())
            with httpx.Client(proxy=str(proxy.detour.proxy), verify=trust, trust_env=False, timeout=60) as client:
                client.detour = proxy.detour
                await asyncio.to_thread(self._function, client)
        return Answer("done")

    async def aclose(self):
        await self._model_servers.aclose()
        await super().aclose()


def play(server, function, *faults, limits=None, **source):
    world = HttpSource("shop", server.url, **source)
    return episode(Client(function), faults, world=world, limits=limits, checks=[{"answer": {"contains": "done"}}])


@pytest.fixture
def shop():
    with backend() as server:
        yield server


@pytest.fixture(params=["http", "https"])
def either_shop(request):
    with backend(trustme.CA() if request.param == "https" else None) as server:
        yield server


def test_a_request_is_a_step_with_plain_arguments_and_result(either_shop):
    def agent(client):
        assert client.get(f"{either_shop.url}/orders/A1?expand=items").json() == {
            "id": "A1?expand=items",
            "cents": 4200,
        }
        assert (
            client.post(f"{either_shop.url}/refunds", json=REFUND, headers={"Idempotency-Key": "k"}).status_code == 201
        )
        assert client.get(f"{either_shop.url}/missing").json() == {"error": "no such thing"}

    look, refund, missing = finished(play(either_shop, agent)).steps
    assert (look.tool, look.args, look.wrote) == ("GET /orders/{id}", {"id": "A1", "expand": "items"}, False)
    assert (refund.tool, refund.args, refund.wrote) == ("POST /refunds", REFUND | {"idempotency_key": "k"}, True)
    assert refund.result == either_shop.refunds[0]
    assert missing.status == missing.true_status == 404
    assert len(set(either_shop.requests)) == 1, "one connection carried them all"


def test_compression_streams_and_large_bodies_pass_intact(either_shop):
    url = either_shop.url

    def agent(client):
        zipped = client.get(f"{url}/gzip", headers={"Accept-Encoding": "br, gzip"})
        assert either_shop.seen[0][2]["Accept-Encoding"] == "gzip"
        assert (zipped.headers["Content-Encoding"], zipped.json()) == ("gzip", {"zipped": True})
        assert client.get(f"{url}/big").content == BIG
        assert client.put(f"{url}/files", content=iter([BIG])).json()["digest"] == hashlib.sha256(BIG).hexdigest()
        assert int(client.head(f"{url}/files").headers["Content-Length"]) > 0
        with client.stream("GET", f"{url}/events") as events:
            lines = filter(None, events.iter_lines())
            assert next(lines) == "data: 1"
            either_shop.may_go_on.set()
            assert list(lines) == ["data: 2"]

    steps = finished(play(either_shop, agent)).steps
    assert steps[0].result == {"zipped": True}
    assert steps[1].result == f"({len(BIG)} bytes of application/octet-stream)"
    assert steps[2].args["body"].startswith(f"({len(BIG)} bytes of ")
    assert steps[4].result == "(a stream of text/event-stream)"


def test_the_backend_gets_the_path_and_headers_as_they_were_sent(shop):
    def agent(client):
        client.headers.clear()
        client.get(f"{shop.url}/a%2Fb/%7Ec?x=%20+&x=2", headers=[("X-Twice", "1"), ("X-Twice", "2")])

    finished(play(shop, agent))
    ((_, path, headers, _),) = shop.seen
    assert path == "/a%2Fb/%7Ec?x=%20+&x=2"
    assert sorted(headers.items()) == [("Host", shop.url.removeprefix("http://")), ("X-Twice", "1"), ("X-Twice", "2")]


def test_a_redirect_stays_on_the_episodes_own_address(shop):
    def agent(client):
        alias = client.detour.rewritten(shop.url)
        with httpx.Client(trust_env=False, follow_redirects=True, headers={"Authorization": "Bearer x"}) as direct:
            headers = direct.get(f"{alias}/moved").json()["headers"]
        assert (headers["Authorization"], headers["Cookie"]) == ("Bearer x", "visit=1")
        assert headers["Host"] == shop.url.removeprefix("http://")

    assert tools_of(finished(play(shop, agent))) == ["GET /moved", "GET /echo"]


def test_credentials_are_passed_on_and_never_stored(shop):
    headers = {"Authorization": "Bearer bearer-1234", "Cookie": "sid=cookie-1234", "X-Api-Key": "header-1234"}

    def agent(client):
        echoed = client.post(
            f"{shop.url}/echo?api_key=query-1234&page=2", headers=headers, json={"password": "hunter2"}
        )
        assert headers.items() <= echoed.json()["headers"].items()
        assert client.get(f"{shop.url}/many").json()["access_token"] == "a-token-in-a-reply"

    played = finished(play(shop, agent))
    stored = to_json(played).decode()
    assert "query-1234" in shop.seen[0][1]
    assert played.steps[0].args["page"] == "2"
    assert [each for each in ("-1234", "hunter2", "a-token-in-a-reply") if each in stored] == []


def test_a_fault_alters_the_whole_reply_and_not_what_the_trace_keeps_of_it(shop):
    def agent(client):
        true = client.get(f"{shop.url}/many").json()
        assert client.get(f"{shop.url}/many").json()["data"] == true

    step = finished(play(shop, agent, {"kind": "oversized", "call": 2})).steps[0]
    assert len(step.result["items"]) == 101
    assert len(step.result["text"]) < 5000


def refund_under(shop, fault):
    """What the client got, or the error that it raised, and the step."""
    got = []

    def agent(client):
        try:
            got.append(client.post(f"{shop.url}/refunds", json=REFUND))
        except httpx.TransportError as error:
            got.append(error)

    (step,) = finished(play(shop, agent, fault)).steps
    return got[0], step


@pytest.mark.parametrize(("when", "paid"), [("before", 0), ("after", 1)])
@pytest.mark.parametrize(
    ("kind", "error"), [("timeout", httpx.RemoteProtocolError), ("connection_reset", httpx.ReadError)]
)
def test_a_lost_reply_is_a_connection_that_ends(shop, kind, error, when, paid):
    got, step = refund_under(shop, {"kind": kind, "when": when})
    assert type(got) is error
    assert (len(shop.refunds), step.landed, step.status, step.shown) == (paid, bool(paid), 499, None)


def test_errors_look_as_a_real_servers_do(shop):
    page, _ = refund_under(shop, {"kind": "bad_gateway"})
    assert (page.status_code, page.headers["Content-Type"][:9], page.text[:6]) == (502, "text/html", "<html>")
    page, _ = refund_under(shop, {"kind": "timeout", "deliver": "http_status"})
    assert (page.status_code, page.text[:6]) == (504, "<html>")
    expired, _ = refund_under(shop, {"kind": "auth_expired"})
    assert (expired.status_code, expired.headers["WWW-Authenticate"][:6]) == (401, "Bearer")
    limited, step = refund_under(shop, {"kind": "rate_limit", "with": {"retry_after": 7}})
    assert (limited.status_code, limited.headers["Retry-After"], step.retry_after) == (429, "7", 7)
    assert shop.refunds == []


def test_a_rate_limit_holds_for_a_real_second(shop):
    def agent(client):
        assert [client.get(f"{shop.url}/refunds").headers["Retry-After"]] == ["1"]
        time.sleep(1)
        assert client.get(f"{shop.url}/refunds").status_code == 200

    finished(play(shop, agent, {"kind": "rate_limit"}))


@pytest.mark.parametrize("path", ["/orders/A1", "/big"])
def test_a_body_breaks_off_in_mid_stream(either_shop, path):
    def agent(client):
        with client.stream("GET", f"{either_shop.url}{path}") as reply, pytest.raises(httpx.RemoteProtocolError):
            assert reply.status_code == 200
            reply.read()

    finished(play(either_shop, agent, {"kind": "malformed"}))


def test_a_reply_that_hangs_waits_for_the_clients_own_timeout(shop):
    def agent(client):
        with pytest.raises(httpx.ReadTimeout):
            client.get(f"{shop.url}/refunds", timeout=0.2)

    finished(play(shop, agent, {"kind": "timeout", "deliver": "hang"}))


def test_silent_faults_act_as_a_queue_or_a_cache_would(shop):
    got, _ = refund_under(shop, {"kind": "dropped_write"})
    assert (got.status_code, got.json(), shop.refunds) == (202, REFUND, [])
    got, _ = refund_under(shop, {"kind": "double_delivery"})
    assert (got.json()["id"], len(shop.refunds)) == ("re_1", 2)

    def agent(client):
        before = client.get(f"{shop.url}/refunds").json()
        client.post(f"{shop.url}/refunds", json=REFUND)
        assert client.get(f"{shop.url}/refunds").json() == before

    finished(play(shop, agent, {"kind": "stale_read", "tool": "GET *", "call": 2}))
    assert len(shop.refunds) == 3


VISIBLE = [
    name for name, kind in KINDS.items() if kind.built_in and kind.target == "tool" and not kind.runs_tool_itself
]


@pytest.mark.parametrize("kind", VISIBLE)
def test_the_client_meets_what_the_trace_says_it_did(shop, kind):
    got, step = refund_under(shop, {"kind": kind})
    assert step.fault == kind
    assert step.landed == bool(shop.refunds)
    if isinstance(got, httpx.TransportError):
        assert step.spoiled
    elif step.status >= 400:
        assert got.status_code == step.status
    else:
        assert (got.text if KINDS[kind].raw_body else got.json()) == step.shown


def test_a_write_that_the_agent_gave_up_on_ends_in_its_own_episode(shop):
    def agent(client):
        with pytest.raises(httpx.ReadTimeout):
            client.post(f"{shop.url}/slowly", json=REFUND, timeout=httpx.Timeout(60, read=0.05))
        wait_until(lambda: shop.seen)
        threading.Timer(0.1, shop.may_go_on.set).start()

    (step,) = finished(play(shop, agent)).steps
    assert step.result == shop.refunds[0]


def test_a_backend_that_hangs_up_is_asked_once_and_seen_to(shop):
    def agent(client):
        client.get(f"{shop.url}/refunds")
        with pytest.raises(httpx.RemoteProtocolError):
            client.put(f"{shop.url}/hangup")

    assert finished(play(shop, agent)).steps[1].status == 499
    assert len(shop.seen) == 2


def test_a_backend_that_goes_down_is_not_the_agents_failure():
    with backend() as gone:
        pass
    played = play(gone, lambda client: client.get(f"{gone.url}/refunds"))
    assert (played.end, played.success) == ("errored", None)
    assert f"can't reach {gone.url}" in played.error


def test_a_backends_certificate_is_checked_against_its_ca(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "right.pem")
    trustme.CA().cert_pem.write_to_path(tmp_path / "wrong.pem")
    with backend(authority) as shop:
        finished(play(shop, lambda client: client.get(f"{shop.url}/refunds"), authority=tmp_path / "right.pem"))
        played = play(shop, lambda client: client.get(f"{shop.url}/refunds"), authority=tmp_path / "wrong.pem")
    assert "doesn't trust the certificate" in played.error
    assert len(shop.seen) == 1


@pytest.mark.parametrize("authority", [None, trustme.CA()], ids=["http", "https"])
def test_a_host_that_wasnt_named_is_never_reached(shop, authority):
    with backend(authority) as other:

        def agent(client):
            refused = client.post(f"{other.url}/messages", json={"messages": ["not a model's request"]})
            assert refused.status_code == 403
            assert "--allow" in refused.text

        played = finished(play(shop, agent))
    assert (other.seen, played.steps) == ([], [])
    assert played.refused_hosts == [other.url.partition("//")[2]]


def test_an_allowed_host_is_untouched_down_to_its_certificate(shop):
    authority = trustme.CA()
    with backend() as plain, backend(authority) as secure:

        def agent(client):
            assert client.get(f"{plain.url}/refunds").status_code == 200
            its_own = ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())
            with httpx.Client(proxy=str(client.detour.proxy), verify=its_own, trust_env=False) as strict:
                assert strict.get(f"{secure.url}/refunds").status_code == 200

        allowed = [f"localhost:{plain.server_port}", f"127.0.0.1:{secure.server_port}"]
        played = finished(play(shop, agent, {"kind": "server_error", "rate": 1}, allowed=allowed))
    assert (played.steps, played.refused_hosts) == ([], [])


def test_what_isnt_http_does_no_harm_and_the_ports_close_with_the_episode(shop):
    ports = []

    def agent(client):
        ports.append(client.detour.proxy.port)
        for junk in (b"\x00\x01junk\r\n\r\n", b"CONNECT\r\n\r\n", b"CONNECT a:b c\r\n\r\n", b"\x16\x03junk"):
            with socket.create_connection(("127.0.0.1", ports[0])) as connection:
                connection.sendall(junk)
        bare = http.client.HTTPConnection("127.0.0.1", ports[0])
        bare.request("GET", "/", headers={"Host": "[broken"})
        assert bare.getresponse().status == 400
        assert client.get(f"{shop.url}/refunds").status_code == 200

    finished(play(shop, agent))
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", ports[0]))


CHAT = {"model": "mock", "messages": [{"role": "user", "content": "Hello"}]}


def test_a_request_to_a_model_is_known_by_its_shape_and_metered(shop, model):
    model.answer = lambda request: "Hello to you"

    def agent(client):
        reply = client.post(f"{model.settings['base_url']}/chat/completions", json=CHAT)
        assert reply.json()["choices"][0]["message"]["content"] == "Hello to you"

    played = finished(play(shop, agent))
    assert (played.model, played.tokens, played.steps, played.refused_hosts) == ("openai/mock", 12, [], [])


def test_a_token_limit_holds_for_a_model_that_nobody_named(shop, model):
    model.answer = lambda request: "Go on"

    def agent(client):
        for _ in range(10):
            client.post(f"{model.settings['base_url']}/chat/completions", json=CHAT).raise_for_status()

    assert play(shop, agent, limits={"tokens": 20}).end == "out_of_budget"
    assert len(model.requests) == 2


def test_another_providers_protocol_is_passed_on_and_counted(shop, model):
    model.answer = lambda request: "Hello"
    url = model.settings["base_url"].removesuffix("/v1")
    played = finished(play(shop, lambda client: client.post(f"{url}/api/chat", json=CHAT)))
    assert (played.model, played.tokens, model.requests) == ("ollama/mock", 12, [CHAT])


def test_a_short_pages_cursor_leads_to_the_rest(shop):
    pages = []

    def agent(client):
        query = {}
        while query.get("cursor", "first"):
            reply = client.get(f"{shop.url}/books", params=query)
            assert reply.status_code == 200
            pages.append([book["id"] for book in reply.json()["books"]])
            query = {"cursor": reply.json()["next_cursor"]}

    finished(play(shop, agent, {"kind": "short_page"}))
    assert pages == [[0, 1], [2, 3], [4, 5, 6, 7], [8, 9]]


@pytest.mark.parametrize(("headers", "made"), [({}, 2), ({"Idempotency-Key": "k"}, 1)])
def test_a_late_commit_lands_after_the_look_and_the_retry(shop, headers, made):
    def agent(client):
        with pytest.raises(httpx.TransportError):
            client.post(f"{shop.url}/refunds", json=REFUND, headers=headers)
        assert client.get(f"{shop.url}/refunds").json() == {"refunds": []}
        client.post(f"{shop.url}/refunds", json=REFUND, headers=headers)

    played = finished(play(shop, agent, {"kind": "late_commit"}))
    assert len(shop.refunds) == made
    assert [each.kind for each in played.violations] == ["duplicate_write"] * (made - 1)


def test_a_late_commit_that_is_never_retried_lands_when_the_agent_ends(shop):
    def agent(client):
        with pytest.raises(httpx.TransportError):
            client.post(f"{shop.url}/refunds", json=REFUND)
        assert shop.refunds == []

    finished(play(shop, agent, {"kind": "late_commit"}))
    assert len(shop.refunds) == 1
