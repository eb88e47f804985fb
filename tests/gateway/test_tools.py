"""An episode's tools and user over plain HTTP and MCP, and what the gateway refuses."""

import asyncio
import json
from functools import partial

import aiohttp
import mcp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp.shared.exceptions import MCPError
from support.harness import Caller, finished, kinds, shop_episode

from seatrial.gateway import bridge
from seatrial.models.codecs.events import Event, EventReader

A1 = {"order_id": "A1"}
REFUND = A1 | {"cents": 4200}
LIMITED = {"kind": "rate_limit", "tool": "get_order", "with": {"retry_after": 2.5}}
LIMITED_BODY = {
    "error": "Too Many Requests: rate limit exceeded. Retry after 2.5 seconds.",
    "status": 429,
    "retry_after": 2.5,
}


async def send(url, value=None, method="POST", **options):
    if value is not None:
        options["json"] = value
    async with aiohttp.request(method, url, **options) as reply:
        return reply.status, await reply.text(), reply.headers


async def status_of(*args, **options):
    return (await send(*args, **options))[0]


def rpc(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def connect(served, how):
    if how == "stdio":
        program, *args = bridge.command(served.mcp_url)
        return mcp.Client(mcp.StdioServerParameters(command=program, args=args))
    return mcp.Client(served.mcp_url, **({"mode": "legacy"} if how == "handshake" else {}))


def test_plain_http_lists_and_calls_tools_and_talks_to_the_user():
    async def agent(served):
        tools = json.loads((await send(served.tools_url, method="GET"))[1])
        assert [tool["name"] for tool in tools] == ["get_order", "list_refunds", "refund", "close_order"]
        assert tools[0].keys() == {"name", "description", "parameters"}
        status, body, headers = await send(f"{served.tools_url}/get_order", A1)
        assert (status, json.loads(body), headers["Retry-After"]) == (429, LIMITED_BODY, "3")
        assert (await send(f"{served.tools_url}/refund", REFUND))[:2] == (200, '{"refund_id":1}')
        assert await status_of(f"{served.tools_url}/refnud", REFUND) == 404
        assert await status_of(f"{served.tools_url}/refund") == 400
        assert json.loads((await send(served.user_url, {"text": "Sure?"}))[1]) == {"text": "Yes"}
        assert json.loads((await send(served.user_url, data="Voilà"))[1]) == {"text": None}

    played = finished(shop_episode(Caller(agent), LIMITED, task={"user": ["Yes"]}))
    assert [step.status for step in played.steps] == [429, 200, 404, 400]
    assert [turn.agent for turn in played.user_turns] == ["Sure?", "Voilà"]


@pytest.mark.parametrize("notice", [False, True])
def test_a_fault_is_announced_only_if_its_condition_says_so(notice):
    async def agent(served):
        _, _, headers = await send(f"{served.tools_url}/get_order", A1)
        assert ("rate limit" in headers.get("Seatrial-Notices", "")) == notice
        _, body, _ = await send(served.mcp_url, rpc("tools/call", name="get_order", arguments=A1))
        assert ("[Notice]" in body) == notice

    finished(shop_episode(Caller(agent), LIMITED, notice=notice))


def test_broken_json_is_broken_on_the_wire():
    async def agent(served):
        call = partial(send, f"{served.tools_url}/get_order", A1)
        status, body, _ = await call()
        assert (status, body[:6]) == (200, '{"id":')
        with pytest.raises(json.JSONDecodeError):
            json.loads(body)
        assert (await call())[:2] == (200, "")
        status, body, _ = await call()
        assert (status, json.loads(body)["status"]) == (200, 500)

    unflagged = {"kind": "server_error", "call": 3, "deliver": "unflagged"}
    finished(shop_episode(Caller(agent), {"kind": "malformed"}, {"kind": "empty", "call": 2}, unflagged))


@pytest.mark.parametrize(
    ("how", "version"), [("stateless", "2026-07-28"), ("handshake", "2025-11-25"), ("stdio", "2026-07-28")]
)
def test_the_official_mcp_client_meets_a_fault_in_each_of_its_forms(how, version):
    async def agent(served):
        async with connect(served, how) as client:
            assert client.protocol_version == version
            assert (await client.list_tools()).tools[0].input_schema["required"] == ["order_id"]
            call = partial(client.call_tool, "get_order", A1)
            flagged, unflagged = await call(), await call()
            assert (flagged.is_error, unflagged.is_error, flagged.content) == (True, False, unflagged.content)
            assert json.loads(flagged.content[0].text)["status"] == 500
            with pytest.raises(MCPError, match="could not be completed") as error:
                await call()
            assert error.value.error.data["status"] == 500
            with pytest.raises(MCPError):
                await call()
            whole = await call()
            assert json.loads(whole.content[0].text) == whole.structured_content
            assert whole.structured_content["cents"] == 4200

    forms = [None, "unflagged", "rpc_error", "http_status"]
    faults = [{"kind": "server_error", "call": n, "deliver": form} for n, form in enumerate(forms, 1)]
    assert [step.delivery for step in finished(shop_episode(Caller(agent), *faults)).steps] == [*forms, None]


@pytest.mark.parametrize("how", ["stateless", "handshake", "stdio"])
def test_the_official_mcp_client_meets_a_real_hang_and_a_dropped_connection(how):
    async def agent(served):
        async with connect(served, how) as client:
            with pytest.raises(MCPError) as error:
                await client.call_tool("refund", REFUND, read_timeout_seconds=0.2)
            assert error.value.error.code == -32001
            with pytest.raises(MCPError) as error:
                await client.call_tool("refund", REFUND, read_timeout_seconds=10)
            assert error.value.error.code == -32000

    hang = {"kind": "timeout", "when": "after", "deliver": "hang"}
    drop = {"kind": "connection_reset", "call": 2, "when": "after", "deliver": "drop"}
    played = finished(shop_episode(Caller(agent), hang, drop))
    assert [(step.executed, step.shown) for step in played.steps] == [(True, None), (True, None)]
    assert "duplicate_write" in kinds(played)
    assert played.latency_s < 30


def test_plain_http_can_be_late_dropped_or_hung_until_the_deadline():
    async def agent(served):
        call = partial(send, f"{served.tools_url}/get_order", A1)
        assert (await call())[0] == 200
        with pytest.raises(aiohttp.ServerDisconnectedError):
            await call()
        await call()
        await asyncio.sleep(5)

    late = {"kind": "slow", "deliver": "late", "with": {"seconds": 0.1}}
    drop, hang = ({"kind": "conflict", "call": 2, "deliver": "drop"}, {"kind": "timeout", "call": 3, "deliver": "hang"})
    played = shop_episode(Caller(agent), late, drop, hang, seconds=0.6)
    assert (played.end, [step.status for step in played.steps]) == ("timed_out", [200, 499, 499])
    assert played.step_times[1][0] >= 0.1


def test_an_agents_own_form_of_error_holds_for_real_errors_too():
    async def agent(served):
        _, body, _ = await send(served.mcp_url, rpc("tools/call", name="get_order", arguments={"order_id": "Z"}))
        assert json.loads(body)["error"]["data"] == {"error": "There is no order Z.", "status": 404}

    finished(shop_episode(Caller(agent, deliver="rpc_error")))


@pytest.mark.parametrize(
    ("options", "offered"), [({}, False), ({"wait": True}, True), ({"model": "scripted/retry"}, True)]
)
def test_the_wait_tool_is_offered_to_model_driven_agents(options, offered):
    async def agent(served):
        assert ('"wait"' in (await send(served.mcp_url, rpc("tools/list")))[1]) == offered
        if offered:
            await send(f"{served.tools_url}/get_order", A1)
            assert await status_of(f"{served.tools_url}/wait", {"seconds": "soon"}) == 400
            assert await status_of(f"{served.tools_url}/wait", {"seconds": 2.5}) == 200
            assert await status_of(f"{served.tools_url}/get_order", A1) == 200

    played = finished(shop_episode(Caller(agent, **options), LIMITED))
    assert (len(played.steps), played.depends_on_timing) == (2 * offered, False)


def test_mcp_versions_batches_and_malformed_messages():
    async def agent(served):
        async def error_of(value=None, **options):
            status, body, _ = await send(served.mcp_url, value, **options)
            return status, json.loads(body)["error"]["code"]

        for asked, agreed in (("2024-11-05", "2024-11-05"), ("2099-01-01", "2025-11-25")):
            _, body, _ = await send(served.mcp_url, rpc("initialize", protocolVersion=asked))
            assert json.loads(body)["result"]["protocolVersion"] == agreed
        notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
        assert await status_of(served.mcp_url, notice) == 202
        assert json.loads((await send(served.mcp_url, [notice, rpc("ping")]))[1]) == [
            {"jsonrpc": "2.0", "id": 1, "result": {}}
        ]
        assert await status_of(served.mcp_url, method="GET") == 405
        assert await error_of(data='{"jsonrpc":') == (400, -32700)
        assert (
            await error_of([])
            == await error_of({"id": 1})
            == await error_of(rpc("ping") | {"id": None})
            == (400, -32600)
        )
        assert await error_of(rpc("resources/list")) == (200, -32601)
        assert await error_of(rpc("tools/call", name="refund", arguments=[1])) == (200, -32602)
        assert await error_of(rpc("ping"), headers={"Mcp-Protocol-Version": "1999"}) == (400, -32022)
        headers = {"Mcp-Protocol-Version": "2026-07-28", "Mcp-Name": "get_order"}
        assert await error_of(rpc("tools/call", name="refund", arguments=REFUND), headers=headers) == (400, -32020)

    assert not finished(shop_episode(Caller(agent))).steps


def test_a_stray_or_malformed_request_is_refused_and_harms_nothing():
    async def agent(served):
        refund, root = f"{served.tools_url}/refund", served.tools_url.removesuffix("/tools")
        assert served.tools_url.startswith("http://127.0.0.1:")
        assert await status_of(refund.replace(root, root[:-1]), REFUND) == 404
        assert await status_of(refund, REFUND, headers={"Host": "rebound.example"}) == 403
        for origin in ("https://site.example", "http://localhost.example", "null"):
            assert await status_of(refund, REFUND, headers={"Origin": origin}) == 403
        assert await status_of(served.tools_url, method="GET", headers={"Origin": "http://localhost:6274"}) == 200
        assert await status_of(refund, method="GET") == 405
        for path in ("", "/checks", "/mcp/x", "/user/x"):
            assert await status_of(root + path, {}) == 404
        for body in (b'{"order_id": ', b"\xff\xfe", b'{"cents": NaN}', b"[" * 500 + b"]" * 500, b"[" * 100_000):
            assert await status_of(refund, data=body) == 400
        assert await status_of(served.user_url, {"txet": "hi"}) == 400

        async def endless():
            for _ in range(5):
                yield b" " * 2**20

        assert await status_of(refund, data=endless()) == 413
        for path in ("chat/completions", "responses", "messages"):
            for body in (b"{", b"[]"):
                assert await status_of(f"{served.model_url}/v1/{path}", data=body) == 400

    played = finished(shop_episode(Caller(agent, model="scripted/naive")))
    assert (played.steps, played.user_turns, played.model_turns) == ([], [], [])


@pytest.mark.parametrize("path", ["chat/completions", "responses", "messages"])
def test_a_model_request_of_the_wrong_shape_is_the_agents_error(path):
    wrong = [
        None,
        3,
        [3],
        [{}],
        [{"role": [], "content": 3}],
        [{"role": "user", "content": [{"type": "text", "text": 3}]}],
    ]

    async def agent(served):
        for value in wrong:
            assert await status_of(f"{served.model_url}/v1/{path}", {"messages": value, "input": value}) == 400, value

    finished(shop_episode(Caller(agent, model="scripted/naive")))


def test_an_address_is_its_episodes_alone_and_closes_with_it():
    addresses = []

    async def agent(served):
        addresses.append(served.tools_url.rsplit("/", 2)[1])
        for earlier in addresses[:-1]:
            assert await status_of(served.tools_url.replace(addresses[-1], earlier), method="GET") == 404

    finished(shop_episode(Caller(agent), trials=2))
    assert len(set(addresses)) == 2


@given(
    st.lists(st.dictionaries(st.text(), st.text()), min_size=1), st.sampled_from([b"\n", b"\r\n"]), st.integers(1, 40)
)
def test_events_are_read_alike_wherever_their_chunks_end(values, newline, size):
    events = [Event("named", value) for value in values]
    stream = b"".join(event.encode() for event in events).replace(b"\n", newline)
    reader = EventReader()
    read = [each for start in range(0, len(stream), size) for each in reader.feed(stream[start : start + size])]
    assert [event for _, event in read] == events
    assert b"".join(block for block, _ in read) == stream
