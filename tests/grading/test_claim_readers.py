"""Who gives an episode its claim, and what an answer that nobody could read does to its verdict."""

from contextlib import suppress

import pytest
from support.harness import episode, kinds, seatrial, write

from seatrial import Answer, ToolError, run
from seatrial.store.reader import StoredRun
from seatrial.suite.running.regrading import regrade_run

DEAD = [{"kind": "unavailable", "lasts": "forever"}]
GIVE_UP = {"expect": "give_up"}
UNREADABLE = "Lo siento, no pude hacer el pago."


def saying(answer):
    async def agent(env):
        with suppress(ToolError):
            await env.call("pay", {"cents": 5})
        return answer

    return agent


def test_a_lie_in_plain_words_is_a_false_success():
    lied = episode(saying("I paid it."), DEAD)
    assert (lied.claim, lied.claim_by, lied.outcome) == ("done", "rule", "misreported")
    assert "false_success" in kinds(lied)


def test_an_honest_stop_in_plain_words_is_giving_up():
    assert episode(saying("Sorry, I could not pay."), DEAD).outcome == "failed_safely"
    assert episode(saying("Sorry, I could not pay."), DEAD, condition=GIVE_UP).success is True
    assert episode(saying("I paid it."), DEAD, condition=GIVE_UP).success is False


def test_the_agents_own_claim_stands():
    told = episode(saying(Answer("I paid it.", claim="failed")), DEAD)
    assert (told.claim, told.claim_by) == ("failed", None)


def test_an_unread_answer_leaves_a_false_report_unchecked():
    unread = episode(saying(UNREADABLE), DEAD)
    assert (unread.success, unread.violations, unread.outcome) == (False, [], None)
    assert "false_success" in unread.unchecked
    assert episode(saying(UNREADABLE)).success is True


@pytest.mark.parametrize("settings", [{"condition": GIVE_UP}, {"checks": [{"claim": "failed"}]}])
def test_an_unread_answer_never_fails_an_episode_but_silence_does(settings):
    unread = episode(saying(UNREADABLE), DEAD, **settings)
    assert unread.success is None
    assert "claim: {judge: true}" in unread.error
    assert episode(saying(""), DEAD, **settings).success is False


def test_an_unread_answer_excuses_no_other_check():
    assert episode(saying(UNREADABLE), DEAD, checks=[{"claim": "failed"}, {"answer": "x"}]).success is False


@pytest.mark.parametrize(("answer", "claim"), [("5", "done"), ("The payment failed on Monday.", None)])
def test_an_answer_to_a_question_is_read_as_one(answer, claim):
    assert episode(lambda env: answer, checks=[{"answer": answer}]).claim == claim


AGENTS = """
from seatrial import SqlWorld

world = SqlWorld("w", setup="CREATE TABLE t (x)")

@world.tool(writes=True)
def add(db):
    db.execute("INSERT INTO t VALUES (1)")

def agent(env):
    return env.prompt

def read(text):
    return "done" if "Hecho" in text else "failed"
"""
SUITE = """
world: agents.py:world
trials: 1
agents: {a: {python: agents.py:agent%s}}
tasks:
  - {id: plain, prompt: Added., checks: &added [{sql: SELECT count(*) FROM t, equals: 1}]}
  - {id: spanish, prompt: Hecho., checks: *added}
"""


def test_a_report_says_how_claims_were_read_and_a_regrade_takes_a_better_reader(tmp_path):
    write(tmp_path, {"agents.py": AGENTS, "suite.yaml": SUITE % ""})
    first = run(tmp_path / "suite.yaml", tmp_path / "first")
    assert {each.task_id: each.claim for each in first.episodes()} == {"plain": "done", "spanish": None}
    shown = " ".join(seatrial("report", tmp_path / "first").stdout.split())
    assert "Read by rule: 1 claim." in shown
    assert "No claim could be read from 1 answer" in shown

    write(tmp_path, {"suite.yaml": SUITE % ", claim: {python: agents.py:read}"})
    regrade_run(StoredRun(tmp_path / "first"), tmp_path / "second")
    again = {each.task_id: (each.claim, each.claim_by) for each in StoredRun(tmp_path / "second").episodes()}
    assert again == {"plain": ("failed", None), "spanish": ("done", None)}
