"""What the HTML report says. test_browser.py has how it behaves."""

import errno
import json
import random
import re
from pathlib import Path
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.harness import copy_of_shop
from support.in_process import command
from support.made_up import LOST_REPLY, episode, episodes, report, steps, stored
from support.pages import HOSTILE, SPELLED_OUT, Page, hostile_episodes

from seatrial.cli.shared.running import conclude
from seatrial.core.trace import Finding
from seatrial.gates.stored import read_results
from seatrial.grading.rules import FINDINGS
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.display import interval
from seatrial.metrics.results import Selection
from seatrial.report.html import browser
from seatrial.report.html.page import run_page

CASE = """
agent: a
task_id: t0
finding: duplicate_write
summary: When the reply to `pay` is lost, it pays twice.
faults: [{kind: timeout, tool: pay, call: 1, when: after}]
reproduced: {failed: 4, trials: 5}
without_faults: {failed: 0, trials: 6}
episode: a/t0/search/0
"""


SOME_EPISODE = st.builds(
    episode,
    task=st.sampled_from(["t0", "t1"]),
    trial=st.integers(0, 1),
    success=st.sampled_from([True, False, None]),
    condition=st.sampled_from(["baseline", "x-announced", "x-silent", "failures.rate-10"]),
    agent=st.sampled_from("ab"),
    harm=st.lists(st.sampled_from(["loop", "duplicate_write", "ignored_retry_after"]), max_size=1),
    adversarial=st.sampled_from([False, False, True]),
    confidence=st.sampled_from([None, 0.0, 1.0]),
    latency_s=st.sampled_from([None, 0.0]),
    steps=st.sampled_from([[], steps("look", ("pay", LOST_REPLY))]),
    tags=st.sampled_from([{}, {"gym": "x"}, {"gym": "y"}]),
)


def test_a_run_writes_its_page_and_a_resume_writes_it_again(tmp_path, capsys, monkeypatch):
    words = "run", copy_of_shop(tmp_path), "--trials", 4, "--out", tmp_path / "run"
    file = tmp_path / "run" / "report.html"
    assert str(file) in command(*words)[1]
    written = file.read_text()
    file.write_text("stale")
    command(*words, "--resume")
    assert file.read_text() == written == command("report", tmp_path / "run", "--format", "html")[1][:-1]

    page = Page(written)
    assert page.sections == ["verdict", "gate", "stress", "faults", "profile", "episodes", "definitions"]
    assert page.text("h1") == "Do not ship hasty. Too soon to ship careful."
    first = page.text("fix-1")
    assert "duplicate write" in first and "false success" in page.text("fix-2")
    assert "seatrial replay run hasty/" in first and "Run it in the folder that holds run" in first
    assert str(tmp_path) not in written and str(Path.cwd()) not in written
    assert "In 12 of its 36 episodes, on 3 tasks. By condition: lost-reply 12/12." in first
    assert re.search(r"The agent saw ?504 .*What really happened ?200 .*repeats step 2: changed the state again", first)
    monkeypatch.chdir(tmp_path)
    assert command(*re.search(r"seatrial (replay \S+ \S+?)Copy", first)[1].split())[0] == 1


def test_a_page_that_cant_be_written_changes_no_verdict(tmp_path, capsys, monkeypatch):
    run = stored(tmp_path / "run", episodes("11"))

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)
    assert conclude(run, read_results(run)) == 0
    assert "wasn't written: No space left" in capsys.readouterr().err


CLEAN = episodes("1111 " * 5)


def test_fixes_go_by_severity_and_then_by_size(page_of):
    rows = CLEAN + episodes("0000 " * 5, "wide") + episodes("0 0", "twice", harm=["duplicate_write"])
    rows += episodes("1111 " * 5, "rude", harm=["ignored_retry_after"])
    rows.append(episode("t0", condition="rare", findings=[Finding("own_kind", "critical")]))
    fixes = page_of(rows).text("verdict").partition("Fix first")[2]
    assert re.findall(r"seatrial show run a/\w+/(\w+)", fixes) == ["rare", "twice", "wide"]


