"""The base of everything that a user writes in a file."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, model_validator
from pydantic_core import PydanticCustomError, core_schema

from seatrial.core.errors import unknown


def _number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _not_a_truth_value(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"expected a number, not {str(value).lower()}")
    return value


Name = Annotated[str, Field(min_length=1), BeforeValidator(_number_as_text)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_not_a_truth_value)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_not_a_truth_value)]
Dollars = Annotated[float, Field(ge=0, le=1e9), BeforeValidator(_not_a_truth_value)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_not_a_truth_value)]


@dataclass(frozen=True)
class ShortForm:
    """Lets a mapping also be written as text or a list, which `expand` turns into the mapping.

    `BeforeValidator` can say the same, but before pydantic 2.12 its JSON Schema loses the mapping's model.
    """

    expand: Callable[[Any], Any]
    written_as: Any = str

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return core_schema.no_info_before_validator_function(self.expand, handler(source))

    def __get_pydantic_json_schema__(self, schema: Any, handler: Any) -> dict[str, Any]:
        short = TypeAdapter(self.written_as).json_schema()
        return {"anyOf": [*short.get("anyOf", [short]), handler(schema)]}


def wrong_key(key: object, message: str) -> PydanticCustomError:
    """A validation error that points at one key of the mapping, so that it gets that key's line."""
    return PydanticCustomError("wrong_key", "{message}", {"key": key, "message": message})


class Spec(BaseModel):
    """Frozen, and strict about keys: a typo must never read as a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=False)

    @model_validator(mode="before")
    @classmethod
    def _suggest_keys(cls, data: Any) -> Any:
        if isinstance(data, dict):
            keys = {field.alias or name for name, field in cls.model_fields.items()}
            for key in data:
                if key not in keys:
                    raise wrong_key(key, unknown("key", key, keys))
        return data

    def written(self) -> dict[str, Any]:
        """The keys that were given, as they are written in a file."""
        return self.model_dump(by_alias=True, exclude_unset=True)
