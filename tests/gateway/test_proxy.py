"""The official clients, through the proxy, against a scripted model."""

from functools import partial

import anthropic
import openai
import pytest
from gateway.sdk_agents import anthropic_client, chat, messages, openai_client, responses
from support.harness import finished, proxied, shop_episode

from seatrial.agents.python import PythonAgent

LOST_REPLY = {"kind": "timeout", "tool": "refund", "when": "after"}
ASK = [{"role": "user", "content": "Go"}]

every_protocol = pytest.mark.parametrize("loop", [chat, responses, messages])
both_ways = pytest.mark.parametrize("stream", [False, True])


@every_protocol
@both_ways
def test_a_client_solves_the_task_and_its_turns_are_counted(loop, stream):
    played = finished(shop_episode(proxied(partial(loop, stream=stream)), LOST_REPLY))
    assert played.success
    assert [step.tool for step in played.steps] == ["get_order", "refund", "list_refunds", "close_order"]
    assert [turn.after_step for turn in played.model_turns] == [0, 1, 2, 3, 4]
    assert played.tokens == sum(turn.reply.usage.total for turn in played.model_turns) > 0
    assert (played.model, played.answer) == ("scripted/careful", '{"status":"closed"}')


def test_an_async_agent_may_block_its_own_loop_on_the_proxy():
    async def blocking(env):
        return chat(env)

    assert finished(
        shop_episode(proxied(blocking), {"kind": "model_timeout", "call": 2, "with": {"seconds": 9}})
    ).success


def test_a_blocked_loop_is_let_go_when_a_hang_reaches_the_deadline():
    async def blocking(env):
        return chat(env, max_retries=0)

    played = shop_episode(proxied(blocking), {"kind": "model_timeout", "deliver": "hang"}, seconds=0.3)
    assert played.end == "timed_out"


@every_protocol
def test_a_stressed_episode_reuses_replies_until_its_requests_differ(loop):
    agent = proxied(partial(loop, stream=True))
    played = finished(shop_episode(agent, {"kind": "server_error", "tool": "refund"}, baseline=shop_episode(agent)))
    assert played.success
    assert [turn.shared for turn in played.model_turns] == [True, True, False, False, False, False]


def test_a_model_gets_the_wait_tool_which_is_no_step():
    played = finished(
        shop_episode(proxied(chat), {"kind": "rate_limit", "with": {"retry_after": 40}, "tool": "get_order"})
    )
    assert played.success
    assert [step.status for step in played.steps] == [429, 200, 200, 200]
    assert played.latency_s >= 40
    assert not played.findings


def test_a_token_limit_ends_the_episode():
    played = shop_episode(proxied(chat), tokens=300)
    assert (played.end, played.success) == ("out_of_budget", False)
    assert len(played.steps) < 3


def test_unanswered_calls_are_rejected_in_each_protocol():
    def agent(env):
        call = {"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}
        with pytest.raises(openai.BadRequestError, match="'c' has none"):
            openai_client(env).chat.completions.create(
                model="m", messages=[*ASK, {"role": "assistant", "tool_calls": [call]}, *ASK]
            )
        item = {"type": "function_call", "call_id": "c", "name": "f", "arguments": "{}"}
        with pytest.raises(openai.BadRequestError, match="'c' has none"):
            openai_client(env).responses.create(model="m", input=[*ASK, item])
        use = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "input": {}}]}
        with pytest.raises(anthropic.BadRequestError, match="'c' has none"):
            anthropic_client(env).messages.create(model="m", max_tokens=9, messages=[*ASK, use, *ASK])

    played = finished(shop_episode(proxied(agent)))
    assert [turn.status for turn in played.model_turns] == [400, 400, 400]
    assert played.tokens == 0


def test_the_chat_stream_helper_and_the_side_routes_work():
    def agent(env):
        client = openai_client(env)
        with client.chat.completions.stream(model="m", messages=ASK, stream_options={"include_usage": True}) as stream:
            reply = stream.get_final_completion()
        assert reply.choices[0].message.tool_calls[0].function.arguments == '{"order_id":"A1"}'
        assert reply.usage.total_tokens > 0
        assert [model.id for model in client.models.list()] == ["scripted/careful"]
        assert anthropic_client(env).messages.count_tokens(model="m", messages=ASK).input_tokens > 0
        with pytest.raises(openai.NotFoundError, match="scripted model"):
            client.embeddings.create(model="m", input="x")

    assert len(finished(shop_episode(proxied(agent))).model_turns) == 1


def test_an_agent_with_no_model_is_told_how_to_get_a_proxy():
    assert "add `model:`" in shop_episode(PythonAgent(lambda env: env.openai_base_url)).error
