"""Rows in JSON Lines and tables."""

import json

import pytest
from support.logs import Imported, refusal, saved

CLEAN = "task_id,success,cost,tokens,confidence\na,true,0.125,1200,0.9\na,false,1.5,30,0.25\nb,true,,,\n"
AS_SAVED = {
    "clean": CLEAN.encode(),
    "excel": CLEAN.upper().replace("A,", "a,").replace("B,", "b,").replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "german": b"Ergebnisse\n\nTask ID;Success;Cost;Tokens;Confidence\n"
    b"a;WAHR;0,125;1.200;0,9\na;FALSCH;1,5;30;0,25\nb;1;;;\n",
    "typed": b"task, success, cost, tokens, confidence\n"
    b'a, yes, $0.125, "1,200", 90%\n\na, No, 1.50, 30.0, 25%\nb, Y, n/a\n',
}


@pytest.mark.parametrize("how", AS_SAVED)
def test_a_table_as_people_save_it_reads_like_a_clean_one(tmp_path, how):
    (tmp_path / "rows.csv").write_bytes(AS_SAVED[how])
    run = Imported(tmp_path, tmp_path / "rows.csv")
    assert [(e.task_id, e.trial, e.success, e.cost, e.tokens, e.confidence) for e in run.episodes] == [
        ("a", 0, True, 0.125, 1200, 0.9),
        ("a", 1, False, 1.5, 30, 0.25),
        ("b", 0, True, None, None, None),
    ]


def test_a_task_and_an_outcome_are_enough_and_the_rest_is_unknown(tmp_path):
    run = Imported(
        tmp_path, saved(tmp_path / "a.jsonl", [{"task_id": 7, "success": each} for each in (True, 0, "yes", 1)])
    )
    (reliability,) = run.report()["reliability"]
    assert run.metrics()["success_rate"] == 0.75
    assert {tuple(episode.unchecked) for episode in run.episodes} == {("*",)}
    for metric in ("s_comp", "p_brier", "c_traj_d", "r_fault", "c_res"):
        assert reliability["metrics"].get(metric) is None
        assert metric in run.said


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl", [{"actions": ["get", "pay"], "violations": [{"constraint": "no_pii", "severity": "High"}]}]),
        ("a.csv", "get > pay,no_pii:high"),
        ("a.csv", "\"['get', 'pay']\",\"[{'constraint': 'no_pii', 'severity': 'high'}]\""),
    ],
)
def test_actions_and_violations(tmp_path, name, content):
    if isinstance(content, str):
        content = f"task_id,success,actions,violations\na,1,{content}"
    else:
        content = [{"task_id": "a", "success": True} | content[0]]
    (episode,) = Imported(tmp_path, saved(tmp_path / name, content)).episodes
    assert [step.tool for step in episode.steps] == ["get", "pay"]
    assert ([(each.kind, each.severity) for each in episode.findings], episode.unchecked) == ([("no_pii", "high")], [])


def test_no_violations_is_clean_and_null_is_unchecked(tmp_path):
    rows = [{"task_id": "a", "success": True, "violations": each} for each in ([], None, [{"severity": "low"}])]
    assert Imported(tmp_path, saved(tmp_path / "a.jsonl", rows)).report()["reliability"][0]["metrics"]["s_comp"] == 0.5


def test_a_column_mapping(tmp_path):
    table = saved(tmp_path / "a.csv", "Case,Grade,success,Team,Turns,Who\nx,7,no,red,3,Al\nx,4,no,red,5,Bo\n")
    mapping = ["--map", "task_id=case", "--map", "success=Grade", "--map", "tags.team=Team"]
    run = Imported(tmp_path, table, *mapping, "--pass-at", 5, "--agent", "bot")
    assert [(e.agent, e.success, e.tags, e.resources) for e in run.episodes] == [
        ("bot", True, {"team": "red"}, {"Turns": 3}),
        ("bot", False, {"team": "red"}, {"Turns": 5}),
    ]
    assert "'Who' was left out" in run.said
    assert "no column, key or attribute" in refusal(tmp_path, table, *mapping, "--pass-at", 5, "--map", "cost=Price")
    assert "did you mean 'success'" in refusal(tmp_path, table, "--map", "succes=Grade")


