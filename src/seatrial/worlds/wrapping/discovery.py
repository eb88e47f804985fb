"""Finds an agent's tools, and those of every agent that it can hand off or delegate to.

Frameworks are known by the names of their packages and attributes, so none is imported.
"""

import inspect
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

from seatrial.worlds.wrapping.frameworks import adopter_of, name_of, packages_of
from seatrial.worlds.wrapping.intercept import unwrapped

# By package, the attributes in which its agents, teams, graphs and toolsets keep their tools and each other.
_PARTS = {
    "langgraph": ("tools_by_name", "nodes", "bound", "steps", "func", "afunc"),
    "langchain_core": ("bound", "steps", "steps__", "runnable", "fallbacks", "func", "afunc"),
    "agents": ("tools", "handoffs", "_agent_ref"),
    "pydantic_ai": ("toolsets", "tools", "wrapped"),
    "smolagents": ("tools", "managed_agents"),
    "crewai": ("tools", "agents", "tasks", "agent", "manager_agent"),
    "google.adk": ("tools", "sub_agents", "agent", "root_agent", "graph", "nodes", "node", "tool"),
    "strands": ("tool_registry", "registry", "nodes", "executor", "_agent"),
    "autogen_core": ("_tools",),
    "autogen_agentchat": ("_workbench", "_participants", "_team", "_wrapped_agent", "_task_runner"),
}
_USUAL_PARTS = ("tools_by_name", "nodes", "bound", "tools", "toolsets")  # for a class of the user's own
_TOOL_BODIES = ("func", "coroutine", "__wrapped__", "function", "_func", "_run", "forward")
_LIBRARIES = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})


def tools_inside(holder: Any, kept_whole: Collection[str] = ()) -> list[Any]:
    """The tools to wrap. One that only leads to another agent is left out, unless `kept_whole` has its name.

    What a wrapped tool asks of others is no step, so wrapping such a tool would hide the other agent's calls.
    """
    return [tool for tool in _reachable(holder, {}) if name_of(tool) in kept_whole or not leads_to_an_agent(tool)]


def holds_tools(value: Any) -> bool:
    """Whether it is a framework's agent, team, graph or toolset."""
    return adopter_of(value) is None and any(_part(value, slot) is not None for slot in _slots_of(value))


def leads_to_an_agent(tool: Any) -> bool:
    """Whether it is a handoff, or runs another agent that has tools."""
    metadata = getattr(tool, "metadata", None)
    if isinstance(metadata, dict) and "__handoff_destination" in metadata:  # from LangGraph's swarm or supervisor
        return True
    theirs = list(_reachable(list(_agents_run_by(tool)), {}))
    return bool(theirs) and all(each is not tool for each in theirs)


def is_users_code(value: Any) -> bool:
    file = getattr(inspect.getmodule(value), "__file__", None) or ""
    return not file.startswith(_LIBRARIES) and "site-packages" not in file


def _reachable(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    if id(value) in seen:
        return
    seen[id(value)] = value  # held, so that its id isn't used again
    parts = _parts_of(value)
    if adopter_of(value):
        parts = _agents_run_by(value)
        if not _is_control(value):
            yield value
    for part in parts:
        yield from _reachable(part, seen)


def _parts_of(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list | tuple):
        yield from _items(value)
    elif slots := _slots_of(value):
        if "google.adk" in packages_of(value) and isinstance(getattr(value, "tools", None), list):
            _make_adk_tools(value.tools)
        for slot in slots:
            part = _part(value, slot)
            if slot in ("func", "afunc"):  # a graph's node, which may call tools or another graph itself
                yield from (each for each in _named_by(part, set()) if adopter_of(each) or holds_tools(each))
            else:
                yield part() if slot == "_agent_ref" and part else part
    else:
        yield from (_part(value, slot) for slot in _USUAL_PARTS)


def _part(value: Any, slot: str) -> Any:
    """Never through `__getattr__`, by which some objects pass for what they hold, and mocks have everything."""
    return None if inspect.getattr_static(value, slot, None) is None else getattr(value, slot, None)


def _slots_of(value: Any) -> list[str]:
    return [slot for package in packages_of(value) for slot in _PARTS.get(package, ())]


def _agents_run_by(tool: Any) -> Iterator[Any]:
    if agent := getattr(tool, "_agent_instance", None):  # the Agents SDK's `as_tool`
        yield agent
    for slot in _TOOL_BODIES:
        yield from filter(holds_tools, _named_by(getattr(tool, slot, None), set()))


def _named_by(function: Any, seen: set[int]) -> Iterator[Any]:
    """What the user's function can reach by name, also through the functions that it calls."""
    if function is None or id(function) in seen:
        return
    seen.add(id(function))
    for value in _references(unwrapped(function)):
        if isinstance(value, FunctionType | partial):
            yield from _named_by(value, seen)
        else:
            yield from _items(value) if isinstance(value, dict | list | tuple) else [value]


def _references(function: Any) -> list[Any]:
    if isinstance(function, partial):
        return [function.func, *function.args, *function.keywords.values()]
    if inspect.ismethod(function):
        names = set(_names_in(function.__func__.__code__)) if isinstance(function.__func__, FunctionType) else set()
        return [function.__func__, *_attributes(function.__self__, names)] if is_users_code(function) else []
    if not isinstance(function, FunctionType):
        return _references(function.__call__) if callable(function) and inspect.ismethod(function.__call__) else []
    function = inspect.unwrap(function)
    if not isinstance(function, FunctionType) or not is_users_code(function):
        return []
    names = set(_names_in(function.__code__))
    found = [value for name, value in function.__globals__.items() if name in names]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            found.append(cell.cell_contents)
    return found + [each for module in found if isinstance(module, ModuleType) for each in _attributes(module, names)]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)


def _attributes(holder: Any, names: set[str]) -> list[Any]:
    return [value for name, value in getattr(holder, "__dict__", {}).items() if name in names]


def _items(container: dict[Any, Any] | list[Any] | tuple[Any, ...]) -> list[Any]:
    return list(container.values() if isinstance(container, dict) else container)


def _make_adk_tools(tools: list[Any]) -> None:
    """ADK makes a bare function into a tool anew for each request. Making it once gives it a place to be wrapped."""
    from google.adk.tools import FunctionTool

    tools[:] = [FunctionTool(tool) if callable(tool) and not _slots_of(tool) else tool for tool in tools]


def _is_control(tool: Any) -> bool:
    """A framework's own way to end a run or to steer it."""
    if "google.adk" in packages_of(tool):
        return tool.name in ("exit_loop", "transfer_to_agent", "finish_task", "set_model_response")
    if "strands" in packages_of(tool):
        return name_of(tool) == "handoff_to_agent"
    return type(tool).__name__ == "FinalAnswerTool"
