"""The page's first screen says what the gate says, and nothing that the run doesn't show."""

import json
import re
from pathlib import Path

import pytest
from support.harness import copy_of_shop
from support.in_process import command
from support.made_up import LOST_REPLY, episode, episodes, steps, stored
from support.pages import Page

from seatrial.core.trace import Finding
from seatrial.report.html.wording import in_words, rule_in_words
from seatrial.store.coverage import CallCoverage, HuntCoverage, LooseEnd, Reached, write_coverage

COLOURS = {0: "good", 1: "bad", 3: "warn"}  # by the gate's exit code
OPENINGS = {0: "Clear to ship a", 1: "Do not ship a", 3: "Too soon to ship a"}

ALWAYS = "1111111111 " * 5
SELDOM = "1000000000 " * 5
CLEAN = episodes(ALWAYS)
SOUND = CLEAN + episodes(ALWAYS, "s")


def colours(page):
    """Of the headline, and then of each agent's card."""
    return [a["class"].split()[-1] for tag, a in page.elements if tag == "h1" or a.get("id", "").startswith("agent-")]


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        pytest.param(SOUND, 0, id="sound"),
        pytest.param(episodes(SELDOM) + episodes(SELDOM, "s"), 1, id="as poor stressed as clean"),
        pytest.param(CLEAN + episodes(SELDOM, "s"), 1, id="loses success"),
        pytest.param(CLEAN + episodes(ALWAYS, "s", harm=["duplicate_write"]), 1, id="succeeds and harms"),
        pytest.param(CLEAN, 3, id="never stressed"),
        pytest.param(CLEAN + episodes("eeeeeeeeee " * 5, "s"), 3, id="errored"),
        pytest.param(CLEAN + episodes(ALWAYS, "s", faults_delivered=0), 3, id="met no fault"),
        pytest.param(CLEAN + episodes(ALWAYS, "s", untested_tools=["pay"]), 3, id="a tool ran unseen"),
        pytest.param(episodes(ALWAYS, unchecked=["*"]) + episodes(ALWAYS, "s", unchecked=["*"]), 3, id="unchecked"),
    ],
)
def test_the_headline_and_its_colour_follow_the_gates_exit_code(page_of, rows, code):
    page = page_of(rows)
    assert command("gate", "run", "--preset", "read-only").code == code
    assert colours(page) == [COLOURS[code]] * 2
    assert page.text("h1").startswith(OPENINGS[code])


def test_each_agent_has_its_own_verdict_outcomes_fix_and_costliest_fault(page_of):
    rows = list(SOUND)
    for agent, harm in zip("bcde", ["duplicate_write"] * 3 + ["false_failure"], strict=True):
        rows += episodes(ALWAYS, agent=agent)
        rows += episodes("0000011111 " * 5, "s", agent=agent, harm=[harm], fault_families={"timeout": "timeout"})
    page = page_of(rows)
    gated = json.loads(command("gate", "run", "--preset", "read-only", "--format", "json").out)["agents"]
    assert [each["verdict"] for each in gated] == ["pass"] + ["fail"] * 4
    assert colours(page) == ["bad"] * 5 + ["good"]
    assert page.text("h1").startswith("Do not ship b, c, d or e. Clear to ship a, by the ")
    assert "50 harmed 0 misreported 50 done 0 failed safely" in page.text("agent-3")
    assert "Fix first The agent, or a client beneath it, repeated a change" in page.text("agent-3")
    assert "It did harm in 50 of them." in page.text("agent-3")
    assert "The fault timeout cost 50.0 points of success." in page.text("agent-3")
    assert "Fix first The agent said that" in page.text("agent-4")
    assert "Nothing was found to fix." in page.text("agent-5")


def test_a_card_says_what_was_not_tested_and_how_to_test_it(page_of):
    calls = steps("look", ("pay", {"wrote": True}))
    struck = steps(("look", LOST_REPLY | {"wrote": False}), ("pay", {"wrote": True}))
    card = page_of(episodes(ALWAYS, steps=calls) + episodes(ALWAYS, "s", steps=struck)).text("agent-1")
    assert re.search("Not tested These writes never lost a reply.*: pay. Add a condition.*met no fault: pay.", card)


