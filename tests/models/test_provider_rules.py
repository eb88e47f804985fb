"""Built-in agents against servers that enforce the providers' own rules."""

import json

import pytest
from models.servers import Raw, Says, calls, finishes
from pydantic import ValidationError
from support.harness import Cell, experiment_of, play_all, scaffold_episode

from seatrial.core.model import ModelRequest, Usage
from seatrial.models.codecs.responses import Responses
from seatrial.models.servers import OpenAIServer
from seatrial.models.settings import ModelSettings

PAYS = calls("pay", cents=5), finishes()
COUNTS = {"prompt_tokens": 100, "completion_tokens": 20}
THINKING = {"type": "thinking", "thinking": "", "signature": "SIG"}
PAY_CALL = {"id": "a", "type": "function", "function": {"name": "pay", "arguments": '{"cents": 5}'}}
PAY_BLOCK = {"type": "tool_use", "id": "a", "name": "pay", "input": {"cents": 5}}
PAY_ITEM = {"type": "function_call", "id": "fc", "call_id": "a", "name": "pay", "arguments": '{"cents": 5}'}
REASONING = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "SIG"}
SIGNED_CALL = PAY_CALL | {"extra_content": {"google": {"thought_signature": "SIG"}}}
NEEDS_RESPONSES = (
    "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. Use /v1/responses."
)


def refuses(message, status=400, **more):
    return Raw(status, {"error": {"message": message, **more}})


def chat(reason="tool_calls", **message):
    return Raw(
        200, {"choices": [{"message": {"role": "assistant", **message}, "finish_reason": reason}], "usage": COUNTS}
    )


def claude(*blocks, stop="tool_use", **usage):
    return Raw(200, {"content": blocks, "stop_reason": stop, "usage": {"input_tokens": 9, "output_tokens": 50} | usage})


def response(*output, **more):
    return Raw(200, {"output": output, "status": "completed", "usage": {"input_tokens": 9, "output_tokens": 50}} | more)


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": None, "tool_calls": [SIGNED_CALL]},
        {"role": "assistant", "content": "", "tool_calls": [PAY_CALL], "reasoning_content": "hmm", "next_year": [1]},
    ],
    ids=["gemini", "deepseek"],
)
def test_a_chat_message_goes_back_as_it_came(server, message):
    server.plays(chat(**message), finishes())
    assert scaffold_episode(server.agent()).success
    assert server.chats[1]["messages"][-2] == message


def test_thinking_goes_back_as_it_came_in_every_other_protocol(server):
    blocks = [THINKING, {"type": "text", "text": "Paying."}, {"type": "redacted_thinking", "data": "X"}, PAY_BLOCK]
    server.plays(claude(*blocks), finishes())
    assert scaffold_episode(server.agent("anthropic")).success
    assert server.chats[-1]["messages"][-2]["content"] == blocks

    server.plays(response(REASONING, PAY_ITEM), finishes())
    assert scaffold_episode(server.agent("responses")).success
    result = {"type": "function_call_output", "call_id": "a", "output": '{"id":1}'}
    assert server.chats[-1]["input"][-3:] == [REASONING, PAY_ITEM, result]

    call = {"function": {"index": 0, "name": "pay", "arguments": {"cents": 5}}}
    server.plays(Raw(200, {"message": {"content": "", "thinking": "hmm", "tool_calls": [call]}}), finishes())
    assert scaffold_episode(server.agent("ollama")).success
    sent = server.chats[-1]["messages"][-2]
    assert (sent["thinking"], sent["tool_calls"][0]["function"]) == ("hmm", call["function"])


def test_a_plans_thinking_goes_back_too(server):
    plan = [THINKING, {"type": "text", "text": "1. Pay."}]
    server.plays(claude(*plan, stop="end_turn"), *PAYS)
    assert scaffold_episode(server.agent("anthropic", scaffold="planner")).success
    assert server.chats[1]["messages"][1]["content"] == plan


def test_a_call_that_a_fault_cut_keeps_its_signature(server):
    server.plays(chat(tool_calls=[SIGNED_CALL]), *PAYS)
    assert scaffold_episode(server.agent(), [{"kind": "truncated_arguments"}]).success
    (sent,) = server.chats[1]["messages"][-2]["tool_calls"]
    assert (sent["extra_content"], sent["function"]["arguments"]) == (SIGNED_CALL["extra_content"], "{}")


