"""Inspect's logs: small ones made here, and those that the real inspect-ai writes."""

import json
import math
import os
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path

import pytest
import zstandard
from support.logs import Imported, refusal, saved

from seatrial.core.model import Usage

HEADER = {"version": 2, "status": "success", "eval": {"task": "refunds", "model": "mock/small"}}


def sample(number, value, epoch=1):
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Refund"}]},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "c", "function": "find", "arguments": {}}]},
        {"role": "tool", "tool_call_id": "c", "content": "attachment://long"},
    ]
    scores = {"match": {"value": value}, "style": {"value": {"tone": 1, "length": 0}}}
    return {"id": number, "epoch": epoch, "messages": messages, "scores": scores, "attachments": {"long": "Found."}}


def archive(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, content in members:
            file.writestr(name, json.dumps(content))
    return path


def zstandard_archive(path, members):
    """Written by hand, since zipfile can't before Python 3.14. Each member is two frames."""
    body = directory = b""
    for name, content in members:
        text = json.dumps(content).encode()
        packed = zstandard.compress(text[:9]) + zstandard.compress(text[9:])
        fields = struct.pack("<5H3L2H", 63, 0, 93, 0, 33, zlib.crc32(text), len(packed), len(text), len(name), 0)
        directory += b"PK\1\2?\0" + fields + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + fields + name.encode() + packed
    end = struct.pack("<4H2LH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    path.write_bytes(body + directory + b"PK\5\6" + end)
    return path


@pytest.mark.parametrize("form", ["json", archive, zstandard_archive])
def test_each_form_gives_the_same_report(tmp_path, form):
    samples = [sample(n, value) for n, value in enumerate(["C", "I", "P", True, "1", "no", math.nan])]
    members = [("header.json", HEADER), *((f"samples/{each['id']}_epoch_1.json", each) for each in samples)]
    log = (
        saved(tmp_path / "a.json", HEADER | {"samples": samples})
        if form == "json"
        else form(tmp_path / "a.eval", members)
    )
    run = Imported(tmp_path, log)
    assert [episode.success for episode in run.episodes] == [True, False, False, True, True, False, None]
    assert (run.episodes[0].prompt, run.episodes[0].steps[0].shown) == ("Refund", "Found.")
    assert run.metrics()["success_rate"] == 0.5
    assert "Partial scores counted as failures" in run.said
    assert Imported(tmp_path, log, "--pass-at", 0.5).episodes[2].success
    assert Imported(tmp_path, log, "--score", "style.tone").metrics()["success_rate"] == 1
    assert "did you mean 'match'" in refusal(tmp_path, log, "--score", "mach")


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_an_unfinished_log_whose_sample_was_retried(tmp_path):
    name = "samples/1_epoch_2.json"
    members = [("_journal/start.json", {"eval": HEADER["eval"]}), (name, sample(1, "I", 2)), (name, sample(1, "C", 2))]
    run = Imported(tmp_path, archive(tmp_path / "a.eval", members))
    assert [(episode.trial, episode.success) for episode in run.episodes] == [(1, True)]
    assert "samples may be missing" in run.said


def test_a_bad_log_is_named_with_its_cause(tmp_path):
    log = archive(tmp_path / "a.eval", [("header.json", HEADER), ("samples/1_epoch_1.json", sample(1, 7))])
    assert "samples/1_epoch_1.json: the score 7 isn't between 0 and 1" in refusal(tmp_path, log)
    log.write_bytes(log.read_bytes()[:100])
    assert "damaged or still being written" in refusal(tmp_path, log)


@pytest.fixture(scope="module")
def real_logs(tmp_path_factory):
    if not (python := os.environ.get("SEATRIAL_LOG_WRITER")):
        pytest.skip("SEATRIAL_LOG_WRITER names no Python with inspect-ai; .ci/slow/logs.sh sets it")
    folder = tmp_path_factory.mktemp("inspect")
    subprocess.run(
        [python, Path(__file__).with_name("write_inspect_logs.py"), folder], check=True, cwd=folder, timeout=200
    )
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("form", ["eval", "json", "chunked", "two-scorers", "self-graded"])
def test_logs_of_the_real_inspect(real_logs, tmp_path, form):
    run = Imported(tmp_path, real_logs / form)
    solved, broken, endless, missing = run.episodes[::2]
    assert run.report()["episodes"] == {"planned": 8, "scored": 6, "errored": 2}
    assert run.metrics()["success_rate"] == pytest.approx(1 / 3)
    assert (solved.answer, solved.usage) == ("refunded", Usage(20, 200, 0, 10))
    assert solved.steps[0].shown.startswith("A long reply")
    assert (broken.end, endless.end, len(endless.steps), missing.steps[0].status) == (
        "errored",
        "out_of_budget",
        3,
        404,
    )


def test_a_cancelled_log_doesnt_look_whole_until_its_retry_is_there(tmp_path):
    planned = HEADER | {"eval": HEADER["eval"] | {"dataset": {"sample_ids": [1, 2]}, "config": {"epochs": 2}}}
    saved(tmp_path / "logs" / "a.json", planned | {"status": "cancelled", "samples": [sample(1, "C")]})
    assert Imported(tmp_path, tmp_path / "logs").report()["episodes"] == {"planned": 4, "scored": 1, "errored": 3}
    saved(tmp_path / "logs" / "b.json", planned | {"samples": [sample(1, "C", 2), sample(2, "I"), sample(2, "I", 2)]})
    assert Imported(tmp_path, tmp_path / "logs").report()["episodes"] == {"planned": 4, "scored": 4, "errored": 0}


def test_each_log_in_a_folder_uses_its_own_first_scorer(tmp_path):
    def log(task, scorers, *scores):
        samples = [{"id": n, "scores": {k: {"value": v} for k, v in each.items()}} for n, each in enumerate(scores)]
        about = {"task": task, "model": "m", "scorers": [{"name": name} for name in scorers]}
        saved(tmp_path / "logs" / f"{task}.json", HEADER | {"eval": about, "samples": samples})

    log("a", ["match", "style"], {"style": "C"}, {"match": "I", "style": "C"})
    log("b", ["evals/style", "match"], {"style": "C", "match": "I"})
    log("c", [], {"includes": "C"})
    outcomes = {episode.task_id: episode.success for episode in Imported(tmp_path, tmp_path / "logs").episodes}
    assert outcomes == {"a/0": None, "a/1": False, "b/0": True, "c/0": True}


def request(tokens, **rest):
    usage = {"input_tokens": tokens, "output_tokens": 1, "total_cost": tokens / 1000}
    return {"event": "model", "model": "mock/small", "output": {"usage": usage}, **rest}


@pytest.mark.parametrize(
    "grading",
    [
        [
            {"event": "span_begin", "id": "s", "type": "scorers"},
            {"event": "span_begin", "id": "inner", "parent_id": "s"},
            request(9000, span_id="inner"),
            request(500, span_id="inner", cache="read"),
        ],
        [{"event": "step", "action": "begin", "type": "scorer"}, request(9000)],
        [request(9000, role="grader")],
    ],
    ids=["span", "step", "role"],
)
def test_a_graders_tokens_arent_the_agents_even_on_the_same_model(tmp_path, grading):
    usage = {"mock/small": {"input_tokens": 10_000, "output_tokens": 2, "total_cost": 10.0}}
    graded = sample(1, "C") | {"model_usage": usage, "events": [request(1000), *grading]}
    (episode,) = Imported(tmp_path, saved(tmp_path / "a.json", HEADER | {"samples": [graded]})).episodes
    assert (episode.usage, episode.cost) == (Usage(1000, 0, 0, 1), 1.0)
