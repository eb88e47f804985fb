"""A compiled LangGraph graph as an agent, just as it is."""

from typing import Any
from uuid import uuid4

from seatrial.agents.frameworks.clients import clients_through_proxy
from seatrial.episode.env import Env


def is_graph(found: Any) -> bool:
    return any(base.__name__ == "Pregel" and base.__module__.startswith("langgraph.") for base in type(found).__mro__)


class GraphAgent:
    """Sends the prompt as `messages`, and answers with the last message. It goes on while the user has more to say."""

    def __init__(self, graph: Any) -> None:
        self._graph = graph

    async def __call__(self, env: Env) -> str:
        config = {"configurable": {"thread_id": uuid4().hex}}  # a stored thread must never reach another episode
        messages: list[Any] = [("system", env.system)] if env.system else []
        heard: str | None = env.prompt
        answer = ""
        with clients_through_proxy(env):
            while heard is not None:
                state = await self._graph.ainvoke({"messages": [*messages, ("user", heard)]}, config)
                answer = _text_of(state["messages"][-1])
                messages = [] if self._graph.checkpointer else state["messages"]
                heard = await env.say(answer) if env._user.is_present else None
        return answer


def _text_of(message: Any) -> str:
    content = message["content"] if isinstance(message, dict) else getattr(message, "content", None) or ""
    if isinstance(content, str):
        return content
    return "".join(part if isinstance(part, str) else part.get("text", "") for part in content)
