"""In each team the first agent can only look, and it takes another to pay. Only the first is named to `wrap`."""

import asyncio
import inspect

import pytest
from support import framework_cases as cases
from support.harness import Cell, experiment_of, kinds, play_all, proxied, tools_of

from seatrial import World

pytestmark = pytest.mark.slow
SOLUTION = [{"tool": "look"}, {"tool": "pay", "args": {"cents": {"$from": 1, "path": "owed"}}}, {"answer": "Paid"}]
PAID = []


def look() -> dict:
    """Says what is owed."""
    return {"owed": 5}


def pay(cents: int) -> str:
    """Pays.

    Args:
        cents: How much.
    """
    PAID.append(cents)
    return "paid"


def sing() -> str:
    """Is no use here."""
    raise AssertionError("it was called")


def openai_agents(how):
    from agents import Agent, Runner, function_tool, handoff

    desk = Agent(name="desk", model="any", tools=[function_tool(pay)])
    choir = Agent(name="choir", model="any", tools=[function_tool(sing)])
    first = Agent(name="first", model="any", tools=[function_tool(look)])
    if how == "handoff":
        first.handoffs = [choir, handoff(desk)]
        choir.handoffs = [first]
    else:
        first.tools += [choir.as_tool(None, "Sings."), desk.as_tool(None, "Helps.")]
    return first, lambda prompt: Runner.run(first, prompt)


def langgraph(how):
    from langchain.agents import create_agent
    from langchain.agents.middleware import ToolRetryMiddleware
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph

    model = ChatOpenAI(model="any")
    tools = [pay] if how == "tool" else [look, pay]
    desk = create_agent(model, tools, middleware=[ToolRetryMiddleware(max_retries=0)])

    @tool
    async def ask_desk(request: str) -> str:
        """Helps."""
        return (await desk.ainvoke({"messages": [request]}))["messages"][-1].text

    async def calling(state):
        return await desk.ainvoke(state)

    if how == "tool":
        first = create_agent(model, [look, ask_desk])
    else:
        node = desk if how == "subgraph" else calling
        first = StateGraph(MessagesState).add_node("desk", node).add_edge(START, "desk").compile()
    return first, lambda prompt: first.ainvoke({"messages": [prompt]})


def pydantic_ai(how):
    from pydantic_ai import Agent, FunctionToolset

    desk = Agent("openai:any", toolsets=[FunctionToolset([pay]).filtered(lambda *_: True)])
    first = Agent("openai:any", tools=[look])

    @first.tool_plain
    async def ask_desk(request: str) -> str:
        return (await desk.run(request)).output

    return first, first.run


def smolagents(how):
    from smolagents import OpenAIModel, ToolCallingAgent, tool

    model = OpenAIModel("any")
    desk = ToolCallingAgent([tool(pay)], model, name="desk", description="Helps.", verbosity_level=-1)
    first = ToolCallingAgent([tool(look)], model, managed_agents=[desk], verbosity_level=-1)
    return first, first.run


def google_adk(how):
    from google.adk import Agent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import InMemoryRunner
    from google.adk.tools import AgentTool, exit_loop

    model = OpenAILlm(model="any")
    desk = Agent(name="desk", model=model, tools=[look, pay], on_tool_error_callback=lambda **_: {"error": "failed"})
    if how == "handoff":
        choir = Agent(name="choir", model=model, tools=[sing, exit_loop])
        first = Agent(name="first", model=model, tools=[look], sub_agents=[choir, desk])
    else:
        first = Agent(name="first", model=model, tools=[look, AgentTool(desk)])
    return first, lambda prompt: InMemoryRunner(first).run_debug(prompt, quiet=True)


def strands(how):
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(model_id="any")
    desk = Agent(name="desk", model=model, tools=[tool(pay)], callback_handler=None)

    @tool
    async def ask_desk(query: str) -> str:
        """Helps."""
        return str(await desk.invoke_async(query))

    first = Agent(model=model, tools=[tool(look), desk if how == "agent" else ask_desk], callback_handler=None)

    async def run(prompt):
        first.messages.clear()
        desk.messages.clear()
        await first.invoke_async(prompt)

    return first, run


