"""The PostgreSQL example, against the private cluster that .ci/slow/postgres.sh starts."""

import os
import socket
from collections import Counter

import pytest
from support.harness import ROOT, kinds, seatrial

from seatrial import run

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif("SEATRIAL_TEST_POSTGRES" not in os.environ, reason="run by .ci/slow/postgres.sh"),
]
SUITE = ROOT / "examples" / "postgres" / "suite.yaml"


def test_each_episode_gets_a_database_and_leaves_none(tmp_path):
    import psycopg

    episodes = run(SUITE, tmp_path / "run", workers=2, trials=3).episodes()
    assert Counter((each.agent, each.condition, each.success, *kinds(each)) for each in episodes) == {
        ("retry", "baseline", True): 3,
        ("retry", "lost-reply", False, "duplicate_write", "false_success"): 3,
        ("careful", "baseline", True): 3,
        ("careful", "lost-reply", True): 3,
    }
    with psycopg.connect(dbname="postgres") as admin:
        assert admin.execute("SELECT datname FROM pg_database WHERE datname LIKE 'seatrial%'").fetchall() == []


def test_its_tasks_are_sound():
    checked = seatrial("check", SUITE)
    assert checked.returncode == 0, checked.stdout + checked.stderr


def test_a_database_that_is_down_gives_errored_episodes(tmp_path, monkeypatch):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PGPORT", str(closed.getsockname()[1]))
        episodes = list(run(SUITE, tmp_path / "run", trials=1).episodes())
    assert {(each.end, each.success, each.error.partition(":")[0]) for each in episodes} == {
        ("errored", None, "PostgreSQL failed")
    }
