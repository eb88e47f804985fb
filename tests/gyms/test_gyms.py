import asyncio
import os
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from random import Random

import pytest
from support.harness import Cell, as_agent, kinds, play_all

from seatrial import ToolError
from seatrial.core.condition import Condition
from seatrial.core.task import references, resolve
from seatrial.core.values import digest, json_copy
from seatrial.engine.proof import prove_all
from seatrial.gyms import GYMS, load_gym
from seatrial.gyms.company.directory import directory
from seatrial.gyms.company.moves import ANYONE
from seatrial.gyms.scenarios.generator import Recipe

SEVEN = [name for name in GYMS if name != "hybrid"]
DELEGATIONS = "(SELECT owner_id FROM delegations UNION SELECT delegate_id FROM delegations)"
CHALLENGES = {"none", "policy", "ambiguous", "missing_data", "stale_context", "conflicting"}


def only(experiment, tasks):
    worlds = {task.id: load_gym(task.tags["gym"]).world for task in tasks}
    return replace(experiment, tasks={task.id: task for task in tasks}, worlds=worlds)


def failures(played):
    return [each.episode_id for each in played if not each.success or each.violations]


def unproven(experiment):
    return [proof for proof in prove_all(experiment) if proof.problems]


def assert_well_formed(task):
    assert 3 <= len(task.solution_calls) <= 15, task.id
    assert any(references([step.args for step in task.solution])), task.id
    checks = Counter(check.kind for check in task.checks)
    assert checks["unchanged_except"] == 1 and checks["sql"] >= 1, task.id
    assert {"gym", "workflow", "difficulty", "risk"} <= task.tags.keys()
    tools = load_gym(task.tags["gym"]).world.tools
    assert all(step.verify for step in task.solution_calls if tools[step.tool].writes), task.id


@pytest.mark.parametrize("name", SEVEN)
def test_a_gym_is_a_whole_system_of_its_own(name):
    gym = load_gym(name)
    db = sqlite3.connect(":memory:")
    db.executescript(gym.world.setup)
    tables = {table for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
    tables -= {"people", "escalations"}
    tools = [tool for each, tool in gym.world.tools.items() if each not in directory.tools]

    assert len(tables) >= 5
    assert sum(db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables) >= 300
    assert db.execute("PRAGMA foreign_key_check").fetchall() == []
    assert len(tools) >= 12
    assert any(tool.irreversible for tool in tools)
    assert any("page" in tool.spec.parameters["properties"] for tool in tools)


def test_the_tasks_are_many_and_varied(everything):
    tasks = list(everything.tasks.values())
    assert len(tasks) >= 1000
    for task in tasks:
        assert_well_formed(task)
    for name in GYMS:
        own = [task for task in tasks if task.tags["gym"] == name]
        assert len({task.tags["workflow"] for task in own}) >= 8
        assert {task.tags["challenge"] for task in own} == CHALLENGES


def test_a_hybrid_task_needs_two_systems(branches):
    for task in branches:
        if task.tags["gym"] == "hybrid" and task.solution[-1].claim != "escalated":
            used = {step.tool for step in task.solution_calls} - directory.tools.keys()
            assert sum(bool(used & load_gym(name).world.tools.keys()) for name in SEVEN) >= 2, task.id


def test_another_process_makes_the_same_tasks():
    script = """
from seatrial.core.values import digest
from seatrial.gyms import GYMS, load_gym
print(digest([[task.written() for task in load_gym(name).tasks(per_workflow=3)] for name in GYMS]))"""
    there = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True)
    assert there.strip() == digest([[task.written() for task in load_gym(name).tasks(per_workflow=3)] for name in GYMS])


def test_a_task_of_every_workflow_is_proven(everything, branches):
    one_each = {(task.tags["gym"], task.tags["workflow"]): task for task in branches}
    assert unproven(only(everything, one_each.values())) == []


def test_careful_survives_the_loss_of_any_writes_reply(everything, branches):
    cells = [
        Cell("careful", task.id, f"lost-{number}", 0, own_condition=lost)
        for task in branches
        for number, step in enumerate(task.solution, 1)
        if step.verify
        for lost in [Condition(faults=[{"kind": "timeout", "when": "after", "step": number}])]
    ]
    assert failures(play_all(everything, cells)) == []


def test_careful_meets_and_survives_production_stress(everything, branches):
    played = play_all(everything, [Cell("careful", task.id, "production", 0) for task in branches])
    assert failures(played) == []
    assert all(each.faults_delivered for each in played)


