"""An ordinary function as a tool, leaving out the arguments that a framework supplies and a model never sees."""

import inspect
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple, get_args, get_origin

from seatrial.core.current_call import NEEDS_ITS_AGENT
from seatrial.core.errors import InputError, WorldError
from seatrial.core.model import ToolSpec
from seatrial.worlds.signature import Arguments
from seatrial.worlds.wrapping.intercept import Interceptor, Reader, unwrapped

# Known by name, so that no framework has to be imported to look for it.
_INJECTED_TYPES = {
    "InjectedToolArg",
    "_DirectlyInjectedToolArg",
    "RunnableConfig",
    "RunContext",
    "RunContextWrapper",
    "ToolContext",
    "CancellationToken",
    "CallbackManagerForToolRun",
    "AsyncCallbackManagerForToolRun",
}
_INJECTED_NAMES = {"callbacks", "run_manager"}


class Wrapped(NamedTuple):
    drop_in: Any
    spec: ToolSpec
    call: Callable[[dict[str, Any]], Any]  # for a check, or an agent that has no framework; it may be awaitable


def wrap_function(function: Callable[..., Any], intercept: Interceptor, name: str | None = None) -> Wrapped:
    function = unwrapped(function)
    name = name or getattr(function, "__name__", "")
    if not name or name == "<lambda>":
        raise InputError(f"{function!r} has no name for a tool; pass the tools as a dict, by name")
    injected = injected_arguments(function) | _not_json(name, function)
    shown = [each for each in inspect.signature(function).parameters.values() if each.name not in injected]
    spec = ToolSpec(name, inspect.getdoc(function) or "", Arguments(name, function, shown).schema)
    return Wrapped(intercept(name, function, reader(function, injected)), spec, caller(name, function, injected))


def reader(function: Callable[..., Any], injected: Collection[str]) -> Reader:
    signature = inspect.signature(function)

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any] | None:
        try:
            passed = signature.bind(*args, **kwargs).arguments
        except TypeError:
            return None
        named: dict[str, Any] = {}
        for name, value in passed.items():
            named |= value if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD else {name: value}
        return {name: value for name, value in named.items() if name not in injected}

    return read


def caller(tool: str, function: Callable[..., Any], injected: Collection[str]) -> Callable[[dict[str, Any]], Any]:
    parameters = inspect.signature(function).parameters.values()
    needed = [each.name for each in parameters if each.name in injected and each.default is each.empty]

    def call(args: dict[str, Any]) -> Any:
        if needed:
            raise needs_framework(tool, needed[0])
        bound = Arguments(tool, function, [each for each in parameters if each.name not in injected]).bind(args)
        positional = [bound.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
        return function(*positional, **bound)

    return call


def needs_framework(tool: str, argument: str) -> WorldError:
    return WorldError(f"{tool} takes `{argument}`, {NEEDS_ITS_AGENT}, so nothing else can call it")


def injected_arguments(function: Callable[..., Any]) -> set[str]:
    namespace = getattr(inspect.unwrap(function), "__globals__", {})
    injected = set()
    for name, parameter in inspect.signature(function).parameters.items():
        annotation = parameter.annotation
        if isinstance(annotation, str):
            try:
                annotation = eval(annotation, namespace)
            except NameError:  # imported only for type checkers
                continue
        by_name = name in _INJECTED_NAMES and parameter.default is None
        by_name |= name == "tool_context" and annotation is not str  # ADK goes by this name, annotated or not
        if by_name or _INJECTED_TYPES.intersection(_class_names(annotation)):
            injected.add(name)
    return injected


def _class_names(annotation: Any) -> Iterator[str]:
    for each in (annotation, get_origin(annotation)):
        yield from (base.__name__ for base in (each if isinstance(each, type) else type(each)).__mro__)
    for part in get_args(annotation):
        yield from _class_names(part)


def _not_json(tool: str, function: Callable[..., Any]) -> set[str]:
    """A connection or a client is something that the agent's code passes, and no model could."""
    found = set()
    for name, parameter in inspect.signature(function).parameters.items():
        try:
            Arguments(tool, function, [parameter])
        except InputError:
            found.add(name)
    return found
