import pytest
from support import framework_cases as cases

from seatrial import World, openai_agents_tools
from seatrial.worlds.wrapping.discovery import tools_inside

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def agents():
    module = pytest.importorskip("agents")
    module.set_tracing_disabled(True)
    return module


def agent_with(tools):
    from agents import Agent, OpenAIChatCompletionsModel, Runner
    from openai import AsyncOpenAI

    async def agent(env):
        async with AsyncOpenAI(base_url=env.openai_base_url, api_key="none") as client:
            model = OpenAIChatCompletionsModel("any", client)
            clerk = Agent(name="clerk", model=model, tools=tools(env) if callable(tools) else tools)
            return (await Runner.run(clerk, env.prompt, context="ana")).final_output

    return agent


def test_the_example(tmp_path):
    assert cases.example_outcomes("openai-agents", tmp_path) == {"baseline": cases.CLEAN, "lost-reply": cases.RECOVERED}


def test_awkward_schema():
    cases.check_awkward_schema("openai-agents")


def test_the_adapter_takes_the_decorators_options():
    world = World("w")
    world.wrap({"pay": lambda cents: None})
    agent = agent_with(lambda env: openai_agents_tools(env, failure_error_function=None))
    assert cases.scripted(world, agent, faults=[cases.LOST_REPLY]).end == "crashed"


@pytest.mark.parametrize("form", ["function", "tool", "async tool"])
def test_wrapped_tools_keep_their_context_and_their_handling_of_errors(agents, form):
    paid, world = [], World("w")

    def pay(context: agents.RunContextWrapper[str], cents: int) -> dict:
        """Pays."""
        paid.append(context.context)
        return {"id": len(paid)}

    async def awaited(context: agents.RunContextWrapper[str], cents: int) -> dict:
        return pay(context, cents)

    if form == "function":
        tool = agents.function_tool(world.wrap(pay, writes=["pay"]))
    else:
        tool = world.wrap(agents.function_tool(pay if form == "tool" else awaited, name_override="pay"), writes=["pay"])
    cases.check_wrapped(world, agent_with([tool]), paid, "ana")


@pytest.mark.parametrize("decorated", [False, True])
def test_a_wrapped_tool_can_be_called_directly(agents, decorated):
    paid, world = [], World("w")

    def pay(cents: int) -> None:
        paid.append(cents)

    async def invoke(context, text):
        paid.append(text)

    raw = agents.FunctionTool("pay", "Pays.", {"type": "object"}, invoke, strict_json_schema=False)
    world.wrap(tools_inside(agents.Agent(name="a", tools=[agents.function_tool(pay) if decorated else raw])))
    cases.check_called_directly(world, paid)


def test_an_unwrapped_tool_is_noticed(agents, monkeypatch):
    cases.check_unwrapped_tool_is_noticed("openai-agents", agents.function_tool, monkeypatch)
