"""The OpenAI Agents SDK, on its default settings, which use the Responses API."""

from agents import Agent, OpenAIResponsesModel, Runner, set_tracing_disabled
from openai import AsyncOpenAI

from seatrial import Env, openai_agents_tools

set_tracing_disabled(True)  # or every trace is uploaded


async def agent(env: Env, stream: bool = False) -> str:
    async with AsyncOpenAI(base_url=env.openai_base_url, api_key="none") as client:
        model = OpenAIResponsesModel("any", client)
        clerk = Agent(name="clerk", instructions=env.system, model=model, tools=openai_agents_tools(env))
        if not stream:
            return (await Runner.run(clerk, env.prompt)).final_output
        result = Runner.run_streamed(clerk, env.prompt)
        async for _ in result.stream_events():
            pass
        return result.final_output


async def streaming(env: Env) -> str:
    return await agent(env, stream=True)
