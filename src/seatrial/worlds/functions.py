"""The part that every world of Python functions shares: the `tool` decorator, and `wrap`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar, overload

from seatrial.core.errors import InputError, unknown
from seatrial.core.model import ToolSpec
from seatrial.core.world import Source, Tool
from seatrial.worlds.signature import Arguments, is_scalar, lacks_state_parameter
from seatrial.worlds.traits import Traits
from seatrial.worlds.wrapping.errors import ErrorMap, Raiser
from seatrial.worlds.wrapping.intercept import Interceptor
from seatrial.worlds.wrapping.wrap import as_world_tool, wrap_all

Function = TypeVar("Function", bound=Callable[..., Any])
Tools = TypeVar("Tools")


class FunctionWorld(Source):
    """`tools` and `_functions` have the same names. A wrapped tool isn't handed the state, so one is enough to make the
    world not isolated, unless its owner has said that it is.
    """

    _state_is_a_connection = False

    def __init__(self, name: str, isolated: bool | None) -> None:
        self.name = name
        self.isolated = isolated is not False
        self.wraps = False
        self.wrapped: set[str] = set()  # the tools that aren't handed the state
        self.mapped_faults: set[str] = set()  # the keys of `errors`, which only a suite can check
        self._said_isolated = isolated
        self._has_snapshot = False
        self._tools: dict[str, Tool] = {}
        self._functions: dict[str, Callable[..., Any]] = {}

    @property
    def tools(self) -> dict[str, Tool]:
        return self._tools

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
        idempotency_key: str | None = None,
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
        idempotency_key: str | None = None,
    ) -> Function | Callable[[Function], Function]:
        """A decorator that makes a function a tool. Its first argument is the state; the agent passes the rest.

        `same` names the arguments that make two calls the same action, and `idempotency_key` the one by which the
        backend recognises a retry. After an `auth_expired` fault, access stays expired until the agent calls the tool
        that `renews_access`, if the world has one.
        """

        def register(function: Function) -> Function:
            name = function.__name__
            parameters = list(inspect.signature(function).parameters.values())
            if not parameters:
                raise InputError(f"tool {name!r} needs a first argument, for the world's state")
            if self._state_is_a_connection and is_scalar(parameters[0].annotation):
                raise InputError(lacks_state_parameter(name, parameters[0].name))
            arguments = Arguments(name, function, parameters[1:], parameters[0].name)
            spec = ToolSpec(name, inspect.getdoc(function) or "", arguments.schema)
            names = [same] if isinstance(same, str) else same
            identity = None if names is None else tuple(names)
            declared = True if irreversible and writes is None else writes
            tool = Tool(
                spec,
                arguments.bind,
                declared,
                idempotent,
                irreversible,
                identity,
                renews_access,
                idempotency_key=idempotency_key,
            )
            self._add(tool, function)
            return function

        return register if function is None else register(function)

    def wrap(
        self,
        tools: Tools,
        /,
        *,
        errors: Mapping[str, Raiser] | None = None,
        writes: Sequence[str] = (),
        reads: Sequence[str] = (),
        idempotent: Sequence[str] = (),
        irreversible: Sequence[str] = (),
        same: Mapping[str, Sequence[str]] | None = None,
        idempotency_key: Mapping[str, str] | None = None,
    ) -> Tools:
        """Returns drop-in copies of existing tools: one, a list, or a dict by name.

        A framework's agent is returned itself, with its tools and its sub-agents' wrapped in place. In an episode each
        call is a step and meets its faults. Outside one it goes straight through. `errors` maps a fault's kind, its
        family or "*" to the exception that the tool would really raise: a class, or a function of the ToolError. The
        other keywords name tools.
        """
        declared = {"writes": writes, "reads": reads, "idempotent": idempotent, "irreversible": irreversible}
        by_tool = {"same": same or {}, "idempotency_key": idempotency_key or {}}
        return self.adopt(tools, errors or {}, Traits.model_validate(declared | by_tool), in_place=False)

    def adopt(self, tools: Tools, errors: Mapping[str, Raiser], traits: Traits, in_place: bool) -> Tools:
        drop_ins: Tools
        drop_ins, wrapped = wrap_all(tools, Interceptor(ErrorMap(errors)), traits, in_place)
        traits.check_names([each.spec.name for each in wrapped])
        for each in wrapped:
            tool, function = as_world_tool(each, state_shows_it=self._has_snapshot)
            self._add(traits.apply(tool), function)
            self.wrapped.add(tool.spec.name)
        # These tools aren't handed the state, so only the user can know that two episodes don't meet in them.
        self.wraps = True
        self.can_rename = False
        self.isolated = self._said_isolated is True
        self.mapped_faults |= errors.keys()
        return drop_ins

    def include(self, *others: "FunctionWorld") -> None:
        """Offers other worlds' tools too. They run on this world's state, which must have what they need."""
        for other in others:
            if other.wraps:
                self.wraps = True
                self.can_rename = False
                self.isolated = self.isolated and other.isolated
                self.wrapped |= other.wrapped
            for name, tool in other.tools.items():
                if self.tools.get(name) is not tool:
                    self._add(tool, other._functions[name])

    def _add(self, tool: Tool, function: Callable[..., Any]) -> None:
        name = tool.spec.name
        known = tool.spec.parameters.get("properties", {})
        if name in self.tools:
            raise InputError(f"world {self.name!r} already has a tool called {name!r}")
        if tool.idempotency_key not in (None, *known):
            raise InputError(
                f"`idempotency_key` of tool {name!r} has an {unknown('argument', tool.idempotency_key, known)}"
            )
        for argument in tool.same or ():
            if argument not in known:
                raise InputError(f"`same` of tool {name!r} has an {unknown('argument', argument, known)}")
        self.tools[name] = tool
        self._functions[name] = function
