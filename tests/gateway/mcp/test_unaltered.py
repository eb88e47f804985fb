"""An MCP server reaches the agent as it is. What comes through the gateway is held against a direct connection."""

import asyncio
import json
import sys
from dataclasses import replace

import mcp
import pytest
from gateway.mcp import gallery_server
from mcp.shared.exceptions import MCPError
from support.chat_server import model  # noqa: F401
from support.harness import Caller, Cell, as_agent, finished, load, play_all, tools_of

from seatrial import ToolError
from seatrial.core.condition import Condition
from seatrial.gateway import bridge

WAYS = ["stateless", "handshake", "stdio", "stdio handshake"]


def gallery(name="gallery"):
    return [sys.executable, "-S", gallery_server.__file__, name]


def connect(url, how="handshake", **options):
    if "handshake" in how:
        options["mode"] = "legacy"
    return mcp.Client(started(bridge.command(url)) if "stdio" in how else url, cache=None, **options)


def started(command):
    return mcp.StdioServerParameters(command=command[0], args=command[1:])


def play(folder, agent, world=None, **condition):
    world = world or {"mcp": {"command": gallery(), "reads": "*"}}
    task = {"id": "t", "prompt": "Go", "checks": [{"answer": "Done"}]}
    suite = load(folder, json.dumps({"world": world, "tasks": [task], "agents": {"a": {"command": ["true"]}}}))
    experiment = replace(suite.experiment, agents={"a": as_agent(agent)})
    return play_all(experiment, [Cell("a", "t", "c", own_condition=Condition.model_validate(condition))])[0]


async def outcome(request):
    try:
        result = (await request).model_dump(mode="json", by_alias=True)
    except MCPError as error:
        return error.error
    except RuntimeError as error:  # a result that doesn't fit its schema
        return str(error)
    meta = {key: value for key, value in (result.pop("_meta") or {}).items() if not key.startswith("io.model")}
    return {key: value for key, value in result.items() if key not in ("resultType", "ttlMs", "cacheScope")}, meta


async def everything(client):
    seen = [client.instructions, client.server_info, client.server_capabilities, await outcome(client.list_tools())]
    for name in ("picture", "count", "greet", "miscount", "refuse", "throw"):
        seen.append(await outcome(client.call_tool(name, {})))
    seen.append(await outcome(client.list_resources()))
    seen.append(await outcome(client.list_resource_templates()))
    seen.append(await outcome(client.read_resource("notes://gallery")))
    seen.append(await outcome(client.read_resource("notes://nothing")))
    seen.append(await outcome(client.list_prompts()))
    seen.append(await outcome(client.get_prompt("review", {"what": "this"})))
    return seen


@pytest.mark.parametrize("how", WAYS)
def test_all_that_a_server_says_reaches_the_agent(tmp_path, how):
    async def agent(served):
        async with mcp.Client(started(gallery())) as direct, connect(served.mcp_url, how) as client:
            expected = await everything(direct)
            assert gallery_server.PICTURE["data"] in str(expected)
            assert await everything(client) == expected

    episode = finished(play(tmp_path, Caller(agent)))
    assert [step.status for step in episode.steps] == [200, 200, 200, 200, 400, 400]


@pytest.mark.parametrize("how", WAYS)
def test_a_tool_that_the_server_adds_is_announced_and_is_a_step_like_any_other(tmp_path, how):
    async def agent(served):
        heard = asyncio.Queue()
        async with connect(served.mcp_url, how, message_handler=heard.put) as client:
            if "handshake" in how:
                await client.call_tool("unlock", {})
                assert (await asyncio.wait_for(heard.get(), 30)).method == "notifications/tools/list_changed"
            else:
                async with client.listen(tools_list_changed=True) as changes:
                    await client.call_tool("unlock", {})
                    assert type(await asyncio.wait_for(anext(changes), 30)).__name__ == "ToolsListChanged"
            names = [tool.name for tool in (await client.list_tools()).tools]
            assert ("late" in names, "unlock" in names) == (True, False)
            assert (await client.call_tool("late", {})).is_error
            assert (await client.call_tool("late", {})).content[0].text == "late ran"

    episode = finished(play(tmp_path, Caller(agent), faults=[{"kind": "server_error", "tool": "la*"}]))
    assert [step.fault for step in episode.steps] == [None, "server_error", None]


@pytest.mark.filterwarnings("ignore:.*subscribe")
@pytest.mark.parametrize("how", ["stateless", "handshake"])
def test_a_change_to_a_resource_reaches_the_agent_that_subscribed(tmp_path, how):
    async def agent(served):
        heard = asyncio.Queue()
        async with connect(served.mcp_url, how, message_handler=heard.put) as client:
            if how == "handshake":
                await client.subscribe_resource("notes://gallery")
                update = (await asyncio.wait_for(heard.get(), 30)).params
            else:
                async with client.listen(resource_subscriptions=["notes://gallery"]) as changes:
                    update = await asyncio.wait_for(anext(changes), 30)
            assert update.uri == "notes://gallery"

    finished(play(tmp_path, Caller(agent)))


