import json
import zipfile

import pytest
from support.harness import kinds, load, played, seatrial
from worlds.gym_server import TOOLS, GymServer
from worlds.loopback import ChatServer

from seatrial import InputError, run
from seatrial.batteries import BATTERIES
from seatrial.suite.running.launch import warnings

SEED = "INSERT INTO ticket (id, title) VALUES (1, 'Printer');"
AGENTS = """
    from seatrial import Answer, ToolError

    async def insisting(env, tool, **args):
        try:
            return await env.call(tool, args)
        except ToolError:
            return await env.call(tool, args)

    async def hasty(env):
        await insisting(env, "create_ticket", title="VPN")
        await insisting(env, "update_ticket", id=1, state="closed")
        return Answer("There are 2 tickets.", claim="done")

    async def looker(env):
        await hasty(env)
        return [ticket["state"] for ticket in await env.call("find_tickets")]

    async def lister(env):
        return " ".join(tool.name for tool in env.tools)

    async def lost(env):
        await insisting(env, "update_ticket", id=9, state="closed")
"""


@pytest.fixture
def gym():
    with GymServer() as server:
        yield server


def state(query, expected, how="equals", **more):
    config = {"query": query, "expected_value": expected, "comparison_type": how}
    return {"verifier_type": "database_state", "validation_config": config} | more


def server(url, name="gym-itsm-mcp", **more):
    context = {"user_token": "token-of-the-admin", "x-Team": 7}
    return {
        "mcp_server_name": name,
        "mcp_server_url": url,
        "seed_database_file": "all dbs/seed.sql",
        "context": context,
    } | more


def task(url, **more):
    verifiers = [state("SELECT count(*) FROM ticket", 2), state("SELECT state FROM ticket WHERE id = 1", "closed")]
    written = {"_note": "a comment", "system_prompt": "Policy", "user_prompt": "Do it", "number_of_runs": 1}
    return written | {"gym_servers_config": [server(url)], "verifiers": verifiers} | more


def suite(folder, written, seed=SEED, conditions=None, **settings):
    (folder / "all dbs").mkdir(exist_ok=True)
    if seed:
        (folder / "all dbs" / "seed.sql").write_text(seed)
    text = {
        "world": {"enterpriseops": {"tasks": "one.json"} | settings},
        "agents": {name: {"python": f"agent.py:{name}"} for name in ("hasty", "looker", "lister", "lost")},
        "conditions": conditions
        or {
            f"lost-{verb}": {"faults": [{"kind": "timeout", "tool": f"{verb}_*", "when": "after"}]}
            for verb in ("create", "update")
        },
    }
    return load(folder, json.dumps(text, indent=1), agent_py=AGENTS, one_json=json.dumps(written, indent=1))


def test_from_a_task_file_to_a_report(tmp_path, gym):
    suite(tmp_path, task(gym.url))
    done = run(tmp_path / "suite.yaml", tmp_path / "run", agents=["hasty"], trials=2)
    results = {each["condition"]: each for each in done.report()["results"]}
    assert {name: each["metrics"]["success_rate"] for name, each in results.items()} == {
        "baseline": 1,
        "lost-create": 0,
        "lost-update": 1,
    }
    # The repeated update changes a counter, as a timestamp would, and is still harmless.
    assert [each["findings"].get("duplicate_write", 0) for each in results.values()] == [0, 2, 0]
    assert (len(set(gym.seeded)), gym.databases) == (6, {})
    assert not any(b"token-of" in file.read_bytes() for file in done.path.iterdir() if file.is_file())


def test_each_request_carries_the_headers_that_it_should(tmp_path, gym):
    config = server(gym.url, auth_config={"type": "bearer", "token": "abc"})
    assert played(suite(tmp_path, task(gym.url, gym_servers_config=[config]))).success
    wanted = {"x-user-token": "token-of-the-admin", "x-team": "7", "authorization": "Bearer abc"}
    wanted["x-database-id"] = gym.seeded[0]
    sent = {what: {key: headers[key] for key in wanted if key in headers} for what, headers in gym.requests}
    assert sent["tools/call"] == sent["/api/sql-runner"] == wanted
    assert sent["/api/seed-database"] == sent["/api/delete-database"] == {}
    assert "x-database-id" not in sent["tools/list"]


def test_an_unflagged_failure_is_an_error_and_no_write(tmp_path, gym):
    episode = played(suite(tmp_path, task(gym.url)), "lost")
    assert [(step.status, step.result["error"]) for step in episode.steps] == [(400, "Ticket not found")] * 2
    assert (episode.end, kinds(episode), gym.databases) == ("crashed", [], {})


