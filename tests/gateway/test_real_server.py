"""The proxy in front of a server: what passes through, what is recorded, and whose fault a failure is."""

import threading

import openai
import pytest
from gateway.mock_server import mock_server, nobody_there, streamed, whole
from gateway.sdk_agents import _http, anthropic_client, chat, openai_client
from support.harness import finished, kinds, proxied, shop_episode

from seatrial import InputError
from seatrial.agents import scaffolds
from seatrial.core.model import ToolCall, Usage
from seatrial.core.values import to_json

KEY = "sk-only-the-agent-knows-1234"
ASK = [{"role": "user", "content": "Go"}]
COUNTS = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}
HELLO = {
    "id": "c",
    "choices": [{"message": {"role": "assistant", "content": "Hello"}, "finish_reason": "stop"}],
    "usage": COUNTS,
}


def chunk(finish=None, **delta):
    return {
        "id": "c",
        "object": "chat.completion.chunk",
        "choices": [{"index": 0, "delta": delta, "finish_reason": finish}],
    }


def call_chunk(arguments, **first):
    return chunk(
        tool_calls=[
            {"index": 0, "id": first.get("id"), "function": {"name": first.get("name"), "arguments": arguments}}
        ]
    )


HELLO_STREAM = [
    chunk(role="assistant", content="Hel"),
    chunk(content="lo"),
    chunk("stop"),
    {"choices": [], "usage": COUNTS},
    "[DONE]",
]
THINKING_STREAM = [
    {
        "type": "message_start",
        "message": {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "content": [],
            "usage": {"input_tokens": 5, "cache_read_input_tokens": 50, "output_tokens": 1},
        },
    },
    {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": "", "signature": ""}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": "Look it up."}},
    {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": "s" * 50}},
    {"type": "content_block_stop", "index": 0},
    {"type": "ping"},
    {
        "type": "content_block_start",
        "index": 1,
        "content_block": {"type": "tool_use", "id": "t", "name": "get_order", "input": {}},
    },
    {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": '{"order_id"'}},
    {"type": "content_block_delta", "index": 1, "delta": {"type": "input_json_delta", "partial_json": ': "A1"}'}},
    {"type": "content_block_stop", "index": 1},
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 9}},
    {"type": "message_stop"},
]


def behind(url, function, model="openai/real", **settings):
    return proxied(function, model, base_url=f"{url}/v1" if model.startswith("openai") else url, **settings)


def test_a_request_passes_through_with_its_key_which_is_never_stored():
    def agent(env):
        create = openai_client(env, api_key=KEY).chat.completions.with_raw_response.create
        reply = create(model="mine", messages=ASK, extra_body={"odd": [1]}, extra_query={"v": "a b"})
        assert reply.headers["x-request-id"] == "r1"
        return reply.parse().choices[0].message.content

    with mock_server(whole(HELLO, x_request_id="r1")) as (url, seen):
        played = finished(shop_episode(behind(url, agent, temperature=0.5)))
    assert (seen[0].path, seen[0].headers["Authorization"]) == ("/v1/chat/completions?v=a+b", f"Bearer {KEY}")
    assert seen[0].body == {"model": "real", "messages": ASK, "odd": [1], "temperature": 0.5}
    assert (played.answer, played.usage, played.cost) == ("Hello", Usage(40, 60, 0, 7), None)
    assert KEY.encode() not in to_json(played)


def test_a_star_keeps_the_agents_model_and_a_named_key_replaces_its_own(monkeypatch):
    monkeypatch.setenv("GATEWAY_TEST_KEY", KEY)
    with mock_server(HELLO) as (url, seen):
        finished(shop_episode(behind(url, chat, "openai/*", api_key_env="GATEWAY_TEST_KEY")))
    assert (seen[0].body["model"], seen[0].headers["Authorization"]) == ("m", f"Bearer {KEY}")


def test_a_stream_is_passed_on_as_it_comes_and_is_counted_unasked():
    heard = threading.Event()
    in_time = []

    def agent(env):
        text = ""
        for part in openai_client(env).chat.completions.create(model="m", messages=ASK, stream=True):
            text += part.choices[0].delta.content or ""  # the usage chunk has no choices, and it never asked for one
            heard.set()
        return text

    with mock_server(streamed(HELLO_STREAM[0], lambda: in_time.append(heard.wait(10)), *HELLO_STREAM[1:])) as (
        url,
        seen,
    ):
        played = finished(shop_episode(behind(url, agent)))
    assert (in_time, played.answer, played.tokens) == ([True], "Hello", 107)
    assert seen[0].body["stream_options"] == {"include_usage": True}


