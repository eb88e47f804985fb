import json

import pytest
from gateway.mock_server import mock_server
from support.harness import seatrial

from seatrial.api import Run
from seatrial.batteries import BATTERIES
from seatrial.batteries.stress.profiles import PROFILES
from seatrial.gyms import GYMS
from seatrial.store.reader import StoredRun


def test_the_demo_runs_offline_and_says_that_its_models_are_scripted(tmp_path):
    done = seatrial("demo", "--sample", 2, "--trials", 1, "--workers", 1, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "42 scored, 0 errored" in done.stdout and "Scripted, not a language model" in done.stdout


@pytest.mark.slow
def test_the_demo_tells_the_scripted_models_apart(tmp_path):
    assert seatrial("demo", "--out", tmp_path / "run").returncode == 0
    results = Run(tmp_path / "run").report()["results"]
    kept = {each["agent"]: each["metrics"]["retention"] for each in results if each["condition"] == "production"}
    assert kept["naive"] < 0.5 < kept["retry"] < kept["careful"] == 1


@pytest.mark.slow
def test_a_real_model_is_called_only_once_its_estimate_is_accepted_and_keeps_to_its_budget(tmp_path):
    search = {"id": "1", "type": "function", "function": {"name": "search_people", "arguments": json.dumps({})}}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": [search]}}
    usage = {"prompt_tokens": 10, "completion_tokens": 5000, "total_tokens": 5010}
    with mock_server({"id": "r", "model": "m", "choices": [choice], "usage": usage, "data": []}) as (url, seen):
        demo = ["demo", "--model", "openai/m", "--base-url", f"{url}/v1", "--sample", 1, "--trials", 1]
        asked = seatrial(*demo, cwd=tmp_path, input="")
        assert (asked.returncode, seen) == (2, [])
        assert "7 episodes" in asked.stderr and "tokens" in asked.stderr and "--yes" in asked.stderr

        done = seatrial(*demo, "--yes", "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert "cripted" not in done.stdout
    run = StoredRun(tmp_path / "run")
    assert run.manifest.suite["limits"]["output_tokens"] == 8192
    assert {episode.end for episode in run.episodes()} == {"out_of_budget"}


def test_list_names_every_built_in():
    names = {line.split()[0] for line in seatrial("list").stdout.splitlines() if line.startswith("  ")}
    assert names >= {*(f"gym:{name}" for name in GYMS), *PROFILES, *BATTERIES, "timeout", "stale_read"}
