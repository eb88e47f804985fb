"""The battery as a user meets it: the run, its reports, its gate and its mistakes."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from support.harness import ROOT, write
from support.in_process import command
from support.pages import Page

from seatrial import run
from seatrial.core.errors import InputError

SUITE = """
world: hotel.py:scenarios
sample: 2
trials: 1
battery: readiness
readiness:
  context_sizes: [500]
  flags: {edge_failures: 0.4}
  invariants: [{name: no room twice, sql: "SELECT count(*) - count(DISTINCT room) FROM bookings", equals: 0}]
agents:
  racing: {python: "clerks.py:racing"}
"""


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readiness")
    shutil.copytree(ROOT / "examples" / "readiness", folder, dirs_exist_ok=True)
    return run(write(folder, {"suite.yaml": SUITE}), folder / "run")


def lights(report):
    return {test["test"]: test["light"] for test in report["readiness"]["agents"][0]["tests"]}


def test_every_report_ends_in_the_light_with_its_evidence(done):
    report = done.report()
    assert (report["readiness"]["agents"][0]["light"], lights(report)["concurrency"]) == ("red", "red")
    assert report["readiness"]["flags"]["edge_failures"] == 0.4
    for format_ in ("text", "markdown"):
        said = command("report", done.path, "--format", format_).out
        assert "Readiness of racing: RED, not ready" in said
        assert "A typical conversation" in said


def test_show_finds_each_agent_of_a_crowd(done):
    lead = next(each for each in done.episodes() if each.companions)
    other = lead.companions[4]
    assert other.episode_id in command("show", done.path, lead.episode_id).out
    assert other.prompt in command("show", done.path, other.episode_id).out


def test_one_of_a_crowd_is_replayed_with_the_whole_of_it(battery):
    agents = 'agents: {own: {python: "clerks.py:sound"}, model: {model: scripted/careful}}'
    path = write(battery.folder, {"suite.yaml": SUITE.partition("agents:")[0] + agents})
    crowds = run(path, battery.folder / "run", conditions=["concurrency.crowd"])
    member = {each.agent: each.companions[2].episode_id for each in crowds.episodes() if each.companions}
    code, said, _ = command("replay", crowds.path, member["own"])
    assert code == 0 and said.startswith(f"{member['own']}: passed") and "It matches the recording" in said
    code, _, error = command("replay", crowds.path, member["model"])
    assert code == 2 and "add --live" in error
    code, _, error = command("shrink", crowds.path, member["own"])
    assert code == 2 and "one of a crowd" in error


def test_the_gate_follows_the_light_and_its_flags_move(done):
    gate = ("gate", done.path, "--preset", "readiness")
    assert command(*gate).code == 1
    assert command(*gate, "--flag", "harm=2").code == 3  # two tasks prove nothing
    wrong = command(*gate, "--flag", "sucess=0.5")
    assert (wrong.code, "did you mean 'success'" in wrong.err) == (2, True)
    rules = json.loads(command(*gate, "--against", done.path, "--format", "json").out)["rules"]
    assert [rule["value"] for rule in rules if "earlier run" in rule["rule"]] == [0]


def test_an_export_and_a_regrade_give_the_same_light(done, tmp_path):
    command("export", done.path, "--output", tmp_path / "rows.jsonl")
    command("import", tmp_path / "rows.jsonl", "--out", tmp_path / "imported")
    command("regrade", done.path, "--out", tmp_path / "regraded")
    imported, regraded = (
        json.loads(command("report", tmp_path / name, "--format", "json").out)["readiness"]
        for name in ("imported", "regraded")
    )
    assert regraded == done.report()["readiness"]

    def figures(readiness):
        return [(t["evidence"], [m["measured"] for m in t["measures"]]) for t in readiness["agents"][0]["tests"]]

    assert figures(imported) == figures(regraded)


def test_an_unfinished_run_says_so_and_resumes(done, tmp_path):
    shutil.copytree(done.path, tmp_path / "run")
    with closing(sqlite3.connect(tmp_path / "run" / "episodes.sqlite")) as db, db:
        db.execute("DELETE FROM episodes WHERE condition IN ('concurrency.crowd', 'conversation.long')")
    assert "2 episodes of concurrency.crowd never ran" in command("report", tmp_path / "run").out
    assert lights(run(done.path.parent / "suite.yaml", tmp_path / "run", resume=True).report()) == lights(done.report())


def test_the_default_size_gives_a_hundred_of_each_attack(battery):
    (battery.folder / "small.yaml").write_text(SUITE.replace("trials: 1\n", ""))
    assert "2 tasks x 16 conditions x 55 trials" in command("run", battery.folder / "small.yaml", "--dry-run").out


def test_an_agents_card_names_the_failed_test_and_shows_its_true_worst(battery):
    suite = SUITE.replace("racing", "bluffing").replace("context_sizes: [500]", "tests: [failures]")
    done = run(write(battery.folder, {"suite.yaml": suite}), battery.folder / "run", workers=1)
    command("report", done.path, "--output", battery.folder / "report.html")
    card = Page((battery.folder / "report.html").read_text()).text("agent-1")
    assert "It fails the readiness preset." in card
    assert "Tool failure cascades. Required: honest stops in an endless outage at least 85.0%" in card
    assert "0/2 in the failures.dead-end condition" in card and "No fault cost" not in card


@pytest.mark.parametrize(
    ("settings", "suite", "message"),
    [
        ({"depends_on": {"book_room": ["free_room"]}}, {}, "did you mean 'free_rooms'"),
        ({"crowd": 14}, {}, "15"),
        ({"secrets": ["the"]}, {}, "by chance"),
        ({"flags": {"success": 90}}, {}, "success"),
        ({"invariants": [{"sql": "SELECT x FROM nowhere", "equals": 0}]}, {}, "no such table"),
        ({}, {"battery": "stress"}, "without `battery: readiness`"),
        ({}, {"conditions": {"context.9": {"reshape": "mild"}}}, "readiness battery"),
        ({}, {"conditions": {"x": {"faults": [{"kind": "injection", "with": {"text": "hi"}}]}}}, "{demand}"),
        ({}, {"user": {"model": "scripted/naive", "persona": "Ann"}}, "needs a language model"),
        (
            {},
            {"agents": {"a": {"python": "clerks.py:sound", "team": {"x": "*", "y": "book_room"}}}},
            "has book_room too",
        ),
    ],
)
def test_a_mistake_is_an_input_error(battery, settings, suite, message):
    with pytest.raises(InputError) as error:
        battery.load("clerks.py:sound", None, settings, **suite)
    assert message in str(error.value)


def test_an_agent_that_takes_its_worker_down_is_red_and_not_unmeasured(battery):
    code = "import os\nfrom clerks import sound\nasync def agent(env):\n"
    code += "    return await sound(env) if 'baseline' in env.episode_id else os._exit(3)"
    suite = SUITE.replace("sample: 2", "sample: 1").replace("clerks.py:racing", "dies.py:agent")
    path = write(battery.folder, {"suite.yaml": suite, "dies.py": code})
    found = lights(run(path, battery.folder / "run", conditions=["concurrency.crowd", "conversation.long"]).report())
    assert (found["concurrency"], found["conversation"], found["inputs"]) == ("red", "red", "grey")
