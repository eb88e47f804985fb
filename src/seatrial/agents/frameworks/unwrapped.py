"""Notices a framework running a tool that makes no step, where the model's requests aren't seen and so can't show it.

Each framework has one method through which it runs tools. That is watched, and left to do just what it did.
"""

import inspect
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any, NamedTuple

from seatrial.core.current_call import current_taker
from seatrial.core.model import ToolCall
from seatrial.core.trace import Episode, Step
from seatrial.core.values import as_text, json_copy
from seatrial.episode.running import RunningEpisode
from seatrial.episode.untested_tools import did_work
from seatrial.worlds.wrapping.discovery import holds_tools, leads_to_an_agent

Passed = Mapping[str, Any]  # the watched method's arguments, by name


class _Dispatch(NamedTuple):
    module: str
    method: str  # Class.method, or a function of the module
    read: Callable[[Passed], tuple[Any, str, Any]]  # the tool, its name and its arguments


def _pydantic_ai(passed: Passed) -> tuple[Any, str, Any]:
    return passed["self"].tools.get(passed["name"]), passed["name"], passed["tool_args"]


def _strands(passed: Passed) -> tuple[Any, str, Any]:
    use = passed["tool_use"]
    return passed["agent"].tool_registry.registry[use["name"]], use["name"], use["input"]


def _of_tool(tool: str, arguments: str) -> Callable[[Passed], tuple[Any, str, Any]]:
    return lambda passed: (passed[tool], passed[tool].name, passed.get(arguments))


_DISPATCHES = [
    _Dispatch("langchain_core.tools.base", "BaseTool.run", _of_tool("self", "tool_input")),
    _Dispatch("langchain_core.tools.base", "BaseTool.arun", _of_tool("self", "tool_input")),
    _Dispatch(
        "agents.run_internal.tool_execution",
        "_invoke_function_tool_with_metadata",
        _of_tool("function_tool", "arguments"),
    ),
    _Dispatch("pydantic_ai.toolsets.function", "FunctionToolset.call_tool", _pydantic_ai),
    _Dispatch("smolagents.tools", "Tool.__call__", _of_tool("self", "kwargs")),
    _Dispatch("crewai.tools.base_tool", "BaseTool.run", _of_tool("self", "kwargs")),
    _Dispatch("crewai.tools.base_tool", "Tool.run", _of_tool("self", "kwargs")),
    _Dispatch("google.adk.flows.llm_flows.tools._caller", "_call_tool_async", _of_tool("tool", "args")),
    _Dispatch("strands.tools.executors._executor", "ToolExecutor._stream", _strands),
    _Dispatch("autogen_core.tools._base", "BaseTool.run_json", _of_tool("self", "args")),
]


class _Watch:
    """`_calls` has each call that did work: its tool, and the tools of the steps that began while it ran.

    A step shows that the call reached the world, unless it is that of another watched call, made in parallel.
    """

    def __init__(self, live: RunningEpisode) -> None:
        self.steps = live.steps
        self._calls: set[tuple[str, frozenset[str]]] = set()

    def note(self, dispatch: _Dispatch, passed: Passed, result: Any, steps_before: int) -> None:
        try:
            tool, name, arguments = dispatch.read(passed)
        except (LookupError, AttributeError):  # the model made the tool up, or this is another release's method
            return
        meanwhile = frozenset(_name_called(step) for step in self.steps[steps_before:])
        if name in meanwhile or (_did_work(name, arguments, result) and not _is_an_agent(tool)):
            self._calls.add((name, meanwhile))

    def record(self, episode: Episode) -> None:
        if episode.transcript is not None and episode.transcript.tools:  # the conversation is the better witness
            return
        watched = {name for name, _ in self._calls}
        stepless = {name for name, meanwhile in self._calls if meanwhile <= watched}
        # A tool that has steps is wrapped, and was only resumed or answered from a cache that time.
        episode.untested_tools = sorted(stepless - set(map(_name_called, episode.steps)))


def _name_called(step: Step) -> str:
    return step.tool if step.sent is None else str(step.sent["tool"])


def _did_work(name: str, arguments: Any, result: Any) -> bool:
    if type(result).__name__ == "ToolInterruptEvent" or (isinstance(result, dict) and list(result) == ["error"]):
        return False  # Strands paused it, or ADK turned it down
    text = arguments if isinstance(arguments, str) else as_text(json_copy(arguments or {}))
    shown = getattr(result, "content", None) or getattr(result, "output", None) or result
    return did_work(ToolCall("", name, text), str(shown))


_watch: ContextVar[_Watch | None] = ContextVar("watch_for_unwrapped_tools", default=None)


def watch_for_unwrapped_tools(live: RunningEpisode) -> None:
    """Until the calling task ends, in the frameworks that have been imported."""
    imported = [dispatch for dispatch in _DISPATCHES if dispatch.module in sys.modules]
    for dispatch in imported:
        _install(dispatch)
    if imported:
        watch = _Watch(live)
        live.recorders.append(watch.record)
        _watch.set(watch)


def _is_an_agent(tool: Any) -> bool:
    return holds_tools(tool) or getattr(tool, "_is_agent_tool", False) is True or leads_to_an_agent(tool)


@cache
def _install(dispatch: _Dispatch) -> None:
    class_name, _, name = dispatch.method.rpartition(".")
    module = sys.modules[dispatch.module]
    holder = getattr(module, class_name, None) if class_name else module
    if name in getattr(holder, "__dict__", ()):
        watched = _watched(dispatch, getattr(holder, name))
        setattr(holder, name, staticmethod(watched) if isinstance(vars(holder)[name], staticmethod) else watched)


def _watched(dispatch: _Dispatch, method: Callable[..., Any]) -> Any:
    signature = inspect.signature(method)

    def begin(args: Any, kwargs: Any) -> Callable[[Any], Any]:
        """Gives what to pass the result through. What a wrapped tool asks of another is its own business."""
        watch = _watch.get() if current_taker.get(None) else None
        steps = 0 if watch is None else len(watch.steps)

        def end(result: Any) -> Any:
            if watch is not None:
                watch.note(dispatch, signature.bind(*args, **kwargs).arguments, result, steps)
            return result

        return end

    def plain(*args: Any, **kwargs: Any) -> Any:
        end = begin(args, kwargs)
        return end(method(*args, **kwargs))

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        end = begin(args, kwargs)
        return end(await method(*args, **kwargs))

    async def streamed(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        end = begin(args, kwargs)
        event = None
        async for event in method(*args, **kwargs):
            yield event
        end(event)

    if inspect.isasyncgenfunction(method):
        return wraps(method)(streamed)
    return wraps(method)(awaited if inspect.iscoroutinefunction(method) else plain)
