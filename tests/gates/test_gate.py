"""What passes, what fails, and what must never pass."""

import json
from xml.etree import ElementTree

import pytest
from support.harness import copy_of_shop
from support.in_process import command
from support.made_up import episode, episodes, stored, verdict

from seatrial.core.trace import Finding
from seatrial.gates.power import too_small
from seatrial.gates.presets import PRESETS
from seatrial.gates.rules import Rule
from seatrial.metrics.results import PlannedEpisodes
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.suite.running.manifests import manifest_of

SUCCESS = {"metric": "success_rate", "min": 0.8}
NO_DUPLICATES = {"finding": "duplicate_write", "max": 0}
FLAWLESS = " ".join(["1" * 20] * 3)


def status(rows, *rules, **options):
    return verdict(rows, *rules, **options).status


@pytest.mark.parametrize(
    ("outcomes", "expected", "code"),
    [("1" * 17, "pass", 0), ("1" * 16, "inconclusive", 3), ("10" * 10, "fail", 1), ("1110" * 5, "inconclusive", 3)],
)
def test_only_a_whole_interval_decides(outcomes, expected, code):
    given = verdict(episodes(outcomes), SUCCESS)
    assert (given.status, given.exit_code) == (expected, code)


def test_max_mirrors_min():
    rule = {"finding": "loop", "max_rate": 0.2}
    assert [status(episodes("1" * n), rule) for n in (16, 17)] == ["inconclusive", "pass"]
    assert status(episodes("1111", harm=["loop"]), rule) == "fail"


