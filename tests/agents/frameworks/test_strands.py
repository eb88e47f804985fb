import pytest
from support import framework_cases as cases
from support.harness import kinds

from seatrial import World

pytestmark = pytest.mark.slow
SPEC = {"name": "pay", "description": "Pays.", "inputSchema": {"json": {"type": "object", "properties": {"cents": {}}}}}


@pytest.fixture(autouse=True)
def strands():
    return pytest.importorskip("strands")


def clerk_with(tools, env):
    from strands import Agent
    from strands.models.openai import OpenAIModel

    model = OpenAIModel(client_args={"base_url": env.openai_base_url, "api_key": "none"}, model_id="any")
    return Agent(name="ana", model=model, tools=tools, callback_handler=None)


def test_the_example():
    assert cases.played_example("strands") == {"baseline": cases.CLEAN, "lost-reply": cases.RECOVERED}


def test_awkward_schema():
    cases.check_awkward_schema("strands")


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("form", ["tool", "async tool", "streaming tool", "module"])
def test_a_wrapped_tool_is_still_a_strands_tool_with_its_context(strands, form, sync):
    from strands.tools.tools import PythonAgentTool

    paid = []

    @strands.tool(context=True)
    def pay(cents: int, tool_context: strands.ToolContext) -> dict:
        """Pays."""
        paid.append(tool_context.agent.name)
        return {"id": len(paid)}

    @strands.tool(name="pay", context=True)
    async def awaited(cents: int, tool_context: strands.ToolContext) -> dict:
        return pay(cents, tool_context)

    @strands.tool(name="pay", context=True)
    async def streaming(cents: int, tool_context: strands.ToolContext):
        yield "paying"
        yield pay(cents, tool_context)

    def module(request, agent, **_):
        paid.append(agent.name)
        return {"toolUseId": request["toolUseId"], "status": "success", "content": [{"json": {"id": len(paid)}}]}

    async def awaiting(env):
        return str(await clerk_with([tool], env).invoke_async(env.prompt))

    def blocking(env):
        return str(clerk_with([tool], env)(env.prompt))

    forms = {"tool": pay, "async tool": awaited, "streaming tool": streaming}
    original = forms.get(form) or PythonAgentTool("pay", SPEC, module)
    world = World("w")
    tool = world.wrap(original, writes=["pay"])
    assert type(tool) is type(original)
    cases.check_wrapped(world, blocking if sync else awaiting, paid, "ana")


def test_an_interrupt_is_a_pause(strands):
    paid = []

    @strands.tool(context=True)
    def pay(cents: int, tool_context: strands.ToolContext) -> dict:
        """Pays."""
        paid.append(tool_context.interrupt("approval"))
        return {"id": len(paid)}

    async def agent(env):
        clerk = clerk_with(tools, env)
        result = await clerk.invoke_async(env.prompt)
        while result.interrupts:
            replies = [{"interruptResponse": {"interruptId": each.id, "response": "yes"}} for each in result.interrupts]
            result = await clerk.invoke_async(replies)

    world = World("w")
    tools = world.wrap([pay], writes=["pay"])
    episode = cases.scripted(world, agent, faults=[cases.LOST_REPLY])
    assert ([step.status for step in episode.steps], paid) == ([504, 200], ["yes", "yes"])
    assert kinds(episode) == ["duplicate_write"]


def test_a_wrapped_tool_can_be_called_directly(strands):
    paid = []

    @strands.tool
    def pay(cents: int):
        paid.append(cents)

    world = World("w")
    world.wrap(pay)
    cases.check_called_directly(world, paid)


def test_an_unwrapped_tool_is_noticed(strands, monkeypatch):
    cases.check_unwrapped_tool_is_noticed("strands", strands.tool, monkeypatch)
