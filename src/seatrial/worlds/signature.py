"""A function's annotations, as a JSON Schema and a validator."""

import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo

from seatrial.core.errors import InputError, ToolError, WorldError

_SCALARS = (str, int, float, bool)
_USUAL_STATE_NAMES = ("db", "state")
_SCHEMA_MAPS = ("properties", "$defs")
_LITERAL_KEYS = ("default", "enum", "const", "examples")


class Arguments:
    """The arguments that an agent may pass to `function`, which are its `parameters`."""

    def __init__(
        self,
        name: str,
        function: Callable[..., Any],
        parameters: Sequence[inspect.Parameter],
        state_parameter: str | None = None,
    ) -> None:
        self._state_parameter = state_parameter
        named = [each for each in parameters if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)]
        self._open = any(each.kind is each.VAR_KEYWORD for each in parameters)
        self._tool = name
        self._names = [each.name for each in named]
        namespace = getattr(inspect.unwrap(function), "__globals__", {})
        try:
            # Fields get neutral names, since an argument may be called `json`, `schema` or `model_config`.
            fields: dict[str, Any] = {f"field_{index}": _field(each, namespace) for index, each in enumerate(named)}
            model = create_model(name, __config__=ConfigDict(extra="allow" if self._open else "forbid"), **fields)
            self.schema: dict[str, Any] = _without_titles(model.model_json_schema())
        except (PydanticUserError, NameError) as error:
            reason = str(error).splitlines()[0]
            raise InputError(f"tool {name!r} has an argument whose type isn't JSON-like: {reason}") from None
        self._validate = model.__pydantic_validator__.validate_python
        # Most tools take a few scalars, and most calls give each in order with its exact type. That needs no validator.
        types = {each.name: field[0] for each, field in zip(named, fields.values(), strict=True)}
        are_scalars = all(any(kind is each for each in _SCALARS) for kind in types.values())
        self._exact = (*types, *types.values()) if are_scalars else None

    def bind(self, args: dict[str, Any]) -> dict[str, Any]:
        if (*args, *map(type, args.values())) == self._exact:
            return dict(args)
        try:
            valid = self._validate(args)
        except ValidationError as error:
            # No agent is told this name, so one that sends it was right to, and the tool is wrong.
            if self._state_parameter in args and self._state_parameter not in _USUAL_STATE_NAMES:
                raise WorldError(lacks_state_parameter(self._tool, self._state_parameter)) from None
            problems = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError(f"Invalid arguments for {self._tool}. {problems}.", status=400) from None
        bound = dict(zip(self._names, valid.__dict__.values(), strict=True))
        return bound | valid.model_extra if self._open else bound


def lacks_state_parameter(tool: str, first: str | None) -> str:
    return (
        f"tool {tool!r} lacks its `db` or `state` argument. A tool's first argument is the world's state, so `{first}` "
        f"would get that, and no agent could pass it. Write `def {tool}(db, {first}, ...)`"
    )


def is_scalar(annotation: Any) -> bool:
    return any(annotation in (kind, kind.__name__) for kind in _SCALARS)


def _field(parameter: inspect.Parameter, namespace: dict[str, Any]) -> tuple[Any, Any]:
    annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
    if isinstance(annotation, str):
        annotation = eval(annotation, namespace)  # as typing.get_type_hints does, but for this argument alone
    if isinstance(parameter.default, FieldInfo):
        return Annotated[annotation, parameter.default], Field(alias=parameter.name)
    return annotation, Field(... if parameter.default is parameter.empty else parameter.default, alias=parameter.name)


def _without_titles(schema: Any) -> Any:
    """Titles repeat the names, and every token of a schema is paid for on every turn."""
    if isinstance(schema, list):
        return [_without_titles(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    trimmed = {}
    for key, value in schema.items():
        if key in _SCHEMA_MAPS:
            trimmed[key] = {name: _without_titles(each) for name, each in value.items()}
        elif key != "title":
            trimmed[key] = value if key in _LITERAL_KEYS else _without_titles(value)
    return trimmed
