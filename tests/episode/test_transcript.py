"""The stored conversation with the model, and the tool calls that only it shows."""

import json
from hashlib import blake2b

import pytest
from gateway.mock_server import mock_server
from gateway.sdk_agents import anthropic_client, chat, messages, openai_client, responses
from gateway.test_real_server import ASK, behind
from hypothesis import given, settings
from hypothesis import strategies as st
from support.harness import EVERY_WAY, LOOK_THEN_PAY, finished, proxied, scaffold_episode, shop_episode
from support.in_process import command

from seatrial.core.model import Message, ModelRequest
from seatrial.core.transcript import conversation, untested_calls, within
from seatrial.core.values import to_json
from seatrial.episode.transcript import TranscriptRecorder
from seatrial.models.scripted.model import ScriptedModel
from seatrial.report.episode import render_episode
from seatrial.store.codec import Packer, unpack, without_transcript
from seatrial.store.reader import StoredRun

CAREFUL = {"model": "scripted/careful"}


def sent(transcript, number):
    request = transcript.requests[number]
    earlier = [] if request.continues is None else sent(transcript, request.continues)
    return earlier + within(transcript.messages, request.adds)


@pytest.mark.parametrize("way", EVERY_WAY)
def test_every_request_can_be_rebuilt_and_has_the_digest_that_the_first_release_gave_it(way, monkeypatch):
    asked = []
    complete = ScriptedModel.complete
    monkeypatch.setattr(
        ScriptedModel, "complete", lambda self, request: asked.append(request) or complete(self, request)
    )
    episode = scaffold_episode(CAREFUL | way, [{"kind": "unavailable"}], solution=LOOK_THEN_PAY, steps=3)
    transcript = episode.transcript
    assert len(set(transcript.messages)) == len(transcript.messages)
    assert len(asked) == len(transcript.requests) > 3
    for number, (request, turn) in enumerate(zip(asked, episode.model_turns, strict=True)):
        assert sent(transcript, number) == list(request.messages)
        assert within(transcript.tools, transcript.requests[number].tools) == list(request.tools)
        whole = blake2b(to_json(request.tools)).digest() + to_json((CAREFUL["model"], None, None, request.messages))
        assert turn.request == blake2b(whole, digest_size=12).hexdigest()


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text("abc", max_size=5), max_size=20))
def test_any_sequence_of_requests_can_be_rebuilt(requests):
    recorder = TranscriptRecorder()
    for letters in requests:
        recorder.read(ModelRequest([Message("user", letter) for letter in letters]))
    transcript = recorder.written([])
    rebuilt = ["".join(each.content for each in sent(transcript, n)) for n in range(len(requests))]
    assert rebuilt == requests


def test_what_is_stored_grows_in_step_with_the_turns():
    def size(turns):
        solution = [{"tool": "pay", "args": {"cents": n}} for n in range(turns)]
        episode = scaffold_episode(CAREFUL, solution=solution, steps=1000)
        return len(to_json(episode.transcript))

    assert size(200) < 2.1 * size(100)


def test_a_plan_is_kept_and_shown_with_the_system_prompt_and_the_tools():
    episode = scaffold_episode(CAREFUL | {"scaffold": "planner"}, solution=LOOK_THEN_PAY, system="Be brief.")
    said = conversation(episode)
    roles = ["system", "user", "user", "assistant", "user", "assistant", "tool", "assistant", "tool", "assistant"]
    assert [each.message.role for each in said] == roles
    plan = said[3].message.content
    shown = render_episode(episode, full=True)
    assert [shown.count(part) for part in ("Be brief.", plan.splitlines()[-1], "pay: Pay once.")] == [1, 1, 1]
    assert "Be brief." not in render_episode(episode)


@pytest.mark.parametrize("loop", [chat, responses, messages])
def test_through_the_proxy_each_message_is_there_once_whatever_is_retried(loop):
    episode = finished(
        shop_episode(proxied(loop), {"kind": "model_rate_limit", "call": 2, "with": {"retry_after": 0.01}})
    )
    said = conversation(episode)
    assert [each.message.role for each in said] == ["user", *["assistant", "tool"] * len(episode.steps), "assistant"]
    assert [json.loads(each.message.content) for each in said[2::2]] == [step.shown for step in episode.steps]
    assert [each.after_step for each in said[1::2]] == list(range(len(episode.steps) + 1))
    assert "refund" in [tool.name for tool in episode.transcript.tools]
    assert episode.untested_tools == []


