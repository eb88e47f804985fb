"""AutoGen's assistant. By default it stops after one round of tool calls, so it is allowed 25."""

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

from seatrial import Env, autogen_tools


async def agent(env: Env, stream: bool = False) -> str:
    model = OpenAIChatCompletionClient(model="gpt-4o-mini", base_url=env.openai_base_url, api_key="none")
    clerk = AssistantAgent(
        "clerk",
        model,
        tools=autogen_tools(env),
        system_message=env.system,
        model_client_stream=stream,
        max_tool_iterations=25,
    )
    try:
        return (await clerk.run(task=env.prompt)).messages[-1].to_text()
    finally:
        await model.close()


async def streaming(env: Env) -> str:
    return await agent(env, stream=True)
