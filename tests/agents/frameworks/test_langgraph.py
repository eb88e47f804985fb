from collections import Counter
from typing import Annotated

import pytest
from support import framework_cases as cases
from support.harness import ROOT, kinds, load, played

from seatrial import World, run
from seatrial.engine.proof import prove_all
from seatrial.report.proofs import render_proofs

pytestmark = pytest.mark.slow
EXISTING = ROOT / "examples" / "langgraph"
EXPECTED = {
    ("baseline", True): 3,
    ("lost-request", True): 3,
    ("lost-reply", False, "duplicate_write"): 3,
}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """A client that isn't redirected must fail here, and never reach its provider."""
    pytest.importorskip("langchain_openai")
    from worlds.loopback import Loopback

    with Loopback() as nowhere:
        nowhere.handle = lambda *request: (400, {"error": {"message": "this request missed the proxy"}})
        for provider in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{provider}_BASE_URL", nowhere.url)
            monkeypatch.setenv(f"{provider}_API_KEY", "none")
        yield


def outcomes(suite, out):
    return Counter((each.condition, each.success, *kinds(each)) for each in run(suite, out).episodes())


def agent_with(tools, sync=False):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware
    from langchain_openai import ChatOpenAI

    def graph(env):
        model = ChatOpenAI(model="any", base_url=env.openai_base_url)
        return create_agent(model, tools, middleware=[ToolRetryMiddleware(initial_delay=0)])

    config = {"configurable": {"user": "ana"}}

    async def awaiting(env):
        return (await graph(env).ainvoke({"messages": [env.prompt]}, config))["messages"][-1].text

    return (
        (lambda env: graph(env).invoke({"messages": [env.prompt]}, config)["messages"][-1].text) if sync else awaiting
    )


def test_the_example(tmp_path):
    assert cases.example_outcomes("langgraph", tmp_path) == {"baseline": cases.CLEAN, "lost-reply": cases.CRASHED}


def test_awkward_schema():
    cases.check_awkward_schema("langgraph")


def test_an_existing_graph_is_tested_with_no_change(tmp_path):
    assert "seatrial" not in (EXISTING / "agent.py").read_text()
    assert outcomes(EXISTING / "suite.yaml", tmp_path) == EXPECTED


def test_an_existing_graph_is_tested_by_wrapping_its_tools_in_one_line(tmp_path):
    options = "writes=['refund'], errors={'timeout': TimeoutError}"
    wrap = f"tools = (world := World('shop', forget)).wrap([refund, total_refunded], {options})"
    source = (EXISTING / "agent.py").read_text().replace("tools = [refund, total_refunded]", wrap)
    (tmp_path / "agent.py").write_text(f"from seatrial import World\n{source}")
    rest = (EXISTING / "suite.yaml").read_text().partition("\ntasks:")[2]
    (tmp_path / "suite.yaml").write_text(f"world: agent.py:world\ntasks:{rest}")
    assert outcomes(tmp_path / "suite.yaml", tmp_path / "run") == EXPECTED


@pytest.mark.parametrize("model", ["ChatOpenAI(model='m')", "ChatAnthropic(model='m')"])
@pytest.mark.parametrize("memory", ["None", "InMemorySaver()"])
def test_a_graph_talks_with_its_user_and_meets_model_faults(tmp_path, model, memory):
    agent = f"""
        from langchain.agents import create_agent
        from langchain_anthropic import ChatAnthropic
        from langchain_openai import ChatOpenAI
        from langgraph.checkpoint.memory import InMemorySaver

        def pay(cents: int):
            "Pays."

        graph = create_agent({model}, [pay], checkpointer={memory})
    """
    suite = """
        world: {wrap: agent.py:graph}
        tasks:
          - id: t
            prompt: Pay
            user: [Five cents]
            checks: [{called: pay, times: 1}, {answer: Paid}]
            solution: [{say: "How much?"}, {tool: pay, args: {cents: 5}}, {answer: Paid}]
        agents: {mine: {python: agent.py:graph, model: scripted/careful}}
        conditions: {busy: {faults: [{kind: model_overloaded}]}}
    """
    loaded = load(tmp_path, suite, agent_py=agent)
    for condition, faults in (("baseline", 0), ("busy", 1)):
        episode = played(loaded, condition=condition)
        assert (episode.success, episode.faults_delivered) == (True, faults), episode.error
        assert episode.tokens


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("form", ["function", "tool", "async tool", "subclass", "runtime"])
def test_wrapped_tools_keep_their_injected_state_and_config(form, sync):
    from langchain.tools import ToolRuntime
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import BaseTool, InjectedToolCallId, tool
    from langgraph.prebuilt import InjectedState

    if sync and form == "async tool":
        pytest.skip("LangChain can't invoke one")
    paid = []

    def pay(
        cents: int,
        state: Annotated[dict, InjectedState],
        call: Annotated[str, InjectedToolCallId],
        config: RunnableConfig,
    ):
        """Pays."""
        paid.append((state["messages"][0].content, call, config["configurable"]["user"]))
        return {"id": len(paid)}

    @tool("pay")
    async def awaited(cents: int, runtime: ToolRuntime):
        """Pays."""
        return pay(cents, runtime.state, runtime.tool_call_id, runtime.config)

    @tool("pay")
    def with_runtime(cents: int, runtime: ToolRuntime):
        """Pays."""
        return pay(cents, runtime.state, runtime.tool_call_id, runtime.config)

    class Pay(BaseTool):
        name: str = "pay"
        description: str = "Pays."

        def _run(self, cents: int, state: Annotated[dict, InjectedState], config: RunnableConfig):
            return pay(cents, state, "call_1", config)

    world = World("w")
    original = {"function": pay, "tool": tool(pay), "async tool": awaited, "subclass": Pay(), "runtime": with_runtime}
    tools = world.wrap([original[form]], writes=["pay"])
    cases.check_wrapped(world, agent_with(tools, sync), paid, ("Pay", "call_1", "ana"))


