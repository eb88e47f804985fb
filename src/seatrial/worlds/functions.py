"""The part that every world of Python functions shares: the `tool` decorator."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from seatrial.core.errors import InputError, unknown
from seatrial.core.model import ToolSpec
from seatrial.core.world import Tool
from seatrial.worlds.signature import Arguments

Function = TypeVar("Function", bound=Callable[..., Any])


class FunctionWorld:
    def __init__(self, name: str, isolated: bool) -> None:
        self.name = name
        self.isolated = isolated
        self.tools: dict[str, Tool] = {}
        self._functions: dict[str, Callable[..., Any]] = {}

    @overload
    def tool(self, function: Function, /) -> Function: ...

    @overload
    def tool(
        self,
        /,
        *,
        writes: bool | None = None,
        idempotent: bool = False,
        irreversible: bool = False,
        same: Sequence[str] | None = None,
        renews_access: bool = False,
    ) -> Callable[[Function], Function]: ...

    def tool(
        self,
        function: Function | None = None,
        /,
        *,
        writes: bool | None = None,
        idempotent: bool = False,
        irreversible: bool = False,
        same: Sequence[str] | None = None,
        renews_access: bool = False,
    ) -> Function | Callable[[Function], Function]:
        """Makes a function a tool. Its first argument is the state; the agent passes the rest.

        `same` names the arguments that make two calls the same action. After an `auth_expired` fault, access stays
        expired until the agent calls the tool that `renews_access`, if the world has one.
        """

        def register(function: Function) -> Function:
            name = function.__name__
            parameters = list(inspect.signature(function).parameters.values())
            if not parameters:
                raise InputError(f"tool {name!r} needs a first argument, for the world's state")
            arguments = Arguments(name, function, parameters[1:])
            spec = ToolSpec(name, inspect.getdoc(function) or "", arguments.schema)
            identity = None if same is None else (same,) if isinstance(same, str) else tuple(same)
            declared = True if irreversible and writes is None else writes
            self._add(Tool(spec, arguments.bind, declared, idempotent, irreversible, identity, renews_access), function)
            return function

        return register if function is None else register(function)

    def include(self, *others: "FunctionWorld") -> None:
        """Offers other worlds' tools too. They run on this world's state, which must have what they need."""
        for other in others:
            for name, tool in other.tools.items():
                if self.tools.get(name) is not tool:
                    self._add(tool, other._functions[name])

    def _add(self, tool: Tool, function: Callable[..., Any]) -> None:
        name, known = tool.spec.name, tool.spec.parameters.get("properties", {})
        if name in self.tools:
            raise InputError(f"world {self.name!r} already has a tool called {name!r}")
        for argument in tool.same or ():
            if argument not in known:
                raise InputError(f"`same` of tool {name!r} has an {unknown('argument', argument, known)}")
        self.tools[name] = tool
        self._functions[name] = function
