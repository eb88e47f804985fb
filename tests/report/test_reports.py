"""What `report`, `compare` and `explain` say."""

import json
import random
import shlex
from pathlib import Path

import pytest
from pytest import approx
from support.in_process import command
from support.made_up import collect, episode, episodes, report, steps, stored

from seatrial.metrics.catalog import METRICS
from seatrial.metrics.display import number
from seatrial.report.dictionary import explain
from seatrial.report.load import report_of
from seatrial.report.text import render


def screen(rows):
    brief, whole = (render(report_of(collect(rows), brief=each), Path("my run")) for each in (True, False))
    assert brief == whole
    return brief


def test_the_screen_shows_errors_beside_each_rate():
    text = screen(episodes("1eee") + episodes("1000", "lost"))
    assert "8 episodes planned, 5 scored, 3 errored" in text
    assert "unscored" in text and "1/1" in text and "25.0%" in text and "See an errored episode" in text


def test_the_screen_warns_of_what_would_mislead():
    broken = steps(("pay", {"status": 500, "exception": "KeyError: 'x'\nTraceback"}))
    rows = episodes("1", model="scripted/naive", tokens=9, steps=broken)
    text = screen(rows + episodes("1", "calm", faults_delivered=0, unchecked=["duplicate_write"]))
    for said in ("not a language model: a", "calm delivered no fault", "pay's own code raised", "couldn't be looked"):
        assert said in text
    assert "spent" not in text
    assert "No findings" not in screen(episodes("1", unchecked=["*"]))


def test_the_worst_episode_is_the_most_harmful_and_its_command_can_be_pasted():
    rows = [*episodes("00"), episode("it's", 1, False, "lost", harm=["duplicate_write"])]
    [line] = [line for line in screen(rows).splitlines() if "seatrial show" in line]
    assert shlex.split(line) == ["seatrial", "show", "my run", "a/it%27s/lost/1"]


def test_a_rate_is_never_rounded_to_all_or_nothing():
    assert [number(share, "share") for share in (0.99996, 0.00001, 1, 0)] == ["99.996%", "0.001%", "100.0%", "0.0%"]


def test_adversarial_episodes_are_in_no_ordinary_rate():
    hunted = [episode("x", n, False, adversarial=True, harm=["duplicate_write"] * (n == 0)) for n in range(4)]
    made = report(episodes("11") + hunted)
    assert made["results"] == report(episodes("11"))["results"]
    assert made["adversarial"][0]["metrics"]["adversarial_score"] == 0.75


def test_faults_are_ranked_by_assignment_and_not_by_presence():
    rng, rows = random.Random(0), []
    families = {"timeout": "timeout", "slow": "timeout", "forbidden": "auth", "conflict": "friction"}
    for task in range(300):
        hard = task % 3 == 0  # these fail anyway, and only they go on long enough to meet a conflict
        kind = rng.choice(list(families))
        given = {"assigned_fault": kind, "fault_families": {kind: families[kind]}}
        delivered = int(hard or kind != "conflict")
        rows.append(episode(str(task), 0, not hard))
        rows.append(episode(str(task), 0, not hard and kind != "timeout", "mix", faults_delivered=delivered, **given))
    [ranking] = report(rows)["fault_ranking"]
    first, *rest = ranking["by_kind"]
    assert (first["name"], first["rank"], first["tied_with"]) == ("timeout", 1, [])
    assert {(each["success_lost"], each["rank"], each["rank_at_worst"]) for each in rest} == {(0, 2, 4)}
    assert [each["name"] for each in ranking["by_family"]] == ["timeout", "auth", "friction"]


@pytest.fixture
def tagged(tmp_path):
    rows = [
        episode(f"{gym}-{n}", 0, condition == "baseline" or gym == "hr", condition, tags={"gym": gym}, facts=facts)
        for gym in ("hr", "itsm")
        for n, facts in enumerate([{"solution_steps": 2}, {"solution_steps": 12}])
        for condition in ("baseline", "lost")
    ]
    return stored(tmp_path / "run", rows).path


def test_slices_by_tag_and_length(tagged):
    made = json.loads(command("report", tagged, "--format", "json")[1])
    kept = {each["value"]: each["metrics"]["retention"] for each in made["slices"] if each["condition"] == "lost"}
    assert kept == {"hr": 1, "itsm": 0, "1-3": 0.5, "11+": 0.5}
    assert "By gym" in command("report", tagged)[1]
    assert "By task_length" in command("report", tagged, "--by", "task_length")[1]
    one = json.loads(command("report", tagged, "--where", "gym=itsm", "--format", "json")[1])
    assert one["reliability"][0]["metrics"]["r_fault"] == 0