def test_a_shared_reply_keeps_its_signature(server):
    server.plays(chat(tool_calls=[SIGNED_CALL]), finishes())
    baseline = scaffold_episode(server.agent())
    experiment = experiment_of(server.agent(), [{"kind": "unavailable"}])
    (stressed,) = play_all(experiment, [Cell("agent", "t", "stress", recorded=baseline)])
    assert [turn.shared for turn in stressed.model_turns] == [True, False]
    assert server.chats[-1]["messages"][-2]["tool_calls"] == [SIGNED_CALL]


def test_thinking_that_a_change_of_tools_made_stale_is_left_out(server):
    stale = refuses("messages.1.content.0: Invalid `signature` in `thinking` block.")
    server.plays(claude(THINKING, PAY_BLOCK), stale, finishes())
    assert scaffold_episode(server.agent("anthropic"), steps=1).success
    assert server.chats[-1]["messages"][1]["content"] == [PAY_BLOCK]


def test_a_model_that_needs_responses_is_asked_there_from_then_on(server):
    server.plays(refuses(NEEDS_RESPONSES), *PAYS)
    assert scaffold_episode(server.agent(max_tokens=99, options={"reasoning_effort": "high"})).success
    assert server.paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
    body = server.chats[-1]
    assert (body["reasoning"], body["max_output_tokens"], body["store"]) == ({"effort": "high"}, 99, False)
    assert "reasoning_effort" not in body
    assert {tool["strict"] for tool in body["tools"]} == {False}


def test_the_protocol_that_the_suite_names_is_kept(server):
    server.plays(refuses(NEEDS_RESPONSES))
    assert scaffold_episode(server.agent(api="chat")).end == "errored"
    assert server.paths == ["/v1/chat/completions"]


def test_openais_own_server_is_asked_in_responses_from_the_start(server):
    own = OpenAIServer(ModelSettings(model="openai/gpt-5.6"))
    assert isinstance(own.codec, Responses)
    assert own.parameters(ModelRequest(()))["include"] == ["reasoning.encrypted_content"]


def test_options_are_sent_as_they_are_and_where_each_provider_wants_them(server):
    server.plays(finishes())
    scaffold_episode(server.agent(options={"reasoning_effort": "low", "seed": 7}))
    scaffold_episode(server.agent("anthropic", options={"thinking": {"type": "adaptive"}, "cache_control": None}))
    scaffold_episode(server.agent("ollama", temperature=0, options={"num_ctx": 8192, "think": False}))
    openai, anthropic, ollama = server.chats
    assert (openai["reasoning_effort"], openai["seed"]) == ("low", 7)
    assert (anthropic["thinking"], "cache_control" in anthropic) == ({"type": "adaptive"}, False)
    assert (ollama["options"], ollama["think"]) == ({"temperature": 0, "num_ctx": 8192}, False)


def test_an_option_that_is_refused_is_an_error_and_is_never_dropped(server):
    server.plays(refuses("Unrecognized request argument supplied: reasoning_efort"))
    episode = scaffold_episode(server.agent(options={"reasoning_efort": "low"}))
    assert (episode.end, len(server.chats)) == ("errored", 1)
    assert "reasoning_efort" in episode.error


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"model": "openai/m", "options": {"temperature": 1}}, "has a key of its own"),
        ({"model": "openai/m", "options": {"stream": True}}, "is the agent's to send"),
        ({"model": "anthropic/m", "api": "responses"}, "needs an openai/ model"),
        ({"model": "scripted/naive", "options": {"seed": 1}}, "takes no `options`"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, said):
    with pytest.raises(ValidationError, match=said):
        ModelSettings.model_validate(settings)


def test_anthropic_is_asked_to_cache_until_a_server_refuses_that(server):
    server.plays(PAYS[0], refuses("cache_control: Extra inputs are not permitted"), PAYS[1])
    episode = scaffold_episode(server.agent("anthropic"))
    assert [body.get("cache_control") for body in server.chats] == [{"type": "ephemeral"}] * 2 + [None]
    assert (episode.success, episode.model_turns[-1].reply.left_out) == (True, ())


def test_a_temperature_that_the_model_refuses_is_left_out_and_the_turn_says_so(server):
    server.plays(refuses("`temperature` is deprecated for this model."), *PAYS)
    episode = scaffold_episode(server.agent("anthropic", temperature=0.2))
    assert [body.get("temperature") for body in server.chats] == [0.2, None, None]
    assert [turn.reply.left_out for turn in episode.model_turns] == [("temperature",)] * 2


def test_claude_gets_room_to_think_up_to_what_it_allows(server):
    server.plays(refuses("max_tokens: 16000 > 8192, which is the maximum allowed number of output tokens"), *PAYS)
    assert scaffold_episode(server.agent("anthropic", model="anthropic/claude-old")).success
    assert [body["max_tokens"] for body in server.chats] == [16000, 8192, 8192]