@pytest.mark.parametrize(("outcomes", "code"), [("1" * 9, 0), ("0" * 9, 1), ("110110110", 3)])
def test_a_suites_gate_gives_the_verdict_but_not_on_a_slice(page_of, outcomes, code):
    plan = {"agents": ["a"], "tasks": ["t0"], "conditions": ["baseline"], "trials": 9}
    suite = {"gate": [{"metric": "success_rate", "min": 0.5}]}
    page = page_of(episodes(outcomes, tags={"gym": "x"}), suite=suite, **plan)
    assert command("gate", "run").code == code
    assert colours(page) == [COLOURS[code]] * 2 and "the suite's gate" in page.text("agent-1")
    sliced = page_of(None, "--where", "gym=x")
    assert colours(sliced) == ["unknown"] * 2 and sliced.text("h1") == "A slice gives no verdict on a."


def test_a_gate_renews_the_page_in_the_runs_folder_and_says_what_it_left_out(page_of):
    page_of(SOUND + episodes("1", "rare", harm=["duplicate_write"]))
    Path("run/report.html").write_text("stale")
    Path("rules.yaml").write_text("- {finding: duplicate_write, max: 0}")
    assert command("gate", "run", "--rules", "rules.yaml").code == 1
    assert Page(Path("run/report.html").read_text()).text("h1") == "Do not ship a."
    assert command("gate", "run", "--rules", "rules.yaml", "--exclude", "t0").code == 0
    said = Page(Path("run/report.html").read_text()).text("h1")
    assert said == "Clear to ship a, by the rules in rules.yaml with 1 task left out."


def compared(tmp_path, before, after, **manifest):
    old = stored(tmp_path / "old", before).path
    new = stored(tmp_path / "new", after, **manifest).path
    page = Page(command("compare", old, new, "--format", "html").out)
    return page, command("gate", new, "--against", old).code


def test_a_comparison_says_what_regressed_and_holds_a_pair_of_episodes(tmp_path, capsys):
    good = "1111111111 1111111110 " * 2
    poor = "1000000000 " * 4
    page, code = compared(tmp_path, episodes(good) + episodes(good, "s"), episodes(poor) + episodes(poor, "s"))
    assert (code, colours(page)) == (1, ["bad", "bad"])
    assert page.text("h1") == "Do not ship a: success fell."
    assert "Also in baseline, s" in page.text("agent-1") and "Before: 95.0%" in page.text("agent-1")
    assert "success doesn't fall. Found in all conditions together: from 76 to 8 of 80 episodes" in page.text("agent-1")
    link = next(a["href"] for _, a in page.elements if "beside=earlier" in a.get("href", ""))
    (trace,) = [each for each in page.unpacked("traces") if each["id"].replace("/", "%2F") in link]
    assert trace["earlier"]["trace"]["id"] == trace["id"] and "passed" in trace["earlier"]["row"]


@pytest.mark.parametrize(
    ("after", "manifest", "code"),
    [
        pytest.param(SOUND, {}, 0, id="unchanged"),
        pytest.param(CLEAN + episodes(ALWAYS, "s", untested_tools=["pay"]), {}, 3, id="a tool ran unseen"),
        pytest.param(SOUND, {"agents": ["a"], "tasks": ["t0"], "conditions": ["x"], "trials": 1}, 3, id="unfinished"),
    ],
)
def test_a_comparison_is_green_only_if_the_gate_passes_it(tmp_path, capsys, after, manifest, code):
    page, gated = compared(tmp_path, SOUND, after, **manifest)
    assert (gated, colours(page)) == (code, [COLOURS[code]] * 2)
    assert ("It shows no regression." in page.text("agent-1")) == (code == 0)


def test_an_agent_that_was_always_poor_is_not_green_for_getting_no_worse(tmp_path, capsys):
    poor = episodes(SELDOM) + episodes(SELDOM, "s")
    page, code = compared(tmp_path, poor, poor)
    assert (code, colours(page)) == (0, ["bad", "bad"])
    assert "It shows no regression. By itself, it fails the read-only preset, the least" in page.text("agent-1")


