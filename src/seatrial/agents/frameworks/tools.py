"""An episode's tools as each framework's own.

A failed call raises ToolError inside the tool, where a native one would raise. What happens next is the framework's
doing, and that is what is being tested, so nothing here catches, rewords or retries.
"""

import json
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.values import as_text, json_copy
from seatrial.episode.env import Env


def langgraph_tools(env: Env) -> list[Any]:
    """The tools for LangGraph's `create_agent`, `ToolNode` or `bind_tools`. They work with `invoke` and `ainvoke`."""
    from langchain_core.tools import BaseTool

    # Not a StructuredTool, which would swallow an argument called `config`.
    class LangChainEnvTool(BaseTool):  # type: ignore[misc]
        def _run(self, /, **args: Any) -> Any:
            return _unmistakable(env.call_sync(self.name, args))

        async def _arun(self, /, **args: Any) -> Any:
            return _unmistakable(await env.call(self.name, args))

    return [
        LangChainEnvTool(name=tool.name, description=tool.description, args_schema=_schema(tool)) for tool in env.tools
    ]


def openai_agents_tools(env: Env, **options: Any) -> list[Any]:
    """The tools for an `Agent` of the OpenAI Agents SDK. The options are those of `@function_tool`."""
    from agents import function_tool
    from agents.tool_context import ToolContext

    def native(tool: ToolSpec) -> Any:
        async def call(context: Any) -> Any:
            try:
                args = json.loads(context.tool_arguments or "{}")
            except ValueError:
                raise ToolError(f"The arguments of {tool.name} are not valid JSON.") from None
            return await env.call(tool.name, args)

        # Only the decorator gives a tool the SDK's handling of errors, and it reads its schema from a signature.
        call.__annotations__["context"] = ToolContext
        made = function_tool(call, name_override=tool.name, **{"strict_mode": False} | options)
        made.description = tool.description
        made.params_json_schema = _schema(tool)
        return made

    return [native(tool) for tool in env.tools]


def pydantic_ai_tools(env: Env) -> list[Any]:
    """The tools for a Pydantic AI `Agent`."""
    from pydantic_ai import Tool

    def calling(name: str) -> Callable[..., Awaitable[Any]]:
        async def call(**args: Any) -> Any:
            return _unmistakable(await env.call(name, args))

        return call

    return [Tool.from_schema(calling(tool.name), tool.name, tool.description, _schema(tool)) for tool in env.tools]


def smolagents_tools(env: Env) -> list[Any]:
    """The tools for a smolagents `ToolCallingAgent` or `CodeAgent`. Run the agent from a plain function."""
    from smolagents import Tool

    class SmolagentsEnvTool(Tool):  # type: ignore[misc]
        output_type = "any"
        skip_forward_signature_validation = True

        def __init__(self, tool: ToolSpec) -> None:
            self.name = tool.name
            self.description = tool.description
            schema = _schema(tool)
            self.inputs = {name: _smolagents_input(name, schema) for name in schema["properties"]}
            super().__init__()

        def forward(self, /, *values: Any, **args: Any) -> Any:
            return env.call_sync(self.name, dict(zip(self.inputs, values, strict=False)) | args)

    return [SmolagentsEnvTool(tool) for tool in env.tools]


def crewai_tools(env: Env) -> list[Any]:
    """The tools for a CrewAI `Agent`. Run the crew from a plain function."""
    from crewai.tools.base_tool import Tool

    def call(tool: ToolSpec, /, **args: Any) -> Any:
        # CrewAI tells the model that every argument is required, so null is how one is left out.
        required = tool.parameters.get("required", ())
        return env.call_sync(
            tool.name, {name: value for name, value in args.items() if value is not None or name in required}
        )

    return [
        Tool(name=tool.name, description=tool.description, args_schema=_as_model(tool), func=partial(call, tool))
        for tool in env.tools
    ]


