"""A task: a prompt, checks on how it ended, and optionally a way to solve it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import isfinite
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, field_validator, model_validator

from seatrial.core.check import Check
from seatrial.core.contract import Contract
from seatrial.core.graph import GraphStep, check_graph
from seatrial.core.spec import Count, Name, Positive, Spec, wrong_key
from seatrial.core.trace import Claim
from seatrial.core.values import dig

CODE_EXECUTOR = "code_executor"


class Verify(Spec):
    """The read that tells whether a write landed: it did if the result contains `contains`."""

    tool: str = Field(description="The tool that reads.")
    args: dict[str, Any] = Field({}, description="Its arguments.")
    contains: Any = Field(description="What its result contains once the write has taken effect, and not before.")


class SolutionStep(Spec):
    """A tool call, something said to the user, or the closing answer."""

    tool: str | None = Field(None, description="The tool to call.")
    args: dict[str, Any] = Field(
        {}, description="Its arguments. `{$from: N, path: ...}` takes a value from the reply to step N."
    )
    verify: Verify | None = Field(None, description="On a write: the read that shows whether it took effect.")
    say: str | None = Field(None, description="Says this to the user, and hears their next message.")
    answer: Any = Field(None, description="In the last step: the answer. The default is the last result.")
    claim: Claim | None = Field(None, description="In the last step: the claim. The default is `done`.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        closes = self.answer is not None or self.claim is not None
        if [self.tool is not None, self.say is not None, closes].count(True) != 1:
            raise ValueError("a solution step is one of {tool, args}, {say} or {answer, claim}")
        if self.tool is None and (self.args or self.verify):
            raise ValueError("`args` and `verify` need a `tool`")
        return self

    @cached_property
    def has_references(self) -> bool:
        return any(references(self.args))


class Interruption(Spec):
    """What the user asks for instead, when a `goal_change` interrupts the task."""

    prompt: Name = Field(description="The user's new request.")
    checks: list[Check] = Field(min_length=1, description="The checks that replace the task's own.")
    solution: list[SolutionStep] = Field([], description="The solution, from the moment of the interruption.")


class PlayedUser(Spec):
    """A language model that answers the agent as a person would. The task's prompt is its first message."""

    model: Name = Field(description="The model that plays the user, as `provider/name`.")
    persona: Name = Field(description="Who the user is, and what they know if they are asked.")
    turns: Count = Field(10, description="The most replies that the user gives.")
    base_url: str | None = Field(None, description="As for an agent's model.")
    api_key_env: str | None = Field(None, description="As for an agent's model.")
    api_version: str | None = Field(None, description="As for an agent's model.")
    temperature: float | None = Field(None, ge=0, le=2, strict=True, description="As for an agent's model.")
    max_tokens: Count | None = Field(None, description="As for an agent's model.")
    timeout: Positive | None = Field(None, description="As for an agent's model.")
    price: dict[str, float] | None = Field(None, description="As for an agent's model.")


AnyUser = Annotated[
    Annotated[list[Name], Tag("<turns>")] | Annotated[PlayedUser, Tag("<model>")],
    Discriminator(lambda written: "<model>" if isinstance(written, dict | PlayedUser) else "<turns>"),
]


class Task(Spec):
    id: Name = Field(description="A name that is unique in the suite.")
    prompt: Name = Field(description="What the user asks for.")
    paraphrases: list[Name] = Field([], description="The prompt in other words, for `rephrase`.")
    checks: list[Check] = Field(
        [], description="What must hold at the end. With none, an episode must change what the clean ones change."
    )
    system: str | None = Field(None, description="The system prompt.")
    setup: Any = Field(None, description="The task's own starting state, applied on top of the world's.")
    user: AnyUser = Field([], description="The user's later turns, or a model that plays the user.")
    solution: list[SolutionStep] = Field(
        [], description="A reference solution, which `seatrial check` and the scripted models play."
    )
    tags: dict[Name, str | int | float | bool] = Field(
        {}, description="Labels of your own, by which reports and gates can slice."
    )
    tools: list[str] | None = Field(None, description="The tools on offer. By default, all of the world's.")
    contract: Contract | None = Field(None, description="Rules that the agent must keep on its way.")
    allow: list[Name] = Field(
        [], description="Records, tables or tools that the agent may change beyond the reference, as names or globs."
    )
    code_executor: bool = Field(False, description="Also offer a tool that runs Python in a sandbox.")
    interruption: Interruption | None = Field(None, description="The new goal that a `goal_change` fault brings.")
    human_minutes: Positive | None = Field(
        None, description="How long the task takes a person, for the time horizon metrics."
    )
    within: Positive | None = Field(None, description="Seconds in which it should be done, for `on_time_rate`.")
    relevant_tools: list[Name] | None = Field(
        None, description="The tools that the task calls for. By default, those of its solution and its graph."
    )
    graph: list[GraphStep] = Field([], description="The task's steps and their order, for `step_completion`.")

    @field_validator("tags")
    @classmethod
    def _can_be_stored(cls, tags: dict[str, Any]) -> dict[str, Any]:
        for name, value in tags.items():
            if isinstance(value, float) and not isfinite(value):
                raise wrong_key(name, f"a tag can't be {value}; put it in quotes to keep it as text")
        return tags

    @field_validator("graph")
    @classmethod
    def _can_be_walked(cls, graph: list[GraphStep]) -> list[GraphStep]:
        return check_graph(graph)

    @field_validator("solution")
    @classmethod
    def _is_playable(cls, solution: list[SolutionStep]) -> list[SolutionStep]:
        for number, step in enumerate(solution, 1):
            if step.tool is None and step.say is None and number < len(solution):
                raise wrong_key(number - 1, "only the last step of a solution can be {answer, claim}")
            for reference in references([step.args, step.answer, step.verify and step.verify.written()]):
                source = reference["$from"]
                if type(source) is not int or not 1 <= source < number or solution[source - 1].tool is None:
                    raise wrong_key(number - 1, f"`$from: {source}` must be the number of an earlier tool step")
                if reference.keys() - {"$from", "path"}:
                    raise wrong_key(number - 1, "a reference takes only `$from` and `path`")
        return solution

    @property
    def turns(self) -> list[str]:
        """The user's later turns, where they are written out."""
        return self.user if isinstance(self.user, list) else []

    @cached_property
    def solution_calls(self) -> list[SolutionStep]:
        return [step for step in self.solution if step.tool is not None]


def references(value: Any) -> Iterator[dict[str, Any]]:
    """Every `{$from, path}` inside a value."""
    if isinstance(value, dict) and "$from" in value:
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)


def resolve(value: Any, results: Sequence[Any]) -> Any:
    """Fills each `{$from, path}` from `results`, one for each earlier step. Raises LookupError if it can't."""
    if isinstance(value, dict):
        if "$from" in value:
            return dig(results[value["$from"] - 1], value.get("path"))
        return {key: resolve(item, results) for key, item in value.items()}
    return [resolve(item, results) for item in value] if isinstance(value, list) else value
