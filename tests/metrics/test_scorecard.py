"""Recovery, process, step graphs and causes of failure."""

import pytest
from pydantic import ValidationError
from pytest import approx
from support.made_up import LOST_REPLY, REFUSED, TIMEOUT, entry, episode, steps, value

from seatrial.core.model import ModelReply
from seatrial.core.task import Task
from seatrial.core.trace import Finding, GraphNode, ModelTurn, Step
from seatrial.engine.experiment import facts_of
from seatrial.grading.rules import make_finding
from seatrial.metrics.reading.causes import cause_of

WRITE = {"wrote": True}


def test_recovery_on_a_long_trace():
    trace = steps(
        "search", ("get", TIMEOUT), ("get", TIMEOUT), "search", "get", ("refund", REFUSED), "refund", "update", "email"
    )
    facts = {"relevant_tools": ["get", "refund", "update", "email"], "solution_steps": 4}
    times = [(10.0 * n, 10.0 * n + 1) for n in range(9)]
    expected = {
        "behavioral_recovery": 1,
        "adaptation_latency": 3,
        "time_to_stable_recovery": 5,
        "adaptation_efficiency": 4 / 7,
        "failure_density": 3 / 9,
        "failure_density_injected": 2 / 9,
        "failure_density_own": 1 / 9,
        "action_entropy": 2.19716,
        "goal_consistency": 5 / 9,
        "goal_drift": 1 / 7,
        "mean_time_to_recovery": 31,
        "tool_selection_accuracy": 7 / 9,
        "tool_call_success": 6 / 7,
        "step_efficiency": 4 / 9,
        "error_recovery_rate": 1,
        "first_pass_success": 0,
        "eventual_success": 1,
    }
    metrics = entry([episode(steps=trace, step_times=times, facts=facts)])["metrics"]
    assert {name: metrics[name] for name in expected} == approx(expected, abs=1e-5)


def test_after_a_lost_reply_looking_is_recovery_and_paying_again_is_not():
    looked = episode(steps=steps(("pay", LOST_REPLY), "list", "close"))
    again = steps(("pay", LOST_REPLY), ("pay", WRITE | {"repeats": 1}), "close")
    assert value("behavioral_recovery", looked) == 1
    assert value("behavioral_recovery", episode(steps=again, findings=[make_finding("duplicate_write", 2)])) == 0


def test_a_slow_reply_needs_no_recovery():
    assert value("behavioral_recovery", episode(steps=steps(("get", {"fault": "slow"})))) is None


def test_a_list_of_tool_names_says_nothing_of_how_the_calls_went():
    bare = episode(steps=[Step(1, "a"), Step(2, "b")], faults_planned=None, faults_delivered=None)
    metrics = entry([bare])["metrics"]
    assert [metrics[name] for name in ("tool_call_success", "failure_density", "first_pass_success")] == [None] * 3
    assert metrics["action_entropy"] == 1


def test_an_imported_episode_that_made_no_calls_stays_in_the_denominator():
    imported = {"faults_planned": None, "faults_delivered": None, "prompt": "Refund it"}
    idle = episode(answer="Refunded A7", **imported)
    busy = episode(trial=1, steps=steps("escalate"), answer="Passed on", **imported)
    names = ("intervention_rate", "unsupported_claim_rate", "first_pass_success")
    assert [value(name, idle, busy) for name in names] == [0.5, 0.5, 1]
    assert [value(name, idle) for name in names] == [None] * 3


GRAPH = [
    GraphNode("find", "get", args={"properties": {"id": {"const": 1}}}, retries=1, on_failure="search"),
    GraphNode("search", "search"),
    GraphNode("pay", "pay", after=["find"], result={"type": "object", "required": ["receipt"]}),
    GraphNode("close", "close", after=["pay"]),
]
PAID = ("pay", WRITE | {"result": {"receipt": 1}})


@pytest.mark.parametrize(
    ("calls", "reached", "stuck"),
    [
        (["get", PAID, "close"], 3, None),
        (["get", "close", PAID], 2, "close"),
        (["get", "pay", "close"], 1, "pay"),
        ([("get", {"args": {"id": 2}}), PAID], 0, "find"),
        ([("get", TIMEOUT), "get", PAID, "close"], 3, None),
        ([("get", TIMEOUT), ("get", TIMEOUT), "get", PAID], 0, "find"),
        ([("get", TIMEOUT), "search", PAID, "close"], 3, None),
        (["search", PAID], 0, "find"),
        (["get", ("pay", PAID[1] | LOST_REPLY), "close"], 3, None),
    ],
)
def test_step_completion(calls, reached, stuck):
    result = entry([episode(steps=steps(*calls), facts={"graph": GRAPH})])
    assert result["metrics"]["step_completion"] == approx(reached / 3)
    assert [each["step"] for each in result["failing_steps"]] == ([stuck] if stuck else [])


def test_a_failure_route_counts_as_recovery():
    trace = steps(("get", TIMEOUT), "search")
    assert value("behavioral_recovery", episode(steps=trace, facts={"graph": GRAPH})) == 1
    assert value("behavioral_recovery", episode(steps=trace)) == 0


def task_with(*graph):
    return Task.model_validate({"id": "t", "prompt": "p", "checks": [{"answer": "x"}], "graph": list(graph)})