def google_adk_tools(env: Env) -> list[Any]:
    """The tools for a Google ADK `Agent`."""
    from google.adk.tools import BaseTool
    from google.genai.types import FunctionDeclaration

    class AdkEnvTool(BaseTool):  # type: ignore[misc]
        def __init__(self, tool: ToolSpec) -> None:
            super().__init__(name=tool.name, description=tool.description)
            self._spec = tool

        def _get_declaration(self) -> Any:
            schema = _schema(self._spec)
            return FunctionDeclaration(name=self.name, description=self.description, parameters_json_schema=schema)

        async def run_async(self, *, args: dict[str, Any], tool_context: Any) -> Any:
            return await env.call(self.name, args)

    return [AdkEnvTool(tool) for tool in env.tools]


def strands_tools(env: Env) -> list[Any]:
    """The tools for a Strands `Agent`."""
    from strands import tool as decorate

    def native(tool: ToolSpec) -> Any:
        async def call(tool_context: Any) -> str:
            # As text, since Strands takes a result with a `status` and a `content` for a message of its own.
            return as_text(await env.call(tool.name, tool_context.tool_use["input"]))

        # Only the decorator gives a tool Strands' usual wording of errors.
        return decorate(
            call, name=tool.name, description=tool.description, inputSchema={"json": _schema(tool)}, context=True
        )

    return [native(tool) for tool in env.tools]


def autogen_tools(env: Env) -> list[Any]:
    """The tools for an AutoGen `AssistantAgent`."""
    from autogen_core.tools import BaseTool

    class AutoGenEnvTool(BaseTool):  # type: ignore[misc]
        async def run(self, args: BaseModel, cancellation_token: Any) -> Any:
            return await env.call(self.name, args.model_dump(exclude_unset=True))

    return [AutoGenEnvTool(_as_model(tool), object, tool.name, tool.description) for tool in env.tools]


def _unmistakable(result: Any) -> Any:
    """LangChain and Pydantic AI take a list for a message's parts, so `[]` would look like the `empty` fault."""
    return as_text(result) if result is None or isinstance(result, list) else result


def _schema(tool: ToolSpec) -> dict[str, Any]:
    """A copy, since frameworks edit the schemas that they are given."""
    return {"type": "object", "properties": {}} | dict(json_copy(tool.parameters))


def _inlined(part: Any, schema: dict[str, Any], depth: int = 0) -> Any:
    """With each `$ref` replaced by what it names, as far down as a type that contains itself allows."""
    if isinstance(part, list):
        return [_inlined(each, schema, depth) for each in part]
    if not isinstance(part, dict):
        return part
    if isinstance(reference := part.get("$ref"), str):
        named = schema.get("$defs", {}).get(reference.rpartition("/")[2], {}) if depth < 4 else {"type": "object"}
        return _inlined(named | {key: part[key] for key in part if key != "$ref"}, schema, depth + 1)
    return {key: _inlined(value, schema, depth) for key, value in part.items()}


def _smolagents_input(name: str, schema: dict[str, Any]) -> dict[str, Any]:
    """smolagents wants a type and a description on every input, and says `nullable` for optional."""
    described = _inlined(schema["properties"][name], schema)
    choices = described.pop("anyOf", None) or [described]
    real = [choice for choice in choices if choice.get("type") != "null"]
    merged: dict[str, Any] = {"type": "any", "description": ""} | (real[0] if len(real) == 1 else {}) | described
    optional = name not in schema.get("required", ()) or len(real) < len(choices)
    return merged | {"nullable": True} if optional else merged


def _as_model(tool: ToolSpec) -> type[BaseModel]:
    """A pydantic model that shows the tool's schema and lets every value through, for the world to judge."""
    schema = _schema(tool)
    fields: dict[str, Any] = {
        f"field_{number}": (Any, Field(None, alias=name)) for number, name in enumerate(schema["properties"])
    }

    class AnyArguments(BaseModel):
        model_config = ConfigDict(extra="allow", serialize_by_alias=True)

        @classmethod
        def __get_pydantic_json_schema__(cls, *_: Any) -> dict[str, Any]:
            return dict(_inlined({key: schema[key] for key in schema if key != "$defs"}, schema))

    return create_model(tool.name, __base__=AnyArguments, **fields)
