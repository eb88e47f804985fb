"""A built-in agent, as a suite file says it."""

from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from seatrial.core.errors import unknown
from seatrial.core.spec import Name, Spec, wrong_key
from seatrial.core.trace import Claim
from seatrial.models.settings import ModelSettings

SCAFFOLDS = ("react", "planner", "decomposing", "reflective")


class ExampleStep(Spec):
    """A tool call in a worked example, with what it returned or how it failed."""

    tool: Name = Field(description="The tool that was called.")
    args: dict[str, Any] = Field({}, description="Its arguments.")
    result: Any = Field(None, description="What it returned.")
    error: Name | None = Field(None, description="The error that it gave, in place of a result.")
    status: int = Field(500, ge=400, le=599, description="The error's status.")

    @model_validator(mode="after")
    def _has_one_outcome(self) -> Self:
        if ("result" in self.model_fields_set) == (self.error is not None):
            raise ValueError("an example's step needs either `result` or `error`")
        if self.error is None and "status" in self.model_fields_set:
            raise wrong_key("status", "`status` goes with `error`")
        return self


class Example(Spec):
    """A worked example. Nothing in it is run: the model reads it as earlier turns of the conversation."""

    prompt: Name = Field(description="The example's request.")
    steps: list[ExampleStep] = Field([], description="Its tool calls.")
    answer: Name = Field(description="Its answer.")
    claim: Claim | None = Field(
        None, description="With a claim, the example ends through `finish`, and otherwise in plain text."
    )


class ScaffoldSettings(ModelSettings):
    scaffold: str = Field(
        "react", description="The loop around the model: `react`, `planner`, `decomposing` or `reflective`."
    )
    output: Literal["native", "json"] = Field("native", description="`json` is for a model with no native tool calls.")
    examples: list[Example] = Field([], description="Worked examples, which the model reads as earlier turns.")

    @field_validator("scaffold")
    @classmethod
    def _exists(cls, scaffold: str) -> str:
        if scaffold not in SCAFFOLDS:
            raise ValueError(unknown("scaffold", scaffold, SCAFFOLDS))
        return scaffold

    @property
    def requests_a_step(self) -> int:
        return 2 if self.scaffold in ("decomposing", "reflective") else 1

    @property
    def preamble(self) -> str:
        return "".join(example.model_dump_json(exclude_defaults=True) for example in self.examples)

    @property
    def needs_tool_calls(self) -> bool:
        return self.output == "native"
