"""A LangGraph agent as it might already exist. It has its own tools and its own model, and never mentions Seatrial."""

from typing import Annotated

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.prebuilt import InjectedState

refunds: list[dict] = []


def forget() -> None:
    refunds.clear()


@tool
def refund(order_id: str, cents: int, state: Annotated[dict, InjectedState], config: RunnableConfig) -> dict:
    """Pay money back to the customer."""
    asked = state["messages"][0].content
    refunds.append(
        {"order_id": order_id, "cents": cents, "asked": asked, "thread": config["configurable"]["thread_id"]}
    )
    return {"refund_id": len(refunds)}


@tool
def total_refunded(order_id: str) -> dict:
    """How much has been paid back on an order."""
    return {"cents": sum(each["cents"] for each in refunds if each["order_id"] == order_id)}


tools = [refund, total_refunded]
retries = ToolRetryMiddleware(retry_on=(TimeoutError,), initial_delay=0.01)
graph = create_agent(ChatOpenAI(model="gpt-4o-mini"), tools, middleware=[retries])
