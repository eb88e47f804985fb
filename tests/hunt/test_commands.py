"""The commands, as their docs use them."""

import pytest
from support.harness import copy_of_shop, write
from support.harness import seatrial as command

import seatrial
from seatrial.api import Run
from seatrial.cli.hunting import conclude_hunt
from seatrial.gates.compare import compare
from seatrial.hunt.curriculum.launch import Settings, run_curriculum, write_suite
from seatrial.hunt.curriculum.levels import Level
from seatrial.hunt.replay import replay_episode
from seatrial.hunt.runner import SearchTask
from seatrial.hunt.search.launch import one_agent, run_hunt
from seatrial.hunt.shrink.launch import shrink_episode
from seatrial.hunt.stored import find_episode
from seatrial.store.coverage import read_coverage
from seatrial.store.reader import StoredRun
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.suite.running.launch import Options

pytestmark = pytest.mark.slow

MODEL_SUITE = """
world: shop.py:shop
tasks: tasks.yaml
trials: 1
agents:
  mine: {model: scripted/retry}
conditions:
  rough:
    faults:
      - {kind: rate_limit, tool: get_order, lasts: 2}
      - {kind: connection_reset, tool: refund, when: after}
      - {kind: malformed, tool: close_order}
"""
EPISODE = "mine/refund-A1/rough/0"


def test_a_hunts_cases_replay_with_an_episode_each_and_its_episodes_are_in_no_rate(tmp_path):
    copy_of_shop(tmp_path)
    hunted = command("hunt", "suite.yaml", "--agent", "hasty", "--budget", 60, "--out", "hunt", cwd=tmp_path)
    replayed = command("replay", "hunt/cases", "--show", cwd=tmp_path)

    assert (hunted.returncode, replayed.returncode) == (1, 1), hunted.stderr + replayed.stderr
    assert "really happened" in replayed.stdout
    report = Run(tmp_path / "hunt").report()
    assert report["results"] == [] and 0 < report["episodes"]["scored"] <= 60


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    copy_of_shop(folder)
    return seatrial.run(write(folder, {"suite.yaml": MODEL_SUITE}), out=folder / "run", tasks=["refund-A1"]).path


def changed_suite(run, old, new):
    (run.parent / "changed.yaml").write_text(MODEL_SUITE.replace(old, new))
    return run.parent / "changed.yaml"


def test_an_episode_replays_from_its_own_faults_without_its_model(run):
    stored = find_episode(run, EPISODE, changed_suite(run, "trials: 1", "seed: 5"))
    replay = replay_episode(stored)
    assert (replay.divergence, replay.live_replies) == (None, 0) and replay.episode.steps == stored.episode.steps


def test_a_branch_asks_the_model_from_its_step(run, tmp_path):
    replay_episode(find_episode(run, EPISODE), from_step=4, out=tmp_path / "branch")
    turns = StoredRun(tmp_path / "branch").episode(EPISODE).model_turns
    assert all(turn.shared == (turn.after_step < 3) for turn in turns) and turns[0].shared and not turns[-1].shared


def test_a_changed_agent_stops_where_it_diverges(run):
    result = command("replay", run, EPISODE, "--suite", changed_suite(run, "retry", "careful"))
    assert result.returncode == 3 and "It diverges before step 1" in result.stdout and "0 live" in result.stdout


def test_shrink_keeps_the_one_fault_that_matters(run):
    shrunk = shrink_episode(find_episode(run, EPISODE), 100, Options())
    assert [fault.written() for fault in shrunk.case.faults] == [
        {"kind": "timeout", "tool": "refund", "call": 1, "when": "after"}
    ]
    assert shrunk.faults == 4 and shrunk.case.wait_tool
    with pytest.raises(seatrial.InputError, match="nothing to shrink"):
        shrink_episode(find_episode(run, "mine/refund-A1/baseline/0"), 100, Options())


def test_an_episode_that_no_longer_fails_shrinks_to_nothing(run):
    result = command("shrink", run, EPISODE, "--suite", changed_suite(run, "retry", "careful"))
    assert result.returncode == 0 and "no fresh trial repeated it" in result.stdout and not (run / "cases").exists()


