"""Runs and cases that the first release stored still open whole, give the same numbers, and replay."""

import gzip
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FORMAT_1 = Path(__file__).parent / "format1"
RUNS = ["shop", "scripted", "readiness", "hunt", "imported"]
CASES = ["duplicate_write-refund-timeout.yaml", "task_failed-get_order-malformed.yaml"]
USERS_DATA = {"args", "result", "shown", "sent", "received"}  # a step's own values, to which nothing may be added


@pytest.fixture
def seatrial(tmp_path):
    """The command, in a copy of the files, so that nothing can alter the originals."""
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)

    def command(*args, exits=0):
        arguments = [sys.executable, "-P", "-m", "seatrial", *args]
        done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=200)
        assert done.returncode == exits, done.stdout + done.stderr
        return done.stdout

    return command


def expected(name):
    return gzip.decompress((FORMAT_1 / "expected" / f"{name}.gz").read_bytes()).decode()


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def leaves(value, path=()):
    """Every value by its path. A list also gives its length, so that only a mapping can grow unnoticed."""
    if path[-3:-2] == ("steps",) and path[-1] in USERS_DATA:
        yield path, value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list):
        yield (*path, "length"), len(value)
        for index, item in enumerate(value):
            yield from leaves(item, (*path, index))
    else:
        yield path, value


def figures(report):
    """Its point estimates and counts. A later release may find a better interval, or better words."""
    return {
        path: value
        for path, value in leaves(report)
        if isinstance(value, int | float)
        and path[0] != "format"
        and path[-1] != "length"
        and not any(str(key).endswith(("_ci", "_ci_suite")) for key in path)
    }


def verdicts(episodes):
    return {row["episode_id"]: (row["success"], [each["kind"] for each in row["findings"]]) for row in episodes}


@pytest.mark.parametrize("run", RUNS)
def test_every_stored_field_keeps_its_value(seatrial, run):
    then = dict(leaves(rows(expected(f"{run}.episodes.jsonl"))))
    now = dict(leaves(rows(seatrial("export", f"stored/{run}"))))
    assert [(path, value) for path, value in then.items() if now.get(path, ...) != value][:10] == []


@pytest.mark.parametrize("run", RUNS)
def test_the_report_gives_the_same_figures(seatrial, run):
    then = figures(json.loads(expected(f"{run}.report.json")))
    now = figures(json.loads(seatrial("report", f"stored/{run}", "--format", "json")))
    assert then
    assert {path: now.get(path) for path in then} == pytest.approx(then, rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.slow
def test_it_can_be_read_as_text_and_as_a_page(seatrial, run, tmp_path):
    episode = max(rows(expected(f"{run}.episodes.jsonl")), key=lambda row: len(row["steps"]))
    shown = seatrial("show", f"stored/{run}", episode["episode_id"])
    assert all(step["tool"] in shown for step in episode["steps"])
    assert episode["agent"] in seatrial("report", f"stored/{run}")
    seatrial("report", f"stored/{run}", "--output", "page.html")
    assert episode["agent"] in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("run", "code"), [("shop", 1), ("scripted", 1), ("readiness", 3), ("hunt", 1), ("imported", 3)]
)
def test_the_gate_gives_the_same_verdict(seatrial, run, code):
    seatrial("gate", f"stored/{run}", "--rules", "suites/gate.yaml", exits=code)


@pytest.mark.parametrize("run", ["shop", "scripted", "readiness", "hunt"])  # an imported run has no suite
@pytest.mark.slow
def test_regrading_changes_no_verdict(seatrial, run):
    seatrial("regrade", f"stored/{run}", "--out", "regraded")
    assert verdicts(rows(seatrial("export", "regraded"))) == verdicts(rows(expected(f"{run}.episodes.jsonl")))


@pytest.mark.slow
def test_an_old_export_can_be_imported(seatrial, tmp_path):
    text = expected("scripted.episodes.jsonl")
    (tmp_path / "old.jsonl").write_text(text, encoding="utf-8")
    seatrial("import", "old.jsonl", "--out", "again")
    assert dict(leaves(rows(text))).items() <= dict(leaves(rows(seatrial("export", "again")))).items()


def test_an_episode_replays_from_its_recorded_model_replies(seatrial):
    episode_id = "careful/refund-A1/model-faults/0"
    seatrial("replay", "stored/scripted", episode_id, "--out", "replayed")
    [then] = [row for row in rows(expected("scripted.episodes.jsonl")) if row["episode_id"] == episode_id]
    [now] = rows(seatrial("export", "replayed"))
    assert now["success"] == then["success"]
    assert dict(leaves(then["steps"])).items() <= dict(leaves(now["steps"])).items()


@pytest.mark.parametrize("case", CASES)
def test_a_case_still_fails_its_agent(seatrial, case):
    finding = case.partition("-")[0]
    assert f"{finding} in 11 of 11 trials" in seatrial("replay", f"stored/hunt/cases/{case}", exits=1)


@pytest.mark.slow
def test_a_case_passes_an_agent_without_its_flaw(seatrial):
    seatrial("replay", f"stored/hunt/cases/{CASES[0]}", "--agent", "careful")
