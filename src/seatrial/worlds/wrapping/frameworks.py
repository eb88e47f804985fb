"""A framework's own tools. Each is changed at its innermost function, so that a fault meets the framework's handling
of errors just as the tool's own exception would. No framework is imported unless its tool is in hand."""

import copy
import inspect
import json
from collections.abc import Callable
from typing import Any

from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.values import json_copy
from seatrial.worlds.wrapping.intercept import Interceptor, Reader, unwrapped
from seatrial.worlds.wrapping.plain_functions import Wrapped, caller, injected_arguments, needs_framework, reader

Adopt = Callable[[Any, Interceptor], Wrapped]
"""Changes a tool in place."""


def _langchain(tool: Any, intercept: Interceptor) -> Wrapped:
    from langchain_core.tools import BaseTool, Tool

    shown = tool.tool_call_schema
    schema = shown if isinstance(shown, dict) else _schema_of(shown)
    if isinstance(tool, Tool):  # it takes one input, under whatever name
        schema = {"type": "object", "properties": tool.args, "required": list(tool.args)}
    whole = {} if isinstance(shown, dict) or isinstance(tool, Tool) else _fields_of(tool.get_input_schema())
    injected = set(whole) - set(_fields_of(shown)) if whole else set()

    slots = [slot for slot in ("func", "coroutine") if callable(getattr(tool, slot, None))]
    slots = slots or ["_run", *(["_arun"] if type(tool)._arun is not BaseTool._arun else [])]
    injected = injected.union(*(injected_arguments(getattr(tool, slot)) for slot in slots))
    needed = [name for name in injected for slot in slots if _is_required(getattr(tool, slot), name)]
    schema = _without(schema, injected)
    for slot in slots:
        function = getattr(tool, slot)
        read = _only_input(next(iter(tool.args))) if isinstance(tool, Tool) else reader(function, injected)
        _put(tool, slot, intercept(tool.name, function, read, tool.response_format == "content_and_artifact"))

    def call(args: dict[str, Any]) -> Any:
        if needed:
            raise needs_framework(tool.name, min(needed))
        return tool.invoke(args) if slots in (["func"], ["_run"]) else tool.ainvoke(args)

    return Wrapped(tool, ToolSpec(tool.name, tool.description, schema), call)


def _openai_agents(tool: Any, intercept: Interceptor) -> Wrapped:
    from agents.tool_context import ToolContext

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        try:
            chosen = json.loads(args[1] or "{}")
        except ValueError:
            return None
        return chosen if isinstance(chosen, dict) else None

    function = getattr(tool, "__wrapped__", None)
    # `@function_tool` puts its `failure_error_function` around this inner call.
    handled = hasattr(tool.on_invoke_tool, "_invoke_tool_impl")
    holder, slot = (tool.on_invoke_tool, "_invoke_tool_impl") if handled else (tool, "on_invoke_tool")
    invoke = unwrapped(getattr(holder, slot))

    def call(args: dict[str, Any]) -> Any:
        text = json.dumps(args)
        return invoke(ToolContext(None, tool_name=tool.name, tool_call_id="direct", tool_arguments=text), text)

    setattr(holder, slot, intercept(tool.name, invoke, read))
    direct = call if function is None else caller(tool.name, function, injected_arguments(function))
    return Wrapped(tool, ToolSpec(tool.name, tool.description, tool.params_json_schema), direct)


def _pydantic_ai(tool: Any, intercept: Interceptor) -> Wrapped:
    function = tool.function_schema = copy.copy(tool.function_schema)
    vars(function).pop("call", None)  # left by an earlier wrap
    invoke = function.call

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        # The fields of a lone model argument are shown as the tool's own.
        return json_copy(args[0][function.single_arg_name]) if function.single_arg_name else dict(args[0])

    def call(args: dict[str, Any]) -> Any:
        if function.takes_ctx:
            raise needs_framework(tool.name, "ctx")
        return invoke(function.validator.validate_python(args), None)

    function.call = intercept(tool.name, invoke, read)
    return Wrapped(tool, ToolSpec(tool.name, tool.description or "", function.json_schema), call)


