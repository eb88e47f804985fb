"""The base of everything that a user writes in a file."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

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
