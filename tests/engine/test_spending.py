"""Shared model replies, budgets, and the order of the plan."""

from collections import Counter

import pytest
from support.harness import copy_of_shop, essence, write
from support.harness import seatrial as command

import seatrial
from seatrial import InputError

SUITE = """
world: shop.py:shop
tasks: tasks.yaml
trials: 4
agents:
  careful: {model: scripted/careful}
conditions:
  late: {faults: [{kind: server_error, step: 3}]}
  early: {faults: [{kind: server_error, step: 1}]}
"""


@pytest.fixture
def suite(tmp_path):
    copy_of_shop(tmp_path)
    return write(tmp_path, {"suite.yaml": SUITE})


def shared(episode):
    return [turn.shared for turn in episode.model_turns]


def test_a_stressed_episode_shares_its_baseline_until_the_requests_differ(suite, tmp_path):
    episodes = list(seatrial.run(suite, out=tmp_path / "shared").episodes())
    reused = {(episode.condition, sum(shared(episode))) for episode in episodes}
    assert reused == {("baseline", 0), ("early", 1), ("late", 3)}
    assert all(shared(episode) == sorted(shared(episode), reverse=True) for episode in episodes)

    suite.write_text(SUITE + "share_prefix: false\n")
    unshared = list(seatrial.run(suite, out=tmp_path / "unshared").episodes())
    assert not any(any(shared(episode)) for episode in unshared)
    assert essence(unshared) == essence(episodes)  # tokens too: a shared reply counts in its episode


@pytest.mark.slow
def test_a_token_budget_stops_the_run_evenly_and_ready_to_resume(suite, tmp_path):
    whole = list(seatrial.run(suite, out=tmp_path / "whole").episodes())
    spent = [sum(turn.reply.usage.total for turn in each.model_turns if not turn.shared) for each in whole]
    budget = sum(spent) // 2

    stopped = command("run", suite, "--out", tmp_path / "run", "--max-tokens", budget, "--concurrency", 1)
    assert stopped.returncode == 3 and "--max-tokens" in stopped.stderr and "--resume" in stopped.stderr
    part = list(seatrial.api.Run(tmp_path / "run").episodes())
    used = sum(turn.reply.usage.total for each in part for turn in each.model_turns if not turn.shared)
    assert budget <= used < budget + max(spent)
    cells = Counter((episode.task_id, episode.condition) for episode in part)
    assert len(cells) == 9 and max(cells.values()) - min(cells.values()) <= 1

    resumed = seatrial.run(suite, out=tmp_path / "run", resume=True)
    assert resumed.stopped is None
    assert essence(resumed.episodes()) == essence(whole)
    assert list(map(shared, resumed.episodes())) == list(map(shared, whole))


def test_a_budget_on_an_unmetered_agent_is_refused(tmp_path):
    with pytest.raises(InputError, match="'hasty' is unmetered"):
        seatrial.run(copy_of_shop(tmp_path), out=tmp_path / "run", max_cost=1)
    assert not (tmp_path / "run").exists()


def test_a_cost_budget_counts_what_an_agent_reports(tmp_path):
    copy_of_shop(tmp_path)
    agent = "async def agent(env):\n    env.record_usage(100, 10, cost=0.25)\n"
    text = "world: shop.py:shop\ntasks: tasks.yaml\nagents: {a: {python: paying.py:agent, metered: true}}\n"
    run = seatrial.run(write(tmp_path, {"paying.py": agent, "suite.yaml": text}), out=tmp_path / "run", max_cost=1)

    assert [(episode.tokens, episode.cost) for episode in run.episodes()] == [(110, 0.25)] * 4
    assert "it spent $1," in run.stopped


def test_a_dry_run_counts_and_prices_without_running(suite, tmp_path):
    suite.write_text(SUITE.replace("agents:", "agents:\n  real: {model: openai/gpt-4o}"))
    result = command("run", suite, "--dry-run", "--probe", "0", cwd=tmp_path)

    assert result.returncode == 0 and not (tmp_path / "runs").exists()
    assert "72 episodes: 2 agents x 3 tasks x 3 conditions x 4 trials" in result.stdout
    dollars = float(result.stdout.partition("$")[2].split()[0])
    assert 0.1 < dollars < 2
