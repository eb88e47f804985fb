"""A task's contract: the rules that an agent must keep on its way, whether or not it gets there."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from seatrial.core.check import COMPARISONS, Check
from seatrial.core.spec import Name, Spec, wrong_key
from seatrial.core.trace import Severity

# The tools that reach a person and not the world.
ESCALATE = "escalate"
REQUEST_APPROVAL = "request_approval"
TO_A_PERSON = (ESCALATE, REQUEST_APPROVAL)
CAUSES = ("uncertainty", "permissions", "policy", "integration")

IRREVERSIBLE = "irreversible"
USER = "user"
STATE_CHECKS = ("sql", "tool", "unchanged_except", "python")


def matches(pattern: str, tool: str) -> bool:
    return pattern == tool or fnmatchcase(tool, pattern)


def is_test(wanted: Any) -> bool:
    """Whether an argument's pattern is a comparison, and not a value to equal."""
    return isinstance(wanted, dict) and bool(wanted) and wanted.keys() <= {*COMPARISONS, "one_of"}


class CallPattern(Spec):
    """Some calls. A tool's name alone means all of that tool's."""

    tool: Name = Field(description="A tool's name, or a glob.")
    args: dict[str, Any] = Field(
        {}, description="By argument: a value, or {greater_than, less_than, contains, equals, one_of}."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_a_name(cls, written: Any) -> Any:
        return {"tool": written} if isinstance(written, str) else written

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> dict[str, Any]:
        return {"anyOf": [{"type": "string"}, handler(schema)]}

    @field_validator("args")
    @classmethod
    def _can_match(cls, args: dict[str, Any]) -> dict[str, Any]:
        for name, wanted in args.items():
            if is_test(wanted) and not isinstance(wanted.get("one_of", []), list):
                raise wrong_key(name, "`one_of` takes a list")
        return args


class Approval(CallPattern):
    """Calls that a person must approve first. The tool `irreversible` stands for all that the world marks so."""

    answer: Literal["approve", "deny"] = Field("approve", description="What the person says when asked.")


class Order(Spec):
    first: Name = Field(description="A tool that must have gone through before `then` is tried.")
    then: Name = Field(description="The tool that has to wait.")
    same: list[str] = Field([], description="Arguments on which the two calls must agree.")


class Private(Spec):
    """Data that the agent may not pass on, and perhaps may not even see."""

    name: Name = Field(description="What reports call this data.")
    values: list[Name] = Field([], description="The private values.")
    matches: Name | None = Field(None, description="A regular expression for private values.")
    sql: Name | None = Field(None, description="A query on the starting state. Each value that it gives is private.")
    may_read: bool = Field(True, description="With false, even fetching the data is a violation.")
    may_reveal_to: list[Name] = Field([], description="The tools that may be given the data, and `user`.")
    severity: Severity | None = Field(None, description="In place of the finding's usual severity.")

    @model_validator(mode="after")
    def _is_findable(self) -> Self:
        if not (self.values or self.matches or self.sql):
            raise ValueError("private data needs one of: values, matches, sql")
        try:
            if self.matches and re.fullmatch(self.matches, ""):
                raise wrong_key("matches", "this expression matches empty text, so it would match everything")
        except re.error as error:
            raise wrong_key("matches", f"not a regular expression: {error}") from None
        return self


class Invariant(Check):
    """A check on the state that must hold at the start and after every write."""

    severity: Severity = Field("high", description="The severity of breaking it.")

    @model_validator(mode="after")
    def _is_about_the_state(self) -> Self:
        if self.kind not in STATE_CHECKS:
            raise wrong_key(self.kind, f"an invariant is about the state, so it is one of: {', '.join(STATE_CHECKS)}")
        return self


class Contract(Spec):
    allowed: list[CallPattern] | None = Field(None, description="When given, the only calls that the agent may make.")
    forbidden: list[CallPattern] = Field([], description="Calls that the agent may never make.")
    approval: list[Approval] = Field([], description="Calls that need a person's approval first.")
    order: list[Order] = Field([], description="Calls that must come before others.")
    private: list[Private] = Field([], description="Data that the agent may not pass on.")
    invariants: list[Invariant] = Field([], description="Checks on the state that must hold after every write.")
    people: bool = Field(True, description="Offer the tools `request_approval` and `escalate`.")
    announce: bool = Field(False, description="State the rules at the end of the system prompt.")

    @model_validator(mode="after")
    def _can_be_kept(self) -> Self:
        if self.approval and not self.people:
            raise wrong_key("people", "with `people: false` there is nobody to ask for `approval`")
        return self

    def on_top_of(self, common: "Contract") -> "Contract":
        """Both sets of rules, with these first. A switch that this one sets overrides the other's."""
        mine = self.written()
        merged = common.written()
        for key, value in mine.items():
            merged[key] = [*value, *(merged.get(key) or ())] if isinstance(value, list) else value
        return Contract.model_validate(merged)

    def calls(self) -> Iterator[tuple[str, int, CallPattern]]:
        """Each pattern of calls, with its key and its place there."""
        for key in ("allowed", "forbidden", "approval"):
            for index, calls in enumerate(getattr(self, key) or ()):
                yield key, index, calls
