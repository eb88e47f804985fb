"""Pydantic AI, on its default settings, which use the Responses API."""

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from seatrial import Env, pydantic_ai_tools


async def agent(env: Env, stream: bool = False) -> str:
    model = OpenAIResponsesModel("any", provider=OpenAIProvider(base_url=env.openai_base_url, api_key="none"))
    clerk = Agent(model, instructions=env.system, tools=pydantic_ai_tools(env))
    if not stream:
        return (await clerk.run(env.prompt)).output
    async with clerk.run_stream(env.prompt) as result:
        return await result.get_output()


async def streaming(env: Env) -> str:
    return await agent(env, stream=True)
