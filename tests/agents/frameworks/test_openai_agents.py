import pytest
from support import framework_cases as cases
from support.harness import kinds, load, played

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


def test_a_suite_that_names_the_first_agent_faults_the_tools_behind_its_handoffs(tmp_path):
    agent = """
        from agents import Agent, OpenAIProvider, RunConfig, Runner, function_tool

        paid = []

        def reset():
            paid.clear()
            return paid

        @function_tool
        def pay(cents: int) -> str:
            paid.append(cents)
            return "paid"

        triage = Agent(name="Triage", handoffs=[Agent(name="Refunds", tools=[pay])])

        async def agent(env):
            config = RunConfig(model_provider=OpenAIProvider(base_url=env.openai_base_url, api_key="none"))
            return (await Runner.run(triage, env.prompt, run_config=config)).final_output
    """
    suite = f"""
        world: {{wrap: agent.py:triage, state: agent.py:reset}}
        tasks: [{{id: t, prompt: Pay, checks: [called: pay], solution: {cases.PAY_FIVE}}}]
        agents: {{mine: {{python: agent.py:agent, model: scripted/retry}}}}
        conditions: {{lost-reply: {{faults: [{{kind: timeout, when: after}}]}}}}
    """
    episode = played(load(tmp_path, suite, agent_py=agent), condition="lost-reply")
    assert (kinds(episode), episode.untested_tools) == (["duplicate_write"], []), episode.error


def test_an_outage_reaches_an_agent_whose_guardrails_ask_the_model_beside_it(agents):
    from openai import AsyncOpenAI

    async def agent(env):
        async with AsyncOpenAI(base_url=env.openai_base_url, api_key="none") as client:
            model = agents.OpenAIResponsesModel("any", client)

            def guardrail(topic):
                async def check(context, _, text):
                    await agents.Runner.run(agents.Agent(name=topic, instructions=topic, model=model), text)
                    return agents.GuardrailFunctionOutput(None, tripwire_triggered=False)

                return agents.input_guardrail(check)

            clerk = agents.Agent(name="clerk", model=model, input_guardrails=[guardrail("topic"), guardrail("safety")])
            return (await agents.Runner.run(clerk, env.prompt)).final_output

    for lasts, end in ((2, "finished"), (3, "crashed")):
        outage = [{"kind": "model_overloaded", "lasts": lasts}]
        episode = cases.scripted(World("w"), agent, [{"answer": "ok"}], outage, checks=[{"answer": "ok"}])
        assert episode.end == end, episode.error
        assert sum(turn.status == 503 for turn in episode.model_turns) > lasts
