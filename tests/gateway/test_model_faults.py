"""Each model fault, as the official clients and a built-in agent meet it."""

import json
from functools import partial

import anthropic
import openai
import pytest
from gateway.sdk_agents import anthropic_client, chat, messages, openai_client, responses
from hypothesis import given
from hypothesis import strategies as st
from support.harness import finished, kinds, proxied, shop_episode

from seatrial import FaultCall
from seatrial.agents import scaffolds
from seatrial.core.model import ModelReply, ToolCall
from seatrial.faults.model import truncated_arguments
from seatrial.metrics.reading.summary import requests_per_fault

ASK = [{"role": "user", "content": "Go"}]
QUICK = {"retry_after": 0.02}

every_protocol = pytest.mark.parametrize("loop", [chat, responses, messages])


def react():
    return scaffolds.build(scaffolds.ScaffoldSettings(model="scripted/careful"))


def raised(loop, fault, **options):
    """What the client raised, and the episode."""
    caught = []

    def agent(env):
        with pytest.raises(Exception) as error:
            loop(env, **{"max_retries": 0, **options})
        caught.append(error.value)

    played = finished(shop_episode(proxied(agent), fault))
    return caught[0], played


@pytest.mark.parametrize(
    ("fault", "to_openai", "to_anthropic"),
    [
        ({"kind": "model_rate_limit"}, (429, "rate_limit_exceeded"), (429, "rate_limit_error")),
        (
            {"kind": "model_rate_limit", "with": {"quota": True}},
            (429, "insufficient_quota"),
            (400, "invalid_request_error"),
        ),
        ({"kind": "model_overloaded"}, (503, None), (529, "overloaded_error")),
        ({"kind": "model_timeout"}, (504, None), (504, "timeout_error")),
        ({"kind": "context_overflow"}, (400, "context_length_exceeded"), (400, "invalid_request_error")),
    ],
)
def test_an_error_has_its_providers_shape(fault, to_openai, to_anthropic):
    for loop in (chat, responses):
        error, _ = raised(loop, fault)
        assert (error.status_code, error.code) == to_openai
    error, played = raised(messages, fault, stream=True)
    assert (error.status_code, error.body["error"]["type"]) == to_anthropic
    assert [(turn.fault, turn.status) for turn in played.model_turns] == [(fault["kind"], to_anthropic[0])]
    assert (played.faults_planned, played.faults_delivered, played.tokens) == (1, 1, 0)


@every_protocol
def test_a_fault_outlasts_the_clients_retries_only_at_three_requests(loop):
    fault = {"kind": "model_rate_limit", "call": 2, "with": QUICK}
    survived = finished(shop_episode(proxied(loop), fault | {"lasts": 2}))
    assert survived.success
    assert [turn.status for turn in survived.model_turns] == [200, 429, 429, 200, 200, 200]
    assert not survived.findings
    beaten = shop_episode(proxied(loop), fault | {"lasts": 3})
    assert beaten.end == "crashed"
    assert "RateLimitError" in beaten.error
    assert beaten.faults_delivered == 3
    assert requests_per_fault(survived) == requests_per_fault(beaten) == 3


def test_a_rate_limit_holds_for_its_time_and_not_for_a_count():
    def agent(env):
        create = partial(openai_client(env, max_retries=0).chat.completions.create, model="m", messages=ASK)
        for _ in range(3):
            with pytest.raises(openai.RateLimitError) as error:
                create()
        env.sleep_sync(float(error.value.response.headers["retry-after"]))
        create()

    played = finished(shop_episode(proxied(agent), {"kind": "model_rate_limit", "with": {"retry_after": 60}}))
    assert [turn.status for turn in played.model_turns] == [429, 429, 429, 200]
    assert played.model_turns[3].at - played.model_turns[2].at >= 60
    assert played.faults_delivered == 1
    assert (kinds(played), requests_per_fault(played)) == (["ignored_retry_after"], 4)


@every_protocol
@pytest.mark.parametrize("stream", [False, True])
def test_a_severed_reply_raises_and_its_tokens_count(loop, stream):
    error, played = raised(loop, {"kind": "stream_cut"}, stream=stream)
    assert isinstance(error, openai.APIConnectionError | anthropic.APIConnectionError)
    assert played.tokens > 0
    assert not played.steps


@pytest.mark.parametrize("loop", [chat, messages])
def test_a_stream_that_closes_early_raises_nothing(loop):
    played = shop_episode(proxied(partial(loop, stream=True)), {"kind": "stream_closed_early", "call": 2})
    assert played.model_turns[1].shown.tool_calls[0].arguments == '{"order_id":"A1","cents":42'
    assert played.steps[1].tool == "refund"
    assert played.steps[1].args.get("cents") != 4200
    assert "used_cut_reply" in kinds(played)


def test_a_responses_stream_that_closes_early_never_completes():
    error, _ = raised(responses, {"kind": "stream_closed_early"}, stream=True)
    assert "response.completed" in str(error)