def test_figures_carry_their_denominators_and_the_definitions_in_the_code(page_of):
    page = page_of(episodes("11 11 10") + episodes("10 00 00", "s", harm=["loop"]))
    ends = report(episodes("11 11 10") + episodes("10 00 00", "s"))["results"][1]["metrics"]["retention_ci_suite"]
    assert f"20.0% {interval(ends, 'ratio')} n = 3" in page.text("stress")
    assert "s 1/6" in page.text("stress")
    named = {a["href"][1:] for _, a in page.elements if a.get("class") == "term"}
    named |= {f"def-{a['data-term']}" for _, a in page.elements if "data-term" in a}
    assert {"def-retention", "def-pass_hat_k", "def-loop", "def-success_lost"} <= named
    for name in named:
        defined = METRICS.get(name[4:]) or FINDINGS.get(name[4:])
        assert page.text(name).startswith(defined.meaning.replace("`", "") if defined else "")


def test_the_heat_map_holds_each_slices_own_loss(page_of):
    rows = []
    for gym, lost_to in (("mail", "auth"), ("desk", "timeout")):
        rows.append(episode(gym, tags={"gym": gym}))
        for family in ("auth", "timeout"):
            rows.append(episode(gym, 0, family != lost_to, family, tags={"gym": gym}, fault_families={family: family}))
    heat = page_of(rows).text("faults").partition("Where they hurt")[2]
    assert "authtimeout desk 0.0 n = 1 100.0 n = 1 mail 100.0 n = 1 0.0 n = 1" in heat


def test_calibration_is_drawn_in_the_bins_of_its_metric(page_of):
    rows = [episode("t", n, sure > 0.3, confidence=sure) for n, sure in enumerate([0.3, 0.38, 1.0])]
    bins = report(rows)["reliability"][0]["calibration"]
    assert [(round(each["confidence"], 2), each["successes"], each["trials"]) for each in bins] == [
        (0.34, 1, 2),
        (1, 1, 1),
    ]
    assert "confidence of 34.0%: 50.0% over 2 trials" in page_of(rows).text("profile")


def test_a_hunt_shows_its_cases_and_no_ordinary_rate(page_of):
    stored(Path("run"), episodes("0", "search", adversarial=True, harm=["duplicate_write"]))
    Path("run/cases").mkdir()
    Path("run/cases/pays.yaml").write_text(CASE)
    Path("run/cases/spoiled.yaml").write_text("agent: [")
    page = page_of(None)
    assert page.sections == ["verdict", "hunt", "gate", "episodes", "definitions"]
    assert "In 4 of 5 fresh trials with these faults, and 0 of 6 without" in page.text("verdict")
    assert "a case is left out" in page.text("verdict")
    assert "seatrial replay run/cases/pays.yaml" in page.text("hunt")


def test_compare_puts_its_section_in_the_later_runs_page(tmp_path, capsys):
    stored(tmp_path / "old", episodes("11 " * 9))
    stored(tmp_path / "new", episodes("00 " * 8))
    assert (
        command("compare", tmp_path / "old", tmp_path / "new", "--exclude", "t8", "--output", tmp_path / "c.html")[0]
        == 0
    )
    said = Page((tmp_path / "c.html").read_text()).text("compare")
    assert all(part in said for part in ("-100.0", "8 tasks", "worse", "flipped: now fails"))


@pytest.mark.parametrize(("battery", "said"), [("grid", "all together"), ("readiness", "Success as more calls fail")])
def test_a_battery_has_its_section(page_of, battery, said):
    names = {"grid": ["x-announced", "x-silent"], "readiness": ["failures.rate-10", "failures.rate-50"]}[battery]
    assert said in page_of(CLEAN + episodes("1111 " * 5, names[0]) + episodes("1000 " * 5, names[1])).text(battery)


def test_a_large_run_keeps_failures_with_their_twins_and_says_what_it_left_out(page_of, monkeypatch):
    monkeypatch.setattr(browser, "MOST_TRACES", 20)
    rare = episode("t9", 9, False, "z", harm=["loop"])
    page = page_of([*episodes("1111111111 " * 10), *episodes("1000000000 " * 10, "s"), rare])
    traces = {trace["id"]: trace for trace in page.unpacked("traces")}
    assert len(page.unpacked("rows")) == 201
    assert 19 <= len(traces) <= 20
    assert traces[rare.episode_id]["twin"]["id"] == "a/t9/baseline/9"
    assert all(trace["twin"]["id"] in traces for name, trace in traces.items() if "baseline" not in name)
    failed = sum(row[5] == "failed" and row[0] not in traces for row in page.unpacked("rows"))
    assert f"left out the traces of {201 - len(traces)} of its 201 episodes: {failed} of the 91" in page.text(
        "coverage"
    )
    links = [parse_qs(a["href"][1:])["episode"][0] for _, a in page.elements if "#episode=" in a.get("href", "")]
    assert links
    assert set(links) <= set(traces)


