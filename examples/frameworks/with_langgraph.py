"""LangGraph, on its default settings."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from seatrial import Env, langgraph_tools


async def agent(env: Env, stream: bool = False) -> str:
    model = ChatOpenAI(model="any", base_url=env.openai_base_url, api_key="none", streaming=stream)
    graph = create_agent(model, langgraph_tools(env), system_prompt=env.system)
    state = await graph.ainvoke({"messages": [("user", env.prompt)]})
    return state["messages"][-1].text


async def streaming(env: Env) -> str:
    return await agent(env, stream=True)
