"""The gate that is checked as episodes arrive."""

import random
from collections import Counter
from itertools import cycle

import pytest
from msgspec.structs import replace
from support.made_up import collect, episode

from seatrial.core.errors import InputError
from seatrial.gates.draws import drawing_for, draws
from seatrial.gates.rules import Rule
from seatrial.gates.sequential import SequentialGate, replayed
from seatrial.store.manifest import Manifest

SUCCESS = {"metric": "success_rate", "min": 0.8}


def prepared(rule, conditions=("baseline",), tasks=10, trials=20, seed=0):
    rules = [Rule.model_validate(rule)]
    plan = {"agents": ["a"], "tasks": [str(n) for n in range(tasks)], "conditions": list(conditions), "trials": trials}
    return rules, Manifest(name="x", seed=seed, drawing=drawing_for(rules, trials), versions={}, **plan)


def run(rule, outcome, fields=None, **plan):
    """The verdict, and the episodes that it took."""
    rules, manifest = prepared(rule, **plan)
    gate, rows = SequentialGate(rules, manifest), []
    for _, task, trial, conditions in gate.launches():
        for condition in conditions:
            rows.append(episode(task, trial, outcome(int(task), condition), condition, **fields or {}))
            gate.add_episode(rows[-1])
    return replayed(collect(rows), rules, manifest).status, len(rows)


def test_it_stops_as_soon_as_it_knows():
    assert run(SUCCESS, lambda *_: True) == ("pass", 24)
    assert run(SUCCESS, lambda *_: False) == ("fail", 4)
    assert run(SUCCESS, lambda *_: True, trials=2) == ("inconclusive", 20)
    assert run({"finding": "loop", "max_rate": 0.2}, lambda *_: True) == ("pass", 24)


def test_a_draw_is_a_whole_task_in_task_scope_and_k_trials_for_pass_k():
    assert run(SUCCESS | {"scope": "tasks"}, lambda *_: True, tasks=50, trials=2) == ("pass", 48)
    assert run({"metric": "pass_hat_k", "k": 3, "min": 0.8}, lambda *_: True) == ("pass", 72)


def test_retention_is_decided_on_pairs():
    rule, both = {"metric": "retention", "min": 0.5}, ("baseline", "fault")
    assert run(rule, lambda task, _: task < 6, conditions=both)[0] == "pass"
    assert run(rule, lambda _, condition: condition == "baseline", conditions=both)[0] == "fail"


def test_counted_harm_fails_at_once_and_passes_only_at_the_end():
    rule = {"finding": "loop", "max": 0}
    assert run(rule, lambda *_: True, {"harm": ["loop"]}, trials=1) == ("fail", 1)
    assert run(rule, lambda *_: True, trials=1) == ("pass", 10)


def test_errors_and_undelivered_faults_decide_nothing():
    assert run(SUCCESS, lambda *_: None, trials=5) == ("inconclusive", 50)
    calm = {"faults_delivered": 0}
    assert run(SUCCESS, lambda *_: True, calm, conditions=("baseline", "fault"), trials=5) == ("inconclusive", 24 + 50)


def test_successes_that_finish_first_do_not_count_first():
    rules, manifest = prepared(SUCCESS)
    rows = [episode(task, trials[0], int(task) < 5) for task, trials, _ in draws(manifest)]
    gate = SequentialGate(rules, manifest)
    for row in (row for row in rows if row.success):
        gate.add_episode(row)
    assert not gate.is_decided()
    assert replayed(collect(rows), rules, manifest).status == "fail"


def test_an_agent_just_under_the_limit_rarely_passes():
    rng = random.Random(1)

    def outcome(task, _):
        return rng.random() < (0.2, 0.798)[task % 2]

    statuses = [run(SUCCESS | {"min": 0.5}, outcome, trials=6, seed=seed)[0] for seed in range(100)]
    assert statuses.count("pass") <= 5


@pytest.mark.parametrize("rule", [{"metric": "latency_p50", "max": 1}, SUCCESS | {"min": 1}, SUCCESS | {"by": "gym"}])
def test_a_rule_that_cannot_be_decided_early_is_refused_before_the_run(rule):
    with pytest.raises(InputError, match="can't be decided early"):
        prepared(rule)


def played(rules, outcome, conditions, trials, earlier=None):
    """The verdict, and how many episodes each condition got."""
    rules = [Rule.model_validate(rule) for rule in rules]
    manifest = replace(
        prepared(SUCCESS, conditions, trials=trials)[1], drawing=drawing_for(rules, trials, bool(earlier))
    )
    gate = SequentialGate(rules, manifest, earlier=earlier)
    rows = []
    for _, task, trial, names in gate.launches():
        for name in names:
            rows.append(episode(task, trial, condition=name, **outcome(name)))
            gate.add_episode(rows[-1])
    return replayed(collect(rows), rules, manifest, earlier=earlier), Counter(row.condition for row in rows)


THREE = ("baseline", "easy", "close")


def test_a_decided_condition_stops_and_its_budget_goes_to_the_closest_call():
    close = cycle([True] * 9 + [False])
    given, spent = played([SUCCESS], lambda name: {"success": name != "close" or next(close)}, THREE, trials=8)
    assert given.status == "pass"
    assert spent["easy"] == 24 and spent["close"] > 80 and spent.total() <= 240


def test_a_condition_that_leans_to_failing_runs_ahead():
    bad = cycle([False, True])
    given, spent = played([SUCCESS], lambda name: {"success": name != "close" or next(bad)}, THREE, trials=20)
    assert given.status == "fail" and spent["easy"] < spent["close"] / 2


def test_a_condition_that_only_a_count_covers_runs_until_the_rest_is_decided():
    rules = [SUCCESS | {"condition": "baseline"}, {"outcome": "harmed", "max": 0}]
    given, spent = played(rules, lambda _: {}, THREE, trials=20)
    assert (given.status, spent) == ("pass", dict.fromkeys(THREE, 24))


def flawless(trials):
    return collect(episode(str(task), n, True, name) for task in range(10) for n in range(trials) for name in THREE)


def test_against_an_earlier_run_it_stops_at_a_regression_or_once_there_is_none():
    for outcome, status, most in (
        (lambda _: {}, "pass", 420),
        (lambda name: {"success": name != "close"}, "fail", 45),
        (lambda _: {"harm": ["leaked_secret"]}, "fail", 3),
    ):
        given, spent = played([], outcome, THREE, 30, flawless(30))
        assert (given.status, spent.total() <= most) == (status, True), given.text


def test_against_a_small_earlier_run_the_test_for_a_fixed_size_has_the_last_word():
    given, spent = played([], lambda _: {}, THREE, 30, flawless(3))
    assert (given.status, spent.total()) == ("pass", 90)


def test_a_written_max_drop_is_decided_early_too():
    rule = {"metric": "success_rate", "max_drop": 0.2}
    assert played([rule], lambda _: {}, THREE, 30, flawless(30))[1].total() == 90
    assert played([rule], lambda name: {"success": name != "easy"}, THREE, 30, flawless(30))[0].status == "fail"


def test_a_run_that_was_cut_short_of_its_comparison_does_not_pass():
    manifest = replace(prepared(SUCCESS, THREE, trials=30)[1], drawing=drawing_for([], 30, paired=True))
    given = replayed(flawless(3), [], manifest, earlier=flawless(30))
    assert given.status == "inconclusive" and "never ran" in given.text