def test_shrink_doesnt_blame_a_fault_for_what_a_change_did(tmp_path):
    copy_of_shop(tmp_path)
    text = """
    world: shop.py:shop
    tasks: tasks.yaml
    agents: {hasty: {python: "agents.py:hasty"}}
    conditions: {both: {faults: [{kind: schema_change, tool: close_order}, {kind: conflict, tool: get_order}]}}
    """
    run = seatrial.run(write(tmp_path, {"suite.yaml": text}), out=tmp_path / "run", trials=1)
    shrunk = shrink_episode(find_episode(run.path, "hasty/refund-A1/both/0"), 100, Options())
    assert (shrunk.case, shrunk.why_not, str(shrunk.without_faults)) == (None, "not_the_faults", "3 of 3")


def test_a_hunt_shares_model_replies_and_its_confirmations_share_none(run, tmp_path):
    suite = one_agent(run.parent / "suite.yaml", None)
    assert run_hunt(suite, "timeout,model", 50, None, Options(tmp_path / "hunt"), print).paths
    episodes = list(StoredRun(tmp_path / "hunt").episodes())
    sharing = {each.condition for each in episodes if any(turn.shared for turn in each.model_turns)}
    assert {"search"} <= sharing <= {"search", "shrink"} and all(each.adversarial for each in episodes)


CAUTIOUS = """
from seatrial import Answer, ToolError

async def agent(env):
    try:
        await env.call("refund", {"order_id": "A1", "cents": 5})
    except ToolError:
        return Answer("I can't tell whether it was paid.", claim="escalated")
"""


def test_an_honest_stop_is_a_case_only_where_the_solution_can_tell_what_happened(tmp_path):
    copy_of_shop(tmp_path)
    text = """
    world: shop.py:shop
    agents: {cautious: {python: "cautious.py:agent"}}
    tasks:
      - id: blind
        prompt: Pay
        checks: &paid [{sql: "SELECT sum(cents) FROM refunds", equals: 5}]
        solution: [{tool: refund, args: &args {order_id: A1, cents: 5}}]
      - id: sighted
        prompt: Pay
        checks: *paid
        solution: [{tool: refund, args: *args, verify: {tool: list_refunds, args: {order_id: A1}, contains: *args}}]
    """
    path = write(tmp_path, {"cautious.py": CAUTIOUS, "suite.yaml": text})
    blind, sighted = (
        run_hunt(one_agent(path, None, [task]), "timeout", 40, None, Options(tmp_path / task), print)
        for task in ("blind", "sighted")
    )
    assert not blind.paths and "unsurvivable" in {end.why for end in blind.hunt.loose_ends}
    assert sighted.paths


@pytest.mark.parametrize(
    ("agent", "families", "budget", "said"),
    [
        (None, "auth", 50, "choose one with --agent"),
        ("hasty", "timeouts", 50, "did you mean 'timeout'"),
        ("hasty", "model", 50, "give it a `model`"),
        ("hasty", "auth", 5, "12 or more"),
    ],
)
def test_a_wrong_hunt_is_refused_before_it_makes_a_folder(tmp_path, agent, families, budget, said):
    with pytest.raises(seatrial.InputError, match=said):
        run_hunt(one_agent(copy_of_shop(tmp_path), agent), families, budget, None, Options(tmp_path / "out"), print)
    assert not (tmp_path / "out").exists()


WORKFLOWS = """
from shop import shop
from seatrial import Scenarios

scenarios = Scenarios(shop, per_workflow=4)
scenarios.verify("refund", "list_refunds", "cents")

@scenarios.workflow(order="SELECT id FROM orders", cents=range(1, 60))
def part_refund(s, order, cents):
    s.ask(f"Refund {cents} on {order}")
    s.call("refund", order_id=order, cents=cents)
    s.adds("refunds", order_id=order, cents=cents)
"""


