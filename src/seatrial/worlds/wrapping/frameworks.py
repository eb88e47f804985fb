"""A framework's own tools. Each is changed at its innermost function, so that a fault meets the framework's handling
of errors just as the tool's own exception would. No framework is imported unless its tool is in hand."""

import asyncio
import copy
import inspect
import json
from collections.abc import AsyncIterator, Callable
from functools import partial, wraps
from typing import Any

from seatrial.core.current_call import running_takers, write_stops
from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.values import as_text, json_copy
from seatrial.worlds.wrapping.intercept import Interceptor, Reader, is_async, unwrapped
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
    function = copy.copy(tool.function_schema)
    tool.function_schema = function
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


def _google_adk(tool: Any, intercept: Interceptor) -> Wrapped:
    """Any tool but a function's, such as one from an OpenAPI description."""
    run = unwrapped(tool.run_async)

    def call(args: dict[str, Any]) -> Any:
        raise needs_framework(tool.name, "tool_context")

    tool.run_async = intercept(tool.name, run, lambda _, kwargs: dict(kwargs["args"]))
    return Wrapped(tool, _adk_spec(tool), call)


def _google_adk_function(tool: Any, intercept: Interceptor) -> Wrapped:
    function = unwrapped(tool.func)
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return _google_adk(tool, intercept)  # ADK runs it as a node, and returns its output
    spec = _adk_spec(tool)
    injected = set(tool._ignore_params)
    tool.func = intercept(tool.name, function, reader(function, injected))
    return Wrapped(tool, spec, caller(tool.name, function, injected))


def _adk_spec(tool: Any) -> ToolSpec:
    declared = tool._get_declaration()
    schema = declared.parameters_json_schema
    if schema is None and declared.parameters is not None:
        schema = declared.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return ToolSpec(tool.name, tool.description or "", schema or {"type": "object", "properties": {}})


def _strands_function(tool: Any, intercept: Interceptor) -> Wrapped:
    function = unwrapped(tool._tool_func)
    injected = {"agent", tool._metadata._context_param}
    wrap = _streaming(intercept) if inspect.isasyncgenfunction(function) else intercept
    tool._tool_func = wrap(tool.tool_name, function, reader(function, injected))
    direct = caller(tool.tool_name, function, injected)
    return Wrapped(tool, _strands_spec(tool), lambda args: _last_event(direct(args)))


def _strands_module(tool: Any, intercept: Interceptor) -> Wrapped:
    """A module's tool takes the whole request, and builds the whole result."""
    function = vars(tool).setdefault("_unwrapped_func", tool._tool_func)

    async def own_result(request: dict[str, Any], /, **state: Any) -> Any:
        call = partial(function, request, **state)
        result = await (call() if is_async(function) else asyncio.to_thread(call))
        if result["status"] == "error":
            raise _ErrorResult(result)
        return {key: value for key, value in result.items() if key != "toolUseId"}  # which would differ in every trace

    step = intercept(tool.tool_name, own_result, lambda args, _: dict(args[0]["input"]))

    async def run(request: dict[str, Any], /, **state: Any) -> Any:
        try:
            shown = await step(request, **state)
        except _ErrorResult as error:
            return error.result
        if not (isinstance(shown, dict) and "status" in shown and isinstance(shown.get("content"), list)):
            shown = {"status": "success", "content": [{"text": as_text(shown)}]}  # a fault has spoiled it
        return shown | {"toolUseId": request["toolUseId"]}

    tool._tool_func = run
    return Wrapped(tool, _strands_spec(tool), lambda args: own_result({"toolUseId": "direct", "input": args}))


class _ErrorResult(ToolError):
    def __init__(self, result: dict[str, Any]) -> None:
        super().__init__(as_text(result["content"]))
        self.result = result


def _strands_spec(tool: Any) -> ToolSpec:
    schema = tool.tool_spec["inputSchema"]
    return ToolSpec(tool.tool_name, tool.tool_spec["description"], schema.get("json", schema))


def _autogen(tool: Any, intercept: Interceptor) -> Wrapped:
    from autogen_core import CancellationToken

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return (args[0] if args else kwargs["args"]).model_dump(mode="json", exclude_unset=True)

    def call(args: dict[str, Any]) -> Any:
        return run(tool.args_type().model_validate(args), CancellationToken())

    run = unwrapped(tool.run)
    tool.run = intercept(tool.name, run, read)
    if hasattr(tool, "run_stream"):
        tool.run_stream = _streaming(intercept)(tool.name, tool.run_stream, read)
    return Wrapped(tool, ToolSpec(tool.name, tool.description, dict(tool.schema["parameters"])), call)


def _streaming(intercept: Interceptor) -> Callable[[str, Any, Reader], Any]:
    """For a tool that yields its progress, and last its result. In an episode only the result is passed on."""

    def wrap(name: str, stream: Any, read: Reader) -> Any:
        async def whole(*args: Any, **kwargs: Any) -> Any:
            return await _last_event(stream(*args, **kwargs))

        step = intercept(name, whole, read)

        @wraps(stream)
        async def events(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            if running_takers or write_stops:
                yield await step(*args, **kwargs)
            else:
                async for event in stream(*args, **kwargs):
                    yield event

        return events

    return wrap


async def _last_event(result: Any) -> Any:
    if inspect.isasyncgen(result):
        return [event async for event in result][-1]
    return await result if inspect.isawaitable(result) else result


# By package and class. None stands for a tool that is an agent, whose own tools are wrapped instead.
_ADOPTERS: dict[tuple[str, str], Adopt | None] = {
    ("langchain_core", "BaseTool"): _langchain,
    ("agents", "FunctionTool"): _openai_agents,
    ("pydantic_ai", "Tool"): _pydantic_ai,
    ("smolagents", "Tool"): _smolagents,
    ("crewai", "BaseTool"): _crewai,
    ("google.adk", "AgentTool"): None,
    ("google.adk", "NodeTool"): None,
    ("google.adk", "FunctionTool"): _google_adk_function,
    ("google.adk", "BaseTool"): _google_adk,
    ("strands", "DecoratedFunctionTool"): _strands_function,
    ("strands", "PythonAgentTool"): _strands_module,
    ("autogen_agentchat", "TaskRunnerTool"): None,
    ("autogen_core", "BaseTool"): _autogen,
}


def adopter_of(tool: Any) -> Adopt | None:
    lineage = ((_package_of(base), base.__name__) for base in type(tool).__mro__)
    adopt = next((_ADOPTERS[base] for base in lineage if base in _ADOPTERS), None)
    runs_at_the_provider = adopt is _google_adk and tool._get_declaration() is None
    return None if runs_at_the_provider else adopt


def packages_of(value: Any) -> list[str]:
    """Those of its class and of that class's bases."""
    return list(dict.fromkeys(map(_package_of, type(value).__mro__)))


def name_of(tool: Any) -> str:
    return str(tool.tool_name if "strands" in packages_of(tool) else tool.name)


def _package_of(kind: type) -> str:
    module = str(kind.__module__)
    return "google.adk" if module.startswith("google.adk.") else module.partition(".")[0]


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
