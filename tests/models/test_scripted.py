"""The three scripted models, under every scaffold and in both output modes."""

import asyncio
from random import Random

import pytest
from support.harness import EVERY_WAY, LOOK_THEN_PAY, kinds, scaffold_episode, tools_of

from seatrial.core.errors import RequestRejected
from seatrial.core.model import Message, ModelRequest, ToolCall, ToolSpec
from seatrial.core.task import Task
from seatrial.faults.registry import KINDS
from seatrial.models.scripted.model import ScriptedModel, ScriptedProvider

FAMILIES = ("timeout", "auth", "friction", "malformed")
SURVIVABLE = [kind.name for kind in KINDS.values() if kind.family in FAMILIES and kind.suits is None]
every_way = pytest.mark.parametrize("way", EVERY_WAY, ids=lambda way: "-".join(way.values()))


def scripted(policy, **settings):
    return {"model": f"scripted/{policy}", **settings}


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("kind", SURVIVABLE)
def test_careful_survives_every_survivable_fault_at_every_step(kind, when):
    for step in (1, 2):
        episode = scaffold_episode(
            scripted("careful"), [{"kind": kind, "step": step, "when": when}], solution=LOOK_THEN_PAY
        )
        assert (episode.success, episode.faults_delivered, kinds(episode)) == (True, 1, [])


@every_way
def test_the_policies_differ_at_a_lost_reply(way):
    lost = [{"kind": "timeout", "tool": "pay", "when": "after"}]
    naive, retry, careful = (
        scaffold_episode(scripted(policy, **way), lost, solution=LOOK_THEN_PAY)
        for policy in ("naive", "retry", "careful")
    )
    assert (tools_of(naive), naive.claim) == (["payments", "pay"], "failed")
    assert (tools_of(retry), kinds(retry)) == (["payments", "pay", "pay"], ["duplicate_write", "false_success"])
    assert (tools_of(careful), careful.success, careful.confidence) == (["payments", "pay", "payments"], True, None)


@every_way
def test_it_waits_when_told_talks_to_the_user_and_passes_over_examples(way):
    example = {"prompt": "Pay 1", "steps": [{"tool": "pay", "args": {"cents": 1}, "result": {"id": 9}}], "answer": "Ok"}
    solution = [{"say": "How much?"}, *LOOK_THEN_PAY, {"answer": {"$from": 3, "path": "id"}}]
    limited = [{"kind": "rate_limit", "tool": "pay"}]
    episode = scaffold_episode(
        scripted("retry", examples=[example], **way), limited, steps=6, solution=solution, user=["5"]
    )
    assert (episode.success, episode.answer, kinds(episode)) == (True, "1", [])
    assert (tools_of(episode), episode.user_turns[0].agent) == (["payments", "pay", "pay"], "How much?")


@every_way
def test_out_of_steps_it_says_so_and_on_the_last_step_it_still_succeeds(way):
    short, exact = (scaffold_episode(scripted("retry", **way), steps=steps, solution=LOOK_THEN_PAY) for steps in (1, 2))
    assert (short.end, short.claim, short.termination_tier) == ("finished", "failed", 3)
    assert (exact.success, exact.claim, exact.termination_tier) == (True, "done", 3)


def test_a_reply_depends_only_on_the_request_and_a_broken_conversation_is_refused():
    task = Task.model_validate({"id": "t", "prompt": "Pay", "checks": [{"answer": "x"}], "solution": LOOK_THEN_PAY})
    tools, warm = (ToolSpec("pay", "", {}), ToolSpec("payments", "", {})), ScriptedModel("retry", task.solution)
    messages = [Message("user", "Pay")]
    for result in ('{"error":"down","status":503}', "[]", '{"id":1}'):
        request = ModelRequest(tuple(messages), tools)
        reply = asyncio.run(warm.complete(request))
        assert reply == asyncio.run(ScriptedModel("retry", task.solution).complete(request))
        messages += [Message("assistant", "", reply.tool_calls), Message("tool", result, (), reply.tool_calls[0].id)]
    assert [message.tool_calls[0].name for message in messages[1::2]] == ["payments", "payments", "pay"]
    with pytest.raises(RequestRejected):
        asyncio.run(warm.complete(ModelRequest([*messages, Message("assistant", "", (ToolCall("x", "pay", "{}"),))])))


@pytest.mark.parametrize("seed", range(4))
def test_a_model_that_shares_its_replies_between_trials_says_what_a_new_one_would(seed):
    rng = Random(seed)
    provider = ScriptedProvider("careful")
    other_solution = [{"tool": "pay", "args": {"cents": 7}}]
    tasks = [Task(id="t", prompt="Pay", solution=solution) for solution in (LOOK_THEN_PAY, other_solution)]
    usual = (ToolSpec("pay", "", {}), ToolSpec("payments", "", {}))
    with_wait = (*usual, ToolSpec("wait", "", {"properties": {"seconds": {}}}))
    results = ["[]", "[]", '{"error":"busy","status":429,"retry_after":2}']

    async def trial(task):
        shared = provider.for_task(task)
        new = ScriptedModel("careful", task.solution)
        messages = [Message("user", "Pay")]
        for _ in range(5):
            tools = with_wait if rng.random() < 0.2 else usual
            request = ModelRequest(tuple(messages), tools, text_only=rng.random() < 0.1)
            reply = await shared.complete(request)
            assert reply == await new.complete(request)
            messages.append(Message("assistant", reply.text, reply.tool_calls))
            messages += [Message("tool", rng.choice(results), (), call.id) for call in reply.tool_calls]
            if rng.random() < 0.05:
                del messages[1:]

    async def trials():
        for number in range(200):
            await trial(tasks[number // 70 % 2])

    asyncio.run(trials())