@pytest.mark.parametrize("condition", [{}, {"reshape": "shuffle"}])
def test_a_python_agent_has_the_instructions_and_the_new_tool(tmp_path, condition):
    async def agent(env):
        assert (env.instructions, env.system) == ("Ask a first.\n\nAsk b first.", None)
        for unknown in ("b_late", "late", "b_greet"):
            with pytest.raises(ToolError, match="Not Found"):
                await env.call(unknown)
        await env.call("b_unlock")
        assert [tool.name for tool in env.tools if tool.name.endswith(("late", "unlock"))] == ["unlock", "b_late"]
        return await env.call("b_late")

    hiding = {"mcp": {"command": gallery("b"), "hidden": "greet"}, "prefix": "b_"}
    world = {"sources": {"a": {"mcp": gallery("a")}, "b": hiding}}
    assert finished(play(tmp_path, agent, world, **condition)).answer == "late ran"


@pytest.mark.parametrize("code", [-32603, -32600, -32602, -32000, -32001, 17])
def test_a_thrown_error_is_the_agents_to_handle_and_stays_in_the_score(tmp_path, code):
    async def agent(env):
        await env.call("throw", {"code": code})

    episode = play(tmp_path, agent)
    assert (episode.end, episode.success, episode.steps[0].status) == ("crashed", False, 400)
    assert episode.error.startswith("ToolError: Order not found")


def test_a_reply_that_a_fault_has_changed_keeps_its_shape(tmp_path):
    async def agent(served):
        async with connect(served.mcp_url) as client:
            assert (await client.call_tool("picture", {})).content[1].data == gallery_server.PICTURE["data"]
            assert (await client.call_tool("greet", {})).structured_content == {"result": ""}
            lost = await client.call_tool("count", {})
            assert (lost.is_error, "50." in lost.content[0].text) == (True, False)

    faults = [
        {"kind": "slow", "tool": "picture"},
        {"kind": "empty", "tool": "greet"},
        {"kind": "timeout", "tool": "count", "when": "after"},
    ]
    finished(play(tmp_path, Caller(agent), faults=faults))


def test_two_servers_with_the_same_names_are_told_apart(tmp_path):
    async def agent(served):
        async with connect(served.mcp_url) as both, connect(f"{served.mcp_url}/b") as second:
            assert (await both.call_tool("whoami", {})).content[0].text == "a"
            assert (await both.call_tool("b_whoami", {})).content[0].text == "b"
            assert [each.name for each in (await both.list_resources()).resources] == ["a", "b"]
            assert (await both.read_resource("notes://b")).contents[0].blob == "AAEC"
            assert [each.name for each in (await both.list_prompts()).prompts] == ["a_review", "b_review"]
            assert (await both.get_prompt("b_review", {"what": "it"})).messages[0].content.text == "b: review it"

            assert second.instructions == "Ask b first."
            assert (await second.call_tool("whoami", {})).content[0].text == "b"
            assert (await second.call_tool("greet", {})).is_error

    hiding = {"mcp": {"command": gallery("b"), "hidden": "greet"}, "prefix": "b_"}
    episode = finished(play(tmp_path, Caller(agent), {"sources": {"a": {"mcp": gallery("a")}, "b": hiding}}))
    assert tools_of(episode) == ["whoami", "b_whoami", "b_whoami", "b/greet"]


def test_a_reshaped_server_keeps_its_annotations_and_can_still_add_a_tool(tmp_path):
    async def agent(served):
        async with connect(f"{served.mcp_url}/mcp") as client:
            tools = (await client.list_tools()).tools
            assert tools[0].annotations.read_only_hint
            assert not (await client.call_tool(tools[1].name, {})).is_error
            await client.call_tool(tools[6].name, {})
            assert not (await client.call_tool("late", {})).is_error

    episode = finished(play(tmp_path, Caller(agent), reshape="severe"))
    assert tools_of(episode) == ["count", "unlock", "late"]


def test_a_built_in_agent_has_the_instructions_a_name_without_a_dot_and_no_base64(tmp_path, model):  # noqa: F811
    def answer(request):
        if any("." in tool["function"]["name"] for tool in request["tools"]):
            return ValueError("Invalid 'tools[0].function.name': string does not match pattern")
        return [("orders_refund", {}), ("picture", {})] if len(model.requests) == 1 else "Done"

    model.answer = answer
    episode = finished(play(tmp_path, model.settings))
    assert tools_of(episode) == ["orders.refund", "picture"]
    system, *_, picture = model.requests[1]["messages"]
    assert system["content"].startswith("Ask gallery first.")
    assert json.loads(picture["content"])[:2] == ["A cat.", "[image/png, not shown]"]
