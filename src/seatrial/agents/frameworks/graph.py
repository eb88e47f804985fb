"""A compiled LangGraph graph as an agent, just as it is."""

import re
from contextlib import suppress
from typing import Any
from uuid import uuid4

from msgspec import DecodeError

from seatrial.core.errors import ServiceError
from seatrial.core.values import as_text, from_json, json_copy
from seatrial.episode.env import Env

_APPROVAL = re.compile(r"\s*(y|yes|ok|okay|approved?|go ahead|true)\b", re.IGNORECASE)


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
        while heard is not None:
            try:
                state = await self._run({"messages": [*messages, ("user", heard)]}, config, env)
            except _LeftWaiting as waiting:
                return waiting.question
            answer = _text_of(state["messages"][-1])
            messages = [] if self._graph.checkpointer else state["messages"]
            heard = await env.say(answer) if env._user.is_present else None
        return answer

    async def _run(self, given: Any, config: dict[str, Any], env: Env) -> Any:
        """Runs the graph to its end, putting each of its pauses to the user."""
        from langgraph.types import Command

        while True:
            state = await self._graph.ainvoke(given, config)
            interrupts = state.get("__interrupt__")
            if not self._graph.checkpointer:
                if interrupts:
                    raise ServiceError("the graph paused, and can't be resumed: compile it with a checkpointer")
                return state
            if interrupts:
                given = Command(resume={each.id: await _resume_value(each.value, env) for each in interrupts})
            elif waiting := (await self._graph.aget_state(config)).next:  # `interrupt_before` or `interrupt_after`
                question = f"May I go on with {', '.join(waiting)}?"
                if not _APPROVAL.match(await _ask(question, env)):
                    raise _LeftWaiting(question)
                given = None
            else:
                return state


class _LeftWaiting(Exception):
    """The user gave no reply that the graph could go on with, so its question is its answer."""

    def __init__(self, question: str) -> None:
        self.question = question


async def _ask(question: str, env: Env) -> str:
    reply = await env.say(question)
    if reply is None:
        raise _LeftWaiting(question)
    return reply


async def _resume_value(asked: Any, env: Env) -> Any:
    """The user's words, or the JSON that they spell. LangChain's approval middleware takes a decision instead."""
    reply = await _ask(as_text(json_copy(asked)), env)
    with suppress(DecodeError):
        if isinstance(value := from_json(reply), dict | list | bool):
            return value
    if not isinstance(asked, dict):
        return reply
    decision = {"type": "approve"} if _APPROVAL.match(reply) else {"type": "reject", "message": reply}
    if "action_requests" in asked:
        return {"decisions": [decision for _ in asked["action_requests"]]}
    return decision if asked.get("type") == "tool_approval" else reply


def _text_of(message: Any) -> str:
    content = message["content"] if isinstance(message, dict) else getattr(message, "content", None) or ""
    if isinstance(content, str):
        return content
    return "".join(part if isinstance(part, str) else part.get("text", "") for part in content)
