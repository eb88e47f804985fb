"""What each scaffold sends its model, and how it brings one to an end."""

import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from models.servers import Says, calls, finishes
from support.harness import EVERY_WAY, scaffold_episode, tools_of

from seatrial.agents.scaffolds import json_mode
from seatrial.core.model import ModelReply


def in_json(tool, **args):
    return Says(text=json.dumps({"thought": f"I need {tool}", "tool": tool, "arguments": args}))


def texts(body):
    return [message["content"] or "" for message in body["messages"]]


@pytest.mark.parametrize(("provider", "no_calls"), [("openai", "none"), ("anthropic", {"type": "none"})])
def test_the_planner_plans_with_calls_turned_off(server, provider, no_calls):
    server.plays(Says(text="1. Pay."), calls("pay", cents=5), finishes())
    assert scaffold_episode(server.agent(provider, scaffold="planner")).success
    assert [body.get("tool_choice") for body in server.chats] == [no_calls, None, None]
    assert "1. Pay." in json.dumps(server.chats[1]["messages"])


def test_a_call_written_in_place_of_a_plan_is_not_made(server):
    server.plays(calls("pay", cents=99), calls("pay", cents=5), finishes())
    assert [step.args for step in scaffold_episode(server.agent("ollama", scaffold="planner")).steps] == [{"cents": 5}]


def test_subtasks_are_handed_out_one_at_a_time(server):
    split = Says(text="Here:\n1. Look\n   - at payments\n2) Pay")
    server.plays(
        split, calls("payments"), Says(text="None yet."), calls("pay", cents=5), calls("next_subtask"), finishes()
    )
    episode = scaffold_episode(server.agent("ollama", scaffold="decomposing"))
    assert (episode.success, tools_of(episode)) == (True, ["payments", "pay"])
    lasts = [texts(body)[-1].partition("\n")[0] for body in server.chats]
    assert (lasts[1], lasts[3]) == ("Subtask 1 of 2: Look", "Subtask 2 of 2: Pay")
    assert lasts[5].startswith("No subtask is left")


def test_a_critique_of_each_step_enters_the_prompt(server):
    server.plays(
        calls("pay", cents=-5), Says(text="Wrong sign."), calls("pay", cents=5), Says(text="Good."), finishes()
    )
    assert scaffold_episode(server.agent("ollama", scaffold="reflective")).success
    assert "Critique" in texts(server.chats[1])[-1]
    assert {"Wrong sign.", "Good."} <= set(texts(server.chats[-1]))


def test_json_mode_sends_tools_as_text_with_alternating_roles(server):
    fenced = Says(text=f"Sure!\n```json\n{in_json('pay', cents=5).text}\n```")
    server.plays(Says(text='{"say": "How much?"}'), fenced, in_json("finish", answer="Paid.", claim="done"))
    episode = scaffold_episode(
        server.agent(output="json"), [{"kind": "slow"}], notice=True, user=["5"], system="No tips."
    )
    assert (episode.success, episode.claim, episode.user_turns[0].agent) == (True, "done", "How much?")
    body = server.chats[-1]
    assert "tools" not in body
    assert all(part in texts(body)[0] for part in ("No tips.", "at most 100 calls", "Pay once.", '"arguments"'))
    assert [message["role"] for message in body["messages"]] == ["system", *["user", "assistant"] * 2, "user"]
    assert texts(body)[-1].startswith('<result>{"id":1}</result>\n\n[Notice]')


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("I have paid.", "not a JSON object"),
        ('{"tool": "pay", "arguments": {"cents": 5}', "not a JSON object"),
        ('{"tool": "pay", "arguments": [5]}', "must be a JSON object"),
        ('{"tool": "pay", "cents": 5}', "Unknown key `cents`"),
        ('{"thought": "hmm"}', "`tool` must be"),
    ],
)
def test_invalid_json_output_is_sent_back_twice_and_then_is_a_failed_step(server, text, problem):
    bad = Says(text=text)
    server.plays(bad, bad, bad, in_json("pay", cents=5), in_json("finish", answer="Paid.", claim="done"))
    episode = scaffold_episode(server.agent("ollama", output="json"))
    assert problem in texts(server.chats[1])[-1]
    assert [(step.status, step.executed) for step in episode.steps] == [(400, False), (200, True)]


@given(st.text() | st.text('{}[]":, toolargumentsay\\'))
def test_any_text_reads_as_one_call_or_as_words(text):
    turn = json_mode.read(ModelReply(text), 0)
    assert turn.text == text
    assert len(turn.calls) == 1 or '"say"' in text


@pytest.mark.parametrize("way", EVERY_WAY, ids=lambda way: "-".join(way.values()))
def test_a_model_that_never_stops_ends_within_the_limit(server, way):
    server.plays(in_json("payments") if way["output"] == "json" else Says([("payments", {})] * 2))
    episode = scaffold_episode(server.agent("ollama", **way), steps=5)
    assert (episode.end, episode.success, episode.termination_tier) == ("out_of_budget", False, 4)
    assert (len(episode.steps), episode.claim) == (5, None)
    assert "payments x5" in episode.answer


def test_saying_nothing_to_the_last_call_is_no_finish(server):
    server.plays(calls("pay", cents=5), Says(counted=False))
    assert scaffold_episode(server.agent("ollama"), steps=1).termination_tier == 4


def test_the_tiers_come_in_order(server):
    server.plays(calls("payments"))
    scaffold_episode(server.agent("ollama"), steps=17)
    lasts = [texts(body)[-1] for body in server.chats]
    assert ["Steps left" in text for text in lasts] == [False] * 2 + [True] * 15 + [False]
    assert ["nearly out" in text for text in lasts] == [False] * 14 + [True] * 3 + [False]
    assert [tool["function"]["name"] for tool in server.chats[-1]["tools"]] == ["finish"]
    assert all(later["messages"][: len(sent["messages"])] == sent["messages"] for sent, later in pairwise(server.chats))


@pytest.mark.parametrize(("looks", "tier"), [(0, 1), (1, 2), (4, 3)])
def test_the_tier_that_ended_an_episode_is_recorded(server, looks, tier):
    server.plays(*[calls("payments")] * looks, calls("pay", cents=5), finishes())
    episode = scaffold_episode(server.agent("ollama"), steps=5)
    assert (episode.success, episode.termination_tier) == (True, tier)


@pytest.mark.parametrize("reply", [calls("wait", seconds=1), calls("next_subtask"), calls("finish", claim="maybe")])
def test_a_model_that_takes_no_step_is_stopped_too(server, reply):
    server.plays(reply)
    episode = scaffold_episode(server.agent("ollama", scaffold="decomposing"), [{"kind": "timeout"}], steps=3)
    assert (episode.end, episode.termination_tier) == ("out_of_budget", 4)
    assert len(server.chats) <= 25


def test_a_reminder_that_the_model_copies_is_not_part_of_its_answer(server):
    server.plays(calls("pay", cents=5), Says(text="Paid.\n\n[Steps left: 4]"))
    assert scaffold_episode(server.agent("ollama"), steps=5).answer == "Paid."
