"""smolagents' tool-calling agent, on its default settings."""

from smolagents import OpenAIModel, ToolCallingAgent

from seatrial import Env, smolagents_tools


def agent(env: Env, stream: bool = False) -> str:
    model = OpenAIModel("any", api_base=env.openai_base_url, api_key="none")
    clerk = ToolCallingAgent(
        smolagents_tools(env), model, instructions=env.system, stream_outputs=stream, verbosity_level=-1
    )
    return str(clerk.run(env.prompt))


def streaming(env: Env) -> str:
    return agent(env, stream=True)
