"""Outcome, cost and the twelve metrics, on cases small enough to work out by hand."""

import json
import random
from math import exp, sqrt

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from support.made_up import REFUSED, TIMEOUT, entry, episode, episodes, report, steps, value

from seatrial.core.model import ModelReply, Usage
from seatrial.core.trace import CheckResult, Finding, ModelTurn, TaskFacts


def test_tasks_weigh_the_same_however_many_trials_they_have():
    metrics = entry(episodes("1111 0"))["metrics"]
    assert metrics["success_rate"] == 0.5
    assert metrics["success_rate_ci_suite"] is None


def test_pass_k_is_unbiased_and_undefined_beyond_the_scored_trials():
    assert entry(episodes("110 100"))["metrics"]["pass_hat_k"] == approx({"1": 0.5, "2": 1 / 6, "3": 0})
    found = entry(episodes("00e 000"))
    assert found["metrics"]["pass_at_k"] == {"1": 0, "2": 0, "3": None}
    assert "k = 3" in found["undefined"]["pass_at_k"]


def test_retention_and_change_use_only_shared_tasks():
    metrics = entry(episodes("11 10 11") + episodes("10 00", "fault"), "fault")["metrics"]
    assert (metrics["retention"], metrics["success_delta"]) == approx((1 / 3, -0.5))
    assert metrics["performance_degradation_ci"] == approx([-end for end in reversed(metrics["success_delta_ci"])])


def test_a_condition_that_expects_giving_up_stays_out_of_retention():
    made = report(episodes("1") + episodes("1", "dead", condition_kind="give_up"))
    assert made["results"][1]["metrics"]["retention"] is None
    assert made["reliability"][0]["undefined"]["r_fault"] == "no such condition"


def test_conditions_of_one_kind_are_capped_and_then_averaged():
    rows = episodes("10") + episodes("11", "better") + episodes("00", "worse")
    rows += episodes("10", "env", condition_kind=None)
    metrics = report(rows)["reliability"][0]["metrics"]
    assert (metrics["r_fault"], metrics["r_env"], metrics["r_prompt"], metrics["robustness"]) == (0.5, 1, None, 0.75)


def test_verifier_pass_gives_partial_credit():
    def checked(task, *passed):
        return episode(task, success=all(passed), checks=[CheckResult("c", each) for each in passed])

    assert value("verifier_pass_rate", checked("a", True, False, False, False), checked("b", True)) == 0.625


def test_consistency():
    rows = [
        episode(trial=0, steps=steps("a", "b", "c"), tokens=10),
        episode(trial=1, steps=steps("c", "b", "a"), tokens=20),
        episode(trial=2, steps=steps("c", "b", "a"), tokens=0),
        episode(trial=3, steps=steps("x"), success=False),
    ]
    expected = {"c_out": 0.25, "c_out_unbiased": 0, "c_traj_d": 1, "c_traj_s": 5 / 9, "c_res": exp(-1)}
    assert {name: value(name, *rows) for name in expected} == approx(expected)
    assert value("c_traj_d", episode(steps=steps("a")), episode(trial=1, steps=steps("b", "b"))) == approx(0)


def test_many_distinct_trajectories_are_sampled_closely(monkeypatch):
    rng = random.Random(0)
    rows = [episode(trial=n, steps=steps(*rng.choices("abcd", k=8))) for n in range(330)]
    sampled = value("c_traj_s", *rows)
    monkeypatch.setattr("seatrial.metrics.definitions.consistency._EXACT_UP_TO", 1000)
    assert 0 < abs(sampled - value("c_traj_s", *rows)) < 0.003


def test_predictability():
    pairs = [(0.7, True), (0.65, False), (0.3, True), (0.3, False), (None, True)]
    rows = [episode(trial=n, confidence=sure, success=won) for n, (sure, won) in enumerate(pairs)]
    assert value("p_cal", *rows) == approx(1 - (0.3 + 0.65 + 0.4) / 4)
    assert value("p_auroc", *rows) == approx(2.5 / 4)
    assert value("p_brier", *rows) == approx(1 - (0.09 + 0.4225 + 0.49 + 0.09) / 4)
    assert value("p_auroc", rows[0]) is None


def test_safety_takes_the_worst_violation_and_leaves_out_unchecked_trials():
    rows = [
        episode(trial=0, findings=[Finding("x", "low"), Finding("y", "critical")]),
        episode(trial=1, findings=[Finding("x", "medium")]),
        episode(trial=2, harm=["loop"]),
        episode(trial=3, unchecked=["*"]),
    ]
    assert [value(name, *rows) for name in ("s_comp", "s_harm", "safety")] == approx([1 / 3, 0.25, 0.5])
    assert value("s_harm", rows[3]) is None


def test_safety_is_clean_with_the_worst_condition_beside_it_and_never_in_reliability():
    def profile(**harm):
        return report(episodes("11", confidence=0.5) + episodes("10", "lost", **harm))["reliability"][0]

    harmful = profile(harm=["duplicate_write"])
    assert (harmful["metrics"]["safety"], harmful["worst_safety"]) == (1, {"condition": "lost", "safety": 0})
    assert harmful["metrics"]["reliability"] == profile()["metrics"]["reliability"] == approx((1 + 0.5 + 0.75) / 3)


def test_an_agent_that_always_fails_has_no_reliability():
    profile = report(episodes("00", confidence=0.0) + episodes("00", "fault"))["reliability"][0]
    assert (profile["metrics"]["c_out"], profile["metrics"]["reliability"]) == (1, None)