@pytest.mark.parametrize("word", ["11111", "11111111110"])
def test_the_trials_that_it_asks_for_would_decide_it(word):
    [ruling] = verdict(episodes(word), SUCCESS).rulings
    asked = int(ruling.advice.split("--trials ")[1].split(")")[0])
    repeats = -(-asked // len(word))
    assert [status(episodes(word * n), SUCCESS) for n in (repeats - 1, repeats)] == ["inconclusive", "pass"]


def test_task_scope_needs_tasks_and_not_trials():
    [ruling] = verdict(episodes(FLAWLESS), SUCCESS | {"scope": "tasks"}).rulings
    assert (ruling.status, ruling.advice) == ("inconclusive", "About 14 more tasks would decide it")


def test_one_success_among_errors_is_not_a_perfect_score():
    assert status(episodes("1" + "e" * 99), SUCCESS | {"min": 0.01}) == "inconclusive"
    assert status(episodes("1" + "e" * 99), NO_DUPLICATES) == "inconclusive"


def test_errors_are_not_regressions():
    before, after = episodes("1 " * 20), episodes("1 " * 14 + "e " * 6)
    given = verdict(after, {"metric": "success_rate", "max_drop": 0.2}, SUCCESS | {"min": 0.95}, against=before)
    assert [ruling.status for ruling in given.rulings] == ["inconclusive"] * 2
    assert "errored" in given.text


def test_a_few_errors_do_not_block_a_verdict_but_count_against_it():
    assert status(episodes("1" * 58 + "ee"), SUCCESS, NO_DUPLICATES) == "pass"
    assert status(episodes("1" * 17 + "e"), SUCCESS) == "inconclusive"


@pytest.mark.parametrize(
    "rule",
    [
        {"metric": "pass_at_k", "k": 21, "min": 0},
        {"metric": "cost_per_success", "max": 1000},
        {"metric": "reliability", "min": 0},
        {"metric": "retention", "min": 0},
        {"metric": "success_rate", "max_drop": 1},
    ],
)
def test_what_is_undefined_never_passes(rule):
    assert status(episodes(FLAWLESS), rule) == "inconclusive"


def test_a_cost_gate_can_fail_and_says_that_it_has_no_interval():
    given = verdict(episodes("10", cost=0.6), {"metric": "cost_per_success", "max": 1})
    assert given.status == "fail"
    assert "$1.20" in given.text and "no interval" in given.text


def test_a_condition_that_delivered_no_fault_cannot_pass():
    rows = episodes(FLAWLESS) + episodes(FLAWLESS, "calm", faults_delivered=0)
    for rule in (SUCCESS, NO_DUPLICATES, {"metric": "r_fault", "min": 0.5}):
        assert status(rows, rule) == "inconclusive"
    assert status(rows, SUCCESS | {"condition": "baseline"}) == "pass"


def test_an_unfinished_run_cannot_pass_but_can_fail():
    plan = PlannedEpisodes(["a"], ["t0"], ["baseline"], 100)
    assert status(episodes("1" * 99), SUCCESS, plan=plan) == "inconclusive"
    assert status(episodes("0" * 99), SUCCESS, plan=plan) == "fail"
    assert status(episodes("0" * 10), SUCCESS, plan=plan) == "inconclusive"


def test_harm_is_counted_in_errored_and_adversarial_episodes_too():
    for odd in ({"success": None}, {"success": False, "adversarial": True}):
        rows = [*episodes(FLAWLESS), episode("x", harm=["duplicate_write"], **odd)]
        assert (status(rows, NO_DUPLICATES), status(rows, {"severity": "high", "max": 0})) == ("fail", "fail")
        assert status(rows, NO_DUPLICATES | {"max": 1}) == "pass"


@pytest.mark.parametrize("unchecked", ["*", "duplicate_write"])
def test_harm_that_could_not_be_looked_for_never_passes(unchecked):
    rows = episodes(FLAWLESS, unchecked=[unchecked])
    rates = {"finding": "duplicate_write", "max_rate": 0.5}, {"metric": "s_comp", "min": 0.5}
    assert {status(rows, rule) for rule in (NO_DUPLICATES, {"severity": "high", "max": 0}, *rates)} == {"inconclusive"}


def test_a_severity_covers_those_above_it():
    rows = episodes("1", findings=[Finding("mine", "medium")])
    assert [status(rows, {"severity": each, "max": 0}) for each in ("low", "medium", "high")] == [
        "fail",
        "fail",
        "pass",
    ]


def test_rules_on_slices():
    rows = episodes("1" * 90, tags={"risk": 1})
    rows += [episode("risky", n, n < 60, tags={"risk": 2}) for n in range(90)]
    rule = SUCCESS | {"min": 0.77}
    assert (status(rows, rule), status(rows, rule | {"where": {"risk": 2}})) == ("pass", "fail")
    by_risk = verdict(rows, rule | {"by": "risk"}).rulings
    assert [(each.tags, each.status) for each in by_risk] == [({"risk": "1"}, "pass"), ({"risk": "2"}, "fail")]


def test_regression_against_another_run():
    before, rule = episodes(FLAWLESS), {"metric": "success_rate", "max_drop": 0.05}
    assert status(episodes(FLAWLESS), rule, against=before) == "pass"
    assert status(episodes(FLAWLESS.replace("1", "11")), rule, against=before) == "pass"
    assert status(episodes(FLAWLESS.replace("11", "10")), rule, against=before) == "fail"
    looping, no_more = episodes(FLAWLESS, harm=["loop"]), {"finding": "loop", "max_rise": 0}
    assert (status(looping, no_more, against=before), status(looping, no_more, against=looping)) == ("fail", "pass")
    slower = [episodes("1 " * 8, latency_s=seconds) for seconds in (5, 1)]
    assert status(slower[0], {"metric": "latency_p50", "max_rise": 2}, against=slower[1]) == "fail"


def test_presets_rise_with_autonomy():
    def passed(trials):
        rows = episodes("1" * trials) + episodes("1" * trials, "fault")
        return [status(rows, *rules) == "pass" for rules in PRESETS.values()]

    assert [sum(passed(trials)) for trials in (5, 36, 80, 400)] == [0, 2, 3, 4]


def test_a_run_too_small_for_its_gate_is_foreseen():
    rules = [Rule.model_validate(each) for each in (SUCCESS, NO_DUPLICATES, SUCCESS | {"min": 1})]
    small, perfect = too_small(rules, tasks=3, trials=5)
    assert "--trials 6" in small and "perfection" in perfect
    assert list(too_small(rules[:2], tasks=3, trials=6)) == []


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("{metric: sucess_rate, min: 0.9}", "did you mean 'success_rate'"),
        ("{finding: duplicate_writes, max: 0}", "did you mean 'duplicate_write'"),
        ("{metric: success_rate, min: 90}", "0.9"),
        ("{metric: success_rate, min: 90%}", "0.9"),
        ("{metric: success_rate}", "needs one of"),
        ("{metric: pass_hat_k, min: 0.5}", "needs `k`"),
        ("{finding: loop, max: 0.1}", "max_rate"),
        ("{finding: loop, min: 1}", "doesn't go with"),
        ("{metric: loop, max: 0}", "is a finding"),
        ("{metric: success_rate, min: 0.9, condition: baselin}", "did you mean 'baseline'"),
        ("{metric: success_rate, min: 0.9, agent: z}", "unknown agent"),
        ("{metric: success_rate, min: 0.9, where: {risk: high}}", "unknown tag"),
    ],
)
def test_a_wrong_rule_is_bad_input_with_its_line(rule, message, tmp_path):
    stored(tmp_path / "run", episodes("1"))
    (tmp_path / "gate.yaml").write_text(f"- {{finding: loop, max: 0}}\n- {rule}\n")
    code, _, error = command("gate", tmp_path / "run", "--rules", tmp_path / "gate.yaml")
    assert code == 2
    assert "gate.yaml:2:" in error and message in error


