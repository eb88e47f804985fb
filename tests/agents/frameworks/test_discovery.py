"""Other places in which frameworks keep tools. No model is asked anything."""

import pytest

from seatrial import InputError, World

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def frameworks(monkeypatch):
    pytest.importorskip("strands")
    monkeypatch.setenv("OPENAI_API_KEY", "none")


def look() -> str:
    """Looks."""


def pay(cents: int) -> str:
    """Pays."""


def graph_of(node):
    from langgraph.graph import START, MessagesState, StateGraph

    return StateGraph(MessagesState).add_node("tools", node).add_edge(START, "tools").compile()


def tool_node_with_fallbacks():
    from langchain_core.runnables import RunnableLambda
    from langgraph.prebuilt import ToolNode

    return graph_of(ToolNode([look, pay]).with_fallbacks([RunnableLambda(lambda state: state)]))


def node_that_calls_tools_itself():
    from langchain_core.tools import tool

    by_name = {"look": tool(look), "pay": tool(pay)}

    def run(call):
        return by_name[call["name"]].invoke(call)

    return graph_of(lambda state: {"messages": [run(call) for call in state["messages"][-1].tool_calls]})


def node_that_is_an_object():
    from langchain_core.tools import tool

    class Node:
        def __init__(self):
            self.known = [tool(look), tool(pay)]

        def __call__(self, state):
            return {"messages": [each.invoke({}) for each in self.known]}

    return graph_of(Node())


def prefixed_toolset():
    from pydantic_ai import Agent, FunctionToolset

    return Agent(toolsets=[FunctionToolset([look, pay]).prefixed("shop")])


def adk_workflow():
    from google.adk import Agent, Workflow

    first = Agent(name="first", model="any", tools=[look])
    return Workflow(name="flow", edges=[("START", first, Agent(name="desk", model="any", tools=[pay]))])


def strands_agents():
    from strands import Agent, tool
    from strands.models.openai import OpenAIModel

    return [Agent(name=each.__name__, model=OpenAIModel(model_id="any"), tools=[tool(each)]) for each in (look, pay)]


def strands_graph():
    from strands.multiagent import GraphBuilder

    builder = GraphBuilder()
    builder.add_edge(*(builder.add_node(agent, agent.name) for agent in strands_agents()))
    return builder.build()


def strands_swarm():
    from strands.multiagent import Swarm

    return Swarm(strands_agents())


def autogen_team_as_a_tool():
    from autogen_agentchat.agents import AssistantAgent
    from autogen_agentchat.teams import RoundRobinGroupChat
    from autogen_agentchat.tools import TeamTool
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    model = OpenAIChatCompletionClient(model="gpt-4o-mini")
    team = RoundRobinGroupChat([AssistantAgent("desk", model, tools=[pay])])
    return AssistantAgent("first", model, tools=[look, TeamTool(team, "team", "Helps.")])


@pytest.mark.parametrize(
    "make",
    [
        tool_node_with_fallbacks,
        node_that_calls_tools_itself,
        node_that_is_an_object,
        prefixed_toolset,
        adk_workflow,
        strands_graph,
        strands_swarm,
        autogen_team_as_a_tool,
    ],
)
def test_both_tools_are_found(make):
    world = World("w")
    world.wrap(make())
    assert world.tools.keys() == {"look", "pay"}


def test_an_agent_with_no_tools_is_an_input_error():
    from pydantic_ai import Agent

    with pytest.raises(InputError, match="found no tools to wrap in this Agent"):
        World("w").wrap(Agent())
