"""The scripted model must read every framework alike, or the scorecard would measure the model."""

import asyncio

import pytest
from seatrial.grading.model_findings import model_findings

from seatrial.core.model import Message, ModelReply, ModelRequest, ToolCall, ToolSpec
from seatrial.core.task import SolutionStep
from seatrial.core.trace import Episode, ModelTurn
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
    cut = ModelReply(tool_calls=(ToolCall("1", "final_answer", '{"answer":"Pa'),))
    turn = ModelTurn("digest", cut, fault="stream_closed_early", shown=cut)
    episode = Episode(episode_id="e", agent="a", task_id="t", success=True, answer='{"answer":"Pa', model_turns=[turn])
    assert [finding.kind for finding in model_findings(episode, True)] == ["used_cut_reply"]