@pytest.mark.parametrize(
    ("provider", "reply", "word"),
    [
        ("anthropic", claude(stop="refusal"), "refusal"),
        ("anthropic", claude(PAY_BLOCK, stop="refusal"), "refusal"),
        ("openai", chat("content_filter"), "content_filter"),
        ("openai", chat("stop", refusal="I can't."), "refusal"),
        ("azure", refuses("The response was filtered.", code="content_filter"), "content_filter"),
        ("responses", response(status="incomplete", incomplete_details={"reason": "content_filter"}), "content_filter"),
        ("responses", response({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}), "refusal"),
    ],
)
@pytest.mark.parametrize("scaffold", ["react", "planner"])
def test_a_refusal_ends_the_episode_at_once(server, provider, reply, word, scaffold):
    server.plays(reply)
    episode = scaffold_episode(server.agent(provider, scaffold=scaffold))
    assert (episode.end, episode.success, episode.steps, len(server.chats)) == ("finished", False, [], 1)
    assert episode.model_turns[0].reply.refusal == word


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("anthropic", claude(THINKING, stop="max_tokens")),
        ("openai", chat("length", content="", reasoning_content="hmm")),
        ("responses", response(REASONING, status="incomplete")),
    ],
)
def test_thinking_that_fills_the_limit_ends_the_episode_and_only_the_suites_limit_is_scored(server, provider, reply):
    server.plays(reply)
    by_default = scaffold_episode(server.agent(provider))
    limited = scaffold_episode(server.agent(provider, max_tokens=50))
    assert (by_default.end, limited.end, limited.success) == ("errored", "out_of_budget", False)
    assert (len(server.chats), by_default.steps, limited.steps) == (2, [], [])


def test_no_call_is_invented_for_a_thinking_model_that_wrote_nothing(server):
    server.plays(chat("stop", content="", reasoning_content="hmm"), *PAYS)
    assert scaffold_episode(server.agent()).success
    assert [message["role"] for message in server.chats[1]["messages"]] == ["system", "user", "user"]


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("anthropic", refuses("Your credit balance is too low to access the Anthropic API.")),
        ("openai", Raw(400, [{"error": {"code": 400, "message": "API key not valid."}}])),
        (
            "openai",
            Raw(200, {"error": {"code": 402, "message": "This needs more credits, or a shorter context length"}}),
        ),
    ],
)
def test_trouble_with_the_account_is_tried_once_and_is_never_the_agents(server, provider, reply):
    server.plays(reply)
    episode = scaffold_episode(server.agent(provider))
    assert (episode.end, episode.success, len(server.chats)) == ("errored", None, 1)


def test_an_hours_cache_write_has_its_own_price(server):
    usage = {"cache_creation_input_tokens": 1000, "cache_creation": {"ephemeral_1h_input_tokens": 600}}
    server.plays(claude({"type": "text", "text": "Done."}, stop="end_turn", **usage))
    episode = scaffold_episode(server.agent("anthropic", price={"input": 1, "cache_write": 1.25, "output": 5}))
    assert episode.cost == pytest.approx((9 + 400 * 1.25 + 600 * 2 + 50 * 5) / 1e6)
    listed = ModelSettings(model="anthropic/claude-haiku-4-5").cost(Usage(9, 0, 1000, 50), hour_writes=600)
    assert listed == pytest.approx(episode.cost)


def test_azure_is_priced_by_the_model_that_replied(server):
    server.plays(finishes())
    assert scaffold_episode(server.agent("azure")).cost == pytest.approx((700 * 0.15 + 300 * 0.075 + 50 * 0.6) / 1e6)


@pytest.mark.parametrize(
    ("said", "answer"),
    [
        ("Paid 5.\n\n[Steps left: 6]", "Paid 5."),
        ("Paid [Steps left: 2. You are nearly out: do only what is essential, then finish.] 5.", "Paid 5."),
        ("Paid 5.\nSteps left: 6", "Paid 5."),
        ("Paid 5. [Steps left: 1", "Paid 5."),
        ("No more calls can be made. Call `finish` now, and say truthfully how far you got. Paid 5.", "Paid 5."),
        ("[Steps left: 6]", ""),
        (" Two steps left: pack [and] ship. ", " Two steps left: pack [and] ship. "),
    ],
)
def test_the_loops_own_notes_stay_out_of_the_answer(server, said, answer):
    for ending in (Says(text=said), finishes(said)):
        server.plays(ending)
        assert scaffold_episode(server.agent()).answer == answer
    server.plays(Says(text=json.dumps({"say": said})))
    assert scaffold_episode(server.agent(output="json")).answer == answer
