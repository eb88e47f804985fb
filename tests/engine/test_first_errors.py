"""A run gives up on an agent whose first episodes all error in the same way."""

from collections import Counter

from support.harness import copy_of_shop, write
from support.in_process import command
from support.made_up import episode

from seatrial.engine.jobs import JobResult
from seatrial.engine.runner import SAME_ERRORS, FirstErrors
from seatrial.store.codec import Packer
from seatrial.store.reader import StoredRun

SUITE = """
world: shop.py:shop
trials: 100
agents:
  good: {python: mine.py:good}
  bad: {python: mine.py:bad}
tasks:
  - {id: one, prompt: Hello, checks: [{python: mine.py:check}]}
"""
MINE = """
import uuid

async def good(env):
    return "good"

async def bad(env):
    return "bad"

def check(state, episode):
    if episode.answer == "bad":
        raise ConnectionError(f"no database, in request 1{uuid.uuid4()}")
    return True
"""


def test_it_stops_the_broken_agent_and_finishes_the_other(tmp_path):
    copy_of_shop(tmp_path)
    suite = write(tmp_path, {"mine.py": MINE, "suite.yaml": SUITE})
    code, _, said = command("run", suite, "--out", tmp_path / "run")
    ran = Counter(each.agent for each in StoredRun(tmp_path / "run").episodes())
    assert code == 4 and "the first episodes of bad all errored alike" in said and "no database" in said
    assert ran["good"] == 100 and SAME_ERRORS <= ran["bad"] < 60


def given_up(rows, scored=()):
    errors = FirstErrors(["a"], scored)
    for row in rows:
        errors.note(JobResult.of(row, Packer()))
    return errors.none_left


def test_it_goes_on_after_a_scored_episode_a_different_error_or_one_broken_task():
    alike = [episode(trial=number, success=None, error=f"refused at {number}") for number in range(20)]
    assert given_up(alike)
    assert not given_up(alike, scored=["a"])
    assert not given_up([episode(), *alike])
    assert not given_up([episode(success=None, error="slow"), *alike])
    assert not given_up([episode(condition=f"c{number}", success=None, error="refused") for number in range(20)])
