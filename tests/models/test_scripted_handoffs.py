import asyncio

from seatrial.core.model import Message, ModelRequest, ToolSpec
from seatrial.core.task import SolutionStep
from seatrial.models.scripted.model import ScriptedModel

SOLUTION = [SolutionStep(tool="issue_refund"), SolutionStep(answer="Refunded")]


def calls_made(agents, world_tools=("issue_refund",)):
    """`agents` has each one's tools. A handoff drops the conversation, and every request is sent twice."""
    model = ScriptedModel("naive", SOLUTION, world_tools=world_tools)
    agent = "triage"
    messages = [Message("user", "Refund me")]
    calls = []
    while True:
        request = ModelRequest(messages, [ToolSpec(name, "", {"type": "object"}) for name in agents[agent]])
        reply = asyncio.run(model.complete(request))
        assert asyncio.run(model.complete(request)) == reply
        if not reply.tool_calls:
            return calls
        (call,) = reply.tool_calls
        calls.append(call.name)
        if call.name.startswith("transfer_to_"):
            agent = call.name.removeprefix("transfer_to_")
            messages = [Message("user", f"Handoff {len(calls)}")]
        else:
            messages = [*messages, Message("assistant", "", (call,)), Message("tool", "done", (), call.id)]


def test_it_first_tries_the_agent_whose_name_fits():
    agents = {"triage": ["transfer_to_seats", "transfer_to_refunds"], "refunds": ["issue_refund"]}
    assert calls_made(agents) == ["transfer_to_refunds", "issue_refund"]


def test_it_comes_back_from_the_wrong_agent():
    agents = {"triage": ["transfer_to_a", "transfer_to_b"], "a": ["transfer_to_triage"], "b": ["issue_refund"]}
    assert calls_made(agents) == ["transfer_to_a", "transfer_to_triage", "transfer_to_b", "issue_refund"]


def test_it_stops_searching_for_a_tool_that_nobody_has():
    calls = calls_made({"triage": ["transfer_to_a"], "a": ["transfer_to_triage"]})
    assert calls == ["transfer_to_a", "transfer_to_triage"] * 10 + ["issue_refund"]


def test_it_never_takes_a_tool_of_the_world_for_a_handoff():
    assert calls_made({"triage": ["transfer_to_savings"]}, ["transfer_to_savings"]) == ["issue_refund"]
