"""A task's step graph, as it is written: the steps that it takes, and which must come first."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import Field, field_validator

from seatrial.core.errors import unknown
from seatrial.core.spec import Name, Spec, wrong_key


class GraphStep(Spec):
    id: Name = Field(description="A name for the step.")
    tool: Name = Field(description="The tool that it calls.")
    after: list[Name] = Field([], description="The ids of the steps that must be done first.")
    args: dict[str, Any] | None = Field(None, description="A JSON Schema that the call's arguments must fit.")
    result: dict[str, Any] | None = Field(None, description="A JSON Schema that its true result must fit.")
    retries: int | None = Field(None, ge=0, strict=True, description="Failed tries allowed. By default, any number.")
    on_failure: Name | None = Field(None, description="The id of a step that stands in for this one if it fails.")

    @field_validator("after", mode="before")
    @classmethod
    def _one_or_many(cls, after: Any) -> Any:
        return [after] if isinstance(after, str | int) else after

    @field_validator("args", "result")
    @classmethod
    def _is_a_schema(cls, schema: dict[str, Any] | None) -> dict[str, Any] | None:
        if schema is None:
            return None
        from jsonschema import Draft202012Validator as Validator
        from jsonschema import SchemaError

        # JSON Schema ignores words that it doesn't know, so plain arguments here would fit every call.
        if schema and schema.keys().isdisjoint(Validator.VALIDATORS):
            raise ValueError("expected a JSON Schema, such as {properties: {id: {const: A1}}, required: [id]}")
        try:
            Validator.check_schema(schema)
        except SchemaError as error:
            raise ValueError(f"not a JSON Schema: {error.message}") from None
        if any(not target.startswith("#") for target in _targets(schema)):
            raise ValueError("a `$ref` must point inside its own schema")
        return schema


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value["$ref"]
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _targets(item)


def check_graph(graph: list[GraphStep]) -> list[GraphStep]:
    """Every step must be within an agent's reach."""
    ids = [step.id for step in graph]
    order: TopologicalSorter[str] = TopologicalSorter()
    routes = {step.on_failure for step in graph}
    for index, step in enumerate(graph):
        if step.id in ids[:index]:
            raise wrong_key(index, f"two steps have the id {step.id!r}")
        for other in filter(None, (*step.after, step.on_failure)):
            if other not in ids:
                raise wrong_key(index, unknown("step", other, ids))
        if step.id not in routes and (route := next((each for each in step.after if each in routes), None)):
            raise wrong_key(index, f"{route!r} is a failure route, so wait for the step that it stands in for")
        order.add(step.id, *step.after)
        if step.on_failure is not None:
            order.add(step.on_failure, step.id)
    try:
        order.prepare()
    except CycleError as error:
        raise ValueError(f"these steps wait for each other: {', '.join(error.args[1])}") from None
    return graph
