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
    contains: Name | None = None
    matches: str | None = None
    normalized: Name | None = Field(None, description="Equal as a number, list or text, however it is punctuated.")
    gaia: Name | None = Field(None, description="Equal by the GAIA benchmark's own rule.")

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

    name: str | None = None
    sql: str | None = None
    source: Name | None = Field(None, description="The database that `sql` is for, if it would run on several.")
    tool: str | None = Field(None, description="A tool to call after the episode, with no faults.")
    unchanged_except: dict[str, str] | None = Field(
        None, description="Nothing changed but these rows: a SQL condition for each table that may differ."
    )
    answer: str | AnswerPattern | None = None
    called: str | None = None
    claim: Claim | None = None
    python: str | None = Field(None, description="file.py:fn, called as fn(state, episode).")
    judge: Name | None = Field(None, description="A rubric, on which the suite's judge gives the verdict.")
    verifier: SkipJsonSchema[dict[str, Any] | None] = None  # an outside benchmark's own, which its world runs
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
