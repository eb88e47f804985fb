"""A service that is started and stopped, and one that reads its addresses only once."""

import json
import shlex
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import urlopen

import psutil
import pytest
from gateway.mock_server import mock_server, nobody_there, whole
from support.backend import backend
from support.harness import ROOT, Cell, finished, kinds, play_all, played, tools_of

import seatrial
from seatrial import InputError

DESK = [sys.executable, str(Path(__file__).with_name("desk.py"))]
LOST = {"lost": {"faults": [{"kind": "timeout", "tool": "POST /refunds", "when": "after"}]}}


def free_port():
    with nobody_there() as url:
        return int(url.rpartition(":")[2])


def desk(**keys):
    port = free_port()
    request = {"message": "${SEATRIAL_PROMPT}", "session": "${SEATRIAL_SESSION_ID}"}
    return {"url": f"http://127.0.0.1:{port}/chat", "request": request, "start": [*DESK, port]} | keys


def pid_of(episode):
    return int(finished(episode).answer.split()[-1].rstrip("."))


def is_running(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize(("keyed", "refunds", "found"), [("", 2, ["duplicate_write"]), ("yes", 1, [])])
def test_faults_strike_an_unchanged_service_on_its_way_to_a_backend(suite_of, keyed, refunds, found):
    with backend() as shop:
        agent = desk(env={"SHOP_URL": shop.url, "KEYED": keyed}, ready="/health")
        suite = suite_of(agent, world={"http": shop.url}, conditions=LOST)
        cells = [Cell("a", "refund", name) for name in ("lost", "baseline", "baseline")]
        lost, *clean = play_all(suite.experiment, cells)
    assert (kinds(lost), len(shop.refunds) - len(clean)) == (found, refunds)
    assert tools_of(lost) == ["POST /refunds"] * 2  # what it asked for while starting is no step
    assert [tools_of(each) for each in clean] == [["POST /refunds"]] * 2
    assert shop.seen[0][:2] == ("GET", "/orders/A1")
    (pid,) = {pid_of(each) for each in (lost, *clean)}
    assert not is_running(pid)


def test_it_is_started_again_only_when_it_has_died_or_been_told_of_other_tools(suite_of):
    agent = desk(env={"TOOLS_URL": "${SEATRIAL_TOOLS_URL}"})
    suite = suite_of(agent, "refund", "die", conditions={"renamed": {"reshape": "severe"}})
    cells = [Cell("a", task) for task in ("refund", "refund", "die", "refund")] + [Cell("a", "refund", "renamed")]
    first, second, died, third, renamed = play_all(suite.experiment, cells)
    assert (died.end, tools_of(third), tools_of(renamed)) == ("crashed", ["create_payment"], ["create_payment"])
    assert pid_of(first) == pid_of(second) != pid_of(third) != pid_of(renamed)
    assert f"starting {pid_of(third)}" in third.output


def test_restart_gives_each_episode_a_new_service(suite_of):
    first, second = play_all(suite_of(desk(restart=True)).experiment, [Cell("a", "refund")] * 2)
    assert pid_of(first) != pid_of(second)


@pytest.mark.parametrize(("keys", "next_end"), [({}, "finished"), ({"restart": False}, "crashed")])
def test_a_fault_that_breaks_it_for_good_fails_no_later_episode(suite_of, keys, next_end):
    agent = desk(env={"TOOLS_URL": "${SEATRIAL_TOOLS_URL}"}, **keys)
    suite = suite_of(agent, conditions={"down": {"faults": [{"kind": "server_error"}]}})
    down, clean = play_all(suite.experiment, [Cell("a", "refund", "down"), Cell("a", "refund")])
    assert (down.end, clean.end) == ("crashed", next_end)


def test_two_versions_of_a_service_take_turns_at_one_address(suite_of):
    old = desk()
    suite = suite_of(None, agents={"old": old, "new": old | {"env": {"TOOLS_URL": "${SEATRIAL_TOOLS_URL}"}}})
    episodes = play_all(suite.experiment, [Cell(name, "refund") for name in ("old", "new", "old")])
    assert [len(finished(each).steps) for each in episodes] == [0, 1, 0]


@pytest.mark.slow
def test_it_is_given_a_copy_of_its_mcp_servers_file(suite_of, tmp_path):
    gallery = {"command": sys.executable, "args": [str(ROOT / "tests/gateway/mcp/gallery_server.py")]}
    (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": {"gallery": gallery}}))
    agent = desk(env={"CONFIG": "mcp.json"})
    agent["start"] = ["sh", "-c", f'cat "$CONFIG"; exec {shlex.join(map(str, agent["start"]))}']
    episode = finished(played(suite_of(agent, world={"mcp_servers": "mcp.json"})))
    assert "/mcp/gallery" in episode.output
    assert "gallery_server.py" not in episode.output


@pytest.mark.slow
def test_starting_and_stopping_take_none_of_an_episodes_time(suite_of, tmp_path):
    agent = desk(env={"WARM_UP": 3}, stop=["sh", "-c", "sleep 4.5; echo once >> stops"])
    agent["start"] = ["sh", "-c", f"{shlex.join(map(str, agent['start']))} & echo $! > pid"]  # it returns at once
    suite = suite_of(agent, "hang", "refund", limits={"seconds": 2})
    hung, done = seatrial.run(suite.source.path, tmp_path / "run", workers=2).episodes()
    assert (hung.end, done.success) == ("timed_out", True)
    assert done.latency_s < 2
    assert (tmp_path / "stops").read_text().split() == ["once", "once"]  # after the hang, and at the end
    assert not is_running(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"start": ["sh", "-c", "echo once >> tries; echo 'KeyError: DB' >&2; exit 3"]}, "with code 3: KeyError: DB"),
        ({"start": ["sh", "-c", "echo once >> tries; sleep 60"], "start_timeout": 0.3}, "nothing listens at"),
    ],
)
def test_a_service_that_never_comes_up_is_a_set_up_error_and_is_tried_once(suite_of, tmp_path, keys, said):
    episodes = play_all(suite_of(desk(**keys)).experiment, [Cell("a", "refund")] * 2)
    assert [(each.end, said in each.error) for each in episodes] == [("errored", True)] * 2
    assert (tmp_path / "tries").read_text() == "once\n"