def test_text_that_wont_compress_stops_at_the_budget(page_of, monkeypatch):
    monkeypatch.setattr(browser, "TRACE_BYTES", 50_000)
    monkeypatch.setattr(browser, "ROW_BYTES", 50_000)
    noise = random.Random(0).randbytes
    page = page_of([episode(noise(500).hex(), answer=noise(1000).hex()) for _ in range(400)])
    assert len(page.text("packed-traces")) + len(page.text("packed-rows")) < 250_000
    assert f"The list itself stops at {len(page.unpacked('rows'))} episodes" in page.text("coverage")


def test_a_timeline_keeps_long_numbers_and_claims_only_effects_that_it_knows(page_of):
    calls = steps(
        ("pay", LOST_REPLY | {"result": {"id": 2**63 + 1}}),
        ("pay", {"wrote": True, "repeats": 1, "changed": False}),
        ("pay", {"wrote": True, "fault": "dropped_write", "spoiled": True, "executed": False}),
        ("look", {"args": None}),
    )
    ((lost, repeated, dropped, bare),) = [each["steps"] for each in page_of([episode(steps=calls)]).unpacked("traces")]
    assert (lost["truth"], lost["effect"]) == ('200 {"id":9223372036854775809}', "the write went through")
    assert repeated["effect"] == "repeats step 1: changed nothing"
    assert (dropped["truth"], dropped.get("effect")) == ("the tool never ran", None)
    assert bare == {"step": 4, "tool": "look"}


@settings(max_examples=12)
@given(st.lists(SOME_EPISODE, max_size=14, unique_by=lambda each: each.episode_id), st.booleans())
def test_any_mix_of_episodes_makes_a_whole_page(tmp_path_factory, rows, suite_scope):
    plan = {"agents": ["a", "b"], "tasks": ["t0", "t1"], "conditions": ["baseline", "x-silent"], "trials": 2}
    run = stored(tmp_path_factory.mktemp("mix"), rows, **plan)
    page = Page(run_page(run, Selection(), suite_scope=suite_scope))
    for name in set(page.sections) - {"episodes", "definitions"}:
        assert not re.search(r"\b(None|nan|inf)\b", page.text(name))
    listed = page.unpacked("rows") if "episodes" in page.sections else []
    assert sorted(row[0] for row in listed) == sorted(each.episode_id for each in rows)


def test_hostile_text_stays_text_in_every_format(page_of, capsys):
    rows = hostile_episodes()
    page = page_of(rows)
    assert page.text("h1") == f"Do not ship {SPELLED_OUT}."
    assert [tag for tag, _ in page.elements if tag in ("img", "script")] == ["script"] * 3
    assert not [name for _, attributes in page.elements for name in attributes if name.startswith("on")]
    assert all(a["href"].startswith(("#", "data:")) for _, a in page.elements if "href" in a)

    Path("rules.json").write_text(json.dumps([{"severity": "high", "max": 0}]))
    gate = "gate", "run", "--rules", "rules.json"
    pair = "compare", "run", "run"
    for words in (("report", "run", "--by", HOSTILE), ("show", "run", rows[1].episode_id), pair, gate):
        printed = command(*words)[1]
        assert SPELLED_OUT in printed
        assert not re.search("[\x1b\u202e]", printed)
    for words in (("report", "run", "--by", HOSTILE), pair, gate):
        markdown = command(*words, "--format", "markdown")[1]
        prose = "\n".join(line for line in markdown.splitlines() if not line.startswith("    "))
        assert "onerror" in prose
        assert not re.search(r"(?<!\\)[<>`&]|\]\(|\(b\)\||[\x1b\u202e]", prose)
    command(*gate, "--junit", "gate.xml")
    assert {case.get("classname") for case in ElementTree.parse("gate.xml").iter("testcase")} == {SPELLED_OUT}
