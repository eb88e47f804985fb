"""From existing tools to drop-in ones, and to the tools of a world."""

import copy
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any

from seatrial.core.current_call import CallPaused, wrapped_call
from seatrial.core.errors import InputError, ToolError
from seatrial.core.world import Tool
from seatrial.worlds.traits import Traits
from seatrial.worlds.wrapping.discovery import holds_tools, is_users_code, tools_inside
from seatrial.worlds.wrapping.errors import as_step_error
from seatrial.worlds.wrapping.frameworks import adopter_of
from seatrial.worlds.wrapping.intercept import Interceptor, straight_through
from seatrial.worlds.wrapping.plain_functions import Wrapped, wrap_function

_KNOWN = (
    "a function, or a tool or an agent of LangChain, the OpenAI Agents SDK, Pydantic AI, smolagents, CrewAI, "
    "Google ADK, Strands or AutoGen"
)


def wrap_all(tools: Any, intercept: Interceptor, traits: Traits, in_place: bool) -> tuple[Any, list[Wrapped]]:
    """The drop-ins, in the shape that `tools` has, and each tool's parts."""
    wrapped: list[Wrapped] = []

    def adopt_in_place(tool: Any) -> None:
        adopt = adopter_of(tool)
        assert adopt is not None
        adopted = adopt(tool, intercept)
        # Agents often each have their own copy of a tool. Each call still runs the copy that its agent holds.
        if all(each.spec.name != adopted.spec.name for each in wrapped):
            wrapped.append(adopted)

    def wrap(tool: Any, name: str | None = None) -> Any:
        adopt = adopter_of(tool)
        if adopt and in_place:
            adopt_in_place(tool)
            return tool
        if holds_tools(tool) and (inside := tools_inside(tool, declared_in(traits))):
            for each in inside:
                adopt_in_place(each)
            return tool
        if adopt:
            wrapped.append(adopt(copy.copy(tool), intercept))
        else:
            _check_is_function(tool, has_name=name is not None)
            wrapped.append(wrap_function(tool, intercept, name))
        return wrapped[-1].drop_in

    if isinstance(tools, Mapping):
        return {name: wrap(tool, name) for name, tool in tools.items()}, wrapped
    if isinstance(tools, list | tuple):
        return type(tools)(wrap(tool) for tool in tools), wrapped
    return wrap(tools), wrapped


def declared_in(traits: Traits) -> set[str]:
    return {name for key in Traits.model_fields for name in getattr(traits, key)}


def _check_is_function(tool: Any, has_name: bool) -> None:
    """A function in place of some library's tool object would lose the methods by which that library runs it."""
    kind = type(tool)
    if holds_tools(tool):
        raise InputError(f"found no tools to wrap in this {kind.__name__}")
    if not callable(tool) or isinstance(tool, type):
        raise InputError(
            f"can't wrap a {kind.__name__}: `wrap` takes {_KNOWN}. "
            "A tool that runs at the model's provider stays out of the list"
        )
    bases = [base for base in kind.__mro__ if base.__module__.partition(".")[0] not in sys.stdlib_module_names]
    has_methods = any(
        inspect.isfunction(value) or isinstance(value, property)
        for base in bases
        for name, value in vars(base).items()
        if not name.startswith("_")
    )
    if has_methods and not (has_name and is_users_code(kind)):
        raise InputError(
            f"can't wrap a {kind.__name__}, since its copy would be a bare function: `wrap` takes {_KNOWN}. "
            "Wrap the function inside it, before it is made into a tool"
        )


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