def test_it_is_masked_and_is_no_part_of_what_goes_with_a_job(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", "sk-0123456789abcdef")
    episode = scaffold_episode(CAREFUL, solution=LOOK_THEN_PAY, system="The key is sk-0123456789abcdef.")
    packed = Packer().pack(episode)
    assert "is [redacted]." in unpack(packed).transcript.messages[0].content
    light = unpack(without_transcript(packed))
    assert (light.transcript, light.model_turns) == (None, episode.model_turns)


@pytest.mark.parametrize("file", ["out.jsonl", "out.csv"])
def test_it_is_exported_and_imported_whole(tmp_path, file):
    system = 'é, "quoted"\n' * 20_000
    episode = scaffold_episode(CAREFUL | {"scaffold": "planner"}, solution=LOOK_THEN_PAY, system=system)
    (tmp_path / "row.jsonl").write_bytes(to_json(episode))
    assert command("import", tmp_path / "row.jsonl", "--out", tmp_path / "run").code == 0
    assert command("export", tmp_path / "run", "--output", tmp_path / file).code == 0
    assert command("import", tmp_path / file, "--out", tmp_path / "again").code == 0
    assert [each.transcript for each in StoredRun(tmp_path / "again").episodes()] == [episode.transcript]


def says(text):
    return {"choices": [{"message": {"role": "assistant", "content": text}}]}


def calling(name, **args):
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
    return {"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]}


def with_own_tool(name, run, *replies, offered=True, **args):
    """An episode whose model calls one tool, to which the agent answers with `run(env)`."""

    def agent(env):
        create = openai_client(env).chat.completions.create
        tools = [{"type": "function", "function": {"name": name if offered else "other"}}]
        call = create(model="m", messages=ASK, tools=tools).choices[0].message.model_dump(exclude_none=True)
        if (result := run(env)) is not None:
            create(model="m", messages=[*ASK, call, {"role": "tool", "tool_call_id": "c", "content": result}])

    with mock_server(calling(name, **args), *replies, says("Done.")) as (url, _):
        return finished(shop_episode(behind(url, agent)))


def look_up(env):
    return str(env.call_sync("get_order", {"order_id": "A1"}))


@pytest.mark.parametrize(
    ("name", "args", "result"),
    [
        ("Bash", {"command": "ls"}, "error: no such file"),
        ("refund", {"order_id": "A1", "cents": 4200}, "Refunded."),  # the world has one too, which wasn't called
        ("transfer_to_savings", {"cents": 5}, "Moved."),
    ],
)
def test_a_call_that_ran_unseen_is_untested_and_is_shown(name, args, result):
    episode = with_own_tool(name, lambda env: result, **args)
    assert episode.untested_tools == [name]
    assert [(each.call.name, each.result) for each in untested_calls(episode)] == [(name, result)]
    assert f"{name} {json.dumps(args)}  [untested" in render_episode(episode)


@pytest.mark.parametrize(
    ("name", "run"),
    [
        ("get_order", look_up),
        ("mcp__shop__get_order", look_up),
        ("my_own_wrapper", look_up),
        ("Bash", lambda env: None),
        ("transfer_to_billing", lambda env: "Successfully transferred to billing"),
        ("ask_billing", lambda env: '{"assistant": "Billing"}'),
        ("final_result", lambda env: "Final result processed."),
        ("Receipt", lambda env: "Returning structured response: cents=5"),
        ("refund", lambda env: "1 validation error: cents is missing. Fix the errors and try again."),
    ],
)
def test_a_call_that_something_accounts_for_is_not(name, run):
    assert with_own_tool(name, run, note="x").untested_tools == []


def test_nor_is_a_tool_that_the_model_made_up_or_a_sub_agent():
    def sub_agent(env):
        asked = [{"role": "user", "content": "Translate it"}]
        return openai_client(env).chat.completions.create(model="m", messages=asked).choices[0].message.content

    assert with_own_tool("refund_all", lambda env: "Unknown tool.", offered=False).untested_tools == []
    episode = with_own_tool("translator", sub_agent, says("Hola"))
    assert episode.untested_tools == []
    assert [said.message.content for said in conversation(episode) if said.opens] == ["Translate it"]


def test_a_tool_that_the_provider_ran_is_untested():
    searched = [
        {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "A1"}},
        {"type": "web_search_tool_result", "tool_use_id": "s", "content": []},
    ]
    ran = [{"type": "code_interpreter_call", "id": "ci", "code": "1 + 1", "status": "completed"}]

    def agent(env):
        anthropic_client(env).messages.create(model="m", max_tokens=9, messages=ASK)
        openai_client(env).responses.create(model="m", input="Add", tools=[{"type": "code_interpreter"}])

    with mock_server({"content": searched}, {"output": ran}) as (url, _):
        episode = finished(shop_episode(behind(url, agent)))
    assert episode.untested_tools == ["code_interpreter", "web_search"]
    assert [each.call.arguments for each in untested_calls(episode)] == ['{"query":"A1"}', "1 + 1"]
