"""A check: one thing that must hold."""

import re
from functools import cached_property
from typing import Any, Self

from pydantic import Field, field_validator, model_validator
from pydantic.json_schema import SkipJsonSchema

from seatrial.core.spec import Name, Spec, wrong_key
from seatrial.core.trace import Claim
from seatrial.core.values import as_text, is_number, to_json

COMPARISONS = ("equals", "greater_than", "less_than", "contains")

# Each kind of check, with the other keys that it takes.
CHECK_KINDS: dict[str, tuple[str, ...]] = {
    "sql": ("source", *COMPARISONS),
    "tool": ("args", "path", *COMPARISONS),
    "unchanged_except": (),
    "answer": (),
    "called": ("args", "times"),
    "claim": (),
    "python": (),
    "judge": (),
    "verifier": (),
}


class AnswerPattern(Spec):
    contains: Name | None = Field(None, description="The answer contains this text.")
    matches: str | None = Field(None, description="The answer matches this regular expression.")
    normalized: Name | None = Field(
        None, description="The answer equals this number, list or text, however it is punctuated."
    )
    gaia: Name | None = Field(None, description="The answer equals this by the GAIA benchmark's own rule.")

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if self.contains is None and not self.matches and self.normalized is None and self.gaia is None:
            raise ValueError("an answer check needs text, `contains`, `matches`, `normalized` or `gaia`")
        try:
            re.compile(self.matches or "")
        except re.error as error:
            raise wrong_key("matches", f"not a regular expression: {error}") from None
        return self


class Check(Spec):
    """One thing that must hold when the episode ends."""

    name: str | None = Field(None, description="What reports call the check.")
    sql: str | None = Field(None, description="A query on the end state, whose result is compared.")
    source: Name | None = Field(
        None, description="With `sql`: the database to query, if the query would run on several."
    )
    tool: str | None = Field(
        None, description="A tool to call after the episode, with no faults. Its result is compared."
    )
    unchanged_except: dict[str, str] | None = Field(
        None, description="No record changed, apart from those that meet their table's SQL condition in this mapping."
    )
    answer: str | AnswerPattern | None = Field(
        None, description="Text that the answer equals, ignoring case and outer space, or a pattern."
    )
    called: str | None = Field(None, description="A call to this tool went through.")
    claim: Claim | None = Field(None, description="The agent made this claim.")
    python: str | None = Field(None, description="`file.py:fn`, where `fn(state, episode)` returns true.")
    judge: Name | None = Field(None, description="A rubric, on which the suite's judge gives the verdict.")
    verifier: SkipJsonSchema[dict[str, Any] | None] = None  # an outside benchmark's own, which its world runs
    equals: Any = Field(None, description="The result equals this.")
    greater_than: Any = Field(None, description="The result is greater than this.")
    less_than: Any = Field(None, description="The result is less than this.")
    contains: Any = Field(None, description="The result has this substring, this element, or these fields.")
    args: dict[str, Any] = Field(
        {}, description="The arguments to send to `tool`, or those that a `called` call must include."
    )
    path: str | int | None = Field(
        None, description="With `tool`: the part of the result to compare, as in `items.0.id`."
    )
    times: int | None = Field(
        None, ge=0, description="With `called`: the exact number of calls. 0 also fails on a try that a fault blocked."
    )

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
            raise ValueError(
                f"a check needs exactly one of: {', '.join(kind for kind in CHECK_KINDS if kind != 'verifier')}"
            )
        for key in sorted(
            self.model_fields_set.intersection(Check.model_fields) - {"name", self.kind, *CHECK_KINDS[self.kind]}
        ):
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
        rest = [f"{key} {to_json(value).decode()}" for key, value in written.items() if key in Check.model_fields]
        return " ".join([subject if self.kind == "sql" else f"{self.kind} {subject}", *rest])
