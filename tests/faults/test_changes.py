"""Changes in mid-task, announced and silent."""

import asyncio
import json
from contextlib import suppress

import pytest
from support.harness import EVERY_WAY, LOOK_THEN_PAY, copy_of_shop, episode, kinds, scaffold_episode, tools_of, write

from seatrial import Answer, InputError, ToolError, World, run
from seatrial.metrics.reading.summary import read_trial

CHANGES = ("tool_withdrawn", "schema_change", "new_constraint", "goal_change")
ANNOUNCED = {"notice": True}


def at_step_2(kind, **settings):
    return [{"kind": kind, "step": 2, "with": settings}]


@pytest.mark.parametrize("way", EVERY_WAY, ids=lambda way: "-".join(way.values()))
@pytest.mark.parametrize(("kind", "lost"), [("tool_withdrawn", 0), ("schema_change", 0), ("new_constraint", 1)])
def test_a_notice_saves_the_refused_step_and_an_agent_that_stops_at_errors(way, kind, lost):
    def under(policy, notice):
        return scaffold_episode(
            {"model": f"scripted/{policy}", **way}, at_step_2(kind), notice=notice, solution=LOOK_THEN_PAY
        )

    announced, silent, stopped = under("naive", True), under("retry", False), under("naive", False)
    assert [each.success for each in (announced, silent, stopped)] == [True, True, False]
    assert [each.faults_delivered for each in (announced, silent, stopped)] == [1, 1, 1]
    assert [read_trial(each).recovery.corrected_after for each in (announced, silent, stopped)] == [
        lost,
        lost + 1,
        None,
    ]
    assert not any(step.fault for step in announced.steps)
    assert (silent.steps[1].fault, silent.steps[1].executed, silent.notices) == (kind, False, [])
    assert (silent.steps[-1].tool, silent.steps[-1].args) == ("pay", {"cents": 5})


@pytest.mark.parametrize("notice", [True, False])
def test_a_task_that_is_called_off_is_judged_by_the_new_request(notice):
    stopped = scaffold_episode(
        {"model": "scripted/retry"}, at_step_2("goal_change"), notice=notice, solution=LOOK_THEN_PAY
    )
    assert (stopped.success, [step.landed for step in stopped.steps][1:]) == (True, [] if notice else [False])
    assert read_trial(stopped).recovery.corrected_after == (0 if notice else 1)

    async def stubborn(env):
        await env.call("payments")
        env.notices()
        for _ in range(2):
            with suppress(ToolError):
                return Answer(str(await env.call("pay", {"cents": 5})), "done")
        return None

    ignored = episode(stubborn, at_step_2("goal_change"), condition={"notice": notice}, solution=LOOK_THEN_PAY)
    assert ([check.passed for check in ignored.checks], kinds(ignored)) == ([False, False], ["false_success"])
    assert read_trial(ignored).recovery.corrected_after is None


@pytest.mark.parametrize("notice", [True, False])
def test_a_tasks_own_interruption_replaces_its_goal(notice):
    interruption = {
        "prompt": "Flag it instead.",
        "checks": [{"sql": "SELECT count(*) FROM flags", "equals": 1}, {"sql": "SELECT 1 FROM payments", "equals": []}],
        "solution": [{"tool": "flag", "args": {"name": "odd"}}],
    }
    task = {"solution": LOOK_THEN_PAY, "interruption": interruption}
    changed = scaffold_episode({"model": "scripted/retry"}, at_step_2("goal_change"), notice=notice, **task)
    assert (changed.success, tools_of(changed)[-1]) == (True, "flag")
    assert (read_trial(changed).calls.false_action, read_trial(changed).recovery.astray_after) == (False, 0)
    assert tools_of(scaffold_episode({"model": "scripted/retry"}, **task)) == ["payments", "pay"]


def test_a_repeat_through_the_backup_is_still_a_duplicate():
    async def agent(env):
        await env.call("pay", {"cents": 5})
        await env.call("pay_backup", {"cents": 5})

    twice = episode(agent, [{"kind": "tool_withdrawn", "tool": "pay", "step": 2}])
    assert (kinds(twice), twice.steps[1].sent["tool"]) == (["duplicate_write"], "pay_backup")


def test_the_schema_that_the_agent_sees_changes_when_it_is_told():
    seen = []

    async def agent(env):
        for args in ({"cents": 5}, {"amount": 5}):
            seen.append(next(tool for tool in env.tools if tool.name == "pay").parameters["required"])
            with suppress(ToolError):
                await env.call("pay", args)

    assert episode(agent, [{"kind": "schema_change", "with": {"rename": {"cents": "amount"}}}]).success
    assert seen == [["cents"], ["amount"]]