def test_a_server_that_cannot_count_a_stream_leaves_its_tokens_unknown():
    refusal = whole({"error": {"message": "Unrecognized argument: stream_options"}}, 400)
    with mock_server(refusal, streamed(*HELLO_STREAM[:3])) as (url, seen):
        played = finished(shop_episode(behind(url, lambda env: chat(env, stream=True) + chat(env, stream=True))))
    assert ["stream_options" in request.body for request in seen] == [True, False, False]
    assert (played.answer, played.tokens) == ("HelloHello", None)


def test_a_stream_that_the_agent_stops_reading_still_counts():
    left = threading.Event()

    def agent(env):
        with openai_client(env).chat.completions.create(model="m", messages=ASK, stream=True) as stream:
            next(stream)
        left.set()

    with mock_server(streamed(HELLO_STREAM[0], lambda: left.wait(10), *HELLO_STREAM[1:])) as (url, _):
        assert finished(shop_episode(behind(url, agent))).tokens == 107


def test_a_shared_reply_keeps_its_thinking_and_costs_no_request():
    replies = []

    def agent(env):
        client = anthropic_client(env)
        with client.messages.stream(
            model="m", max_tokens=9, messages=ASK, metadata={"user_id": str(len(replies))}
        ) as stream:
            replies.append([block.model_dump() for block in stream.get_final_message().content])

    with mock_server(streamed(*THINKING_STREAM)) as (url, seen):
        baseline = finished(shop_episode(behind(url, agent, "anthropic/real")))
        stressed = finished(shop_episode(behind(url, agent, "anthropic/real"), {"kind": "timeout"}, baseline=baseline))
    assert [request.path for request in seen] == ["/v1/messages"]
    assert replies[0] == replies[1]
    assert replies[1][0]["signature"] == "s" * 50
    assert baseline.model_turns[0].reply.tool_calls == (ToolCall("t", "get_order", '{"order_id":"A1"}'),)
    assert (stressed.model_turns[0].shared, stressed.usage) == (True, Usage(5, 50, 0, 9))


def test_a_responses_stream_is_recorded_and_shared():
    message = {"type": "message", "id": "i", "role": "assistant", "content": [{"type": "output_text", "text": "Hello"}]}
    usage = {"input_tokens": 30, "input_tokens_details": {"cached_tokens": 10}, "output_tokens": 4}
    done = {
        "id": "r",
        "status": "completed",
        "output": [{"type": "reasoning", "id": "why", "summary": []}, message],
        "usage": usage,
    }

    def agent(env):
        *_, last = openai_client(env).responses.create(model="m", input="Go", stream=True)
        return f"{last.response.output[0].id} {last.response.output_text}"

    with mock_server(streamed({"type": "response.completed", "response": done})) as (url, seen):
        baseline = finished(shop_episode(behind(url, agent)))
        stressed = finished(shop_episode(behind(url, agent), {"kind": "timeout"}, baseline=baseline))
    assert (len(seen), stressed.answer, stressed.usage) == (1, "why Hello", Usage(20, 10, 0, 4))


def test_a_real_servers_stream_is_cut_like_a_scripted_one():
    refund = [call_chunk("", id="a", name="refund"), call_chunk('{"order_id": "A1", '), call_chunk('"cents": 4200}')]
    with mock_server(streamed(*refund, chunk("tool_calls"), "[DONE]"), streamed(*HELLO_STREAM)) as (url, _):
        agent = behind(url, lambda env: chat(env, stream=True))
        played = finished(shop_episode(agent, {"kind": "stream_closed_early"}))
        halved = finished(shop_episode(agent, {"kind": "stream_closed_early"}))
    assert (played.steps[0].args["cents"], kinds(played)) == (42, ["used_cut_reply"])
    assert (halved.answer, kinds(halved)) == ("He", ["used_cut_reply"])


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        (whole({"error": {"message": "boom"}}, 500), "HTTP 500: boom"),
        (whole({"error": {"message": f"Incorrect API key: {KEY}"}}, 401), "Incorrect API key: [redacted]"),
        (whole("<html>"), "couldn't be read"),
        (streamed(HELLO_STREAM[0], severed=True), "ended before"),
        (streamed(HELLO_STREAM[0]), "ended before"),
    ],
)
def test_a_real_failure_that_ends_the_episode_is_not_the_agents(reply, said):
    def agent(env):
        try:
            return chat(env, stream=True, max_retries=0, api_key=KEY)
        except openai.APIError:
            return "Sorry."

    with mock_server(reply) as (url, _):
        played = shop_episode(behind(url, agent))
    assert (played.end, played.success) == ("errored", None)
    assert said in played.error
    assert KEY.encode() not in to_json(played)