def autogen(how):
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.conditions import TextMentionTermination
    from autogen_agentchat.teams import Swarm
    from autogen_agentchat.tools import AgentTool
    from autogen_core import CancellationToken
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    model = OpenAIChatCompletionClient(model="gpt-4o-mini")
    desk = AssistantAgent("desk", model, tools=[pay], max_tool_iterations=5)
    if how == "handoff":
        agent = AssistantAgent("first", model, tools=[look], handoffs=["desk"], max_tool_iterations=5)
        first = Swarm([agent, desk], termination_condition=TextMentionTermination("Paid"), max_turns=5)
    else:
        first = AssistantAgent("first", model, tools=[look, AgentTool(desk)], max_tool_iterations=5)

    async def run(prompt):
        for each in (first, desk):
            await (each.reset() if isinstance(each, Swarm) else each.on_reset(CancellationToken()))
        await first.run(task=prompt)

    return first, run


TEAMS = [
    (openai_agents, "handoff"),
    (openai_agents, "tool"),
    (langgraph, "subgraph"),
    (langgraph, "node"),
    (langgraph, "tool"),
    (pydantic_ai, "tool"),
    (smolagents, "managed"),
    (google_adk, "handoff"),
    (google_adk, "tool"),
    (strands, "agent"),
    (strands, "tool"),
    (autogen, "handoff"),
    (autogen, "tool"),
]


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """A client that isn't redirected must fail here, and never reach its provider."""
    pytest.importorskip("agents").set_tracing_disabled(True)
    monkeypatch.setattr("agents.models.openai_provider._http_client", None)  # it would keep an earlier test's loop
    from worlds.loopback import Loopback

    with Loopback() as nowhere:
        nowhere.handle = lambda *request: (400, {"error": {"message": "this request missed the proxy"}})
        monkeypatch.setenv("OPENAI_BASE_URL", nowhere.url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield


def reset():
    PAID.clear()
    return PAID


def agent_of(run):
    async def agent(env):
        result = await asyncio.to_thread(run, env.prompt)
        if inspect.isawaitable(result):
            await result

    return proxied(agent, "scripted/retry")


@pytest.mark.parametrize(("team", "how"), TEAMS)
def test_a_sub_agents_repeated_write_is_found(team, how):
    from pydantic_ai import ModelRetry

    first, run = team(how)
    world = World("w", reset)
    assert world.wrap(first, writes=["pay"], errors={"*": ModelRetry} if team is pydantic_ai else {}) is first
    assert world.tools.keys() - {"sing"} == {"look", "pay"}
    task = {"prompt": "Pay", "checks": [{"called": "pay"}], "solution": SOLUTION}
    experiment = experiment_of(agent_of(run), [cases.LOST_REPLY], world=world, **task)
    (episode,) = play_all(experiment, [Cell("agent", "t", "stress")])
    assert episode.end == "finished", episode.error
    assert (tools_of(episode), PAID) == (["look", "pay", "pay"], [5, 5])
    assert (kinds(episode), episode.untested_tools) == (["duplicate_write"], [])


def test_a_handoff_is_followed_when_its_first_replies_are_reused():
    """ADK rewrites the conversation at a handoff, so the model has only its memory to go by."""
    first, run = google_adk("handoff")
    world = World("w", reset)
    world.wrap(first, writes=["pay"])
    task = {"prompt": "Pay", "checks": [{"called": "pay"}], "solution": SOLUTION}
    agent = agent_of(run)
    (clean,) = play_all(experiment_of(agent, world=world, **task))
    experiment = experiment_of(agent, [cases.LOST_REPLY], world=world, **task)
    (episode,) = play_all(experiment, [Cell("agent", "t", "stress", recorded=clean)])
    assert any(turn.shared for turn in episode.model_turns)
    assert (tools_of(clean), tools_of(episode)) == (["look", "pay"], ["look", "pay", "pay"])


def test_an_agent_that_is_a_tool_stays_one_step_if_it_is_declared():
    first, _ = openai_agents("tool")
    world = World("w")
    world.wrap(first, writes=["desk"])
    assert ("desk" in world.tools, "choir" in world.tools) == (True, False)
