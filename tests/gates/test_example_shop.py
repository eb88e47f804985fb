"""Real runs of the example, gated."""

import pytest
from support.harness import copy_of_shop
from support.in_process import command

import seatrial


def with_gate(folder, *rules):
    suite = copy_of_shop(folder)
    suite.write_text(suite.read_text() + "gate:\n" + "".join(f"  - {rule}\n" for rule in rules))
    return suite


def test_the_gate_passes_careful_and_fails_hasty(tmp_path):
    run = seatrial.run(copy_of_shop(tmp_path), tmp_path / "run")
    gate = ["gate", run.path, "--rules", tmp_path / "gate.yaml"]
    assert [command(*gate, *only)[0] for only in (["--agent", "careful"], ["--agent", "hasty"], [])] == [
        0,
        1,
        1,
    ]

    report = run.report()
    lost = {each["agent"]: each for each in report["results"] if each["condition"] == "lost-reply"}
    assert {agent: each["metrics"]["behavioral_recovery"] for agent, each in lost.items()} == {"careful": 1, "hasty": 0}
    assert [(cause["cause"], cause["episodes"]) for cause in lost["hasty"]["causes"]] == [("integration", 60)]
    ranked = report["fault_ranking"][1]
    assert [(each["name"], each["success_lost"]) for each in ranked["by_kind"]] == [("timeout", 1), ("server_error", 0)]
    assert [each["name"] for each in ranked["by_family"]] == ["timeout", "friction"]


def test_until_decided_stops_early_and_can_be_resumed(tmp_path):
    suite = with_gate(tmp_path, "{metric: success_rate, min: 0.9}", "{finding: duplicate_write, max: 0}")
    run = ["run", suite, "--agent", "careful", "--out", tmp_path / "run"]
    code, _, error = command(*run, "--until-decided", "--trials", 5)
    assert code == 3 and "can't pass `success_rate >= 0.9`" in error
    assert command(*run, "--resume")[0] == 2

    code, out, _ = command(*run, "--until-decided", "--trials", 1000, "--resume")
    assert code == 0 and "after 52 draws" in out
    assert len(seatrial.api.StoredRun(tmp_path / "run")) < 300
    assert command("gate", tmp_path / "run")[0] == 0


def test_a_wrong_gate_is_found_before_anything_runs(tmp_path):
    with pytest.raises(seatrial.InputError, match=r"suite.yaml:19: .*did you mean 'flaky'"):
        seatrial.run(with_gate(tmp_path, "{metric: retention, min: 0.9, condition: flakey}"), tmp_path / "run")
    assert not (tmp_path / "run").exists()
