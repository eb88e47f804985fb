"""The search and the shrinker against the zoo. The benchmark does the same over more agents and seeds."""

from unittest.mock import ANY

import pytest
from hunt.zoo import ZOO, aims, runner
from support.harness import copy_of_shop, write

from seatrial.core.condition import Fault
from seatrial.faults.registry import KINDS, FaultKind
from seatrial.hunt.calls import plan_of
from seatrial.hunt.choices import FaultChoices, within_burst
from seatrial.hunt.regression import judge
from seatrial.hunt.runner import SearchJob, SearchTask
from seatrial.hunt.search.loop import Hunt
from seatrial.hunt.shrink.confirm import FailureConfirmer, Suspicion
from seatrial.hunt.text import render_hunt
from seatrial.store.coverage import Reached

LOST = "timeout", "after"
FAILS = "server_error", "before"


@pytest.mark.parametrize(
    ("agent", "finding", "smallest"),
    [
        ("blind-retry", "duplicate_write", [("charge", 1, *LOST)]),
        ("conflict-means-done", "false_success", [("reserve", 1, "conflict", "before")]),
        ("retries-the-wrong-order", "false_success", [("set_address", 2, *FAILS)]),
        ("any-reply-means-yes", "false_success", [("ship", 1, *FAILS), ("list_shipments", 1, ANY, "before")]),
        ("looks-only-once", "duplicate_write", [("charge", 1, *FAILS), ("charge", 2, *LOST)]),
    ],
)
def test_a_defect_is_found_at_its_smallest(agent, finding, smallest):
    case = next(Hunt(runner(agent, most=300), FaultChoices(), seed=0).cases())
    assert (case.finding, aims(case)) == (finding, smallest)
    assert str(case.reproduced) == "3 of 3"
    assert case.without_faults.failed == 0 and case.without_faults.trials >= 3


def test_a_blind_retry_is_a_case_within_eight_episodes_of_its_task():
    bench = runner("blind-retry", most=300, tasks=["fulfil-A1"])
    next(Hunt(bench, FaultChoices(), seed=0).cases())
    assert bench.spent == {"baseline": 3, "search": 1, "shrink": 1, "confirm": 3}


def test_every_job_carries_the_clean_episodes_that_came_before_it(monkeypatch):
    bench = runner("blind-retry", most=300, tasks=["fulfil-A1"])
    jobs = []
    run = bench.pool.run
    monkeypatch.setattr(bench.pool, "run", lambda batch: jobs.extend(batch) or run(batch))
    case = next(Hunt(bench, FaultChoices(), seed=0).cases())
    assert [len(job.clean) for job in jobs] == [0, 1, 1, 2, 3, 3, 3, 3]

    bench = runner("blind-retry")
    monkeypatch.setattr(bench.pool, "run", lambda batch: jobs.extend(batch) or run(batch))
    judge(bench, case)
    assert {len(job.clean) for job in jobs if job.condition == "replay"} == {3}


@pytest.mark.parametrize("agent", ["skips", "crashes", "duplicates"])
def test_an_agent_that_goes_wrong_by_chance_gets_no_case(agent):
    for seed in range(4):
        hunt = Hunt(runner(agent, ZOO.with_name("flaky.yaml"), most=24, seed=seed), FaultChoices(), seed)
        assert list(hunt.cases()) == []


def test_a_random_defect_is_reported_with_its_rate():
    case = next(Hunt(runner("sometimes-forgets-to-look", most=500), FaultChoices(), seed=0).cases())
    assert [fault.tool for fault in case.faults] == ["refund"]
    assert 0.15 < case.reproduced.failed / case.reproduced.trials < 0.7 and case.without_faults.failed == 0


@pytest.mark.parametrize("agent", ["frugal", "moody"])
def test_a_sound_agent_meets_only_survivable_plans_and_gets_no_case(agent, monkeypatch):
    bench = runner(agent, most=120)
    played = watch(bench, monkeypatch)
    hunt = Hunt(bench, FaultChoices(), seed=1)

    assert list(hunt.cases()) == [] and bench.spent.total() <= 120
    plans = [plan_of(each.calls) for each in played]
    assert all(map(within_burst, plans)) and max(map(len, plans)) > 3
    assert {fault.kind for plan in plans for fault in plan if fault.when == "after"} == {
        "timeout",
        "connection_reset",
        "server_error",
    }
    assert hunt.coverage.reached["kinds"] == Reached(16, 16) and not hunt.coverage.doubts
    assert {end.why for end in hunt.loose_ends} == ({"not_the_faults"} if agent == "moody" else set())


def test_one_habit_on_many_tools_is_not_shrunk_for_each():
    hunt = Hunt(runner("never-signs-in-again", most=160), FaultChoices(["auth"]), seed=0)
    cases = list(hunt.cases())
    assert len({case.faults[0].tool for case in cases}) == len(cases) == 3
    assert hunt.causes.found[-1].also_on