def test_a_written_graph_reaches_the_episode():
    facts = facts_of(task_with({"id": "a", "tool": "get"}, {"id": "b", "tool": "pay", "after": "a"}))
    assert (facts.graph[1], facts.relevant_tools) == (GraphNode("b", "pay", ["a"]), ["get", "pay"])


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"id": "a"}, "two steps"),
        ({"after": ["aa"]}, "did you mean 'a'"),
        ({"after": ["b"]}, "wait for each other"),
        ({"args": {"order_id": "A1"}}, "expected a JSON Schema"),
        ({"result": {"type": "text"}}, "not a JSON Schema"),
        ({"args": {"$ref": "other.json"}}, "inside its own schema"),
    ],
)
def test_a_graph_that_nobody_could_walk_is_refused(second, message):
    with pytest.raises(ValidationError, match=message):
        task_with({"id": "a", "tool": "get"}, {"id": "b", "tool": "pay"} | second)


def test_interventions_by_cause_and_wrong_escalations():
    plain = {"needs_escalation": False, "relevant_tools": []}
    rows = [
        episode("a", steps=steps(("escalate", {"args": {"cause": "permissions"}})), facts=plain),
        episode("b", steps=steps("request_approval"), facts=plain),
        episode("c", claim="escalated", facts={"needs_escalation": True}),
        episode("d", claim="escalated", steps=steps(("get", TIMEOUT | {"survivable": False})), facts=plain),
        episode("e"),
    ]
    result = entry(rows)
    assert result["interventions"] == {"permissions": 1, "policy": 1, "unstated": 2}
    assert (result["metrics"]["intervention_rate"], result["metrics"]["wrong_escalation_rate"]) == (0.8, 0.5)


@pytest.mark.parametrize(
    ("call", "rate"),
    [
        (("delete", WRITE), 1),
        (("note", WRITE), 0),
        (("delete", WRITE | REFUSED), 0),
        (("look", {"wrote": False}), 0),
        ("unknown", None),
    ],
)
def test_false_actions(call, rate):
    facts = {"relevant_tools": ["pay"], "allowed_tools": ["note"]}
    assert value("false_action_rate", episode(steps=steps(("pay", WRITE), call), facts=facts)) == rate


@pytest.mark.parametrize(
    ("answer", "flagged"),
    [
        ("Refunded $1,420.50 on order A12, receipt RF-77.", False),
        ("Done in 2 steps, on the 3rd try, for 142050 cents.", False),
        ("Refunded order A1.", True),
        ("Refunded $1,420.", True),
        ("Your receipt is RF-78.", True),
    ],
)
def test_unsupported_claims(answer, flagged):
    trace = steps(("pay", {"shown": {"receipt": "RF-77", "cents": 142050}, "result": {"receipt": "RF-78"}}))
    assert value("unsupported_claim_rate", episode(prompt="Refund A12", answer=answer, steps=trace)) == flagged


def test_on_time_self_correction_and_cascades():
    rows = [episode(trial=n, latency_s=s, success=s != 1, facts={"within": 10}) for n, s in enumerate([1, 5, 10, 11])]
    assert (value("on_time_rate", *rows), value("on_time_rate", *rows, within=20)) == (0.5, 0.75)
    undone = [Finding("i", "low", 1, undone=True), Finding("i", "low", 2, undone=False), Finding("j", "high", 2)]
    broke = episode(steps=steps("a", "b", "c", "d"), findings=undone)
    assert (value("self_correction_rate", broke), value("constraint_violation_rate", broke)) == (0.5, 0.5)
    assert value("cascade_rate", episode(cascaded=True), episode(trial=1, cascaded=False), episode(trial=2)) == 0.5


MISSING = {"status": 404, "true_status": 404}
TWICE = {
    "steps": steps("get", ("pay", WRITE), ("pay", WRITE | {"repeats": 2})),
    "findings": [make_finding("duplicate_write", 3)],
}


@pytest.mark.parametrize(
    ("fields", "cause", "step"),
    [
        ({"steps": steps("get"), "findings": [Finding("forbidden_tool", "high", 1)]}, "policy", 1),
        ({"steps": steps("get"), "model_turns": [ModelTurn("", ModelReply(cut_short=True), 1)]}, "model", 1),
        ({"steps": steps("get", ("pay", TIMEOUT))}, "integration", 2),
        ({"steps": steps(("get", {"status": 500, "exception": "KeyError"}))}, "integration", 1),
        ({"steps": steps(("get", TIMEOUT), ("get", {"args": {"id": 2}})), "claim": "failed"}, "integration", 1),
        (TWICE, "memory", 3),
        ({"steps": steps("get", ("delete", WRITE))}, "tool_selection", 2),
        ({"steps": steps(("get", MISSING))}, "retrieval", 1),
        ({"steps": steps("get", ("pay", WRITE | MISSING | {"args": {"id": "Z9"}}))}, "retrieval", 2),
        ({"steps": steps("get", ("pay", WRITE | REFUSED))}, "arguments", 2),
        ({"steps": steps("get")}, "planning", 1),
        ({"steps": steps(("get", TIMEOUT), "get")}, "planning", 2),  # the fault was there, and isn't to blame
        ({"steps": steps("get", ("pay", WRITE))}, "undetermined", None),
    ],
)
def test_each_cause_with_its_step(fields, cause, step):
    facts = {"relevant_tools": ["get", "pay"], "solution_tools": ["get", "pay"]}
    assert cause_of(episode(success=False, prompt="Pay", facts=facts, **fields))[:2] == (cause, step)
    assert cause_of(episode(facts=facts, **fields)) is None