def _smolagents(tool: Any, intercept: Interceptor) -> Wrapped:
    from smolagents.models import get_tool_json_schema

    names = list(tool.inputs)  # `@tool` gives `forward` a signature with a `self` that it doesn't take
    tool.forward = intercept(tool.name, tool.forward, lambda args, more: dict(zip(names, args, strict=False)) | more)
    schema = get_tool_json_schema(tool)["function"]["parameters"]

    def call(args: dict[str, Any]) -> Any:
        wrong = (args.keys() - set(names)) | (set(schema["required"]) - args.keys())
        if wrong:
            raise ToolError(f"Invalid arguments for {tool.name}. Unknown or missing: {', '.join(sorted(wrong))}.")
        return tool(**args)

    return Wrapped(tool, ToolSpec(tool.name, tool.description, schema), call)


def _crewai(tool: Any, intercept: Interceptor) -> Wrapped:
    from crewai.tools import BaseTool
    from crewai.utilities.string_utils import sanitize_tool_name

    name = sanitize_tool_name(tool.name)  # the one that the model is shown
    slots = ["_run", *(["_arun"] if type(tool)._arun is not BaseTool._arun else [])]
    slots = ["func"] if callable(getattr(tool, "func", None)) else slots
    function = unwrapped(getattr(tool, slots[0]))
    for slot in slots:
        _put(tool, slot, intercept(name, getattr(tool, slot), reader(getattr(tool, slot), ())))
    spec = ToolSpec(name, tool.description, _schema_of(tool.args_schema))
    return Wrapped(tool, spec, lambda args: function(**tool.args_schema.model_validate(args).model_dump()))


_ADOPTERS: dict[tuple[str, str], Adopt] = {
    ("langchain_core", "BaseTool"): _langchain,
    ("agents", "FunctionTool"): _openai_agents,
    ("pydantic_ai", "Tool"): _pydantic_ai,
    ("smolagents", "Tool"): _smolagents,
    ("crewai", "BaseTool"): _crewai,
}


def adopter_of(tool: Any) -> Adopt | None:
    lineage = ((base.__module__.partition(".")[0], base.__name__) for base in type(tool).__mro__)
    return next((_ADOPTERS[base] for base in lineage if base in _ADOPTERS), None)


def tools_inside(holder: Any) -> list[Any]:
    """The tools of a list, a compiled LangGraph graph, or any of the five frameworks' agents."""
    if adopter_of(holder):
        return [holder]
    if isinstance(holder, dict | list | tuple):
        parts = list(holder.values() if isinstance(holder, dict) else holder)
    else:
        slots = ("tools_by_name", "nodes", "bound", "tools", "toolsets")
        parts = [getattr(holder, slot) for slot in slots if getattr(holder, slot, None) is not None][:1]
    found = {id(tool): tool for part in parts for tool in tools_inside(part)}
    return [tool for tool in found.values() if type(tool).__name__ != "FinalAnswerTool"]


def _put(tool: Any, slot: str, function: Any) -> None:
    vars(tool)[slot] = function  # a pydantic model would refuse to have a method set


def _only_input(name: str) -> Reader:
    return lambda args, kwargs: {name: args[0]} if args else None


def _is_required(function: Any, name: str) -> bool:
    parameter = inspect.signature(function).parameters.get(name)
    if parameter is None or parameter.default is not parameter.empty:
        return False
    return "RunnableConfig" not in str(parameter.annotation) and name not in ("callbacks", "run_manager")


def _without(schema: dict[str, Any], names: set[str]) -> dict[str, Any]:
    kept = {name: each for name, each in schema.get("properties", {}).items() if name not in names}
    return schema | {"properties": kept, "required": [name for name in schema.get("required", ()) if name in kept]}


def _fields_of(model: Any) -> dict[str, Any]:
    return dict(model.model_fields if hasattr(model, "model_fields") else model.__fields__)


def _schema_of(model: Any) -> dict[str, Any]:
    schema = model.model_json_schema() if hasattr(model, "model_json_schema") else model.schema()
    return {key: value for key, value in schema.items() if key not in ("title", "description")}
