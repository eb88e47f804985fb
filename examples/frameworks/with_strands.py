"""Strands Agents, on its default settings, which always stream."""

from strands import Agent
from strands.models.openai import OpenAIModel

from seatrial import Env, strands_tools


async def agent(env: Env) -> str:
    model = OpenAIModel(client_args={"base_url": env.openai_base_url, "api_key": "none"}, model_id="any")
    clerk = Agent(model=model, system_prompt=env.system, tools=strands_tools(env), callback_handler=None)
    return str(await clerk.invoke_async(env.prompt)).strip()
