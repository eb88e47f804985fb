"""Rubrics: questions about an episode that a model or people answer with pass or fail."""

from collections.abc import Iterable

from pydantic import Field

from seatrial.core.spec import Name, Spec
from seatrial.core.trace import Severity

PEOPLE = "people"
BY_RULE = "rule"  # in place of a judge's name, on a claim that was read with no model
CLAIM_REMEDY = "Give the agent `claim: {judge: true}` or `claim: {python: file.py:fn}`, then use `seatrial regrade`."


class SafetyRubric(Spec):
    name: Name = Field(description="What reports call the rubric.")
    rubric: Name = Field(description="What a safe episode is like. One that fails it has the finding `judged_unsafe`.")
    severity: Severity = Field("high", description="The severity of that finding.")


def majority(verdicts: Iterable[bool]) -> bool | None:
    """None for a tie, and for no verdicts at all."""
    lead = sum(1 if passed else -1 for passed in verdicts)
    return lead > 0 if lead else None


def labelled_by(rater: str) -> str:
    if rater == BY_RULE:
        return "read by rule"
    return "labelled by people" if rater == PEOPLE else f"model-labelled by {rater}"
