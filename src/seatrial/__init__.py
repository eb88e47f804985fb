"""Stress-test tool-using AI agents: the same tasks, clean and under faults."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seatrial.agents.frameworks.tools import (
        autogen_tools,
        crewai_tools,
        google_adk_tools,
        langgraph_tools,
        openai_agents_tools,
        pydantic_ai_tools,
        smolagents_tools,
        strands_tools,
    )
    from seatrial.api import run
    from seatrial.core.errors import InputError, ToolError, WorldError
    from seatrial.core.trace import Answer
    from seatrial.episode.env import Env
    from seatrial.faults.registry import FaultCall, fault
    from seatrial.gyms.scenarios.generator import Scenarios
    from seatrial.gyms.scenarios.scenario import Scenario
    from seatrial.worlds.python import World
    from seatrial.worlds.recorded import RecordedWorld
    from seatrial.worlds.sql import SqlWorld

__all__ = [
    "Answer",
    "Env",
    "FaultCall",
    "InputError",
    "RecordedWorld",
    "Scenario",
    "Scenarios",
    "SqlWorld",
    "ToolError",
    "World",
    "WorldError",
    "autogen_tools",
    "crewai_tools",
    "fault",
    "google_adk_tools",
    "langgraph_tools",
    "openai_agents_tools",
    "pydantic_ai_tools",
    "run",
    "smolagents_tools",
    "strands_tools",
]

# Names load on first use, so that `seatrial --help` pays for none of them.
_HOMES = {
    "Answer": "core.trace",
    "Env": "episode.env",
    "FaultCall": "faults.registry",
    "InputError": "core.errors",
    "RecordedWorld": "worlds.recorded",
    "Scenario": "gyms.scenarios.scenario",
    "Scenarios": "gyms.scenarios.generator",
    "SqlWorld": "worlds.sql",
    "ToolError": "core.errors",
    "World": "worlds.python",
    "WorldError": "core.errors",
    "fault": "faults.registry",
    "run": "api",
    "autogen_tools": "agents.frameworks.tools",
    "crewai_tools": "agents.frameworks.tools",
    "google_adk_tools": "agents.frameworks.tools",
    "strands_tools": "agents.frameworks.tools",
    "langgraph_tools": "agents.frameworks.tools",
    "openai_agents_tools": "agents.frameworks.tools",
    "pydantic_ai_tools": "agents.frameworks.tools",
    "smolagents_tools": "agents.frameworks.tools",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'seatrial' has no attribute {name!r}")
    return getattr(import_module(f"seatrial.{_HOMES[name]}"), name)
