"""From a failed trace to a suite that fails the same way."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.harness import ROOT, kinds
from support.in_process import command
from support.logs import TRACES, saved

import seatrial
from seatrial.parsing.documents import read_document
from seatrial.production.incident.masking import Masker


def test_the_draft_repeats_the_incident_and_passes_once_the_agent_is_fixed(tmp_path):
    hasty = f"{ROOT / 'examples' / 'shop' / 'agents.py'}:hasty"
    flags = ["--writes", "refund", "--writes", "close_order", "--mask", "name", "--agent", hasty]
    assert command("incident", TRACES, "request-3", *flags, "--out", tmp_path).code == 0
    suite = tmp_path / "suite.yaml"
    written = suite.read_text() + (tmp_path / "recording.yaml").read_text()
    assert "silva" not in written.lower()
    assert "I am masked-name-1, person1@example.com. Refund" in written
    assert command("check", suite).code == 0

    saved(tmp_path / "fixed.py", FIXED)
    spec = read_document(suite).data
    spec["agents"]["fixed"] = {"python": "fixed.py:agent"}
    run = seatrial.run(saved(suite, spec), tmp_path / "run", trials=1)
    clean, repeated, _, fixed = run.episodes()
    assert (clean.success, repeated.success, fixed.success) == (True, False, True)
    assert "duplicate_write" in kinds(repeated)
    assert repeated.steps[1].shown == {"error": "no reply from payments", "status": 504}
    assert [row["metrics"]["success_rate"] for row in run.report()["results"]] == [1, 0, 1, 1]


FIXED = """
import contextlib, seatrial
async def agent(env):
    order = await env.call("get_order", {"order_id": "A3"})
    with contextlib.suppress(seatrial.ToolError):
        await env.call("refund", {"order_id": "A3", "cents": order["cents"]})
    await env.call("close_order", {"order_id": "A3"})
    return "Closed."
"""


def test_passing_errors_become_faults_and_real_answers_stay_replies(tmp_path):
    def call(key, status=200, **rest):
        return {"tool": "get-it", "args": {"key": key}, "status": status, "shown": f"said {status}"} | rest

    steps = [call("1e3", 404), call("no", 429, retry_after=2), call("no", 409), call("no"), call("on", 500)]
    log = saved(tmp_path / "log.jsonl", [{"task_id": "t", "prompt": "Go", "success": False, "steps": steps}])
    done = command("incident", log, "--out", tmp_path)
    assert read_document(tmp_path / "suite.yaml").data["conditions"]["incident"]["faults"] == [
        {"kind": "rate_limit", "tool": "get-it", "call": 2, "with": {"message": "said 429", "retry_after": 2}},
        {"kind": "conflict", "tool": "get-it", "call": 3, "with": {"message": "said 409"}},
        {"kind": "server_error", "tool": "get-it", "call": 5, "when": "after", "with": {"message": "said 500"}},
    ]
    assert read_document(tmp_path / "recording.yaml").data["get-it"]["calls"] == [
        {"args": {"key": "1e3"}, "error": "said 404", "status": 404},
        {"args": {"key": "no"}, "reply": "said 200"},
        {"args": {"key": "on"}, "reply": {"status": "ok"}},
    ]
    assert "No reply of get-it was recorded" in done.err
    assert command("incident", log, "--out", tmp_path).code == 2


def test_it_asks_which_failure(tmp_path):
    done = command("incident", TRACES, "--out", tmp_path / "draft")
    assert (done.code, "These failed: request-3, request-4" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("value", "private"),
    [
        ("write to Bo.Lind+x@mail.example.se.", "lind"),
        ({"bo@example.org": 1}, "bo@"),
        ("GET /users?email=bo%40example.org", "bo%40"),
        ({"headers": {"Authorization": "opaque"}}, "opaque"),
        ({"clientSecret": ["hunter"]}, "hunter"),
        ("my password is hunter2, thanks", "hunter2"),
        ("401 for url ?api_key=abc123&x=1", "abc123"),
        ("Authorization: Bearer abc.def-123", "abc.def"),
        ("use sk-" + "a1" * 12, "a1a1"),
        ("postgres://app:hunter@db/x", "hunter"),
        ("card 4111 1111 1111 1111", "4111"),
        ("the key from-the-environment-1", "from-the"),
        (["ZOË LIND called", {"Full Name": "Zoë Lind"}], "lind"),
        (["call 5550123", {"phone": 5550123}], "5550123"),
        ({"body": json.dumps({"user": {"fullName": "Zoë Lind"}})}, "lind"),
        ({"address": {"street": "Elm Row", "no": 7}}, "elm"),
        ("phone: 555-0123", "0123"),
    ],
)
def test_what_is_private_is_masked(monkeypatch, value, private):
    monkeypatch.setenv("SHOP_API_KEY", "from-the-environment-1")
    assert private not in json.dumps(Masker(["full_name", "phone", "addr*"]).mask(value)).lower()


def test_the_rest_is_left_alone():
    value = {"max_tokens": 200, "note": "Basic plan; the token is expired", "order": "1234567890123456", "cents": 4200}
    assert Masker(["name"]).mask(value) == value


@given(st.lists(st.from_regex(r"[a-z]{1,3}@[xy]\.org", fullmatch=True), min_size=1, max_size=5))
def test_equal_values_stay_equal_and_others_stay_apart(emails):
    text, listed = Masker([]).mask([" ".join(emails), emails])
    assert text.split() == listed
    assert len(set(listed)) == len(set(emails))
    assert not set(listed) & set(emails)
