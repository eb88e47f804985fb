import pytest
from pydantic import BaseModel
from support import framework_cases as cases

from seatrial import World
from seatrial.worlds.wrapping.discovery import tools_inside

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def pydantic_ai():
    return pytest.importorskip("pydantic_ai")


def running(clerk):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    async def agent(env):
        model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=env.openai_base_url, api_key="none"))
        return (await clerk.run(env.prompt, model=model, deps="ana")).output

    return agent


class Payment(BaseModel):
    cents: int


def test_the_example(tmp_path):
    assert cases.example_outcomes("pydantic-ai", tmp_path) == {"baseline": cases.CLEAN, "lost-reply": cases.CRASHED}


def test_awkward_schema():
    cases.check_awkward_schema("pydantic-ai")


@pytest.mark.parametrize("form", ["function", "tool", "lone model", "in place"])
def test_wrapped_tools_keep_their_context(pydantic_ai, form):
    from seatrial.worlds.traits import Traits

    paid, world, errors = [], World("w"), {"*": pydantic_ai.ModelRetry}

    def pay(context: pydantic_ai.RunContext[str], cents: int) -> dict:
        """Pays."""
        paid.append(context.deps)
        return {"id": len(paid)}

    async def by_model(context: pydantic_ai.RunContext[str], payment: Payment) -> dict:
        return pay(context, payment.cents)

    if form == "in place":
        clerk = pydantic_ai.Agent(deps_type=str)
        clerk.tool(pay)
        world.adopt(tools_inside(clerk), errors, Traits(writes=["pay"]), in_place=True)
    else:
        tool = pay if form == "function" else pydantic_ai.Tool(pay if form == "tool" else by_model, name="pay")
        clerk = pydantic_ai.Agent(deps_type=str, tools=world.wrap([tool], errors=errors, writes=["pay"]))
    cases.check_wrapped(world, running(clerk), paid, "ana")


def test_a_wrapped_tool_can_be_called_directly(pydantic_ai):
    paid, world = [], World("w")

    def pay(cents: int) -> None:
        paid.append(cents)

    world.wrap(pydantic_ai.Tool(pay))
    cases.check_called_directly(world, paid)


def test_an_unwrapped_tool_is_noticed(pydantic_ai, monkeypatch):
    cases.check_unwrapped_tool_is_noticed("pydantic-ai", pydantic_ai.Tool, monkeypatch)