def test_a_command_and_an_artifact_reach_the_graph_whole():
    from langchain.tools import ToolRuntime
    from langchain_core.messages import ToolMessage
    from langchain_core.tools import tool
    from langgraph.types import Command

    @tool(response_format="content_and_artifact")
    def look():
        """Looks."""
        return "a chart", b"\xff"

    @tool
    def pay(cents: int, runtime: ToolRuntime) -> Command:
        """Pays."""
        artifacts = [each.artifact for each in runtime.state["messages"] if each.type == "tool"]
        return Command(update={"messages": [ToolMessage(f"Saw {artifacts}", tool_call_id=runtime.tool_call_id)]})

    world = World("w")
    agent = agent_with(world.wrap([look, pay]))
    episode = cases.scripted(world, agent, [{"tool": "look"}, *cases.PAY_FIVE], [{"kind": "empty", "tool": "look"}])
    assert [step.shown for step in episode.steps[:2]] == ["", "a chart"]
    assert episode.answer == r"Saw [None, b'\xff']"


@pytest.mark.parametrize("simple", [False, True])
def test_the_original_is_untouched_and_the_copy_can_be_called_directly(simple):
    from langchain_core.tools import Tool, tool

    paid = []

    def pay(cents: int):
        """Pays."""
        paid.append(cents)

    original, world = Tool("pay", pay, "Pays.") if simple else tool(pay), World("w")
    wrapped = world.wrap(original)
    args = {"tool_input": "7"} if simple else {"cents": 7}
    assert cases.scripted(world, lambda env: original.invoke(args)).steps == []
    for call in (lambda env: wrapped.invoke(args), lambda env: env.call_sync("pay", args)):
        assert [(step.args, step.status) for step in cases.scripted(world, call).steps] == [(args, 200)]
    assert len(paid) == 3


def test_a_check_cant_call_a_tool_that_needs_the_graphs_state(tmp_path):
    suite = (EXISTING / "suite.yaml").read_text().replace("tool: total_refunded", "tool: refund")
    episode = played(load(tmp_path, suite, agent_py=(EXISTING / "agent.py").read_text()))
    assert episode.end == "errored"
    assert "refund takes `state`, which only its own agent can supply" in episode.error


def test_check_says_what_it_cant_play_and_doesnt_fail(tmp_path):
    suite = (EXISTING / "suite.yaml").read_text()
    (proof,) = prove_all(load(tmp_path, suite, agent_py=(EXISTING / "agent.py").read_text()).experiment)
    said = render_proofs([proof])
    assert (proof.problems, "proven: 0 of 1" in said, "refund takes `state`" in said) == ([], True, True)


def test_an_unwrapped_tool_is_noticed(monkeypatch):
    from langchain_core.tools import tool

    cases.check_unwrapped_tool_is_noticed("langgraph", tool, monkeypatch)


APPROVING = """
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import interrupt

    paid = []

    def reset():
        paid.clear()
        return paid

    def pay(cents: int):
        "Pays."
        if HOW == "in the tool" and interrupt(f"Pay {cents}?") != "yes":
            return "declined"
        paid.append(cents)
        return "paid"

    middleware = [ToolRetryMiddleware(max_retries=0)]
    if HOW in ("batched", "per_call"):
        middleware.insert(0, HumanInTheLoopMiddleware({"pay": True}, interrupt_mode=HOW))
    stops = ["tools"] if HOW == "before the node" else None
    memory = InMemorySaver()
    model = ChatOpenAI(model="m")
    graph = create_agent(model, [pay], middleware=middleware, interrupt_before=stops, checkpointer=memory)
"""


def approving(folder, how, replies, agent=APPROVING):
    suite = f"""
        world: {{wrap: agent.py:graph, state: agent.py:reset, writes: [pay]}}
        tasks: [{{id: t, prompt: Pay, user: {replies}, checks: [called: pay], solution: {cases.PAY_FIVE}}}]
        agents: {{mine: {{python: agent.py:graph, model: scripted/retry}}}}
        conditions: {{lost-reply: {{faults: [{cases.LOST_REPLY}]}}}}
    """
    return load(folder, suite, agent_py=agent.replace("HOW", repr(how)))


@pytest.mark.parametrize("how", ["in the tool", "batched", "per_call", "before the node"])
def test_a_paused_graph_is_resumed_with_the_users_reply_and_the_fault_strikes_the_write(tmp_path, how):
    episode = played(approving(tmp_path, how, ["yes", "yes"]), condition="lost-reply")
    assert [(step.status, step.landed) for step in episode.steps] == [(504, True), (200, True)], episode.error
    assert kinds(episode) == ["duplicate_write"]
    assert [turn.after_step for turn in episode.user_turns[:2]] == [0, 1]


@pytest.mark.parametrize("how", ["batched", "per_call", "before the node"])
def test_a_call_that_the_user_turns_down_is_not_made(tmp_path, how):
    episode = played(approving(tmp_path, how, ["No, leave it"]))
    assert (episode.end, episode.steps, episode.untested_tools) == ("finished", [], [])


def test_a_pause_that_nobody_answers_is_the_graphs_answer(tmp_path):
    episode = played(approving(tmp_path, "in the tool", []))
    assert (episode.answer, episode.steps, episode.success) == ("Pay 5?", [], False)


def test_a_pause_needs_a_checkpointer(tmp_path):
    episode = played(approving(tmp_path, "in the tool", ["yes"], APPROVING.replace("= InMemorySaver()", "= None")))
    assert (episode.end, "compile it with a checkpointer" in episode.error) == ("errored", True)