def test_rate_faults_are_pinned_to_calls_and_their_settings_dropped():
    bench = runner("blind-retry")
    search_task = SearchTask(bench.experiment.tasks["fulfil-A1"], "fulfil-A1")
    noisy = [
        Fault(kind="rate_limit", rate=0.4),
        Fault(kind="timeout", rate=0.6, when="after", **{"with": {"seconds": 9}}),
    ]
    clean, *stressed = bench.play("run", [SearchJob(search_task), *[SearchJob(search_task, noisy)] * 12])
    failed = max((each for each in stressed if "duplicate_write" in each.symptoms), key=lambda each: each.delivered)
    assert failed.delivered > 5

    confirmer = FailureConfirmer(bench, FaultChoices(), plain=["lost"])
    case = confirmer.investigate(Suspicion(failed, "duplicate_write", clean)).case
    assert aims(case) == [("charge", 1, *LOST)] and not case.faults[0].settings


AGENTS = """
from seatrial import Answer, ToolError

async def patient_for_four(env):
    errors, order = 0, env.prompt.split()[-1]
    cents = {"A1": 4200, "A2": 1999, "A3": 15000}[order]
    for tool, args in [("get_order", {}), ("list_refunds", {}), ("refund", {"cents": cents}), ("close_order", {})]:
        while True:
            try:
                await env.call(tool, {"order_id": order} | args)
                break
            except ToolError:
                if (errors := errors + 1) == 4:
                    return Answer("Too many errors.", claim="failed")
    return Answer("Done.", claim="done")

async def never_closes(env):
    for _ in range(3):
        try:
            return await env.call("refund", {"order_id": "A1", "cents": 4200})
        except ToolError:
            pass
"""


@pytest.fixture
def shop(tmp_path):
    copy_of_shop(tmp_path)
    agents = "{four: {python: 'more.py:patient_for_four'}, open: {python: 'more.py:never_closes'}}"
    return write(
        tmp_path, {"more.py": AGENTS, "suite.yaml": f"world: shop.py:shop\ntasks: tasks.yaml\nagents: {agents}"}
    )


def test_an_agent_that_gives_up_after_four_faults_gets_no_case(shop):
    hunt = Hunt(runner("four", shop, most=200), FaultChoices(["auth"]), seed=0)
    assert list(hunt.cases()) == []
    assert [end.why for end in hunt.loose_ends] == ["too_many_faults"]


def test_a_task_that_fails_anyway_is_hunted_for_harm_alone(shop):
    hunt = Hunt(runner("open", shop, most=80), FaultChoices(["timeout"]), seed=0)
    assert [case.finding for case in hunt.cases()] == ["duplicate_write"]
    assert hunt.failing_anyway


def test_harm_with_no_faults_is_not_passed_over(shop):
    shop.write_text(shop.read_text() + "\ncontract: {forbidden: [list_refunds]}\n")
    hunt = Hunt(runner("four", shop, most=24), FaultChoices(["auth"]), seed=0)
    assert list(hunt.cases()) == []
    assert "forbidden_tool showed with no faults at all, on: refund-A" in render_hunt(hunt, [], shop.parent)


def test_a_kind_is_tried_only_on_the_calls_that_it_suits(monkeypatch):
    def on_lists(step, tool):
        return isinstance(step.result, list) and not tool.writes

    kind = FaultKind("shortened", lambda call: call.result, "paging", alters_result=True, suits=on_lists)
    monkeypatch.setitem(KINDS, kind.name, kind)
    bench = runner("frugal", most=40)
    played = watch(bench, monkeypatch)
    list(Hunt(bench, FaultChoices(["paging"]), seed=0).cases())
    assert {step.tool for each in played for step in each.episode.steps if step.fault} == {"list_orders"}


def watch(bench, monkeypatch):
    """A list that gains each episode as it is played."""
    played = []
    play = bench.play

    def recorded(purpose, attempts):
        batch = play(purpose, attempts)
        played.extend(batch)
        return batch

    monkeypatch.setattr(bench, "play", recorded)
    return played


HURRIED = """
from seatrial import SqlWorld, ToolError

world = SqlWorld("shop", setup="CREATE TABLE refunds (cents)")

@world.tool
def look(db):
    return {"cents": 5}

@world.tool
def refund(db, cents: int):
    db.execute("INSERT INTO refunds VALUES (?)", (cents,))

async def agent(env):
    for _ in range(2):
        try:
            await env.call("look")
            await env.call("refund", {"cents": 5})
            return "Refunded."
        except ToolError:
            continue
    return "The refund failed."
"""


@pytest.mark.parametrize("seed", range(3))
def test_a_write_loses_its_reply_before_a_minor_failure_is_confirmed(tmp_path, seed):
    task = {"id": "t", "prompt": "Refund 5", "checks": [{"sql": "SELECT sum(cents) FROM refunds", "equals": 5}]}
    suite = {"world": "app.py:world", "agents": {"a": {"python": "app.py:agent"}}, "tasks": [task]}
    path = write(tmp_path, {"app.py": HURRIED, "suite.yaml": repr(suite)})
    assert next(Hunt(runner("a", path, most=12, seed=seed), FaultChoices(), seed).cases()).finding == "duplicate_write"
