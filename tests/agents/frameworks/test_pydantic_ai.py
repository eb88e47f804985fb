import pytest
from pydantic import BaseModel
from support import framework_cases as cases
from support.harness import proxied, shop_episode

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


def test_a_scripted_model_gives_a_structured_answer(pydantic_ai):
    clerk = pydantic_ai.Agent(deps_type=str, output_type=Payment)
    episode = cases.scripted(World("w"), running(clerk), [{"answer": {"cents": 5}}], checks=[{"answer": '{"cents":5}'}])
    assert (episode.answer, episode.untested_tools) == ('{"cents":5}', []), episode.error


def test_a_call_that_a_closed_stream_cut_is_no_unseen_tool():
    streaming = cases.example_agent("pydantic-ai").__globals__["streaming"]
    episode = shop_episode(proxied(streaming), {"kind": "stream_closed_early", "call": 2})
    assert (episode.success, episode.faults_delivered, episode.untested_tools) == (True, 1, [])


def test_a_call_that_needs_approval_meets_its_fault_once_it_is_approved(pydantic_ai):
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    def pay(context: pydantic_ai.RunContext, cents: int) -> str:
        if not context.tool_call_approved:
            raise pydantic_ai.ApprovalRequired
        return "paid"

    async def agent(env):
        model = OpenAIChatModel("any", provider=OpenAIProvider(base_url=env.openai_base_url, api_key="none"))
        paused = await clerk.run(env.prompt, model=model)
        approved = pydantic_ai.DeferredToolResults(approvals={paused.output.approvals[0].tool_call_id: True})
        await clerk.run(message_history=paused.all_messages(), deferred_tool_results=approved, model=model)

    world = World("w")
    clerk = world.wrap(pydantic_ai.Agent(tools=[pay], output_type=[str, pydantic_ai.DeferredToolRequests]))
    episode = cases.scripted(world, agent, faults=[cases.LOST_REPLY])
    assert [(step.status, step.landed) for step in episode.steps] == [(504, True)], episode.error
