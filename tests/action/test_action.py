"""The GitHub Action's script, run as a runner would run it, on a repository with a base commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.harness import ROOT, copy_of_shop, seatrial

pytestmark = pytest.mark.slow

SUITE = """
world: shop.py:shop
tasks: tasks.yaml
trials: 10
agents: {mine: {python: mine.py:agent}}
conditions:
  lost-reply: {faults: [{kind: timeout, tool: refund, when: after}]}
"""


class Job:
    def __init__(self, folder):
        self.repository = folder / "repository"
        self.temp = folder / "runner temp"
        self.suite = self.repository / "my agent"
        self.suite.mkdir(parents=True)
        self.temp.mkdir()
        self.git("init", "--quiet")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Begin")
        self.empty = self.git("rev-parse", "HEAD")
        copy_of_shop(self.suite).write_text(SUITE)
        self.base = self.commit("careful")

    def git(self, *words):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(command, cwd=self.repository, check=True, capture_output=True, text=True).stdout.strip()

    def commit(self, agent):
        (self.suite / "mine.py").write_text(f"from agents import {agent} as agent\n")
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", agent)
        return self.git("rev-parse", "HEAD")

    def run(self, **inputs):
        """The exit code, the outputs and the summary."""
        files = {name: self.temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for file in files.values():
            file.write_text("")
        given = {f"INPUT_{name.upper()}": value for name, value in ({"suite": "my agent/suite.yaml"} | inputs).items()}
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        env = os.environ | given | files | {"RUNNER_TEMP": self.temp, "PATH": path}
        done = subprocess.run(["bash", ROOT / "action" / "run.sh"], cwd=self.repository, env=env, timeout=280)
        outputs = dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())
        return done.returncode, outputs, files["GITHUB_STEP_SUMMARY"].read_text()


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_a_regression_fails_against_the_base_commit_and_its_run_works_elsewhere(job, tmp_path):
    job.commit("hasty")
    code, outputs, summary = job.run(base=job.base)
    run = Path(outputs["run"])
    assert (code, outputs["verdict"], outputs["keep"]) == (1, "fail", "true")
    assert summary.startswith("# Gate: FAIL") and "duplicate_write" in summary
    assert ElementTree.parse(run / "junit.xml").find(".//failure") is not None
    assert "Success before and after" in (run / "report.html").read_text()

    laptop = shutil.move(job.repository, tmp_path / "laptop")
    assert seatrial("regrade", run, "--out", "regraded", cwd=laptop).returncode == 0


def test_a_push_keeps_its_run_and_a_pull_request_uses_it(job):
    code, outputs, _ = job.run()
    assert (code, outputs["verdict"], outputs["keep"]) == (0, "none", "true")
    code, outputs, summary = job.run(base=job.base, until_decided="true", args="--concurrency 4")
    assert (code, outputs["verdict"]) == (0, "pass")
    assert "keep" not in outputs and "could have seen a drop of" in summary


def test_a_base_that_cannot_be_run_is_no_pass(job):
    code, outputs, summary = job.run(base="0" * 40, preset="read-only", allow_inconclusive="true")
    assert (code, outputs["verdict"]) == (0, "inconclusive")
    assert "couldn't be run" in summary


def test_a_new_suite_is_gated_alone(job):
    code, outputs, summary = job.run(base=job.empty, preset="autonomous")
    assert (code, outputs["verdict"]) == (3, "inconclusive")
    assert "no such suite" in summary
