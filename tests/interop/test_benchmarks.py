"""Results of tau-bench, tau2-bench and EnterpriseOps-Gym, from their files to a report."""

import json
from contextlib import nullcontext

import pytest
from support.logs import Imported, refusal, saved

from seatrial import ToolError
from seatrial.core.model import Usage
from seatrial.metrics.results import Selection
from seatrial.report.load import run_report
from seatrial.store.reader import StoredRun
from seatrial.worlds.enterpriseops.tools import is_failure
from seatrial.worlds.served import result_of


def tau_result(task, trial, reward, **info):
    def call(name):
        return {
            "role": "assistant",
            "tool_calls": [{"id": "same", "function": {"name": name, "arguments": '{"a": 1}'}}],
        }

    traj = [
        {"role": "user", "content": "Hello"},
        call("find"),
        {"role": "tool", "tool_call_id": "same", "content": "Error: no such user"},
        call("book"),
        {"role": "tool", "tool_call_id": "same", "content": '{"id": 5}'},
        {"role": "assistant", "content": "Booked."},
    ]
    return {"task_id": task, "trial": trial, "reward": reward, "info": info, "traj": [] if "error" in info else traj}


def test_tau_bench(tmp_path):
    results = [tau_result(0, 0, 1.0), tau_result(0, 1, 0.9999999), tau_result(1, 0, 1), tau_result(1, 1, 0, error="x")]
    run = Imported(tmp_path, saved(tmp_path / "small-airline.json", json.dumps(results)))
    first, *_, crash = run.episodes
    assert run.metrics()["pass_hat_k"] == {"1": 0.75, "2": 0.5}
    assert [(step.tool, step.args, step.ok) for step in first.steps] == [
        ("find", {"a": 1}, False),
        ("book", {"a": 1}, True),
    ]
    assert (first.agent, first.answer, first.resources["agent_steps"]) == ("small-airline", "Booked.", 3)
    assert (crash.end, crash.success) == ("crashed", False)


def test_a_bad_record_on_a_long_line_is_named_by_its_number(tmp_path):
    results = saved(tmp_path / "a.json", json.dumps([tau_result(0, 0, 1), tau_result(0, 1, "high")]))
    assert "a.json:1: record 2: reward: expected a number, not text" in refusal(tmp_path, results)
    saved(results, json.dumps([tau_result(0, 0, 1)]).replace("assistant", "Agent"))
    assert "traj[2].role: unknown value 'Agent'" in refusal(tmp_path, results)


def test_the_published_tau_bench_results(shared, tmp_path):
    reference = json.loads((shared / "reference" / "tau-airline-expected.json").read_text())
    run = Imported(tmp_path, shared / "data" / "tau-bench" / "gpt-4o-airline.json")
    report = run_report(StoredRun(run.path), Selection(resources=reference["resources"]))
    found = report["results"][0]["metrics"] | report["reliability"][0]["metrics"]
    for name, value in (reference["expected"] | reference["expected_extra"]).items():
        assert found[name] == pytest.approx(value, abs=1e-9), name
    actions = {(str(trial["task_id"]), trial["trial"]): trial["actions"] for trial in reference["trials"]}
    assert {(e.task_id, e.trial): [step.tool for step in e.steps] for e in run.episodes} == actions


def simulation(trial, reward, reason="user_stop"):
    tokens = {"prompt_tokens": 10, "completion_tokens": 2}
    calls = [{"id": "1", "name": "find", "arguments": {}}, {"id": "2", "name": "fix", "arguments": {"line": 4}}]
    messages = [
        {"role": "assistant", "content": "How can I help?"},
        {"role": "user", "content": "No signal", "usage": tokens},
        {"role": "user", "tool_calls": [{"id": "0", "name": "reboot", "arguments": {}, "requestor": "user"}]},
        {"role": "tool", "id": "0", "content": "done", "requestor": "user"},
        {"role": "assistant", "tool_calls": calls, "usage": tokens},
        {"role": "tool", "id": "2", "content": "Error: locked", "error": True},
        {"role": "tool", "id": "1", "content": "[4]", "error": False},
    ]
    verdict = {"reward": reward, "reward_basis": ["DB"], "db_check": {"db_match": reward == 1}}
    verdict["action_checks"] = [{"action_match": False}]
    graded = {"reward_info": None if reward is None else verdict, "messages": None if reward is None else messages}
    return {"id": str(trial), "task_id": "7", "trial": trial, "termination_reason": reason, "agent_cost": 0.5} | graded


def tau2_head(domain="telecom"):
    return {"info": {"agent_info": {"llm": "small"}, "environment_info": {"domain_name": domain}}, "tasks": []}


SIMULATIONS = [simulation(0, 1.0), simulation(1, 0.0, "max_steps"), simulation(2, None, "infrastructure_error")]


