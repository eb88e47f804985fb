import pytest
from support import framework_cases as cases

from seatrial import InputError, World

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def adk():
    return pytest.importorskip("google.adk.tools")


def test_the_example():
    assert cases.played_example("google-adk") == {"baseline": cases.CLEAN, "lost-reply": cases.CRASHED}


def test_awkward_schema():
    cases.check_awkward_schema("google-adk")


@pytest.mark.parametrize("form", ["function", "tool", "async tool", "subclass"])
def test_wrapped_tools_keep_their_context(adk, form):
    from google.adk import Agent
    from google.adk.integrations.openai import OpenAILlm
    from google.adk.runners import InMemoryRunner

    paid = []

    def pay(cents: int, tool_context):
        """Pays."""
        paid.append(tool_context.agent_name)
        return {"id": len(paid)}

    async def awaited(cents: int, context: adk.ToolContext):
        return pay(cents, context)

    class Pay(adk.BaseTool):
        def _get_declaration(self):
            return adk.FunctionTool(pay)._get_declaration()

        async def run_async(self, *, args, tool_context):
            return pay(args["cents"], tool_context)

    async def agent(env):
        model = OpenAILlm(model="any", base_url=env.openai_base_url, api_key="none")
        clerk = Agent(name="ana", model=model, tools=tools, on_tool_error_callback=lambda **_: {"error": "it failed"})
        await InMemoryRunner(clerk).run_debug(env.prompt, quiet=True)

    awaited.__name__ = "pay"
    original = {
        "function": pay,
        "tool": adk.FunctionTool(pay),
        "async tool": adk.FunctionTool(awaited),
        "subclass": Pay(name="pay", description="Pays."),
    }
    world = World("w")
    tools = world.wrap([original[form]], writes=["pay"])
    cases.check_wrapped(world, agent, paid, "ana")


def test_a_wrapped_tool_can_be_called_directly(adk):
    paid = []

    def pay(cents: int):
        paid.append(cents)

    world = World("w")
    world.wrap(adk.FunctionTool(pay))
    cases.check_called_directly(world, paid)


def test_a_tool_that_the_provider_runs_is_refused(adk):
    with pytest.raises(InputError, match="GoogleSearchTool"):
        World("w").wrap([adk.google_search])


def test_an_unwrapped_tool_is_noticed(adk, monkeypatch):
    cases.check_unwrapped_tool_is_noticed("google-adk", adk.FunctionTool, monkeypatch)