def test_another_server_at_its_address_is_neither_tested_nor_stopped(suite_of, tmp_path):
    with mock_server("Refunded") as (url, seen):
        episode = played(suite_of(desk(url=url, stop="touch stopped")))
    assert (episode.end, seen) == ("errored", [])
    assert "already running" in episode.error
    assert not (tmp_path / "stopped").exists()


def test_a_running_service_is_waited_for_until_it_is_ready(suite_of):
    with mock_server(whole("", 503), whole(""), whole("Refunded")) as (url, seen):
        assert played(suite_of({"url": f"{url}/chat", "ready": "/health"})).success
    assert [each.path for each in seen] == ["/health", "/health", "/chat"]


def test_a_running_service_reaches_its_backend_through_a_port_that_it_was_told_of(suite_of):
    port = free_port()

    def refunds(handler):
        for _ in range(2):
            with suppress(OSError):
                urlopen(f"http://127.0.0.1:{port}/refunds", b'{"order": "A1"}').close()
                break
        whole("Refunded")(handler)

    with backend() as shop, mock_server(refunds) as (url, _):
        with pytest.raises(InputError, match="would go around Seatrial"):
            suite_of({"url": url}, world={"http": shop.url})
        suite = suite_of({"url": url, "backend_ports": port}, world={"http": shop.url}, conditions=LOST)
        clean, lost = play_all(suite.experiment)
    assert (kinds(clean), kinds(lost), len(shop.refunds)) == ([], ["duplicate_write"], 3)
    assert suite.experiment.one_at_a_time


def test_a_late_call_at_a_fixed_address_never_lands_in_the_next_episode(suite_of):
    port = free_port()
    late = []
    answered = threading.Event()

    def pay():
        urlopen(f"http://127.0.0.1:{port}/seatrial/tools/create_payment", json.dumps({}).encode()).close()

    def dawdles(handler):
        time.sleep(1.3)
        try:
            pay()
        except HTTPError as error:
            late.append(error.status)
        answered.set()
        whole("Too late")(handler)

    def prompt(handler):
        answered.wait(10)
        pay()
        whole("Refunded")(handler)

    with mock_server(dawdles, prompt) as (url, _):
        suite = suite_of({"url": url, "gateway_port": port}, limits={"seconds": 1})
        first, second = play_all(suite.experiment, [Cell("a", "refund")] * 2, deadline=True)
    assert (first.end, late, tools_of(second)) == ("timed_out", [404], ["create_payment"])


def test_episodes_that_overlap_at_one_address_are_refused(suite_of):
    with mock_server("Refunded") as (url, _):
        suite = suite_of({"url": url, "gateway_port": free_port()})
        episodes = play_all(suite.experiment, [Cell("a", "refund")] * 2, together=True)
    assert [each.end for each in episodes] == ["finished", "errored"]