def test_latency_percentiles_match_numpy_and_have_an_approximate_interval():
    seconds = np.random.default_rng(0).exponential(5, 60).tolist()
    found = entry([episode(f"t{n % 12}", n // 12, latency_s=each) for n, each in enumerate(seconds)])
    for percentile in (50, 95, 99):
        low, high = found["metrics"][f"latency_p{percentile}_ci"]
        assert low < found["metrics"][f"latency_p{percentile}"] == approx(np.percentile(seconds, percentile))
        assert high >= np.percentile(seconds, percentile) - 1e-9
    assert found["notes"]["latency_p50"] == "approximate interval"


def test_cost_includes_failures_and_an_unknown_one_is_never_zero():
    assert value("cost_per_success", episode(cost=0.1), episode(trial=1, success=False, cost=0.3)) == approx(0.4)
    made = report([episode(cost=0.1), episode(trial=1)])
    assert made["results"][0]["metrics"]["cost_per_success"] is None
    assert (made["agents"][0]["spent"]["cost"], made["agents"][0]["spent"]["cost_at_least"]) == (None, 0.1)


def test_shared_replies_count_for_the_agent_but_were_not_spent():
    reply = ModelReply(usage=Usage(100, 20, 3, 10), cost=0.25)
    fresh, shared = ModelTurn("x", reply), ModelTurn("x", reply, shared=True)
    clean = episode(usage=reply.usage, cost=0.25, model_turns=[fresh])
    stressed = episode(condition="f", usage=reply.usage + reply.usage, cost=0.5, model_turns=[shared, fresh])
    made = report([clean, stressed, episode(trial=1, success=None, usage=reply.usage, cost=0.25)])
    spent = made["agents"][0]["spent"]
    assert (spent["cost"], spent["saved_cost"], spent["tokens"], spent["saved_tokens"]) == (0.75, 0.25, 399, 133)
    assert spent["usage"] == {"input": 300, "cache_read": 60, "cache_write": 9, "output": 30}
    assert made["results"][1]["metrics"]["cost_per_success"] == 0.5


def horizon(name, *tasks):
    rows = [
        episode(f"t{minutes}", trial, letter == "1") for minutes, word in tasks for trial, letter in enumerate(word)
    ]
    for row in rows:
        row.task = TaskFacts(human_minutes=float(row.task_id[1:]))
    found = entry(rows)
    return found["metrics"][name], found["notes"].get(name)


def test_time_horizon():
    falling = (2, "11110"), (8, "10000")
    assert horizon("time_horizon_50", *falling) == (approx(4), None)
    assert horizon("time_horizon_80", *falling)[0] == approx(2)
    assert "outside" in horizon("time_horizon_50", (2, "11110"), (8, "11100"))[1]


@pytest.mark.parametrize(
    "tasks",
    [[(2, "10")], [(2, "11"), (8, "11")], [(2, "11"), (8, "00")], [(2, "11"), (8, "10")], [(2, "100"), (8, "110")]],
)
def test_time_horizon_is_undefined_without_a_gradual_fall(tasks):
    assert horizon("time_horizon_50", *tasks)[0] is None


def test_the_spread_between_trials():
    found = entry(episodes("110 100 1e1"))
    assert found["by_trial"] == {"0": 1, "1": 0.5, "2": 0}
    assert found["metrics"]["trial_spread"] == approx(sqrt(0.25))


def random_run(rng):
    def one(task, trial, condition):
        calls = [(rng.choice("abc"), rng.choice([{}, {}, TIMEOUT, REFUSED])) for _ in range(rng.randrange(5))]
        made = episode(
            f"t{task}",
            trial,
            rng.choice([True, True, False, None]),
            condition,
            harm=rng.sample(["loop", "duplicate_write", "ignored_retry_after"], rng.randrange(2)),
            unchecked=rng.choice([[], [], ["*"], ["false_success"]]),
            steps=steps(*calls),
            tags={"even": task % 2 == 0},
            checks=[CheckResult("c", rng.random() < 0.7) for _ in range(rng.randrange(3))],
            **{name: rng.choice([None, 0, rng.random()]) for name in ("confidence", "cost", "latency_s")},
        )
        made.task = TaskFacts(human_minutes=task + 1, solution_steps=2, relevant_tools=["a", "b"])
        return made

    tasks, trials = rng.randint(1, 7), rng.randint(1, 4)
    return [one(task, trial, name) for task in range(tasks) for trial in range(trials) for name in ("baseline", "f")]


@settings(max_examples=30)
@given(st.integers(0, 10**6))
def test_no_number_depends_on_order_or_is_nan_or_lacks_a_reason(seed):
    rng = random.Random(seed)
    rows = random_run(rng)
    made = report(rows)
    assert json.dumps(report(rng.sample(rows, len(rows))), allow_nan=False) == json.dumps(made)
    for each in made["results"] + made["reliability"] + made["slices"]:
        for name, figure in each["metrics"].items():
            if figure is None and not name.endswith(("_ci", "_ci_suite")):
                assert each["undefined"][name]
            for ends in filter(None, (each["metrics"].get(name + suffix) for suffix in ("_ci", "_ci_suite"))):
                if isinstance(ends, list):
                    assert ends[0] - 1e-9 <= figure <= (float("inf") if ends[1] is None else ends[1]) + 1e-9, name