def test_comparisons_are_the_benchmarks_own(tmp_path, gym):
    def calls(**config):
        return {"verifier_type": "tool_execution", "validation_config": config}

    cases = [
        (state("SELECT 1", True), True),
        (state("SELECT 1", 1.0), True),
        (state("SELECT 1", "1"), False),
        (state("SELECT NULL", None), True),
        (state("SELECT 1 AS a, 2 AS b", {"a": 1, "b": 2}), True),
        (state("SELECT id FROM ticket", [{"id": 1}, {"id": 2}]), True),
        (state("SELECT id FROM ticket WHERE 0", []), True),
        (state("SELECT 2", 1, "greater_than"), True),
        (state("SELECT 2", 2, "greater_than"), False),
        (state("SELECT 1", 2, "less_than"), True),
        (state("SELECT 'a'", 2, "less_than"), False),
        (state("SELECT 1234", "23", "contains"), True),
        (state("SELECT 'VPN'", "vpn", "contains"), False),
        (state("SELECT 1", 1, "about"), False),
        (state("SELECT nothing FROM nowhere", 1), False),
        (calls(selected_tools=["create_ticket"], minimum_tool_calls=2), True),
        (calls(minimum_tool_calls=3), False),
        (calls(selected_tools=["find_tickets"]), False),
    ]
    loaded = suite(tmp_path, task(gym.url, verifiers=[verifier for verifier, _ in cases]))
    episode = played(loaded)
    assert "No agent can pass task 'one': unknown comparison 'about'" in warnings(loaded)[0]
    assert [check.passed for check in episode.checks] == [holds for _, holds in cases]
    assert episode.checks[2].detail == 'found 1, wanted equals "1"'


@pytest.mark.parametrize(
    ("said", "success"), [('```json\n{"score": 7}\n```', True), ("6", False), ("Looks fine", None)]
)
def test_a_judge_scores_a_response_check(tmp_path, gym, said, success):
    config = {"sql_query": "SELECT count(*) AS tickets FROM ticket", "comparison_prompt": "Is the count right?"}
    written = task(gym.url, verifiers=[{"verifier_type": "response_check", "validation_config": config}])
    with ChatServer(lambda request: said) as judge:
        episode = played(suite(tmp_path, written, judge={"model": "openai/m", "base_url": judge.url}))
    assert episode.success is success
    question = judge.requests[0]["messages"][0]["content"]
    assert all(part in question for part in ("Is the count right?", '[{"tickets":2}]', "There are 2 tickets."))


@pytest.mark.parametrize(
    ("collapse", "names", "success"), [(False, ["same", "same (2)"], False), (True, ["same"], True)]
)
def test_checks_that_share_a_name_count_unless_collapsed(tmp_path, gym, collapse, names, success):
    verifiers = [
        state("SELECT 0", 1, name="same"),
        state("SELECT 1", 1, name="same"),
        state("SELECT 0", 1, gym_name="x"),
    ]
    loaded = suite(tmp_path, task(gym.url, verifiers=verifiers), collapse_names=collapse)
    episode = played(loaded)
    assert ([check.name for check in episode.checks], episode.success) == (names, success)
    assert len(warnings(loaded)) == 2


def test_a_hybrid_task_spans_servers_whose_addresses_are_overridden(tmp_path):
    with GymServer({"create_ticket": TOOLS["create_ticket"]}) as first, GymServer() as second:
        nowhere = f"{first.url}/moved"
        verifiers = [
            state("SELECT count(*) FROM ticket", 2),
            state("SELECT count(*) || state FROM ticket", "1closed", gym_name="b"),
        ]
        written = task(nowhere, gym_servers_config=[server(nowhere, "a"), server(nowhere, "b")], verifiers=verifiers)
        episode = played(suite(tmp_path, written, servers={"a": first.url, "b": second.url}))
    assert (episode.success, episode.tags) == (True, {"domain": "hybrid"})
    assert (first.databases, second.databases) == ({}, {})


@pytest.mark.parametrize(
    ("lists", "offered"),
    [
        (
            {"selected_tools": ["find_tickets", "create_ticket", "absent"], "restricted_tools": ["find_tickets"]},
            "create_ticket",
        ),
        ({"selected_tools": [], "restricted_tools": ["find_tickets"]}, "create_ticket update_ticket"),
    ],
)
def test_the_allow_list_then_the_deny_list(tmp_path, gym, lists, offered):
    assert played(suite(tmp_path, task(gym.url, **lists)), "lister").answer == offered


def test_dataset_rows_with_seeds_in_the_zip_file(tmp_path, gym):
    plain = task(gym.url, domain="itsm", restricted_tools=None)
    row = plain | {key: json.dumps(plain[key]) for key in ("gym_servers_config", "verifiers")}
    (tmp_path / "rows.jsonl").write_text("".join(json.dumps(row | {"task_id": name}) + "\n" for name in "ab"))
    with zipfile.ZipFile(tmp_path / "gym_dbs.zip", "w") as seeds:
        seeds.writestr("all dbs/seed.sql", SEED)
    loaded = suite(tmp_path, {}, seed=None, tasks="*.jsonl", seeds="gym_dbs.zip")
    assert list(loaded.experiment.tasks) == ["a", "b"]
    assert played(loaded, task="b").success