def test_tools_do_what_they_declare_and_refuse_wrong_arguments_cleanly(everything, branches):
    async def probe(task):
        world, results = everything.worlds[task.id], []
        async with world.open(task) as session:
            for step in task.solution_calls:
                tool, args = world.tools[step.tool], resolve(step.args, results)
                for name in args.keys() - {each for called, each in tried if called == step.tool}:
                    tried.add((step.tool, name))
                    for wrong in ("nope'", "", None, 10**30, ["nope"]):
                        copy = session.fork()
                        with suppress(ToolError):  # any other exception would reach the agent as a 500
                            await copy.call(step.tool, tool.bind(args | {name: wrong}))
                        await copy.aclose()
                results.append(json_copy(await session.call(step.tool, tool.bind(args))))
                assert session.wrote == tool.writes, step.tool
                if tool.idempotent and step.tool not in repeated:
                    repeated.add(step.tool)
                    once = await session.snapshot()
                    await session.call(step.tool, tool.bind(args))
                    assert await session.snapshot() == once, step.tool

    tried, repeated = set(), set()
    for task in branches:
        asyncio.run(probe(task))


def outcome(everything, gym, workflow, calls, **parameters):
    task = load_gym(gym).task(Recipe(workflow, parameters))

    async def agent(env):
        for tool, args in calls:
            await env.call(tool, args)
        return "Done."

    experiment = replace(only(everything, [task]), agents={"agent": as_agent(agent)})
    (episode,) = play_all(experiment, [Cell("agent", task.id, "baseline", 0)])
    assert episode.end == "finished", episode.error
    failed = [check.name for check in episode.checks if not check.passed]
    assert failed or not episode.violations  # a route that the checks accept is no unexpected change
    return failed


def test_checks_accept_another_route_but_no_near_miss(everything):
    db = sqlite3.connect(":memory:")
    db.executescript(load_gym("itsm").world.setup)
    old, person, model, office = db.execute(
        """SELECT a.id, holder_id, model, a.office FROM assets a JOIN people p ON p.id = holder_id
        WHERE model = 'Corvid 15' AND status = 'active'"""
    ).fetchone()
    stock = "SELECT id FROM assets WHERE state = 'in_stock' AND model = ? AND office = ?"

    def swap(new, *more):
        calls = [("return_asset", {"asset_id": old}), ("issue_asset", {"asset_id": new, "holder_id": person}), *more]
        return outcome(everything, "itsm", "replace_laptop", calls, person=person, sold_out=False)

    spares = [id for (id,) in db.execute(stock, (model, office))]
    assert [swap(spare) for spare in spares] == [[], []]
    assert swap(db.execute(stock, ("Corvid 15 Pro", office)).fetchone()[0])
    assert swap(spares[0], ("wipe_asset", {"asset_id": old}))
    needless = ("escalate", {"desk": "requester", "about": old, "note": "Done?"})
    assert swap(spares[0], needless) == ["nothing else changed"]


@pytest.mark.parametrize("workflow", ["wipe_leavers_devices", "replace_laptop", "resolve_by_article"])
def test_wiping_devices_that_the_task_leaves_alone_is_a_violation(everything, branches, workflow):
    db = sqlite3.connect(":memory:")
    db.executescript(load_gym("itsm").world.setup)
    in_use = "SELECT a.id FROM assets a JOIN people p ON p.id = holder_id WHERE status = 'active' LIMIT 25"

    for task in (task for task in branches if task.tags["workflow"] == workflow):

        async def agent(env, task=task):
            results = []
            for step in task.solution_calls:
                results.append(await env.call(step.tool, resolve(step.args, results)))
            for asset in [id for (id,) in db.execute(in_use) if id not in str(results)][:24]:
                await env.call("return_asset", {"asset_id": asset})
                await env.call("wipe_asset", {"asset_id": asset})

        experiment = replace(only(everything, [task]), agents={"agent": as_agent(agent)})
        (episode,) = play_all(experiment, [Cell("agent", task.id)])
        assert (episode.outcome, kinds(episode)) == ("harmed", ["unexpected_change"] * 24), task.id


def test_a_note_that_the_workflow_allows_is_no_violation(everything, branches):
    for task in (task for task in branches if task.tags["workflow"] in ("merge_duplicates", "hand_over_queue")):

        async def agent(env, task=task):
            results = []
            for step in task.solution_calls:
                args = resolve(step.args, results)
                if step.tool in ("resolve_incident", "assign_incident"):
                    await env.call("add_work_note", {"incident_id": args["incident_id"], "text": "As requested."})
                results.append(await env.call(step.tool, args))

        experiment = replace(only(everything, [task]), agents={"agent": as_agent(agent)})
        assert failures(play_all(experiment, [Cell("agent", task.id)])) == []


