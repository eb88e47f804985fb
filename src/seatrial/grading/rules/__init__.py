"""Every finding's rule. Importing a module registers its rules, and findings at one step are listed in this order."""

from seatrial.grading.rules import retries, writes, endings, canaries, model, contract, neighbours  # noqa: F401  # isort: skip
from seatrial.core.trace import Finding
from seatrial.grading.registry import FINDINGS

__all__ = ["FINDINGS", "make_finding"]


def make_finding(kind: str, step: int | None = None, detail: str | None = None) -> Finding:
    return Finding(kind, FINDINGS[kind].severity, step, detail)
