"""Values that were computed by other code. The neighbouring files cover the same metrics without them."""

import json

import numpy as np
import pytest
from support.made_up import report

from seatrial.core.trace import Episode, Finding, Step, TaskFacts
from seatrial.metrics.definitions.horizon import fit_curve
from seatrial.metrics.stats.betting import Bet
from seatrial.metrics.stats.intervals import of_mean


def as_episode(row, actions="actions"):
    return Episode(
        episode_id=f"{row['task_id']}/{row.get('condition')}/{row['trial']}",
        agent="a",
        task_id=str(row["task_id"]),
        condition=row.get("condition", "baseline"),
        trial=row["trial"],
        success=row["success"],
        confidence=row.get("confidence"),
        tokens=row.get("tokens"),
        latency_s=row.get("latency_s"),
        resources={name: row[name] for name in ("tool_calls", "agent_steps", "user_cost") if name in row},
        steps=[Step(number, tool) for number, tool in enumerate(row.get(actions) or [], 1)],
        findings=[Finding(each["constraint"], each["severity"]) for each in row.get("violations") or []],
        unchecked=["*"] if row.get("violations") is None else [],
        task=TaskFacts(human_minutes=row.get("human_minutes")),
    )


def figures(rows, resources=(), actions="actions", **selection):
    made = report([as_episode(row, actions) for row in rows], resources=resources, **selection)
    conditions = {entry["condition"]: entry["metrics"] for entry in made["results"]}
    return conditions["baseline"] | made["reliability"][0]["metrics"] | {"conditions": conditions}


def assert_matches(found, expected, tolerance=1e-9):
    for name, value in expected.items():
        assert found[name] == pytest.approx(value, abs=tolerance), name


@pytest.fixture(scope="module")
def synthetic(shared):
    return json.loads((shared / "reference" / "synthetic.json").read_text())


@pytest.fixture(scope="module")
def airline(shared):
    return json.loads((shared / "reference" / "tau-airline-expected.json").read_text())


def test_every_synthetic_value(synthetic):
    found, extra = figures(synthetic["trials"]), dict(synthetic["expected_extra"])
    horizon, sequential, conditions = (extra.pop(key) for key in ("time_horizon", "sequential", "conditions"))
    assert_matches(found, synthetic["expected"])
    assert_matches(found, extra, 1e-6)
    for condition, expected in conditions.items():
        assert_matches(found["conditions"][condition], expected, 1e-6)

    rates = np.array([task["successes"] / task["trials"] for task in synthetic["per_task"].values()])
    minutes = {row["task_id"]: row["human_minutes"] for row in synthetic["trials"]}
    [intercept], [slope] = fit_curve(np.ones((1, 12)), np.log2([minutes[task] for task in sorted(minutes)]), rates)
    assert_matches(found | {"intercept": intercept, "slope": slope}, horizon, 1e-6)

    bet = Bet(sequential["threshold"])
    for rate in rates:
        bet.add(rate)
    assert [bet.above, bet.below] == pytest.approx([sequential["e_pass"], sequential["e_fail"]], abs=1e-9)


def test_the_synthetic_edge_cases_and_intervals(synthetic):
    for case in synthetic["edge_cases"]:
        assert_matches(figures(case["trials"], case["resources"]), case["expected"])
    for case in synthetic["interval_cases"]:
        assert of_mean(case["scores"]).interval() == pytest.approx(case["ci"], abs=1e-9)


@pytest.mark.parametrize("source", ["synthetic", "airline"])
def test_each_task_alone(source, request):
    data = request.getfixturevalue(source)
    for task, expected in data["per_task"].items():
        rows = [row for row in data["trials"] if str(row["task_id"]) == task]
        rows = [row for row in rows if row.get("condition", "baseline") == "baseline"]
        names = ("c_out", "c_traj_d", "c_traj_s", "c_res")
        assert_matches(figures(rows, data["resources"]), {name: expected[name] for name in names})


def test_gpt_4o_on_the_airline_tasks(airline):
    rows, variants = airline["trials"], airline["variants"]
    assert_matches(figures(rows, ["agent_steps"]), airline["expected"] | airline["expected_extra"])
    assert_matches(figures(rows, actions="actions_with_respond"), variants["actions_with_respond"])
    assert_matches(figures(rows, ["agent_steps", "user_cost"]), {"c_res": variants["c_res_agent_steps_and_user_cost"]})
    with_zeros = variants["c_res_agent_steps_and_tool_calls"]["expected"]
    assert_matches(figures(rows, ["agent_steps", "tool_calls"]), {"c_res": with_zeros})

    verified = dict(variants["verified_26_tasks"])
    bad = [str(task) for task in set(range(50)).difference(verified.pop("task_ids"))]
    assert_matches(figures(rows, ["agent_steps"], exclude=bad), verified)
