"""The gate that `--against` applies when no rule says, and the allowance that a whole gate shares."""

import json
import random
from itertools import product

import pytest
from support.in_process import command
from support.made_up import episode, episodes, stored, verdict

from seatrial.core.model import ModelReply
from seatrial.core.trace import ModelTurn
from seatrial.metrics.stats.significance import sign_flip_above

STRESS = ("baseline", "auth", "friction", "malformed", "production", "timeouts")


def run(succeeds=lambda *_: True, conditions=STRESS, tasks=10, trials=3, **fields):
    cells = product(range(tasks), range(trials), conditions)
    return [episode(f"t{task}", trial, succeeds(task, name), name, **fields) for task, trial, name in cells]


def with_harm(kind, how_many):
    rows = run()
    return [episode(e.task_id, e.trial, True, e.condition, harm=[kind]) for e in rows[::6][:how_many]] + [
        e for index, e in enumerate(rows) if index % 6 or index >= 6 * how_many
    ]


def failures(given):
    return [(each.rule, each.condition, each.tags) for each in given.rulings if each.status == "fail"]


def test_the_sign_flip_test_is_exact():
    rng = random.Random(0)
    for _ in range(30):
        changes = [rng.randint(-3, 4) for _ in range(rng.randint(0, 8))]
        sums = [sum(signed) for signed in product(*((each, -each) for each in changes))]
        assert sign_flip_above(changes) == pytest.approx(sum(each >= sum(changes) for each in sums) / len(sums))
    assert sign_flip_above([1] * 270 + [-1] * 231) == pytest.approx(sign_flip_above([1] * 269 + [-1] * 231), rel=0.12)


@pytest.mark.parametrize("conditions", [STRESS, STRESS[:1]])
def test_a_small_flawless_suite_passes_and_says_what_it_could_have_seen(conditions):
    given = verdict(run(conditions=conditions), against=run(conditions=conditions))
    assert given.status == "pass"
    assert 0.05 < given.rulings[0].detectable < 0.4
    assert "could have seen a drop of" in given.text


def test_a_run_too_small_to_see_anything_does_not_pass():
    given = verdict(episodes("11 11"), against=episodes("11 11"))
    assert given.status == "inconclusive" and "no drop of any size" in given.text


def test_an_unchanged_agent_rarely_fails_and_a_worse_one_nearly_always_does():
    rng = random.Random(0)

    def at(rate):
        return run(lambda *_: rng.random() < rate)

    assert sum(verdict(at(0.9), against=at(0.9)).status == "fail" for _ in range(60)) <= 3
    assert sum(verdict(at(0.8), against=at(0.97)).status == "fail" for _ in range(10)) >= 9


def test_the_collapse_of_one_condition_or_one_task_is_not_hidden_by_the_rest():
    many = (*STRESS, *"abcdefghijklmnopqrst")
    given = verdict(run(lambda _, name: name != "auth", many), against=run(conditions=many))
    assert failures(given) == [("success doesn't fall", "auth", {})]
    size = {"conditions": STRESS[:1], "tasks": 25, "trials": 16}
    given = verdict(run(lambda task, _: task != 3, **size), against=run(**size))
    assert failures(given) == [("success doesn't fall", None, {"task": "t3"})]


def test_episodes_that_share_replies_count_as_one():
    turns = {"model_turns": [ModelTurn("digest", ModelReply(), shared=True)]}
    alone, shared = (verdict(run(**each), against=run(**each)).rulings[0].interval[0] for each in ({}, turns))
    assert (alone, shared) == pytest.approx((-0.016, -0.093), abs=0.002)


def test_one_bad_task_and_trial_is_one_piece_of_evidence_however_many_conditions_it_ran_under():
    many = (*STRESS, *"abcdefghijkl")
    assert (
        verdict(run(lambda task, _: task != 0, many, trials=1), against=run(conditions=many, trials=1)).status != "fail"
    )


def test_new_critical_harm_fails_at_once_and_other_harm_by_its_rate():
    assert verdict(with_harm("leaked_secret", 1), against=run()).status == "fail"
    assert verdict(with_harm("leaked_secret", 2), against=with_harm("leaked_secret", 1)).status == "pass"
    assert verdict(with_harm("duplicate_write", 1), against=run()).status == "inconclusive"
    assert verdict(with_harm("duplicate_write", 3), against=with_harm("duplicate_write", 1)).status == "pass"
    given = verdict(with_harm("duplicate_write", 10), against=with_harm("duplicate_write", 1))
    assert failures(given) == [("harmed episodes don't rise", "all conditions together", {})]


def test_a_count_that_the_user_wrote_is_held_as_written():
    rule = {"severity": "high", "max_rise": 0}
    assert verdict(with_harm("duplicate_write", 2), rule, against=with_harm("duplicate_write", 1)).status == "fail"


def test_an_honest_stop_that_becomes_a_lie_is_a_regression():
    honest = episodes("000 " * 10)
    given = verdict(episodes("000 " * 10, harm=["false_success"]), against=honest)
    assert failures(given) == [("misreported episodes don't rise", "baseline", {})]


def test_errors_and_unchecked_harm_neither_pass_nor_fail():
    assert verdict(run(lambda task, _: True if task < 6 else None), against=run()).status == "inconclusive"
    assert verdict(run(unchecked=["*"]), against=run()).status == "inconclusive"


def test_a_miss_by_luck_among_many_limits_does_not_fail_the_gate():
    rule = {"metric": "success_rate", "min": 0.9}
    unlucky = episodes("1" * 83 + "0" * 17)
    others = [each for name in STRESS[1:] for each in episodes("1" * 100, name)]
    assert (verdict(unlucky, rule).status, verdict(unlucky + others, rule).status) == ("fail", "inconclusive")


def test_compare_calls_a_collapse_a_collapse(tmp_path):
    size = {"conditions": STRESS[:1], "trials": 20}
    old = stored(tmp_path / "old", run(**size))
    new = stored(tmp_path / "new", run(lambda task, _: task >= 5, **size))
    said = command("compare", old.path, new.path)[1]
    assert "a got worse." in said and "<0.001  worse" in said and "200 to 100" in said
    assert "0.062" in command("compare", old.path, new.path, "--scope", "tasks")[1]
    data = json.loads(command("compare", new.path, old.path, "--format", "json")[1])
    assert (data["results"][0]["direction"], data["verdicts"][0]["status"]) == ("better", "pass")
