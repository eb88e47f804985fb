"""Each provider's wire, against a loopback server."""

import asyncio
import json
import threading
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from models.servers import DROP, HANG, Raw, Says, calls, finishes
from support.harness import scaffold_episode, tools_of

from seatrial.core.model import Message, ModelRequest, Usage
from seatrial.models import failure, remote
from seatrial.models.prices import price
from seatrial.models.registry import connect
from seatrial.models.settings import ModelSettings

every_provider = pytest.mark.parametrize("provider", ["openai", "azure", "anthropic", "ollama"])
PAYS = calls("pay", cents=5), finishes()


@pytest.fixture
def pauses(monkeypatch):
    """The back-off's waits, noted and skipped."""
    noted = []

    async def sleep(seconds):
        noted.append(seconds)

    monkeypatch.setattr(remote, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": sleep}))
    monkeypatch.setattr(failure, "FIRST_PAUSE", 0.5)
    return noted


@every_provider
def test_parallel_calls_are_steps_in_order_and_each_gets_its_result(server, provider):
    server.plays(Says([("pay", {"cents": -1}), ("pay", {"cents": 5}), ("payments", {})]), finishes(confidence=0.9))
    episode = scaffold_episode(server.agent(provider))
    assert [(step.tool, step.status) for step in episode.steps] == [("pay", 422), ("pay", 200), ("payments", 200)]
    assert (episode.success, episode.answer, episode.claim, episode.confidence) == (True, "Paid.", "done", 0.9)

    messages = server.chats[1]["messages"]
    if provider == "anthropic":
        asked, results = [block["id"] for block in messages[-2]["content"]], messages[-1]["content"]
        assert [result.get("is_error") for result in results] == [True, None, None]
    else:
        asked, results = [call["id"] for call in messages[-4]["tool_calls"]], messages[-3:]
    assert len(set(asked)) == 3
    assert [result.get("tool_use_id") or result["tool_call_id"] for result in results] == asked
    assert [json.loads(result["content"]) for result in results] == [step.shown for step in episode.steps]


@every_provider
def test_settings_and_worked_examples_reach_the_server_and_nothing_in_them_runs(server, provider):
    steps = [{"tool": "pay", "args": {"cents": 77}, "error": "Bad Gateway", "status": 502}]
    example = {"prompt": "Pay 77", "steps": steps, "answer": "It failed.", "claim": "failed"}
    server.plays(*PAYS)
    episode = scaffold_episode(
        server.agent(provider, examples=[example], temperature=0.3, max_tokens=64), system="Be brief."
    )
    assert [step.args for step in episode.steps] == [{"cents": 5}]

    body = server.chats[0]
    text = json.dumps([body.get("system"), body["messages"]])
    places = [text.index(part) for part in ("Be brief.", "Pay 77", "Bad Gateway", "It failed.", "Pay 5")]
    assert places == sorted(places)
    options = body.get("options", body)
    limit = {"azure": "max_completion_tokens", "ollama": "num_predict"}.get(provider, "max_tokens")
    assert (options["temperature"], options[limit]) == (0.3, 64)


def test_azure_is_called_by_deployment_and_version_with_its_own_key(server):
    server.key = "azure-0123456789abcdef"
    server.plays(*PAYS)
    assert scaffold_episode(server.agent("azure")).success
    assert server.paths[0] == "/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21"


def test_the_other_name_for_the_token_limit_is_tried_once_and_then_kept(server):
    server.plays(Raw(400, {"error": {"message": "Unsupported parameter: 'max_tokens'"}}), *PAYS)
    assert scaffold_episode(server.agent(max_tokens=9)).success
    assert [body.get("max_completion_tokens") for body in server.chats] == [None, 9, 9]


@pytest.mark.parametrize(
    ("provider", "usage"),
    [
        ("openai", Usage(1400, 600, 0, 100)),
        ("anthropic", Usage(1200, 600, 200, 100)),
        ("ollama", Usage(2000, 0, 0, 100)),
    ],
)
def test_tokens_are_counted_by_kind_and_an_unknown_price_is_null(server, provider, usage):
    server.plays(*PAYS)
    episode = scaffold_episode(server.agent(provider))
    assert (episode.usage, episode.tokens, episode.cost) == (usage, 2100, None)


@every_provider
def test_one_uncounted_reply_makes_the_tokens_unknown(server, provider):
    server.plays(Says([("pay", {"cents": 5})], counted=False), finishes())
    episode = scaffold_episode(server.agent(provider))
    assert (episode.success, episode.usage, episode.tokens, episode.cost) == (True, None, None, None)


def test_each_kind_of_token_has_its_listed_price(server):
    assert price("openai/gpt-4o-mini", Usage(700, 300, 0, 50)) == pytest.approx((700 * 0.15 + 300 * 0.075 + 30) / 1e6)
    assert price("anthropic/claude-haiku-4-5", Usage(600, 300, 100, 50)) == pytest.approx((600 + 30 + 125 + 250) / 1e6)
    assert price("openai/no-such-model", Usage(1)) is None
    assert price("openai/gpt-4o-mini", Usage(1), server.url) is None


def test_a_price_in_the_suite_is_used_and_cached_tokens_default_to_the_input_price(server):
    server.plays(*PAYS)
    episode = scaffold_episode(server.agent("anthropic", price={"input": 2, "cache_read": 1, "output": 10}))
    assert episode.cost == pytest.approx(2 * (600 * 2 + 100 * 2 + 300 * 1 + 50 * 10) / 1e6)


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
@pytest.mark.parametrize("trouble", [Raw(500), Raw(429), Raw(200, "<html>"), Raw(200, {"odd": 1}), DROP, HANG])
def test_real_trouble_is_retried_and_is_never_an_injected_fault(server, provider, trouble):
    server.plays(trouble, *PAYS)
    episode = scaffold_episode(server.agent(provider, timeout=0.3 if trouble is HANG else 60))
    assert episode.model_turns[0].reply.retries >= 1
    assert {turn.fault for turn in episode.model_turns} == {None}
    assert (episode.end, episode.faults_delivered) == ("finished", 0)


@pytest.mark.parametrize(
    ("reply", "attempts"),
    [(Raw(500), 5), (Raw(503), 8), (Raw(400), 1), (Raw(429, {"error": {"code": "insufficient_quota"}}), 1)],
)
def test_back_off_doubles_to_a_cap_and_a_lasting_failure_is_errored_not_failed(server, pauses, reply, attempts):
    server.plays(reply)
    episode = scaffold_episode(server.agent())
    assert (episode.end, episode.success, len(server.chats)) == ("errored", None, attempts)
    assert f"HTTP {reply.status}" in episode.error
    for pause, longest in zip(pauses, [0.5, 1, 2, 4, 8, 8, 8][: attempts - 1], strict=True):
        assert 0.75 * longest <= pause <= longest


def test_a_server_that_never_answers_is_given_three_tries(server):
    server.plays(HANG)
    episode = scaffold_episode(server.agent(timeout=0.05))
    assert episode.end == "errored"
    assert "after 3 attempts" in episode.error


@pytest.mark.parametrize("provider", ["openai", "anthropic", "ollama"])
def test_retry_after_is_honoured_in_each_form_up_to_a_minute(server, pauses, provider):
    told = [{"Retry-After": 7}, {"Retry-After-Ms": 9500, "Retry-After": 1}, {"Retry-After": 86400}]
    told += [{"Retry-After": formatdate(time.time() + 3600, usegmt=True)}, {"Retry-After": "soon"}]
    server.plays(*(Raw(429, headers=headers) for headers in told), *PAYS)
    assert scaffold_episode(server.agent(provider)).success
    assert pauses == [7, 9.5, 60, 60, pytest.approx(7, abs=1)]


def test_a_conversation_that_outgrows_the_model_is_the_agents_failure(server):
    server.plays(calls("pay", cents=5), Raw(400, {"error": {"code": "context_length_exceeded"}}))
    episode = scaffold_episode(server.agent())
    assert (episode.end, episode.success, len(server.chats)) == ("crashed", False, 2)


def test_concurrency_backs_off_by_itself_on_real_429s(server):
    """The server takes 3 at once. 24 callers that only retried would be refused on most attempts, and give up."""
    seats, refused = threading.Semaphore(3), []

    def answer(body):
        if not seats.acquire(blocking=False):
            refused.append(len(server.chats))
            return Raw(429)
        time.sleep(0.02)
        seats.release()
        return Says(text="hello")

    async def crowd():
        model = connect(ModelSettings.model_validate(server.agent("ollama")))

        async def caller():
            return [await model.complete(ModelRequest([Message("user", "hi")])) for _ in range(4)]

        replies = await asyncio.gather(*(caller() for _ in range(24)))
        await model.aclose()
        return [reply.text for each in replies for reply in each]

    server.answer = answer
    assert asyncio.run(crowd()) == ["hello"] * 96
    assert 0 < len(refused) < 96


UNREADABLE = [
    Says([("pay", '{"cents": 5')]),
    Says([("pay", "[5]")]),
    Says(text='<tool_call>{"name": "pay", "arguments": {cents}}'),
    Says(cut=True),
    Says(),  # Ollama drops a call to a tool that it doesn't know, and counts its tokens
    Raw(500, {"error": {"message": "error parsing tool call: raw='{'"}}),
]


@pytest.mark.parametrize("bad", UNREADABLE)
def test_an_unparseable_call_is_sent_back_twice_and_then_is_a_failed_step(server, bad):
    server.plays(bad, bad, *PAYS)
    assert tools_of(scaffold_episode(server.agent())) == ["pay"]

    server.plays(bad, bad, bad, *PAYS)
    episode = scaffold_episode(server.agent())
    assert [(step.status, step.executed, step.fault) for step in episode.steps] == [
        (400, False, None),
        (200, True, None),
    ]
    history = [call for message in server.chats[-1]["messages"] for call in message.get("tool_calls", ())]
    assert [json.loads(call["function"]["arguments"]) for call in history] == [{}, {}, {}, {"cents": 5}]


def test_a_call_that_anthropic_closed_at_the_token_limit_is_not_run(server):
    server.plays(Says([("pay", {"cents": 1})], cut=True), *PAYS)
    assert [step.args for step in scaffold_episode(server.agent("anthropic")).steps] == [{"cents": 5}]