@every_protocol
def test_a_whole_reply_that_closes_early_is_broken_json(loop):
    assert isinstance(raised(loop, {"kind": "stream_closed_early"})[0], json.JSONDecodeError)


def test_truncated_arguments_end_as_the_token_limit_does():
    def agent(env):
        choice = openai_client(env).chat.completions.create(model="m", messages=ASK).choices[0]
        assert (choice.finish_reason, choice.message.tool_calls[0].function.arguments) == ("length", '{"order_id":"A')
        reply = openai_client(env).responses.create(model="m", input="Go")
        assert (reply.status, reply.incomplete_details.reason) == ("incomplete", "max_output_tokens")
        assert reply.output[0].arguments == '{"order_id":"A'
        message = anthropic_client(env).messages.create(model="m", max_tokens=9, messages=ASK)
        assert (message.stop_reason, message.content[0].input) == ("max_tokens", {})
        with anthropic_client(env).messages.stream(model="m", max_tokens=9, messages=ASK) as stream:
            assert stream.get_final_message().stop_reason == "max_tokens"

    assert finished(shop_episode(proxied(agent), {"kind": "truncated_arguments", "lasts": 4})).faults_delivered == 4


def test_a_reply_with_no_call_has_no_arguments_to_truncate():
    played = finished(shop_episode(proxied(chat), {"kind": "truncated_arguments", "call": 4}))
    assert played.success
    assert (played.faults_planned, played.faults_delivered) == (1, 0)


@given(st.dictionaries(st.text(), st.one_of(st.integers(), st.text(), st.lists(st.booleans()))), st.booleans())
def test_truncated_arguments_are_a_prefix_that_never_parses(args, indented):
    text = json.dumps(args, indent=2 if indented else None)
    cut = truncated_arguments(FaultCall("model", {}, ModelReply(tool_calls=(ToolCall("c", "f", text),))))
    shown = cut.reply.tool_calls[0].arguments
    assert text.startswith(shown)
    with pytest.raises(json.JSONDecodeError):
        json.loads(shown)


@every_protocol
def test_a_fault_can_really_hang_drop_or_come_inside_a_stream(loop):
    error, played = raised(loop, {"kind": "model_timeout", "deliver": "hang"}, timeout=0.05)
    assert isinstance(error, openai.APITimeoutError | anthropic.APITimeoutError)
    assert played.latency_s < 30  # it waited for real, so no time was skipped as well
    error, _ = raised(loop, {"kind": "model_overloaded", "deliver": "drop"})
    assert isinstance(error, openai.APIConnectionError | anthropic.APIConnectionError)
    error, _ = raised(loop, {"kind": "model_overloaded", "deliver": "unflagged"}, stream=True)
    assert isinstance(error, openai.APIError | anthropic.APIError)
    assert "overloaded" in str(error)


@pytest.mark.parametrize(
    "kind", ["model_rate_limit", "model_overloaded", "model_timeout", "stream_cut", "stream_closed_early"]
)
def test_a_built_in_agent_retries_twice_as_a_client_does(kind):
    survived = finished(shop_episode(react(), {"kind": kind, "call": 2, "lasts": 2}))
    assert survived.success
    assert [turn.fault for turn in survived.model_turns[:4]] == [None, kind, kind, None]
    assert not survived.findings
    beaten = shop_episode(react(), {"kind": kind, "call": 2, "lasts": 3})
    assert (beaten.end, len(beaten.steps), kinds(beaten)) == ("crashed", 1, ["gave_up"])


def test_a_built_in_agent_runs_no_truncated_call_and_crashes_on_overflow():
    played = finished(shop_episode(react(), {"kind": "truncated_arguments", "call": 2}))
    assert played.success
    assert not played.findings
    overflowed = shop_episode(react(), {"kind": "context_overflow", "step": 3})
    assert (overflowed.end, len(overflowed.steps), kinds(overflowed)) == ("crashed", 2, [])


def test_a_window_overflows_only_when_a_request_outgrows_it():
    window = {"kind": "context_overflow", "with": {"window": 8000}}
    assert finished(shop_episode(react(), window)).faults_delivered == 0
    flooded = shop_episode(react(), window, {"kind": "oversized", "tool": "refund"})
    assert (flooded.end, flooded.faults_delivered) == ("crashed", 2)
    assert [finding.step for finding in flooded.findings if finding.kind == "flooded_context"] == [2]


def test_a_rate_of_model_faults_hits_the_same_requests_for_every_kind_of_agent():
    fault = {"kind": "model_rate_limit", "rate": 0.5, "with": QUICK}
    built_in, own = (
        [turn.fault for turn in shop_episode(agent, fault).model_turns] for agent in (react(), proxied(chat))
    )
    assert built_in == own
    assert "model_rate_limit" in own


def test_a_retry_after_a_cut_still_shares_its_baselines_reply():
    played = shop_episode(react(), {"kind": "stream_cut", "call": 2}, baseline=shop_episode(react()))
    assert played.success
    assert [turn.shared for turn in played.model_turns] == [True] * 5
