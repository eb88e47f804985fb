"""The proxy against the providers' own rules, parallel requests, and requests that were bound for another address."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import anthropic
import openai
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from gateway.mock_server import mock_server, streamed, whole
from gateway.sdk_agents import anthropic_client, chat, openai_client
from gateway.test_real_server import ASK, COUNTS, HELLO, HELLO_STREAM, behind, chunk
from support.harness import Caller, finished, kinds, proxied, shop_episode
from yarl import URL

from seatrial.core.transcript import conversation
from seatrial.gateway.proxy.proxy import Proxy
from seatrial.gateway.proxy.upstream import Upstream
from seatrial.metrics.reading.summary import requests_per_fault
from seatrial.models.codecs.recognition import is_model_request

NO_MAX_TOKENS = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
DISCONNECTED = {"code": 502, "message": "Provider disconnected"}
BROKEN_OFF = {"message": {"role": "assistant", "content": "I will"}, "finish_reason": "error", "error": DISCONNECTED}
OUTAGE = {"kind": "model_overloaded", "lasts": 3}


def refuses(message, **more):
    return whole({"error": {"message": message, **more}}, 400)


def once(env, **options):
    return chat(env, max_retries=0, **options)


def ask_claude(env):
    anthropic_client(env, max_retries=0).messages.create(model="m", max_tokens=9, messages=ASK)


def ask_responses(env):
    openai_client(env, max_retries=0).responses.create(model="m", input="Go")


@pytest.mark.parametrize(
    ("agent", "reply", "cause", "said"),
    [
        (ask_claude, refuses("Your credit balance is too low to access the Anthropic API."), "account", "balance"),
        (once, whole([{"error": {"code": 400, "message": "API key not valid."}}], 400), "account", "400: API key"),
        (once, {"choices": [BROKEN_OFF], "usage": COUNTS}, "server", "disconnected"),
        (once, {"error": {"code": 400, "message": "Provider returned error"}}, "server", "returned error"),
        (ask_responses, {"status": "failed", "output": [], "error": DISCONNECTED}, "server", "disconnected"),
        (lambda env: once(env, stream=True), streamed(chunk("error") | {"error": DISCONNECTED}), "server", "disconn"),
        (once, refuses("Unsupported value: 'tool_choice'"), "settings", "was written for m"),
    ],
)
def test_what_the_account_the_server_or_the_suite_caused_is_never_the_agents(agent, reply, cause, said):
    with mock_server(reply) as (url, _):
        played = shop_episode(behind(url, agent))
    assert (played.end, played.success, played.model_turns[0].cause) == ("errored", None, cause)
    assert said in played.error
    assert "rejected_request" not in kinds(played)


def test_a_request_that_the_agent_got_wrong_is_its_own():
    with mock_server(refuses("An assistant message with 'tool_calls' must be followed by tool messages")) as (url, _):
        played = shop_episode(behind(url, once))
    assert (played.end, kinds(played)) == ("crashed", ["rejected_request"])


def test_a_refusal_reaches_the_agent_as_it_is_and_is_recorded():
    filtered = {"choices": [{"message": {"role": "assistant", "content": ""}, "finish_reason": "content_filter"}]}
    with mock_server(filtered, refuses("It was filtered.", code="content_filter")) as (url, _):
        played = [shop_episode(behind(url, once)) for _ in range(2)]
    assert [(each.end, each.model_turns[0].reply.refusal) for each in played] == [
        ("finished", "content_filter"),
        ("crashed", "content_filter"),
    ]


def test_the_agent_never_hears_that_a_parameter_of_the_proxys_was_refused():
    no_temperature = refuses("Unsupported value: 'temperature' does not support 0.2 with this model.")
    with mock_server(refuses(NO_MAX_TOKENS), no_temperature, HELLO) as (url, seen):
        played = finished(shop_episode(behind(url, lambda env: once(env) + once(env), max_tokens=50, temperature=0.2)))
    assert [sorted(each.body.keys() - {"model", "messages", "tools", "stream"}) for each in seen] == [
        ["max_tokens", "temperature"],
        ["max_completion_tokens", "temperature"],
        ["max_completion_tokens"],
        ["max_completion_tokens"],
    ]
    assert [(turn.status, turn.reply.left_out) for turn in played.model_turns] == [(200, ("temperature",))] * 2


def test_the_suites_options_are_added_and_one_that_is_refused_is_not_the_agents_crash():
    with mock_server(HELLO, refuses("Unrecognized request argument supplied: seed")) as (url, seen):
        played = [shop_episode(behind(url, once, "openai/*", options={"seed": 7})) for _ in range(2)]
    assert ([each.end for each in played], seen[0].body["seed"]) == (["finished", "errored"], 7)


def test_azure_is_priced_by_the_model_that_replied():
    with mock_server(HELLO | {"model": "gpt-4o-mini"}) as (url, _):
        played = shop_episode(proxied(once, "openai/live", base_url=url, api_version="2024-10-21"))
    assert played.cost == pytest.approx((40 * 0.15 + 60 * 0.075 + 7 * 0.6) / 1e6)


def test_an_hours_cache_write_has_its_own_price():
    usage = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 1000}}
    with mock_server({"content": [], "usage": usage}) as (url, _):
        price = {"input": 1, "output": 5, "cache_write": 1.25, "cache_write_1h": 3}
        assert shop_episode(behind(url, ask_claude, "anthropic/real", price=price)).cost == pytest.approx(0.003)


def asking(*prompts, together, retries=2):
    """An agent that answers with how each of its requests went."""

    def agent(env):
        client = anthropic_client(env, max_retries=retries)
        client._calculate_retry_timeout = lambda *_, **__: 0.01
        create = client.messages.create

        def ask(prompt):
            try:
                create(model="m", max_tokens=9, messages=[{"role": "user", "content": prompt}])
            except anthropic.APIStatusError:
                return "down"
            return "up"

        with ThreadPoolExecutor(len(prompts) if together else 1) as threads:
            went = list(threads.map(ask, prompts))
        return " ".join([*went, ask("afterwards")])

    return proxied(agent)


def test_an_outage_lasts_through_parallel_requests_and_then_ends():
    played = shop_episode(asking("main", "guard 1", "guard 2", together=True), OUTAGE)
    assert played.answer == "down down down up"
    assert (played.faults_planned, played.faults_delivered, requests_per_fault(played)) == (3, 3, 4)


def test_parallel_requests_outlast_a_short_outage_as_a_single_one_does():
    played = shop_episode(asking("main", "guard", together=True), OUTAGE | {"lasts": 2})
    assert played.answer == "up up up"
    assert [turn.status for turn in played.model_turns].count(529) == 4


@pytest.mark.parametrize(("retries", "answer"), [(2, "down up up up"), (1, "down up up up"), (0, "down down down up")])
def test_requests_one_after_another_meet_exactly_the_scheduled_errors(retries, answer):
    played = shop_episode(asking("a", "b", "a", together=False, retries=retries), OUTAGE)
    assert played.answer == answer
    assert [turn.status for turn in played.model_turns][:4] == [529, 529, 529, 200]


@pytest.mark.parametrize(
    ("path", "body", "expected"),
    [
        ("/v1/chat/completions", {"model": "m", "messages": ASK}, True),
        ("/api/v1/responses/", {"model": "m", "input": "Go"}, True),
        ("/v1/messages?beta=true", {"model": "m", "messages": ASK}, True),
        ("/openai/deployments/d/chat/completions", {"messages": ASK}, True),
        ("/v1beta/models/gemini-3:generateContent", {"contents": []}, True),
        ("/api/chat", {"model": "m", "messages": ASK}, True),
        ("/v1/messages", {"messages": [{"to": "ana@example.com"}]}, False),
        ("/surveys/7/responses", {"input": "Five stars"}, False),
        ("/v1/cars", {"model": "T", "messages": []}, False),
        ("/v1/chat/completions", ["model"], False),
    ],
)
def test_a_model_request_is_known_by_its_shape(path, body, expected):
    assert is_model_request(path, json.dumps(body).encode()) is expected
    assert not is_model_request(path, b"\xff")


def test_a_request_bound_for_any_address_is_recorded_for_an_agent_that_declares_no_model():
    async def agent(served):
        upstream = Upstream(None)
        proxy = Proxy(served, None, upstream)

        async def intercept(request: web.BaseRequest):
            return await proxy.forward(request, URL(url + request.path_qs), await request.read())

        async with RawTestServer(intercept) as listener, aiohttp.ClientSession() as client:
            for _ in range(2):
                address = listener.make_url("/team/v2/chat/completions?v=1")
                asked = {"model": "own", "messages": ASK, "stream": True}
                reply = await client.post(address, json=asked, headers={"Authorization": "Bearer mine"})
                heard.append((reply.status, "Hel" in await reply.text()))
        await upstream.aclose()

    heard = []
    with mock_server(streamed(*HELLO_STREAM)) as (url, seen):
        played = finished(shop_episode(Caller(agent), {"kind": "model_overloaded"}))
    assert heard == [(503, False), (200, True)]
    assert [(each.path, each.body["model"], each.headers["Authorization"]) for each in seen] == [
        ("/team/v2/chat/completions?v=1", "own", "Bearer mine")
    ]
    assert (played.tokens, [said.message.content for said in conversation(played)]) == (107, ["Go", "Hello"])


def test_a_guardrail_that_was_already_in_flight_does_not_hide_a_real_outage():
    arrived = threading.Event()
    failed = threading.Event()

    def slowly(handler):
        arrived.set()
        failed.wait(20)
        whole(HELLO)(handler)

    def agent(env):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(once, env)
            arrived.wait(20)
            with pytest.raises(openai.InternalServerError):
                once(env)
            failed.set()

    with mock_server(slowly, whole({"error": "boom"}, 500)) as (url, _):
        assert shop_episode(behind(url, agent)).end == "errored"
