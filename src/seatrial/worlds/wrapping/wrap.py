"""From existing tools to drop-in ones, and to the tools of a world."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from seatrial.core.current_call import CallPaused, wrapped_call
from seatrial.core.errors import InputError, ToolError
from seatrial.core.world import Tool
from seatrial.worlds.wrapping.errors import as_step_error
from seatrial.worlds.wrapping.frameworks import adopter_of
from seatrial.worlds.wrapping.intercept import Interceptor, straight_through
from seatrial.worlds.wrapping.plain_functions import Wrapped, wrap_function


def wrap_all(tools: Any, intercept: Interceptor, in_place: bool) -> tuple[Any, list[Wrapped]]:
    """The drop-ins, in the shape that `tools` has, and each tool's parts."""

    def wrap(tool: Any, name: str | None = None) -> Wrapped:
        if adopt := adopter_of(tool):
            return adopt(tool if in_place else copy.copy(tool), intercept)
        if not callable(tool) or isinstance(tool, type):
            raise InputError(
                f"can't wrap a {type(tool).__name__}: a tool is a function, or a tool of LangChain, the OpenAI Agents "
                "SDK, Pydantic AI, smolagents or CrewAI. One that runs at the model's provider stays out of the list"
            )
        return wrap_function(tool, intercept, name)

    if isinstance(tools, Mapping):
        by_name = {name: wrap(tool, name) for name, tool in tools.items()}
        return {name: each.drop_in for name, each in by_name.items()}, list(by_name.values())
    if isinstance(tools, list | tuple):
        wrapped = [wrap(tool) for tool in tools]
        return type(tools)(each.drop_in for each in wrapped), wrapped
    only = wrap(tools)
    return only.drop_in, [only]


def as_world_tool(wrapped: Wrapped, state_shows_it: bool) -> tuple[Tool, Callable[..., Any]]:
    async def run(_state: Any, /, **args: Any) -> Any:
        own = wrapped_call.get()
        if own is not None and own[0] == wrapped.spec.name:
            return await own[1]()
        try:
            with straight_through():
                result = wrapped.call(args)
                return await result if inspect.isawaitable(result) else result
        except Exception as error:
            failure = as_step_error(error)
        # With no framework around it, nothing could resume the call.
        raise ToolError(str(failure), status=409) if isinstance(failure, CallPaused) else failure

    # Arguments aren't checked here: a drop-in must take whatever the original took.
    return Tool(wrapped.spec, external=not state_shows_it), run
