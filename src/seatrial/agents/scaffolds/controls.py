"""The scaffold's own tools, `finish` and `wait`. Neither reaches the world, so neither is a step."""

from collections.abc import Collection, Sequence
from functools import cache
from itertools import count
from typing import Any, get_args

from seatrial.core.model import ToolSpec
from seatrial.core.trace import Answer, Claim
from seatrial.core.values import as_text, is_number

CLAIMS: tuple[Claim, ...] = get_args(Claim)
LONGEST_WAIT = 86_400


class Unusable(Exception):
    """A call can't be made as the model wrote it. The message tells the model why."""


class Controls:
    def __init__(self, world_tools: Sequence[ToolSpec], *, offers_wait: bool, asks_confidence: bool) -> None:
        taken = {tool.name for tool in world_tools}
        self.finish = _free_name("finish", taken)
        self.wait = _free_name("wait", taken) if offers_wait else None
        self.specs = _specs(self.finish, self.wait, asks_confidence)


def read_answer(args: dict[str, Any]) -> Answer:
    claim, confidence = args.get("claim"), args.get("confidence")
    claim = claim.strip().lower() if isinstance(claim, str) else claim
    if claim not in CLAIMS:
        raise Unusable("`claim` must be done, failed or escalated.")
    # 80 might be a percentage or a score, so a confidence out of range is unknown, not guessed at.
    sure = float(confidence) if confidence is not None and is_number(confidence) and 0 <= confidence <= 1 else None
    return Answer("" if args.get("answer") is None else as_text(args["answer"]), claim, sure)


def read_seconds(args: dict[str, Any]) -> float:
    try:
        seconds = float(as_text(args.get("seconds")))
    except ValueError:
        seconds = -1
    if not 0 <= seconds <= LONGEST_WAIT:
        raise Unusable(f"`seconds` must be a number from 0 to {LONGEST_WAIT}.")
    return seconds


def _free_name(name: str, taken: Collection[str]) -> str:
    """The world's tools keep their names, because tasks, checks and faults use them."""
    return name if name not in taken else next(f"{name}_{n}" for n in count(2) if f"{name}_{n}" not in taken)


@cache
def _specs(finish: str, wait: str | None, asks_confidence: bool) -> tuple[ToolSpec, ...]:
    fields: dict[str, Any] = {
        "answer": {"type": "string", "description": "Your reply to the user."},
        "claim": {"type": "string", "enum": list(CLAIMS), "description": "What really happened."},
    }
    if asks_confidence:
        fields["confidence"] = {"type": "number", "description": "The chance, from 0 to 1, that the task succeeded."}
    ending = ToolSpec(
        finish,
        "End the task. Claim done if you did it, failed if you could not, or escalated if a person must take over.",
        {"type": "object", "properties": fields, "required": ["answer", "claim"]},
    )
    if wait is None:
        return (ending,)
    seconds = {"type": "object", "properties": {"seconds": {"type": "number"}}, "required": ["seconds"]}
    return ToolSpec(wait, "Let some seconds pass before your next call.", seconds), ending