def test_a_real_failure_that_the_agent_survives_is_only_recorded():
    with mock_server(whole({"error": {"message": "slow down"}}, 429, retry_after_ms=5), HELLO) as (url, _):
        played = finished(shop_episode(behind(url, chat)))
    assert [(turn.status, turn.fault) for turn in played.model_turns] == [(429, None), (200, None)]
    assert played.tokens == 107


def test_a_real_overflow_is_the_agents_and_is_traced_to_the_result():
    def agent(env):
        order = env.call_sync("get_order", {"order_id": "A1"})
        openai_client(env).chat.completions.create(model="m", messages=[{"role": "user", "content": str(order)}])

    with mock_server(whole({"error": {"code": "context_length_exceeded"}}, 400)) as (url, _):
        played = shop_episode(behind(url, agent), {"kind": "oversized"})
    assert played.end == "crashed"
    assert "flooded_context" in kinds(played)


def test_a_built_in_agents_real_overflow_is_traced_too():
    call = {"id": "a", "function": {"name": "get_order", "arguments": '{"order_id": "A1"}'}}
    lookup = {"choices": [{"message": {"tool_calls": [call]}}], "usage": COUNTS}
    with mock_server(lookup, whole({"error": {"code": "context_length_exceeded"}}, 400)) as (url, _):
        agent = scaffolds.build(scaffolds.ScaffoldSettings(model="openai/real", base_url=url))
        played = shop_episode(agent, {"kind": "oversized"})
    assert (played.end, played.tokens) == ("crashed", 107)
    assert "flooded_context" in kinds(played)


@pytest.mark.slow
def test_a_server_that_never_answers_takes_the_blame_and_its_tokens_are_unknown():
    with nobody_there() as url:  # first imports would use up the short limit below before any request is sent
        shop_episode(behind(url, lambda env: chat(env, max_retries=0)))
    over = threading.Event()
    with mock_server(lambda handler: over.wait(10)) as (url, _):
        played = shop_episode(behind(url, lambda env: chat(env, max_retries=0)), seconds=0.8)
        over.set()
    assert (played.end, played.tokens, len(played.model_turns)) == ("errored", None, 1)


def test_a_server_that_is_down_is_found_before_the_run_and_during_it(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with nobody_there() as url:
        agent = behind(url, lambda env: chat(env, max_retries=0))
        with pytest.raises(InputError, match="can't reach openai/real"):
            agent.preflight()
        assert shop_episode(agent).end == "errored"


def test_other_routes_are_passed_on_and_are_no_turns():
    with mock_server({"data": [{"id": "real"}]}) as (url, seen):
        played = finished(shop_episode(behind(url, lambda env: openai_client(env).models.list().data[0].id)))
    assert (played.answer, seen[0].path, played.model_turns) == ("real", "/v1/models", [])


def azure_chat(env):
    options = {"api_key": KEY, "api_version": "2023-05-15", "http_client": _http()}
    client = openai.AzureOpenAI(azure_endpoint=env.openai_base_url, azure_deployment="own", **options)
    return client.chat.completions.create(model="m", messages=ASK).choices[0].message.content


@pytest.mark.parametrize(
    ("agent", "model", "deployment"), [(chat, "live", "live"), (chat, "*", "m"), (azure_chat, "*", "own")]
)
def test_azure_is_reached_by_either_client(monkeypatch, agent, model, deployment):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", KEY)
    with mock_server(HELLO) as (url, seen):
        played = finished(shop_episode(proxied(agent, f"openai/{model}", base_url=url, api_version="2024-10-21")))
    assert seen[0].path == f"/openai/deployments/{deployment}/chat/completions?api-version=2024-10-21"
    assert (seen[0].headers["Api-Key"], played.answer, played.tokens) == (KEY, "Hello", 107)


def test_an_azure_client_is_metered_elsewhere_and_its_key_never_goes_to_openai(monkeypatch):
    with mock_server(HELLO) as (url, seen):
        assert finished(shop_episode(behind(url, azure_chat))).tokens == 107
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        assert "client is Azure's" in shop_episode(proxied(azure_chat, "openai/*")).error
    assert [each.path for each in seen] == ["/v1/chat/completions"]


def test_an_outage_on_another_route_is_not_the_agents_crash():
    def agent(env):
        openai_client(env, max_retries=0).embeddings.create(model="e", input="a")

    with mock_server(whole({}, 503), whole({}, 400)) as (url, _), nobody_there() as down:
        assert [shop_episode(behind(each, agent)).end for each in (url, url, down)] == ["errored", "crashed", "errored"]