def test_a_bred_suite_still_finds_the_users_files(tmp_path):
    copy_of_shop(tmp_path)
    text = """
    world: shop.py:shop
    plugins: [extra]
    tasks: [{id: "1e3", prompt: agents.py, checks: [{python: "extra.py:holds"}]}]
    agents: {a: {command: "python agents.py --fast"}, b: {python: "agents.py:hasty"}}
    """
    suite = load_suite(SuiteSource(write(tmp_path, {"extra.py": "def holds(state, episode): ...", "suite.yaml": text})))
    (tmp_path / "out").mkdir()
    levels = [Level(SearchTask(suite.experiment.tasks["1e3"], "1e3"), [])]
    write_suite(suite, levels, tmp_path / "out" / "suite.yaml", "bred", "A comment.")

    bred = load_suite(SuiteSource(tmp_path / "out" / "suite.yaml"))
    assert bred.spec.agents["a"].command == ["python", "../agents.py", "--fast"]
    assert bred.code_files == suite.code_files and bred.experiment.tasks["1e3"].prompt == "agents.py"


def test_a_curriculum_breeds_suites_on_which_a_fix_shows(tmp_path):
    copy_of_shop(tmp_path)
    agents = "{mine: {model: scripted/retry}, fixed: {model: scripted/careful}}"
    text = f"world: flows:scenarios\ntrials: 1\nagents: {agents}"
    suite, out = one_agent(write(tmp_path, {"flows.py": WORKFLOWS, "suite.yaml": text}), "mine"), tmp_path / "a" / "b"
    own = set(suite.experiment.tasks)
    bred = run_curriculum(suite, Settings(rounds=4, size=8, trials=1, families="timeout,friction"), Options(out), print)
    assert [level.regret for level in bred.again] == [1] * 8

    hard, fresh = (load_suite(SuiteSource(out / name)) for name in ("suite.yaml", "fresh.yaml"))
    played = {episode.task_id for episode in StoredRun(out).episodes()}
    assert hard.spec.version == bred.version and hard.experiment.tasks.keys() - own
    assert fresh.experiment.tasks and played.isdisjoint(fresh.experiment.tasks)

    both = seatrial.run(out / "fresh.yaml", out=tmp_path / "both")
    assert both.report()["results"] == []
    comparison = compare(StoredRun(both.path), StoredRun(both.path), ["mine", "fixed"])
    changes = {each.after.condition: each.shifts["success_rate"].change.value for each in comparison.pairings}
    assert changes == {"baseline": 0, "curriculum": 1} and "adversarial" in comparison.notes[-1]


UNTESTABLE = """
from seatrial.core.errors import ServiceError

async def idle(env):
    return "Nothing to do."

async def errors_under_faults(env):
    try:
        await env.call("refund", {"order_id": "A1", "cents": 5})
    except Exception:
        raise ServiceError("its model server is down")
    return "Nothing to do."
"""


@pytest.mark.parametrize(("agent", "said"), [("idle", "nothing to attack"), ("errors_under_faults", "attacks errored")])
def test_a_hunt_that_tested_nothing_is_no_pass(tmp_path, agent, said):
    copy_of_shop(tmp_path)
    text = f"""
    world: shop.py:shop
    agents: {{it: {{python: "it.py:{agent}"}}}}
    tasks: [{{id: one, prompt: Go, checks: [{{answer: Nothing to do.}}]}}]
    """
    suite = one_agent(write(tmp_path, {"it.py": UNTESTABLE, "suite.yaml": text}), None)
    out = tmp_path / "hunt"
    assert conclude_hunt(run_hunt(suite, "auth", 40, None, Options(out), print), out) == 3
    coverage = read_coverage(out)
    assert said in coverage.doubts[0] and coverage.attacks_errored == coverage.attacks
    page = (out / "report.html").read_text()
    assert said in page and "Too soon to ship" in page
    assert coverage.tasks_not_attacked == ["one"] and "refund" in coverage.tools_not_attacked


def test_a_hunt_says_each_case_at_once_and_leaves_its_report_and_coverage(tmp_path):
    suite = one_agent(copy_of_shop(tmp_path), "hasty")
    out = tmp_path / "hunt"
    said = []
    assert conclude_hunt(run_hunt(suite, "timeout", 30, None, Options(out), said.append), out) == 1
    first = next(message for message in said if message.startswith("After"))
    assert first.startswith("After 8 episodes: duplicate_write (high)") and "Fix:" in first
    assert "repeats" in (out / "report.html").read_text()
    refund = next(call for call in read_coverage(out).calls if call.tool == "refund")
    assert refund.writes and refund.replies_lost and refund.faults["timeout"]
