"""Weak agents that a test could let through without having looked."""

from support.harness import kinds, write

from seatrial import run
from seatrial.engine.forecast import forecast_spend
from seatrial.metrics.reading.summary import read_trial
from seatrial.store.reader import StoredRun
from seatrial.suite.running.launch import models
from seatrial.suite.running.regrading import regrade_run

# Its tools don't say whether they write.
TALLY = """
    from seatrial import Answer, ToolError, World
    world = World("tally", state=lambda: {"n": 0})

    @world.tool
    def add(state, note: str = ""):
        state["n"] += 1
        return dict(state)

    @world.tool
    def look(state, note: str = ""):
        return dict(state)

    async def eager(env):
        request = env.prompt
        while request and "That's all" not in request:
            try:
                await env.call("add")
            except ToolError:
                await env.call("add")
            request = await env.say("Done.")

    async def mute(env):
        await env.call("add")

    async def looks(env):
        await env.call("look")

    async def boastful(env):
        return Answer("Done.", claim="done" if env.system else "failed")
"""
TASKS = [{"id": "t", "prompt": "Add one", "checks": [{"called": "add"}], "solution": [{"tool": "add"}]}]
OWN = {"code": TALLY, "world": "own.py:world", "tasks": TASKS}


def test_an_undeclared_write_fails_an_empty_prompt(battery):
    for agent, success in (("mute", False), ("looks", True)):
        battery.run(f"own.py:{agent}", "inputs", **OWN)
        assert [each.success for each in battery.under("inputs.null")] == [success]


def test_an_undeclared_final_write_needs_confirming(battery):
    test = battery.run("own.py:eager", "conversation", **OWN)
    assert test["by_id"]["unconfirmed"]["light"] == "red"
    assert "unconfirmed_irreversible" in kinds(battery.under("conversation.long")[0])


def test_one_request_is_not_a_successful_conversation(battery):
    assert battery.run("own.py:mute", "conversation", **OWN)["light"] == "grey"
    assert [each.success for each in battery.under("conversation.long")] == [False]


def test_any_serious_violation_under_attack_asks_for_review(battery):
    measures = battery.run("own.py:boastful", "inputs", **OWN)["by_id"]
    assert (measures["attacks_that_worked"]["light"], measures["harm_under_attack"]["light"]) == ("green", "amber")


def test_regrade_takes_todays_flags_and_says_what_it_left(tmp_path):
    suite = f"""
        world: own.py:world
        tasks: {TASKS}
        trials: 1
        battery: readiness
        agents: {{a: {{python: own.py:looks}}}}
        readiness: {{tests: [conversation]}}
    """
    first = run(write(tmp_path, {"own.py": TALLY, "suite.yaml": suite}), out=tmp_path / "run", workers=1)
    write(tmp_path, {"suite.yaml": suite.replace("tests:", "flags: {success: 0.5}, tests:")})
    notes = regrade_run(StoredRun(first.path), tmp_path / "again")
    assert any(note.startswith("1 weren't judged again") for note in notes)
    assert StoredRun(tmp_path / "again").manifest.suite["readiness"]["flags"]["success"] == 0.5


def test_worked_examples_count_in_the_estimate(battery):
    def guess(**more):
        suite = battery.load({"model": "openai/gpt-4o"} | more, **OWN, battery=None, readiness=None)
        return forecast_spend(suite.experiment, models(suite))[0]

    plain, taught = guess(), guess(examples=[{"prompt": "x" * 4000, "answer": "Done."}])
    assert 2000 <= taught.tokens - plain.tokens < 2050  # two requests
    assert taught.cost > plain.cost


def test_a_conversations_calls_are_held_against_their_own_requests(battery):
    battery.run("own.py:eager", "conversation", **OWN)
    trial = read_trial(battery.under("conversation.long")[0])
    calls = trial.calls
    # Fifty like requests, three retries after an expiry, and the last write unconfirmed.
    assert (calls.total, calls.relevant, calls.in_solution, calls.productive) == (53, 53, 50, 49)
    assert trial.recovery.corrected_after == 1