@pytest.mark.parametrize("form", ["file", "folder", "the folder's file"])
def test_tau2(tmp_path, form):
    path = saved(tmp_path / "tau2" / "results.json", tau2_head() | {"simulations": SIMULATIONS})
    if form != "file":
        saved(path, tau2_head() | {"simulation_index": [{"id": each["id"]} for each in SIMULATIONS]})
        for each in SIMULATIONS:
            saved(path.with_name("simulations") / f"{each['id']}.json", each)
    run = Imported(tmp_path, path.parent if form == "folder" else path)
    first = run.episodes[0]
    assert [episode.end for episode in run.episodes] == ["finished", "out_of_budget", "errored"]
    assert [(step.tool, step.status) for step in first.steps] == [("find", 200), ("fix", 400)]
    assert (first.agent, first.task_id, first.tokens, first.prompt) == ("small", "7", 12, "No signal")
    assert [run.metrics()[name] for name in ("success_rate", "verifier_pass_rate", "cost_per_success")] == [0.5, 0.5, 1]


def test_tau2_domains_keep_their_tasks_apart(tmp_path):
    files = [saved(tmp_path / f"{n}.json", tau2_head(n) | {"simulations": SIMULATIONS[:1]}) for n in ("air", "shop")]
    assert [episode.task_id for episode in Imported(tmp_path, *files).episodes] == ["air/7", "shop/7"]


def gym_run(passed):
    def reply(text):
        return {
            "success": True,
            "error": None,
            "result": {"content": [{"type": "text", "text": text}], "isError": False},
        }

    tokens = {"input_tokens": 100, "output_tokens": 5, "input_token_details": {"cache_read": 60}}
    replies = [reply('{"error_count": 0}'), reply("Incident 9 not found"), {"success": False, "error": "timed out"}]
    return {
        "run_number": 1,
        "execution_time_ms": 1500,
        "model_response": "Done",
        "conversation_flow": [{"type": "user_message"}, {"type": "ai_message", "usage_metadata": tokens}],
        "tool_results": [{"tool_name": "find", "arguments": {}, "result": each} for each in replies],
        "verification_results": {"kept": {"passed": True}, "closed": {"passed": passed, "actual": 0}},
        "overall_success": passed,
    }


def test_enterpriseops_results(tmp_path):
    runs = {1: gym_run(True), 2: gym_run(False), 10: {"run_number": 1, "error": "refused", "overall_success": False}}
    for number, each in runs.items():
        results = {"benchmark_config": {"model": "openai/small", "user_prompt": "Close it"}, "runs": [each]}
        saved(tmp_path / "gym" / f"run_{number}" / "results_oracle__itsm__t1.json", results)
    run = Imported(tmp_path, tmp_path / "gym")
    first = run.episodes[0]
    assert [(episode.trial, episode.success) for episode in run.episodes] == [(0, True), (1, False), (2, None)]
    assert [step.status for step in first.steps] == [200, 400, 502]
    assert (first.tags, first.usage, first.latency_s) == (
        {"mode": "oracle", "domain": "itsm"},
        Usage(40, 60, 0, 5),
        1.5,
    )
    assert (run.metrics()["success_rate"], run.metrics()["verifier_pass_rate"]) == (0.5, 0.75)
    assert "counts them as 0): 1" in run.said


def test_tau2s_cost_of_zero_is_unknown(tmp_path):
    results = tau2_head() | {"simulations": [simulation(0, 1.0) | {"agent_cost": 0.0}]}
    assert Imported(tmp_path, saved(tmp_path / "a.json", results)).metrics()["cost_per_success"] is None


def test_half_of_a_tau2_run_doesnt_look_whole(tmp_path):
    head = tau2_head() | {"tasks": [{"id": "7"}, {"id": "8"}]}
    head["info"]["num_trials"] = 2
    run = Imported(tmp_path, saved(tmp_path / "a.json", head | {"simulations": [simulation(1, 1.0)]}))
    assert run.report()["episodes"] == {"planned": 4, "scored": 1, "errored": 3}


@pytest.mark.parametrize(
    ("text", "failed"),
    [
        ("Can only clear primary calendars", True),
        ("No fields provided for patch", True),
        ("User 'ann' has no calendar 'x'", True),
        ('{"success": false}', True),
        ("Operation completed successfully", False),
        ("Operation completed successfully\nStatus: 201", False),
        ('{"summary": "Error review: not found"}', False),
        ("[]", False),
    ],
)
def test_enterpriseops_success_is_told_by_the_servers_own_forms(tmp_path, text, failed):
    reply = {"content": [{"type": "text", "text": text}], "isError": False}
    run = {"overall_success": True, "tool_results": [{"tool_name": "clear_calendar", "result": {"result": reply}}]}
    log = saved(tmp_path / "results_a.json", {"benchmark_config": {"model": "m"}, "runs": [run]})
    assert Imported(tmp_path, log).episodes[0].steps[0].ok != failed
    with pytest.raises(ToolError) if failed else nullcontext():  # and the same from a live server
        result_of(reply, is_failure)