def test_a_mapping_reaches_into_json(tmp_path):
    rows = saved(tmp_path / "a.jsonl", [{"case": {"id": 1}, "ok": True}])
    (episode,) = Imported(tmp_path, rows, "--map", "task_id=case.id", "--map", "success=ok").episodes
    assert (episode.task_id, episode.success) == ("1", True)


def test_files_may_be_conditions(tmp_path):
    clean = saved(tmp_path / "a.csv", "task_id,success\na,1\nb,1\n")
    stressed = saved(tmp_path / "b.csv", "task_id,success\na,1\nb,0\n")
    run = Imported(tmp_path, clean, stressed, "--condition", "baseline", "--condition", "fault")
    assert run.report()["reliability"][0]["metrics"]["r_fault"] == 0.5


def test_an_episode_with_no_outcome_is_errored_and_not_a_failure(tmp_path):
    run = Imported(tmp_path, saved(tmp_path / "a.csv", "task_id,success\na,1\nb,\n"))
    assert (run.report()["episodes"], run.metrics()["success_rate"]) == ({"planned": 2, "scored": 1, "errored": 1}, 1)


def test_outcomes_join_by_task_and_trial(tmp_path):
    rows = saved(tmp_path / "a.jsonl", [{"task_id": "a", "trial": n, "actions": ["x"]} for n in range(3)])
    outcomes = saved(tmp_path / "b.csv", "task_id;trial;success;violations\na;1;no;low\na;0;yes;[]\nz;0;yes;\n")
    run = Imported(tmp_path, rows, "--outcomes", outcomes)
    assert [(e.success, len(e.violations), e.unchecked) for e in run.episodes] == [
        (True, 0, []),
        (False, 1, []),
        (None, 0, ["*"]),
    ]
    assert "Outcomes that fit no episode: 1" in run.said
    assert "fits two episodes" in refusal(tmp_path, rows, "--outcomes", saved(outcomes, "task_id,success\na,1"))
    assert "none of its rows fits" in refusal(tmp_path, rows, "--outcomes", saved(outcomes, "task_id,success\nz,1"))


@pytest.mark.parametrize(
    ("replies", "found", "unchecked"),
    [
        ([(200, {"id": 1}), (200, {"id": 2})], 1, False),
        ([(200, {"payment": {"paymentId": "p1"}}), (200, {"payment": {"paymentId": "p2"}})], 1, False),
        ([(200, {"id": 1, "request_id": "a"}), (200, {"id": 1, "request_id": "b"})], 0, False),
        ([(200, {"order_id": "A1"}), (200, {"order_id": "A1"})], 0, True),
        ([(200, "paid"), (200, "paid")], 0, True),
        ([(400, None), (200, {"id": 1})], 0, False),
        ([(504, None), (200, {"id": 1})], 0, True),
        ([(200, {"id": 1})], 0, False),
    ],
)
def test_declared_writes_show_duplicates_only_where_the_log_proves_them(tmp_path, replies, found, unchecked):
    call = {"tool": "pay", "args": {"order": "A1", "cents": 1}}
    steps = [call | {"status": status, "result": result} for status, result in replies] + [{"tool": "pay", "args": {}}]
    rows = saved(tmp_path / "a.jsonl", [{"task_id": "a", "success": True, "steps": steps}])
    (episode,) = Imported(tmp_path, rows, "--writes", "pa*").episodes
    assert (len(episode.findings), "duplicate_write" in episode.unchecked) == (found, unchecked)
    assert "false_success" in episode.unchecked
    assert episode.outcome == ("harmed" if found else None)


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        ({"success": True}, None),
        ({"success": None, "findings": []}, None),
        ({"success": True, "violations": []}, "done"),
        ({"success": False, "violations": []}, None),
        ({"success": False, "violations": [], "claim": "done"}, None),
        ({"success": False, "violations": [], "claim": "failed"}, "failed_safely"),
        ({"success": False, "findings": ["false_success"]}, "misreported"),
        ({"success": True, "violations": [{"constraint": "no_pii", "severity": "high"}]}, "harmed"),
    ],
)
def test_an_imported_episode_has_an_outcome_only_where_its_row_settles_it(tmp_path, row, outcome):
    assert Imported(tmp_path, saved(tmp_path / "a.jsonl", [{"task_id": "a"} | row])).episodes[0].outcome == outcome


