"""Finds the way to the agent that has the solution's next tool, through handoffs and agents that are tools."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from seatrial.core.model import ToolSpec

MOVES = 20  # in search of one tool, before it is taken to be nowhere

_HANDOFF = re.compile(r"(transfer|handoff|hand_off)_(back_)?to_")
_REQUEST_NAMES = {"input", "request", "task", "query", "question", "prompt"}

AgentKey = frozenset[str]  # an agent is known by the names of its tools


class Transfer(NamedTuple):
    tool: str
    args: dict[str, Any]
    about: str  # what the model is told of the agent at its end
    returns: bool  # that agent answers its caller, and doesn't take the conversation over


class Router:
    """A model isn't shown other agents' tools, so it searches: the least tried route first, then the best described.

    `_callers` are the agents that wait for a sub-agent's answer, outermost first. `_tried` counts the moves made in
    search of the tool that is wanted now.
    """

    def __init__(self, world_tools: Collection[str]) -> None:
        self._world_tools = world_tools
        self._callers: list[AgentKey] = []
        self._tried: Counter[tuple[AgentKey, str]] = Counter()

    @property
    def in_sub_agent(self) -> bool:
        return bool(self._callers)

    def arrive(self, tools: Sequence[ToolSpec]) -> None:
        if (agent := _key(tools)) in self._callers:
            del self._callers[self._callers.index(agent) :]

    def start_search(self) -> None:
        self._tried.clear()

    def route_to(self, wanted: str, tools: Sequence[ToolSpec], request: str) -> Transfer | None:
        """None where there is no way on from this agent."""
        agent = _key(tools)

        def tries(route: Transfer) -> int:
            return self._tried[agent, route.about]

        routes = [route for tool in tools if tool.name not in self._world_tools for route in _routes(tool, request)]
        routes = [route for route in routes if not tries(route) or not (route.returns or self.in_sub_agent)]
        if not routes or self._tried.total() >= MOVES:
            return None
        best = min(routes, key=lambda route: (tries(route), -len(_stems(wanted) & _stems(route.about))))
        self._tried[agent, best.about] += 1
        if best.returns:
            self._callers.append(agent)
        return best


def _routes(tool: ToolSpec, request: str) -> Iterator[Transfer]:
    properties = tool.parameters.get("properties", {})
    required = list(tool.parameters.get("required", ()))
    about = f"{tool.name} {tool.description}"
    if _HANDOFF.match(tool.name) and "agent_name" in properties:  # ADK has one tool for all of its handoffs
        for name in properties["agent_name"].get("enum", ()):
            yield Transfer(tool.name, {"agent_name": name}, name, returns=False)
    elif _HANDOFF.match(tool.name):
        if all(properties.get(name, {}).get("type") == "string" for name in required):
            yield Transfer(tool.name, dict.fromkeys(required, request), about, returns=False)
    elif len(required) == 1 and required[0] in _REQUEST_NAMES:
        yield Transfer(tool.name, {required[0]: request}, about, returns=True)


def _key(tools: Sequence[ToolSpec]) -> AgentKey:
    return frozenset(tool.name for tool in tools)


def _stems(text: str) -> set[str]:
    return {word[:5] for word in re.findall(r"[a-z]{3,}", text.lower())}