def test_tasks_are_left_out_visibly(tagged):
    out = command("report", tagged, "--exclude", "itsm-*", "--brief")[1]
    assert "Left out by name (4 episodes): itsm-0, itsm-1" in out and "4 episodes planned" in out
    assert "Left out by name" in command("gate", tagged, "--preset", "read-only", "--exclude", "hr-0")[1]


@pytest.mark.parametrize("flags", ["--exclude hr-9", "--by gim", "--where gym=sales", "--where gym", "--resource tokn"])
def test_a_name_that_matches_nothing_is_bad_input(tagged, flags):
    assert command("report", tagged, *flags.split())[0] == 2


def test_output_follows_the_files_name_and_never_overwrites_the_run(tagged):
    assert command("report", tagged, "--output", tagged / "r.json")[:2] == (0, "")
    assert json.loads((tagged / "r.json").read_text())["episodes"] == {"planned": 8, "scored": 8, "errored": 0}
    assert command("report", tagged, "--output", tagged / "manifest.json")[0] == 2


def test_suite_scope_is_shown_when_asked(tmp_path):
    run = stored(tmp_path / "run", episodes("1" * 20)).path
    assert "[2.5%, 100.0%]" in command("report", run)[1]
    assert "[83.2%, 100.0%]" in command("report", run, "--scope", "suite")[1]


@pytest.mark.parametrize("rows", [[], episodes("ee"), episodes("10", "only")], ids=["empty", "errored", "no baseline"])
@pytest.mark.parametrize("format", ["text", "markdown"])
def test_a_run_with_little_in_it_still_has_a_report(rows, format, tmp_path):
    run = stored(tmp_path / "run", rows, agents=["a"], tasks=["t0"], conditions=["only"], trials=2).path
    code, out, _ = command("report", run, "--format", format)
    assert code == 0 and f"{sum(row.success is not None for row in rows)} scored" in out


def test_names_stay_text(tmp_path):
    name = "[x](y) <img> | `\x1b[2J\n# z"
    run = stored(tmp_path / "run", episodes("0", agent=name) + episodes("0", name, agent=name)).path
    text, markdown = (command("report", run, "--format", each)[1] for each in ("text", "markdown"))
    assert "\x1b" not in text + markdown and "\n# z" not in text + markdown
    assert "<img>" not in markdown and "[x](y)" not in markdown and "> | `" not in markdown


def test_compare_pairs_tasks_and_lists_what_differs(tmp_path):
    old = {"hashes": {"tools": {"pay": "1"}}, "suite": {"limits": {"steps": 100}}}
    new = {"hashes": {"tools": {"pay": "2"}}, "suite": {"limits": {"steps": 5}}}
    before = stored(tmp_path / "a", episodes("11 " * 9 + "00") + episodes("10 " * 9, "f"), **old).path
    after = stored(
        tmp_path / "b", episodes("00 " * 8 + "11", agent="b") + episodes("01 " * 9, "f", agent="b"), **new
    ).path
    made = json.loads(command("compare", before, after, "--format", "json")[1])
    clean, stressed = made["results"]

    assert (clean["metrics"]["success_rate"]["before"], clean["metrics"]["success_rate"]["delta"]) == approx(
        (1, -8 / 9)
    )
    assert clean["metrics"]["success_rate"]["delta_ci"][1] < 0
    assert (clean["p_value"], clean["p_value_holm"], stressed["p_value_holm"]) == (2 / 256, 4 / 256, 1)
    assert clean["p_mann_whitney"] < 0.01
    assert [task["task_id"] for task in clean["changed_tasks"] if task["flipped"]] == [f"t{n}" for n in range(8)]
    text = command("compare", before, after)[1]
    for said in ("worse", "flipped: now fails", "tools: changed pay", "steps was 100, is 5", "compared, not t9"):
        assert said in text


def test_runs_with_nothing_in_common_do_not_compare(tmp_path):
    runs = [stored(tmp_path / task, [episode(task)]).path for task in "xy"]
    assert command("compare", *runs)[0] == 2


def test_explain_knows_every_number_in_a_report():
    made = report(episodes("10") + episodes("10", "f"))
    for name in {*made["results"][1]["metrics"], *made["reliability"][0]["metrics"]} - {"c_traj_tasks"}:
        assert explain(name).startswith(name.removesuffix("_suite").removesuffix("_ci"))
    assert all(name in explain(None) for name in METRICS)
    code, _, error = command("explain", "retension")
    assert code == 2 and "did you mean 'retention'" in error