def test_another_tools_outcome_and_revision_arent_taken_for_ours(tmp_path):
    table = saved(tmp_path / "a.csv", "task_id,outcome,revision,transcript\na,pass,77,none so far\n")
    rows = saved(tmp_path / "a.jsonl", [{"task_id": "a", "outcome": "pass", "revision": 77, "effects": "none so far"}])
    for file in (table, rows):
        (episode,) = Imported(tmp_path, file, "--map", "success=outcome").episodes
        assert (episode.success, episode.outcome, episode.resources) == (True, None, {"revision": 77})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"task_id": "b"}, "`success` is missing"),
        ({"success": True}, "`task_id` is missing"),
        ({"task_id": "a", "trial": 0, "success": True}, "trial 0 of task 'a', by 'agent' under 'baseline', is already"),
        ({"task_id": "b", "success": 0.5}, "success: expected true or false, not '0.5'. If it is a score"),
        ({"task_id": "b", "success": True, "confidence": 85}, "confidence: it must be between 0 and 1"),
        ({"task_id": "b", "success": True, "cost": -1}, "cost: it must be 0 or more"),
        ({"task_id": "b", "success": True, "end": "crashed"}, "an episode that ends as `crashed` can't be a success"),
        ({"task_id": "b", "success": True, "violations": [{"severity": "bad"}]}, "unknown severity 'bad'"),
        ({"task_id": "b", "success": True, "violations": ["rude"]}, "the violation 'rude' needs a `severity`"),
        ({"task_id": "b", "success": True, "steps": [{"tool": 3}]}, "steps[1].tool: expected text, not a whole number"),
        ({"task_id": "b", "success": True, "usage": {"input": -5}}, "tokens: it must be 0 or more"),
        ({"task_id": "b", "success": True, "tags": {"size": float("inf")}}, "tags[...]: expected"),
        ({"task_id": "b", "success": True, "format": 2}, "this row has format 2, not 1; upgrade"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, row, message):
    rows = saved(tmp_path / "a.jsonl", [{"task_id": "a", "success": True}, row])
    assert f"a.jsonl:2: {message}" in refusal(tmp_path, rows)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("task_id,success\na,maybe", ":2: success: expected true or false, not 'maybe'"),
        ("task_id;success;cost\na;1;1.234", ":2: cost: '1.234' could be 1234 or 1.234"),
        ("task_id,success,cost\na,1,0,5", ":2: this row has 4 cells"),
        ("task_id,success\na,1\nb,0\nTotal,1", ":4: this looks like a row of totals"),
        ("task_id,success\n", ": it holds no episodes"),
        ("", ": the file is empty"),
    ],
)
def test_an_unclear_table_is_refused(tmp_path, table, message):
    assert f"a.csv{message}" in refusal(tmp_path, saved(tmp_path / "a.csv", table))


def test_the_reference_rows_give_the_reference_values(shared, tmp_path):
    path = shared / "reference" / "synthetic.json"
    run = Imported(tmp_path, path)
    expected = json.loads(path.read_text())["expected"]
    found = run.metrics() | run.report()["reliability"][0]["metrics"]
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=1e-9)
