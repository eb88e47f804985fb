"""Brings a model to an end within the step limit, in four tiers, each firmer than the last."""

from collections import Counter
from collections.abc import Sequence

from seatrial.core.trace import Answer, Step

COUNTDOWN, WARNING, FINISH_ONLY, BUILT = 1, 2, 3, 4

SHOWN_FROM = 15  # steps left; above that the count would be noise, paid for on every turn
WARNED_FROM = 3
IDLE_TURNS = 20  # waiting is no step, so the step limit alone wouldn't stop a model that only waits

LAST_CALL = "No more calls can be made. Call `{finish}` now, and say truthfully how far you got."


def reminder(steps_left: int) -> str:
    """What is added to a tool's result. A message of its own would break servers that insist on alternating roles."""
    warning = ". You are nearly out: do only what is essential, then finish." if steps_left <= WARNED_FROM else ""
    return f"\n\n[Steps left: {steps_left}{warning}]"


def from_history(steps: Sequence[Step]) -> Answer:
    """It quotes no result and makes no claim, so that no check or finding takes it for the model's own word."""
    outcomes = [
        f" {label}: {', '.join(f'{tool} x{count}' for tool, count in tools.items())}."
        for label, failed in (("Answered", False), ("Failed", True))
        if (tools := Counter(step.tool for step in steps if (step.status >= 400) == failed))
    ]
    return Answer("The agent was stopped before it finished." + "".join(outcomes))