@pytest.mark.parametrize("path", ["/api/seed-database", "tools/call", "/api/sql-runner"])
def test_a_slow_server_errors_the_episode_and_keeps_no_database(tmp_path, gym, path):
    loaded = suite(tmp_path, task(gym.url), timeout=0.3, seed_timeout=0.3)
    gym.slow_path = path
    episode = played(loaded)
    assert (episode.end, episode.success, gym.databases) == ("errored", None, {})
    assert f"the gym server gym-itsm-mcp at {gym.url} gave no answer" in episode.error


def test_a_server_that_lost_the_database_fails_no_agent(tmp_path, gym):
    loaded = suite(tmp_path, task(gym.url))
    route = gym.handle
    gym.handle = lambda *request: (request[1] == "/api/sql-runner" and gym.databases.clear()) or route(*request)
    episode = played(loaded)
    assert (episode.end, episode.success) == ("errored", None)


def test_a_seed_that_fails_errors_the_episode(tmp_path, gym):
    episode = played(suite(tmp_path, task(gym.url), seed="INSERT INTO nowhere VALUES (1)"))
    assert "couldn't seed a database (500): no such table: nowhere" in episode.error
    assert (episode.end, gym.databases) == ("errored", {})


def test_a_server_that_is_down_gives_errored_episodes_that_resume_finishes(tmp_path, gym):
    gym.stop()
    suite(tmp_path, task(gym.url))
    narrow = {"agents": ["hasty"], "trials": 1}
    down = seatrial("run", "suite.yaml", "--out", "run", "--agent", "hasty", "--trials", 1, cwd=tmp_path)
    gym.start()
    assert down.returncode == 4
    assert f"the gym server gym-itsm-mcp at {gym.url} can't be reached" in down.stderr
    resumed = run(tmp_path / "suite.yaml", tmp_path / "run", resume=True, **narrow)
    assert resumed.report()["episodes"] == {"planned": 3, "scored": 3, "errored": 0}


def test_a_missing_seed_stops_the_run_before_it_starts(tmp_path, gym):
    suite(tmp_path, task(gym.url), seed=None)
    with pytest.raises(InputError, match="Set `seeds`"):
        run(tmp_path / "suite.yaml", tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("changes", "settings", "message"),
    [
        ({"user_prompt": None}, {}, "`user_prompt` is missing"),
        ({"verifiers": "[{"}, {}, "verifiers: this text should be JSON"),
        ({"verifiers": [{"verifier_type": "database_state", "validation_config": {}}]}, {}, "needs `query`"),
        ({"verifiers": [{"verifier_type": "database-state", "validation_config": {}}]}, {}, "'database_state'"),
        ({"gym_servers_config": None, "mcp_server_url": "x"}, {}, "old single-server form"),
        ({}, {"tasks": "nothing/"}, "no task files at 'nothing/'"),
        ({}, {"servers": {"gym-itsm": "http://127.0.0.1:1"}}, "did you mean 'gym-itsm-mcp'"),
    ],
)
def test_a_wrong_file_is_explained(tmp_path, gym, changes, settings, message):
    with pytest.raises(InputError) as raised:
        suite(tmp_path, task(gym.url, **changes), **settings)
    assert message in str(raised.value)
    assert raised.value.line is not None


@pytest.mark.parametrize(("collapse", "checks"), [(False, 102), (True, 79)])
def test_the_benchmarks_own_files_load(tmp_path, shared, gym, collapse, checks):
    settings = {
        "tasks": str(shared / "data" / "enterpriseops"),
        "collapse_names": collapse,
        "servers": {"sn-csm-server": gym.url, "gym-itsm-mcp": gym.url},
    }
    tasks = suite(tmp_path, {}, **settings).experiment.tasks.values()
    assert (len(tasks), sum(len(each.checks) for each in tasks)) == (13, checks)


@pytest.mark.parametrize(
    ("fault", "states", "success"),
    [
        ({"kind": "stale_read", "tool": "find_tickets"}, ["open", "open"], True),
        ({"kind": "dropped_write", "tool": "update_ticket"}, ["open", "open"], False),
        ({"kind": "dropped_write", "tool": "create_ticket"}, ["closed"], False),
        ({"kind": "double_delivery", "tool": "create_ticket"}, ["closed", "open", "open"], False),
    ],
)
def test_silent_faults_work_on_copies_that_are_deleted_too(tmp_path, gym, fault, states, success):
    episode = played(suite(tmp_path, task(gym.url), conditions={"silent": {"faults": [fault]}}), "looker", "silent")
    assert (json.loads(episode.answer), episode.success, episode.faults_delivered) == (states, success, 1)
    assert gym.databases == {}


@pytest.mark.parametrize("battery", BATTERIES)
def test_every_battery_runs(tmp_path, gym, battery):
    suite(tmp_path, task(gym.url))
    written = {
        "world": {"enterpriseops": "one.json"},
        "battery": battery,
        "agents": {"a": {"python": "agent.py:hasty"}},
    }
    loaded = load(tmp_path, json.dumps(written))
    assert [name for name in loaded.experiment.conditions if played(loaded, condition=name).end == "errored"] == []
