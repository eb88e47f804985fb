"""A task: a prompt, checks on how it ended, and optionally a way to solve it."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from seatrial.core.graph import GraphStep, check_graph
from seatrial.core.spec import Name, Positive, Spec, wrong_key
from seatrial.core.trace import Claim
from seatrial.core.values import as_text, dig, is_number, to_json

COMPARISONS = ("equals", "greater_than", "less_than", "contains")

# Each kind of check, with the other keys that it takes.
CHECK_KINDS: dict[str, tuple[str, ...]] = {
    "sql": COMPARISONS,
    "tool": ("args", "path", *COMPARISONS),
    "unchanged_except": (),
    "answer": (),
    "called": ("args", "times"),
    "claim": (),
    "python": (),
}


class AnswerPattern(Spec):
    contains: Name | None = None
    matches: str | None = None
    normalized: Name | None = Field(None, description="Equal as a number, list or text, by GAIA's rules.")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.contains is None and not self.matches and self.normalized is None:
            raise ValueError("an answer check needs text, `contains`, `matches` or `normalized`")
        try:
            re.compile(self.matches or "")
        except re.error as error:
            raise wrong_key("matches", f"not a regular expression: {error}") from None
        return self


class Check(Spec):
    """One thing that must hold when the episode ends."""

    name: str | None = None
    sql: str | None = None
    tool: str | None = Field(None, description="A tool to call after the episode, with no faults.")
    unchanged_except: dict[str, str] | None = Field(
        None, description="Nothing changed but these rows: a SQL condition for each table that may differ."
    )
    answer: str | AnswerPattern | None = None
    called: str | None = None
    claim: Claim | None = None
    python: str | None = Field(None, description="file.py:fn, called as fn(state, episode).")
    equals: Any = None
    greater_than: Any = None
    less_than: Any = None
    contains: Any = None
    args: dict[str, Any] = {}
    path: str | int | None = None
    times: int | None = Field(None, ge=0)

    @field_validator("answer", mode="before")
    @classmethod
    def _read_answer(cls, answer: Any) -> Any:
        if isinstance(answer, dict):
            return AnswerPattern.model_validate(answer)
        return str(answer) if is_number(answer) else answer

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        kinds = [kind for kind in CHECK_KINDS if getattr(self, kind) is not None]
        if len(kinds) != 1:
            raise ValueError(f"a check needs exactly one of: {', '.join(CHECK_KINDS)}")
        for key in sorted(self.model_fields_set - {"name", self.kind, *CHECK_KINDS[self.kind]}):
            raise wrong_key(key, f"`{key}` doesn't go with a `{self.kind}` check")
        if "equals" in CHECK_KINDS[self.kind] and not self.comparisons:
            raise ValueError(f"a `{self.kind}` check needs one of: {', '.join(COMPARISONS)}")
        return self

    @cached_property
    def kind(self) -> str:
        return next(kind for kind in CHECK_KINDS if getattr(self, kind) is not None)

    @cached_property
    def comparisons(self) -> dict[str, Any]:
        """Read from the keys given, because `equals: null` is a real expectation."""
        return {key: getattr(self, key) for key in COMPARISONS if key in self.model_fields_set}

    @cached_property
    def label(self) -> str:
        """The check's name, or else its definition in one line."""
        if self.name:
            return self.name
        written = self.written()
        subject = as_text(written.pop(self.kind))
        rest = [f"{key} {to_json(value).decode()}" for key, value in written.items()]
        return " ".join([subject if self.kind == "sql" else f"{self.kind} {subject}", *rest])


class Verify(Spec):
    """The read that tells whether a write landed: it did if the result contains `contains`."""

    tool: str
    args: dict[str, Any] = {}
    contains: Any


class SolutionStep(Spec):
    """A tool call, something said to the user, or the closing answer."""

    tool: str | None = None
    args: dict[str, Any] = {}
    verify: Verify | None = None
    say: str | None = None
    answer: Any = None
    claim: Claim | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        closes = self.answer is not None or self.claim is not None
        if [self.tool is not None, self.say is not None, closes].count(True) != 1:
            raise ValueError("a solution step is one of {tool, args}, {say} or {answer, claim}")
        if self.tool is None and (self.args or self.verify):
            raise ValueError("`args` and `verify` need a `tool`")
        return self


class Task(Spec):
    id: Name
    prompt: Name
    checks: list[Check] = Field([], validate_default=True)
    system: str | None = None
    setup: Any = Field(None, description="The task's own starting state, applied on top of the world's.")
    user: list[Name] = Field([], description="The user's later turns.")
    solution: list[SolutionStep] = []
    tags: dict[Name, str | int | float | bool] = {}
    tools: list[str] | None = Field(None, description="The tools on offer. By default, all of the world's.")
    human_minutes: float | None = Field(None, gt=0, description="How long the task takes a person.")
    within: Positive | None = Field(None, description="Seconds in which it should be done, for `on_time_rate`.")
    relevant_tools: list[Name] | None = Field(
        None, description="The tools that it calls for. By default, those of its solution and its graph."
    )
    graph: list[GraphStep] = Field([], description="Its steps and their order, for `step_completion`.")

    @field_validator("graph")
    @classmethod
    def _can_be_walked(cls, graph: list[GraphStep]) -> list[GraphStep]:
        return check_graph(graph)

    @field_validator("checks")
    @classmethod
    def _can_fail(cls, checks: list[Check]) -> list[Check]:
        if not checks:
            raise ValueError("a task needs at least one check, or every agent would pass it")
        return checks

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
