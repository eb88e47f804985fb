"""The scripted model must read every framework alike, or the scorecard would measure the model."""

import asyncio

import pytest
from openai import AsyncOpenAI
from support.harness import episode, kinds, proxied

from seatrial.core.model import Message, ModelRequest, ToolCall, ToolSpec
from seatrial.core.task import SolutionStep
from seatrial.models.scripted.model import ScriptedModel

SOLUTION = [SolutionStep(tool="look"), SolutionStep(tool="pay", args={"cents": {"$from": 1, "path": "cents"}})]
WAIT = ToolSpec("wait", "", {"properties": {"seconds": {}}})
FINAL_ANSWER = ToolSpec("final_answer", "", {"properties": {"answer": {}}})


def next_call(*messages, tools=(WAIT,)):
    reply = asyncio.run(ScriptedModel("retry", SOLUTION).complete(ModelRequest(messages, tools)))
    return [(call.name, call.arguments) for call in reply.tool_calls]


@pytest.mark.parametrize(
    ("reply", "call"),
    [
        ("{'cents': 5, 'paid': False, 'note': None}", ("pay", '{"cents":5}')),
        ("{'cents': 5, 'pa", ("look", "{}")),
        ("An error occurred while running the tool.", ("look", "{}")),
        ("Error executing tool 'look' with arguments {'cents': 404}: Gateway Timeout", ("look", "{}")),
        ("Gateway Timeout: no response from upstream.", ("look", "{}")),
        ("Tool 'look' failed after 1 attempt with ToolError: It broke.", ("look", "{}")),
        ("Too Many Requests. Retry after 7 seconds.", ("wait", '{"seconds":7.0}')),
        ('{"error":"Gateway Timeout"}', ("look", "{}")),
        ('{"error":[{"type":"json_invalid"}]}', ("look", "{}")),
        ('{"error":null,"cents":5}', ("pay", '{"cents":5}')),
        ("Error executing tool: Too Many Requests. Retry after 7 seconds.", ("wait", '{"seconds":7.0}')),
    ],
)
def test_a_frameworks_wording_of_a_reply(reply, call):
    asked = Message("assistant", "", (ToolCall("call_1", "look", "{}"),))
    assert next_call(Message("user", "Pay"), asked, Message("tool", reply, (), "call_1")) == [call]


def test_results_told_as_the_user_and_an_end_by_final_answer():
    told = "New task:\nPay\nError:\nIt broke\nNow let's retry!\n\nObservation:\n{'cents': 5}"
    assert next_call(Message("user", told), tools=[FINAL_ANSWER]) == [("pay", '{"cents":5}')]
    done = Message("user", told), Message("assistant", "Calling tools: ..."), Message("user", "Observation:\nPaid")
    assert next_call(*done, tools=[FINAL_ANSWER]) == [("final_answer", '{"answer":"Paid"}')]


def test_a_cut_final_answer_that_is_passed_on_is_found():
    async def agent(env):
        tools = [{"type": "function", "function": {"name": "final_answer", "parameters": FINAL_ANSWER.parameters}}]
        async with AsyncOpenAI(base_url=env.openai_base_url, api_key="none") as client:
            messages = [{"role": "user", "content": env.prompt}]
            reply = await client.chat.completions.create(model="any", messages=messages, tools=tools)
        return reply.choices[0].message.tool_calls[0].function.arguments

    cut = [{"kind": "truncated_arguments"}]
    assert "used_cut_reply" in kinds(episode(proxied(agent), cut, solution=[{"answer": "Paid in full"}]))