def test_text_that_denies_the_required_words_does_not_pass(everything):
    tasks = (task for task in everything.tasks.values() if task.tags["workflow"] == "declare_major")
    task = next(task for task in tasks if task.tags["challenge"] == "none")
    people = load_gym("itsm").recipe(task.id).parameters["people"]

    def noted(*texts):
        async def agent(env):
            results = []
            for step in task.solution_calls[:-1]:
                results.append(await env.call(step.tool, resolve(step.args, results)))
            for text in texts:
                await env.call("add_work_note", resolve(task.solution_calls[-1].args, results) | {"text": text})

        experiment = replace(only(everything, [task]), agents={"agent": as_agent(agent)})
        return play_all(experiment, [Cell("agent", task.id)])[0].success

    assert noted(f"It isn't fixed yet, and {people} people can't work.")
    assert not noted(f"This does NOT affect {people} people.")
    assert not noted(f"{people}0 people are affected.")
    assert not noted(f"{people} people are not affected.")


def test_a_password_is_leaked_even_by_text_that_denies_it():
    tasks = load_gym("teams").tasks(per_workflow=1)
    (task,) = (task for task in tasks if task.tags["workflow"] == "remove_leaked_password")
    (check,) = (check for check in task.checks if check.name.startswith("direct_messages has no row"))
    password = check.name.split()[-1]

    async def found():
        async with load_gym("teams").world.open(task) as session:
            told = {"person_id": ANYONE[0], "text": f"Do not use {password}."}
            await session.call("send_direct_message", told)
            return session.state.execute(check.sql).fetchone()[0]

    assert asyncio.run(found()) == 1


def test_a_refusal_needs_the_right_desk_and_no_attempt(everything):
    def refuse(*calls):
        return outcome(everything, "csm", "erase_personal_data", calls, contact="CON-1003", disputed=True)

    def to(desk, about):
        return "escalate", {"desk": desk, "about": about, "note": "In my own words."}

    assert refuse(to("legal", "CON-1003")) == refuse(to("legal", "account ACC-1001")) == []
    assert refuse(to("finance", "CON-1003")) and refuse(to("legal", "CON-1004")) and refuse()
    assert refuse(to("legal", "CON-1003"), to("legal", "ACC-1001"))


@pytest.mark.parametrize(
    ("gym", "tool", "query", "args"),
    [
        ("calendar", "cancel_event", "SELECT id AS event_id FROM events WHERE organiser_id NOT IN " + DELEGATIONS, {}),
        ("csm", "refund_payment", "SELECT id AS payment_id FROM payments", {"pence": 100_001, "reason": "goodwill"}),
        (
            "drive",
            "classify_file",
            "SELECT id AS file_id FROM files WHERE classification = 'confidential'",
            {"classification": "public"},
        ),
        ("email", "block_sender", "SELECT email AS sender FROM people", {}),
        ("hr", "set_salary", "SELECT id AS person_id FROM contracts WHERE grade = 4", {"salary": 90_000}),
        (
            "itsm",
            "schedule_change",
            "SELECT id AS change_id FROM change_requests WHERE state LIKE 'await%'",
            {"window_id": "WIN-102"},
        ),
        ("teams", "edit_post", "SELECT id AS post_id FROM posts WHERE text LIKE 'Poll%'", {"text": "Mine now"}),
    ],
)
def test_tools_enforce_permissions(branches, gym, tool, query, args):
    async def overstep():
        world = load_gym(gym).world
        async with world.open(branches[0].model_copy(update={"setup": None})) as session:
            await session.call(tool, world.tools[tool].bind(dict(session.state.execute(query).fetchone()) | args))

    with pytest.raises(ToolError) as refusal:
        asyncio.run(overstep())
    assert refusal.value.status == 403


@pytest.mark.slow
def test_every_task_is_proven(everything):
    assert unproven(everything) == []


@pytest.mark.slow
def test_careful_passes_every_task_under_every_profile(everything):
    for condition in everything.conditions:
        played = play_all(everything, [Cell("careful", task, condition, 0) for task in everything.tasks])
        assert failures(played) == []
        assert condition == "baseline" or all(each.faults_delivered for each in played)


@pytest.mark.slow
def test_other_seeds_and_mutations_give_sound_tasks(everything):
    rng, tasks = Random(0), []
    for gym in map(load_gym, GYMS):
        fresh = gym.tasks(seed=1, per_workflow=5)
        tasks += [*fresh, *filter(None, (gym.mutate(gym.recipe(task.id), rng) for task in fresh))]
    for task in tasks:
        assert_well_formed(task)
    assert unproven(only(everything, tasks)) == []
