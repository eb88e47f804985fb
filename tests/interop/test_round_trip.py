"""Export, then import, gives back every episode whole, and so the same report."""

import csv
import io
import json
import random
import signal
import subprocess
import sys

import pytest
from support.harness import copy_of_shop
from support.in_process import command
from support.logs import Imported, refusal, saved

import seatrial
from seatrial.api import Run
from seatrial.core.trace import Effect, Episode, Finding, Step
from seatrial.store.manifest import Drawing, Manifest
from seatrial.store.writer import write_run

FORMATS = ["jsonl", "json", "csv", "otlp"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    suite = copy_of_shop(folder)
    suite.write_text(suite.read_text().replace("agents:\n", "agents:\n  model: {model: scripted/retry}\n"))
    return seatrial.run(suite, folder / "run", trials=2, tasks=["refund-A1", "refund-A2"])


def there_and_back(run, folder, format_):
    assert command("export", run, "--format", format_, "--output", folder / format_).code == 0
    return Imported(folder, folder / format_)


@pytest.mark.parametrize("format_", FORMATS)
def test_a_run_comes_back_whole(shop, tmp_path, format_):
    back = there_and_back(shop.path, tmp_path, format_)
    assert back.episodes == list(shop.episodes())
    report = shop.report()
    for verdict in report["verdicts"]:  # an export holds the episodes, and not the suite that they were picked from
        verdict["notes"] = [note for note in verdict["notes"] if "narrowed" not in note]
    assert back.report() == report


def awkward_episodes(draws):
    def text():
        letters = "".join(draws.choices("=+-@';,\"\t\r\n a1é\u2028", k=draws.randrange(6)))
        return draws.choice([letters, letters, letters, "null", "NaN", "007", "Total"])

    def value():
        return draws.choice([None, text(), draws.randint(-5, 5), {text(): text()}])

    def effects():
        return draws.choice([None, [], [Effect(text(), text(), "update", value(), value())]])

    for trial in range(300):
        end = draws.choice([{"success": None, "end": "errored"}, {"success": False, "outcome": "misreported"}])
        end["effects"] = effects()
        names = {"episode_id": f"{text()}/{trial}", "agent": text() or "a", "task_id": text() or "t", "trial": trial}
        steps = [
            Step(n + 1, text() or "x", value(), shown=value(), effects=effects()) for n in range(draws.randrange(3))
        ]
        findings = [Finding(text() or "f", "low", None, text())]
        yield Episode(**names, **end, answer=draws.choice([None, text()]), steps=steps, findings=findings, cost=1.125)


def test_any_text_comes_back_and_is_never_a_formula(tmp_path):
    write_run(tmp_path / "run", Manifest(name="any"), awkward_episodes(random.Random(0)))
    for format_ in FORMATS:
        assert there_and_back(tmp_path / "run", tmp_path, format_).episodes == list(Run(tmp_path / "run").episodes())
    with (tmp_path / "csv").open(newline="", encoding="utf-8") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@", "\t", "\r"))]


def test_text_after_a_semicolon_is_no_formula_either(tmp_path):
    run = Imported(tmp_path, saved(tmp_path / "a.jsonl", [{"task_id": "a", "success": True, "answer": "=1;=2"}]))
    assert "'=1;'=2" in command("export", run.path, "--format", "csv").out


def test_the_table_has_a_row_for_each_step_in_any_order(shop, tmp_path):
    header, *rows = csv.reader(io.StringIO(command("export", shop.path, "--format", "csv").out))
    assert len(rows) == sum(len(episode.steps) for episode in shop.episodes())
    with (tmp_path / "sorted.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *sorted(rows, key=lambda row: row[header.index("tool")])])
    assert Imported(tmp_path, tmp_path / "sorted.csv").episodes == list(shop.episodes())


def test_traces_carry_faults_and_findings(shop):
    lines = command("export", shop.path, "--format", "otlp").out.splitlines()
    line = next(line for line in lines if "hasty/refund-A1/lost-reply/0" in line)
    root, _, lost, again, _ = spans = json.loads(line)["resourceSpans"][0]["scopeSpans"][0]["spans"]
    root_has, lost_has, again_has = ({a["key"]: a["value"] for a in each["attributes"]} for each in (root, lost, again))
    assert (root["name"], lost["name"]) == ("invoke_agent hasty", "execute_tool refund")
    assert [len(root["traceId"]), len(root["spanId"])] == [32, 16]
    assert {each["parentSpanId"] for each in spans[1:]} == {root["spanId"]}
    assert (lost_has["seatrial.fault"], lost["status"]["code"]) == ({"stringValue": "timeout"}, 2)
    assert int(lost["endTimeUnixNano"]) - int(lost["startTimeUnixNano"]) >= 29.99e9
    assert again_has["seatrial.finding_kinds"] == {"arrayValue": {"values": [{"stringValue": "duplicate_write"}]}}
    assert root_has["seatrial.success"] == {"boolValue": False}


def test_nothing_is_overwritten(shop, tmp_path):
    rows = saved(tmp_path / "rows.jsonl", command("export", shop.path).out)
    attempts = [
        ("export", shop.path, "--output", shop.path / "manifest.json"),
        ("export", shop.path, "--format", "json", "--output", tmp_path),
        ("import", rows, "--out", shop.path),
    ]
    assert [command(*attempt).code for attempt in attempts] == [2, 2, 2]
    assert shop.report()["episodes"]["scored"] == 36


def unfinished(folder, **plan):
    """Every episode that ran is a success, and the task `hard` never ran."""
    manifest = Manifest(name="half", agents=["a"], tasks=["t", "hard"], conditions=["baseline"], trials=20, **plan)
    episodes = [Episode(episode_id=f"e{n}", agent="a", task_id="t", trial=n, success=True) for n in range(20)]
    write_run(folder / "run", manifest, episodes)
    return folder / "run"


@pytest.mark.parametrize("plan", [{}, {"seed": 3, "drawing": Drawing("suite", 1)}])
@pytest.mark.parametrize("format_", FORMATS)
def test_an_unfinished_run_comes_back_unfinished(tmp_path, format_, plan):
    run, rules = unfinished(tmp_path, **plan), saved(tmp_path / "gate.yaml", "- {metric: success_rate, min: 0.7}")
    back = there_and_back(run, tmp_path, format_)
    assert (back.episodes, back.report()) == (list(Run(run).episodes()), Run(run).report())
    before, after = (command("gate", each, "--rules", rules) for each in (run, back.path))
    assert (before.code, after.code, after.out) == (3, 3, before.out.replace(str(run), str(back.path)))


def test_a_plan_follows_a_new_name_and_two_are_never_mixed(tmp_path):
    exported = command("export", unfinished(tmp_path))
    assert "only 20 of its 40 episodes" in exported.err
    rows = saved(tmp_path / "rows.jsonl", exported.out)
    assert Imported(tmp_path, rows, "--agent", "b").report()["episodes"] == {"planned": 40, "scored": 20, "errored": 0}
    assert "Import them apart" in refusal(tmp_path, rows, rows, "--agent", "b", "--agent", "c")


def test_an_export_of_the_first_release_gets_todays_fields(tmp_path):
    step = {"tool": "pay", "fault": "double_delivery", "spoiled": False}
    row = {"format": 1, "task_id": "a", "success": True, "findings": [], "steps": [step]}
    (episode,) = Imported(tmp_path, saved(tmp_path / "a.jsonl", [row])).episodes
    assert (episode.outcome, episode.steps[0].redelivered) == ("done", True)


KILLED_WHILE_WRITING = """
import os, pathlib, sys
from seatrial.core.trace import Episode
from seatrial.store.manifest import Manifest
from seatrial.store.writer import write_run

def episodes():
    yield from (Episode(episode_id=str(n), agent="old", task_id="t", trial=n, success=True) for n in range(600))
    os.kill(os.getpid(), int(sys.argv[2]))

write_run(pathlib.Path(sys.argv[1]), Manifest(name="any"), episodes())
"""


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_in_mid_import_doesnt_block_the_retry(tmp_path, ending):
    out = tmp_path / "run"
    assert subprocess.run([sys.executable, "-c", KILLED_WHILE_WRITING, out, str(ending.value)]).returncode == -ending
    rows = saved(tmp_path / "a.jsonl", [{"task_id": "a", "success": True}])
    own = saved(out / "notes.txt", "mine")
    assert (command("import", rows, "--out", out).code, own.read_text()) == (2, "mine")
    own.unlink()
    assert command("import", rows, "--out", out).code == 0
    assert [episode.agent for episode in Run(out).episodes()] == ["agent"]