def hunted(clean, attacks, doubts=(), **fields):
    rows = episodes(clean, adversarial=True) + episodes(attacks, "search", adversarial=True, **fields)
    coverage = HuntCoverage(
        agent="a",
        attacks=len(attacks),
        attacks_errored=attacks.count("e"),
        reached={"tools": Reached(1, 2), "combinations": Reached(3, 8)},
        calls=[CallCoverage("pay", True, False, {"timeout": 3}, 2)],
        tasks_not_attacked=[],
        tools_not_attacked=["look"],
        loose_ends=[LooseEnd("task_failed", "a/t0/search/0", "unsurvivable")],
        doubts=list(doubts),
    )
    write_coverage(stored(Path("run"), rows).path, coverage)


@pytest.mark.parametrize(
    ("hunt", "colour", "said"),
    [
        ({"clean": "1", "attacks": "011"}, "good", "It passes the hunt."),
        ({"clean": "1", "attacks": "eee", "doubts": ["All 3 attacks errored."]}, "warn", "All 3 attacks errored."),
        ({"clean": "1 000 000 000", "attacks": "111"}, "warn", "passed only 1 of 10 episodes with no fault"),
        ({"clean": "1", "attacks": "111", "harm": ["duplicate_write"]}, "warn", "It did harm in 3 episodes"),
    ],
)
def test_a_hunt_with_no_case_is_green_only_if_that_means_something(page_of, hunt, colour, said):
    hunted(**hunt)
    page = page_of(None)
    assert colours(page) == [colour] * 2
    assert said in page.text("agent-1")
    assert "5 of 8 pairs of call and fault weren't tried.These tools met no fault: look." in page.text("agent-1")
    assert re.search("Task failed in 1 episode: the agent stopped.*Tools1 of 2.*pay2timeout 3", page.text("hunt"))


@pytest.mark.parametrize(("agent", "families", "code"), [("hasty", "timeout", 1), ("careful", "auth", 0)])
def test_a_real_hunts_page_has_the_colour_of_its_exit_code(tmp_path, capsys, agent, families, code):
    flags = "--agent", agent, "--families", families, "--budget", 20, "--task", "refund-A1", "--out", tmp_path / "hunt"
    assert command("hunt", copy_of_shop(tmp_path), *flags).code == code
    assert colours(Page((tmp_path / "hunt" / "report.html").read_text())) == [COLOURS[code]] * 2


def test_an_import_with_no_tool_data_is_given_no_facts(page_of):
    rows = episodes("10 00", faults_planned=None, faults_delivered=None, unchecked=["*"])
    page = page_of(rows)
    assert "No tool call was recorded." in page.text("fix-1")
    assert "n/a harmed" in page.text("agent-1") and "The outcome of 4 episodes is unknown" in page.text("agent-1")
    assert "no tool call recorded" in command("show", "run", rows[1].episode_id).out


def test_an_agent_that_was_seen_to_call_no_tool_is_said_to(page_of):
    assert "It called no tool." in page_of(episodes("10 00")).text("fix-1")


def test_a_family_is_told_from_the_condition_of_its_name(page_of):
    rows = CLEAN + episodes(SELDOM, "auth", fault_families={"forbidden": "auth"})
    page = page_of(rows + episodes(ALWAYS, "slow", fault_families={"slow": "timeout"}))
    assert "in the auth condition" in page.text("agent-1") and "The auth family of faults" in page.text("agent-1")
    assert "under any condition" in page.text("namesakes")


def test_no_id_reaches_a_card(page_of):
    rows = [episode("task-89be0314", n, False, findings=[Finding("duplicate_write", "high")]) for n in range(9)]
    Path("rules.yaml").write_text("[{metric: pass_hat_k, k: 2, min: 0.9}, {finding: duplicate_write, max: 0}]")
    page = page_of(rows, "--rules", "rules.yaml")
    assert "pass^k (k 2) at least 90%" in page.text("agent-1")
    assert not re.search("_|89be0314", page.text("h1") + page.text("agent-1"))


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("success_rate >= 0.995", "success at least 99.5%"),
        ("latency_p95 <= 30", "latency p95 at most 30"),
        ("retention >= 5.0%", "retention at least 5.0%"),
    ],
)
def test_a_rule_is_put_in_words(rule, words):
    assert rule_in_words(rule) == words


def test_an_id_in_a_path_or_in_code_is_left_alone():
    kept = "cases/duplicate_write-pay.yaml `success_rate` 'gave_up'"
    assert in_words(f"{kept} and gave_up.") == f"{kept} and gave up."