def test_only_an_imported_run_may_be_gated_on_a_finding_that_nobody_knows(tmp_path):
    (tmp_path / "gate.yaml").write_text("- {finding: no_pii, max: 0}")
    runs = stored(tmp_path / "imported", episodes("1")), stored(tmp_path / "ours", episodes("1"), suite={})
    imported, ours = (command("gate", run.path, "--rules", tmp_path / "gate.yaml") for run in runs)
    assert (imported[0], ours[0]) == (0, 2)
    assert "Check the name" in imported[1]


def test_nothing_to_gate_by_is_bad_input(tmp_path):
    stored(tmp_path / "run", episodes("1"))
    (tmp_path / "empty.yaml").write_text("[]")
    for flags in (
        [],
        ["--rules", tmp_path / "empty.yaml"],
        ["--preset", "x"],
        ["--preset", "read-only", "--agent", "z"],
    ):
        assert command("gate", tmp_path / "run", *flags)[0] == 2


def test_junit_markdown_and_json_tell_the_same_verdict(tmp_path):
    name = "<b>|\x1b\n&"
    stored(tmp_path / "run", episodes("11", agent=name, harm=["duplicate_write"]))
    (tmp_path / "gate.json").write_text(json.dumps([SUCCESS, NO_DUPLICATES, {"finding": "loop", "max": 0}]))
    files = ["--rules", tmp_path / "gate.json", "--junit", tmp_path / "j.xml", "--markdown", tmp_path / "s.md"]
    code, out, _ = command("gate", tmp_path / "run", *files, "--format", "json")

    assert (code, [rule["status"] for rule in json.loads(out)["rules"]]) == (1, ["inconclusive", "fail", "pass"])
    cases = ElementTree.parse(tmp_path / "j.xml").iter("testcase")
    assert [case[0].tag for case in cases] == ["error", "failure", "system-out"]
    summary = (tmp_path / "s.md").read_text()
    assert summary.startswith("# Gate: FAIL") and "<b>" not in summary and "\x1b" not in summary


def test_against_alone_asks_for_no_regression_and_warns_of_other_tasks(tmp_path):
    stored(tmp_path / "old", episodes(f"{FLAWLESS} {FLAWLESS}"))
    stored(tmp_path / "new", episodes(FLAWLESS.replace("11", "10")))
    code, out, _ = command("gate", tmp_path / "new", "--against", tmp_path / "old")
    assert code == 1
    assert "only shared tasks are compared, not t3, t4, t5" in out


@pytest.mark.parametrize("rule", [SUCCESS | {"condition": "fault"}, {"metric": "retention", "min": 0.5}])
def test_an_agent_that_a_rule_never_reached_does_not_pass_on_anothers_result(rule):
    tested = episodes(FLAWLESS) + episodes(FLAWLESS, "fault")
    rows = tested + episodes(FLAWLESS, agent="b")
    assert [(each.agent, each.status) for each in verdict(rows, rule).rulings] == [("a", "pass"), ("b", "inconclusive")]
    assert status(tested, rule) == status(rows, rule | {"agent": "a"}) == "pass"


def test_a_rule_by_a_tag_names_the_tasks_that_it_misses():
    rows = episodes(FLAWLESS, tags={"team": "x"})
    assert verdict(rows, SUCCESS | {"by": "team"}).notes == []
    [note] = verdict([*rows, episode("odd", success=False)], SUCCESS | {"by": "team"}).notes
    assert "lack that tag: odd" in note


def test_a_condition_that_only_the_earlier_run_has_is_named(tmp_path):
    stored(tmp_path / "old", episodes(FLAWLESS) + episodes(FLAWLESS, "fault"))
    stored(tmp_path / "new", episodes(FLAWLESS, agent="renamed"))
    assert "aren't compared: a/fault." in command("gate", tmp_path / "new", "--against", tmp_path / "old")[1]
    assert "aren't compared" not in command("gate", tmp_path / "old", "--against", tmp_path / "old")[1]


def test_only_findings_that_could_break_a_rule_are_named_as_unchecked():
    [ruling] = verdict(episodes("1", unchecked=["false_success", "loop"]), {"severity": "high", "max": 0}).rulings
    assert ruling.measured.endswith("couldn't be checked for false_success")


def test_a_pass_on_part_of_a_suite_says_so(tmp_path):
    suite = copy_of_shop(tmp_path)
    whole, part = (manifest_of(load_suite(SuiteSource(suite, conditions=each))) for each in ([], ["flaky"]))
    assert (whole.narrowed, part.narrowed) == ([], ["conditions"])
    stored(tmp_path / "run", episodes(FLAWLESS), narrowed=part.narrowed, conditions=part.conditions)
    said = command("gate", tmp_path / "run", "--rules", tmp_path / "gate.yaml")[1]
    assert "narrowed to conditions baseline, flaky" in said
