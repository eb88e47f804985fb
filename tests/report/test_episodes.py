"""What the page and `show` hold of one episode."""

import random
import re
from pathlib import Path

import pytest
from support.in_process import command
from support.made_up import LOST_REPLY, episode, steps, stored
from support.pages import explained_episodes

from seatrial.core.trace import Finding


def traces_of(page):
    return {trace["id"]: trace for trace in page.unpacked("traces")}


def test_a_trace_has_its_diffs_requests_and_the_step_at_which_it_parts(page_of):
    page = page_of(explained_episodes())
    trace = traces_of(page)["a/t/lost/0"]
    pay, close = trace["steps"][4:]
    assert trace["twin"] == {"id": "a/t/baseline/0", "alike": 4}
    assert [(each["step"], each.get("fault")) for each in pay["requests"]] == [("5.1", "timeout"), ("5.2", None)]
    assert pay["diff"]["records"][1] == {"op": "insert", "record": "refunds/2", "after": '{"cents":500}'}
    assert close["diff"]["records"] == [
        {"op": "update", "record": "orders/A1", "before": '{"state":"open"}', "after": '{"state":"closed"}'}
    ]
    assert re.search(r"5\.1POST /refunds.*The tool saw504.*5\.2POST /refunds.*duplicate write", page.text("fix-1"))


def test_a_text_that_many_conversations_share_is_in_the_file_once(page_of):
    traces = page_of(explained_episodes()).unpacked("traces")
    texts = [text for trace in traces for text in trace["texts"]]
    assert texts.count("You refund orders.") == 1
    for trace in traces:
        said = [texts[number] for passage in trace["conversation"] for number in passage["texts"]]
        assert said == ["pay: Pays a zebra. {}", "You refund orders.", "Refund A1", f"Plan {trace['id'].split('/')[2]}"]


@pytest.mark.parametrize(("calls", "size"), [(900, 1400), (12_000, 100)], ids=["long values", "many steps"])
def test_the_only_failure_is_shortened_and_never_left_out(page_of, calls, size):
    noise = random.Random(0).randbytes
    made = [("look", {"shown": noise(size).hex()}) for _ in range(calls)]
    made[calls // 2] = ("pay", LOST_REPLY)
    large = episode("t", 1, False, steps=steps(*made), findings=[Finding("duplicate_write", "high", calls // 2 + 2)])
    page = page_of([episode(), large])
    trace = traces_of(page)[large.episode_id]
    kept = {step["step"]: step for step in trace["steps"]}
    assert trace["shortened"] and len(page.text("packed-traces")) < 1_000_000
    assert kept[calls // 2 + 1]["fault"] == "timeout" and {1, calls // 2 + 2, calls} <= kept.keys()
    gaps = [int(re.sub(r"\D", "", step["gap"])) for step in kept.values() if "gap" in step]
    assert len(kept) + sum(gaps) == calls


def test_show_sets_an_episode_beside_its_twin_and_says_where_to_replay_it(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored(Path("run"), explained_episodes(), suite={})
    shown = command("show", "run", "a/t/lost/0").out
    parted = shown.partition("Its clean twin, a/t/baseline/0, passed. They part at step 5:")[2]
    assert re.search(r"5 pay {} \[fault: timeout\] +\| 5 pay {}\n", parted) and "look" not in parted
    assert shown.endswith("run this in the current folder:\n  seatrial replay run a/t/lost/0\n")
    assert "Plan lost" in command("show", "run", "a/t/lost/0", "--full").out
    assert "twin" not in command("show", "run", "a/t/baseline/0").out


def test_show_makes_up_no_reply_for_an_imported_list_of_actions(tmp_path, capsys):
    run = stored(tmp_path / "run", [episode(steps=steps(("look", {"args": None})), faults_planned=None)])
    shown = command("show", run.path, "a/t/baseline/0").out
    assert "1  look\n" in shown and not re.search("200|null|replay", shown)


@pytest.mark.parametrize(("tool", "status"), [("POST /refunds", "ok"), ("shop: PUT /a/{id}", "ok"), ("refund", "200")])
def test_a_request_that_may_have_got_a_201_is_not_said_to_have_got_a_200(tmp_path, tool, status):
    made = steps((tool, LOST_REPLY | {"result": {"id": 1}}), (tool, {"shown": {"id": 2}}))
    shown = command("show", stored(tmp_path / "run", [episode(steps=made)]).path, episode().episode_id).out
    assert re.findall(r'(\w+) {"id":', shown) == [status, status] and "| 504" in shown
