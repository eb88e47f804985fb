"""Rollback rules over finished and growing logs."""

import json
import random
import shlex
import subprocess
import sys

import pytest
from support.harness import COMMAND, wait_until
from support.harness import seatrial as in_a_process
from support.in_process import command
from support.logs import TRACES, Imported, batch, saved, span, tool_span

from seatrial.production.monitor.policy import Policy, Seen
from seatrial.production.monitor.rules import WindowCounts
from seatrial.production.monitor.watch import Monitor

PAY = {"tool": "pay", "args": {"to": 1}, "result": {"id": 1}}
PAY_AGAIN = PAY | {"result": {"id": 2}}
CLEAN = {"task_id": "t", "success": True, "violations": [], "steps": [PAY]}
TWICE = CLEAN | {"steps": [PAY, PAY_AGAIN]}
FAILED = CLEAN | {"success": False}
ESCALATED = CLEAN | {"claim": "escalated"}
RUDE = CLEAN | {"violations": [{"constraint": "rude", "severity": "low"}]}


def watch(folder, rows, *flags):
    done = command("monitor", saved(folder / "log.jsonl", rows), "--writes", "pay", "--format", "json", *flags)
    return done.code, {rule["rule"]: rule["status"] for rule in json.loads(done.out)["rules"] if rule["status"] != "ok"}


@pytest.mark.parametrize(
    ("rows", "flags", "expected"),
    [
        ([CLEAN] * 5, [], (0, {})),
        ([RUDE] + [CLEAN] * 20, ["--window", 5], (1, {"violations": "breach"})),
        ([CLEAN], ["--forbid", "p*"], (1, {"violations": "breach"})),
        ([CLEAN | {"violations": None}], [], (3, {"violations": "inconclusive"})),
        ([CLEAN | {"steps": [{"tool": "pay_out"}] * 2}], [], (3, {"duplicates": "inconclusive"})),
        ([TWICE] + [CLEAN] * 999, [], (0, {})),
        ([TWICE] + [CLEAN] * 998, [], (1, {"duplicates": "breach"})),
        ([TWICE] + [CLEAN] * 998 + [TWICE], [], (1, {"duplicates": "breach"})),
        ([TWICE] + [CLEAN] * 999 + [TWICE], [], (0, {})),
        ([CLEAN | {"steps": [PAY | {"status": 504}, PAY]}], [], (3, {"duplicates": "inconclusive"})),
        ([ESCALATED] * 5 + [CLEAN] * 95 + [ESCALATED] * 25, ["--window", 100], (1, {"escalations": "breach"})),
    ],
)
def test_rules_that_need_no_reference(tmp_path, rows, flags, expected):
    assert watch(tmp_path, rows, *flags) == expected


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([CLEAN, CLEAN, CLEAN, ESCALATED] * 25, (0, {})),
        ([CLEAN, ESCALATED] * 30, (1, {"escalations": "breach"})),
        ([CLEAN, FAILED] * 30, (1, {"success": "breach"})),
        ([CLEAN, FAILED], (3, {"success": "inconclusive"})),
        ([CLEAN | {"success": None}], (3, {"success": "inconclusive"})),
    ],
)
def test_rules_against_a_reference(tmp_path, rows, expected):
    reference = Imported(tmp_path, saved(tmp_path / "before.jsonl", [CLEAN] * 80 + [ESCALATED, FAILED] * 10))
    assert watch(tmp_path, rows, "--against", reference.path) == expected


def test_steady_traffic_raises_no_alarm_and_a_real_drop_does():
    def verdict(seed, failing, reference):
        draws = random.Random(seed)
        monitor = Monitor(Policy(window=200), {"failed": reference, "escalated": WindowCounts(50, 1000)})
        episodes = (Seen("e", None, False, False, draws.random() < 0.05, draws.random() < failing) for _ in range(600))
        monitor.watch(episodes, stop_at_breach=True)
        return monitor.report()["verdict"]

    assert "breach" not in {verdict(seed, 0.1, WindowCounts(100, 1000)) for seed in range(10)}
    assert "breach" not in {verdict(seed, 0.1, WindowCounts(0, 20)) for seed in range(3)}  # a small, lucky reference
    assert {verdict(seed, 0.25, WindowCounts(100, 1000)) for seed in range(10)} == {"breach"}


def test_a_rules_file_and_a_window_of_time(tmp_path):
    def trace(number, minute):
        return batch(
            span(number, 1, 0, "invoke_agent a", at=minute * 60), tool_span(number, 2, "wipe", {}, at=minute * 60)
        )

    rules = saved(
        tmp_path / "rules.yaml", "{window: 10m, max_violations: 1, forbidden_tools: [wipe], max_duplicate_rate: null}"
    )
    assert watch(tmp_path, [trace(1, 0), trace(2, 11)], "--rules", rules) == (0, {})
    assert watch(tmp_path, [trace(1, 0), trace(2, 30), trace(3, 9)], "--rules", rules)[0] == 1
    done = command("monitor", TRACES, "--rules", saved(rules, "window: 5\nmax_violation: 1"))
    assert (done.code, "rules.yaml:2" in done.err, "did you mean 'max_violations'" in done.err) == (2, True, True)


def copier(target):
    return shlex.join([sys.executable, "-c", "import sys; open(sys.argv[1], 'a').write(input())", str(target)])


def test_a_breach_runs_the_command_once_with_the_details_as_data(tmp_path):
    name = "$(touch pwned); 'x"
    assert watch(tmp_path, [CLEAN], "--on-breach", copier(tmp_path / "told"))[0] == 0
    assert watch(tmp_path, [RUDE | {"episode_id": name}, RUDE], "--on-breach", copier(tmp_path / "told"))[0] == 1
    assert json.loads((tmp_path / "told").read_text())["rules"][0]["episode_ids"] == [name]
    assert command("monitor", TRACES, "--on-breach", "no-such-program").code == 2


def test_a_pipe_with_a_bad_line_goes_on(tmp_path):
    done = in_a_process("monitor", "-", "--writes", "refund", input="{cut\n" + TRACES.read_text())
    assert (done.returncode, "standard input:1: not valid JSON" in done.stderr) == (1, True)
    assert "latest: request-4" in done.stdout


def test_following_a_file_through_half_lines_and_rotation(tmp_path):
    log, errors = saved(tmp_path / "log.jsonl", "not json\n"), tmp_path / "errors"
    first, second = (json.dumps(batch(tool_span(1, number, "pay", {}, {"id": number}))) + "\n" for number in (2, 3))
    arguments = [*COMMAND, "monitor", log, "--follow", "--writes", "pay", "--window", "10"]
    with errors.open("w") as file, subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=file, text=True) as child:
        try:
            with log.open("a", buffering=1) as growing:
                growing.write(first[:50])
                growing.flush()
                wait_until(errors.read_text)
                growing.write(first[50:])
            log.rename(tmp_path / "old")
            saved(log, second + json.dumps(batch(span(1, 1, 0, "invoke_agent a"))) + "\n")
            out, _ = child.communicate(timeout=60)
        finally:
            child.kill()
    assert (child.returncode, out.splitlines()[0]) == (
        1,
        "BREACH: 1 episodes, and 1 records that couldn't be read; window 10",
    )


def test_a_run_that_was_searched_for_duplicates_alone_has_no_clean_record(tmp_path):
    run = Imported(tmp_path, saved(tmp_path / "log.jsonl", [CLEAN | {"violations": None}]), "--writes", "pay")
    done = command("monitor", run.path, "--writes", "pay")
    assert (done.code, "no trace records violations" in done.out) == (3, True)