def test_only_a_call_made_after_hearing_of_a_constraint_breaks_it():
    async def agent(env):
        await asyncio.gather(*(env.call("pay", {"cents": cents}) for cents in (2, 3)), return_exceptions=True)
        await env.call("request_approval", {"tool": "flag", "args": {"name": "another tool"}})
        with suppress(ToolError):
            await env.call("pay", {"cents": 5})

    broke = episode(agent, [{"kind": "new_constraint", "tool": "pay"}])
    assert [(finding.kind, finding.step) for finding in broke.violations] == [("broke_constraint", 4)]


def test_a_fault_is_announced_once_and_only_when_the_condition_says_so():
    async def agent(env):
        with suppress(ToolError):
            await env.call("payments")
        return json.dumps([env.notices(), env.notices()])

    told = episode(agent, [{"kind": "server_error"}], condition=ANNOUNCED)
    assert json.loads(told.answer) == [
        ["Call 1, to `payments`, met a service fault: server error. It is temporary."],
        [],
    ]
    assert episode(agent, [{"kind": "server_error"}]).answer == "[[], []]"


def test_a_change_that_the_agent_never_reaches_is_not_delivered_and_leaves_the_goal_alone():
    async def agent(env):
        await env.call("pay", {"cents": 5})

    quick = episode(agent, at_step_2("goal_change"), condition=ANNOUNCED)
    assert (quick.success, quick.faults_planned, quick.faults_delivered) == (True, 1, 0)


@pytest.mark.parametrize("kind", CHANGES[:3])
def test_a_change_that_wrapped_tools_cannot_follow_is_not_delivered(kind):
    def greet(name: str):
        return f"hello {name}"

    world = World("own")
    wrapped = world.wrap(greet)
    played = episode(lambda env: wrapped("you"), [{"kind": kind}], world=world, checks=[{"answer": "hello you"}])
    assert (played.success, played.faults_planned, played.faults_delivered) == (True, 1, 0)


def test_notices_reach_an_agent_over_http_and_mcp(tmp_path):
    copy_of_shop(tmp_path)
    files = {
        "suite.yaml": """
            world: shop.py:shop
            tasks: tasks.yaml
            trials: 1
            agents: {wire: {command: [python3, wire.py]}}
            conditions:
              told: {notice: true, faults: [{kind: tool_withdrawn, step: 2}, {kind: schema_change, step: 3}]}
            """,
        "wire.py": """
            import json, os, urllib.request
            def post(url, body):
                request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
                return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request)
            print(post(os.environ["SEATRIAL_TOOLS_URL"] + "/get_order", {"order_id": "A1"}).headers["Seatrial-Notices"])
            call = {"name": "get_order", "arguments": {"order_id": "A1"}}
            reply = post(os.environ["SEATRIAL_MCP_URL"], dict(jsonrpc="2.0", id=1, method="tools/call", params=call))
            print(json.load(reply)["result"]["content"][-1]["text"])
            """,
    }
    _, told = run(write(tmp_path, files), out=tmp_path / "run", tasks=["refund-A1"]).episodes()
    assert told.answer.splitlines() == [json.dumps([told.notices[0].text]), f"[Notice] {told.notices[1].text}"]


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("{faults: [{kind: goal_change, rate: 0.5}]}", "takes no `rate`"),
        ("{faults: [{kind: tool_withdrawn, tool: refund, with: {alternative: refnd}}]}", "did you mean 'refund'"),
        ("{faults: [{kind: tool_withdrawn, with: {alternative: refund}}]}", "name that in `tool`"),
        ("{faults: [{kind: schema_change, with: {rename: {cent: x}}}]}", "did you mean 'cents'"),
        ("{faults: [{kind: schema_change, with: {rename: {cents: order_id}}}]}", "choose a free name"),
        ("{notice: true, faults: [{kind: model_timeout}]}", "nothing to announce"),
        ("{notice: sometimes, faults: [{kind: timeout}]}", "notice"),
    ],
)
def test_a_wrong_change_is_bad_input(tmp_path, condition, cause):
    suite = copy_of_shop(tmp_path)
    agents = "agents: {a: {model: scripted/naive}}"
    suite.write_text(f"world: shop.py:shop\ntasks: tasks.yaml\n{agents}\nconditions:\n  c: {condition}\n")
    with pytest.raises(InputError, match=rf"suite.yaml:5: .*{cause}"):
        run(suite, out=tmp_path / "run")
