import pytest
from support import framework_cases as cases

from seatrial import World
from seatrial.worlds.wrapping.discovery import tools_inside

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def crewai(monkeypatch):
    monkeypatch.setenv("CREWAI_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("CREWAI_TRACING_ENABLED", "false")
    monkeypatch.setenv("CREWAI_DISABLE_VERSION_CHECK", "true")
    return pytest.importorskip("crewai")


@pytest.fixture(params=["decorated", "async", "subclass"])
def paying(request, crewai):
    from crewai.tools import BaseTool, tool

    paid = []

    def pay(cents: int) -> dict:
        """Pays."""
        paid.append("once")
        return {"id": len(paid)}

    async def awaited(cents: int) -> dict:
        """Pays."""
        return pay(cents)

    class Pay(BaseTool):
        name: str = "Pay"
        description: str = "Pays."

        def _run(self, cents: int) -> str:
            return pay(cents)

    return {"decorated": tool(pay), "async": tool("pay")(awaited), "subclass": Pay()}[request.param], paid


def clerk_with(crewai, tools, url):
    model = crewai.LLM(model="openai/gpt-4o-mini", base_url=url, api_key="none")
    return crewai.Agent(role="Clerk", goal="Pay.", backstory="None.", llm=model, tools=tools)


def test_the_example(tmp_path):
    assert cases.example_outcomes("crewai", tmp_path) == {"baseline": cases.CLEAN, "lost-reply": cases.RECOVERED}


def test_awkward_schema():
    cases.check_awkward_schema("crewai")


def test_wrapped_tools(crewai, paying):
    (pay, paid), world = paying, World("w")
    tools = world.wrap([pay], writes=["pay"])

    def agent(env):
        clerk = clerk_with(crewai, tools, env.openai_base_url)
        task = crewai.Task(description=env.prompt, expected_output="What was done.", agent=clerk)
        return crewai.Crew(agents=[clerk], tasks=[task]).kickoff().raw

    cases.check_wrapped(world, agent, paid, "once")


def test_a_wrapped_tool_can_be_called_directly(crewai, paying):
    (pay, paid), world = paying, World("w")
    world.wrap(tools_inside(clerk_with(crewai, [pay], "http://127.0.0.1/unused")))
    cases.check_called_directly(world, paid)


def test_an_unwrapped_tool_is_noticed(monkeypatch):
    from crewai.tools import tool

    cases.check_unwrapped_tool_is_noticed("crewai", tool, monkeypatch)


def test_a_cut_call_is_no_unseen_tool():
    cases.check_cut_call_is_no_unseen_tool("crewai")


def test_a_crews_tools_are_found_in_its_agents_and_its_tasks(crewai):
    from crewai.tools import tool

    def look() -> str:
        """Looks."""

    def pay(cents: int) -> str:
        """Pays."""

    clerk = clerk_with(crewai, [tool(look)], "http://127.0.0.1/unused")
    task = crewai.Task(description="Pay.", expected_output="What was done.", agent=clerk, tools=[tool(pay)])
    world = World("w")
    world.wrap(crewai.Crew(agents=[clerk], tasks=[task]))
    assert world.tools.keys() == {"look", "pay"}
