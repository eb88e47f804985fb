"""The grid from end to end: its report and its step log."""

import json

import pytest
from support.harness import LOOK_THEN_PAY, ROOT, episode, scaffold_episode
from typer.testing import CliRunner

from seatrial import run
from seatrial.cli.app import app
from seatrial.interop.exporting.step_log import step_log
from seatrial.suite.load import SuiteSource, load_suite

AGENTS = {"naive": {"model": "scripted/naive"}, "careful": {"model": "scripted/careful", "scaffold": "planner"}}
SUITE = {"world": "gym:itsm", "generate": {"per_workflow": 1}, "sample": 6, "trials": 1, "battery": "grid"}


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return run(SUITE | {"agents": AGENTS}, out=tmp_path_factory.mktemp("grid") / "run")


def test_the_battery_limits_steps_to_15_unless_the_suite_says_otherwise():
    assert load_suite(SuiteSource(ROOT / "examples/grid/suite.yaml")).experiment.limits.steps == 15
    assert (
        load_suite(SuiteSource(data=SUITE | {"agents": AGENTS, "limits": {"steps": 40}})).experiment.limits.steps == 40
    )


def test_every_perturbation_is_delivered_at_the_same_step_in_both_arms(grid):
    episodes = {(each.agent, each.task_id, each.condition): each for each in grid.episodes()}
    assert len(episodes) == 2 * 6 * 17
    for (agent, task, condition), announced in episodes.items():
        if condition.endswith("-announced"):
            silent = episodes[agent, task, condition.replace("-announced", "-silent")]
            assert (announced.faults_delivered, len(announced.notices)) == (1, 1)
            assert (silent.faults_delivered, silent.notices) == (1, [])
            onset = next(step.step for step in silent.steps if step.fault)
            assert announced.notices[0].after_step == onset - bool(announced.changes)


def test_the_report_pools_each_arm_by_task_and_tests_the_differences(grid):
    report, episodes = grid.report()["grid"], list(grid.episodes())

    def rate(agent, arm):
        verdicts = [each.success for each in episodes if each.agent == agent and each.condition.endswith(arm)]
        return sum(verdicts) / len(verdicts)

    notice = {(entry["agent"], entry["perturbation"]): entry["metrics"] for entry in report["notice"]}
    success = notice["naive", None]["success_rate"]
    assert [success[arm] for arm in ("announced", "silent")] == pytest.approx(
        [rate("naive", "announced"), rate("naive", "silent")]
    )
    # A notice saves it from four of the eight perturbations, in each of six tasks: 2 of 2**6 sign flips are as extreme.
    assert (success["difference"], success["difference_over"], success["p_value"]) == (pytest.approx(0.5), 6, 2 / 64)
    assert success["p_value_holm"] > success["p_value"]
    latency = notice["careful", "tool-withdrawn"]["adaptation_latency"]
    assert (latency["announced"], latency["silent"]) == (0, 1)
    assert notice["naive", "tool-withdrawn"]["adaptation_latency"]["silent"] is None

    silent = next(entry for entry in report["between_agents"] if entry["arm"] == "silent")
    gap = silent["metrics"]["success_rate"]
    assert (silent["first"], gap["difference"]) == ("careful", pytest.approx(1 - rate("naive", "silent")))
    assert gap["p_value"] == 2 / 64
    # The naive agent recovers from fewer perturbations, and where both recover they take the same steps.
    announced = next(entry for entry in report["between_agents"] if entry["arm"] == "announced")
    assert announced["metrics"]["adaptation_latency"]["difference"] == 0
    assert [sum(entry["episodes_by_tier"].values()) for entry in report["termination"]] == [6 * 17] * 2


@pytest.mark.slow
def test_the_commands_show_it_and_an_import_reports_the_same(grid, tmp_path):
    def seatrial(*args):
        return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)

    assert "Recovery by perturbation" in seatrial("report", grid.path).stdout
    seatrial("export", grid.path, "--output", tmp_path / "rows.jsonl")
    seatrial("import", tmp_path / "rows.jsonl", "--out", tmp_path / "again")
    assert type(grid)(tmp_path / "again").report()["grid"] == grid.report()["grid"]

    seatrial("export", grid.path, "--format", "steplog", "--output", tmp_path / "log.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().splitlines()]
    episodes = list(grid.episodes())
    assert len(rows) == sum(len(each.steps) + 1 for each in episodes)
    assert [row["reward"] for row in rows if row["done"]] == [int(each.success) for each in episodes]
    assert {row["reward"] for row in rows if not row["done"]} == {0}


def test_the_step_log_holds_each_decision():
    agent = {"model": "scripted/retry", "scaffold": "planner", "output": "json"}
    faults = [{"kind": "server_error", "tool": "payments"}, {"kind": "tool_withdrawn", "tool": "pay", "step": 3}]
    solution = [LOOK_THEN_PAY[0], *LOOK_THEN_PAY]
    rows = list(step_log(scaffold_episode(agent, faults, notice=True, solution=solution)))
    assert [row["tool"] for row in rows] == ["payments", "payments", "payments", "pay_backup", None]
    assert [[key for seen in row["observation"] for key in seen] for row in rows[:3]] == [
        ["user"],
        ["result", "notice"],
        ["result", "notice"],
    ]
    assert rows[0]["thought"] == "1. Call payments.\n2. Call payments.\n3. Call pay.\n4. Finish.\nScripted call_1"
    assert (rows[0]["failed"], rows[0]["result"], rows[0]["shown"]["status"]) == (True, None, 500)
    assert [row["perturbations"] for row in rows] == [["server_error"], [], *[["tool_withdrawn"]] * 3]
    assert [(row["reward"], row["done"]) for row in rows] == [(0, False)] * 4 + [(1, True)]


def test_an_errored_episode_has_no_reward_and_a_violation_stands_at_its_step():
    async def twice(env):
        for _ in range(2):
            await env.call("pay", {"cents": 5})

    rows = list(step_log(episode(twice, checks=[{"sql": "SELECT nothing FROM nowhere", "equals": 1}])))
    assert [row["violations"] for row in rows] == [[], ["duplicate_write"], []]
    assert (rows[1]["observation"], rows[1]["thought"], rows[2]["reward"]) == ([{"result": {"id": 1}}], None, None)
