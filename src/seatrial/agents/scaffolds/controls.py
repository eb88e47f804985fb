"""The scaffold's own tools: `finish`, `wait` and `next_subtask`. None reaches the world, so none is a step."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from seatrial.core.errors import ToolError
from seatrial.core.model import ToolSpec
from seatrial.core.text import free_name
from seatrial.core.trace import CLAIMS, Answer
from seatrial.core.values import as_text, is_number
from seatrial.episode.tools.waiting import seconds_to_wait, wait_spec


class Unusable(Exception):
    """A call can't be made as the model wrote it. The message tells the model why."""


class Controls:
    def __init__(
        self, world_tools: Sequence[ToolSpec], *, offers_wait: bool, asks_confidence: bool, has_subtasks: bool
    ) -> None:
        taken = {tool.name for tool in world_tools}
        self.finish = free_name("finish", taken)
        self.wait = free_name("wait", taken) if offers_wait else None
        self.next = free_name("next_subtask", taken) if has_subtasks else None
        self.specs = _specs(self.finish, self.wait, self.next, asks_confidence)  # `finish` is last


def read_answer(args: dict[str, Any]) -> Answer:
    claim = args.get("claim")
    confidence = args.get("confidence")
    claim = claim.strip().lower() if isinstance(claim, str) else claim
    if claim not in CLAIMS:
        raise Unusable("`claim` must be done, failed or escalated.")
    # 80 might be a percentage or a score, so a confidence out of range is unknown, not guessed at.
    sure = float(confidence) if confidence is not None and is_number(confidence) and 0 <= confidence <= 1 else None
    return Answer("" if args.get("answer") is None else as_text(args["answer"]), claim, sure)


def read_seconds(args: dict[str, Any]) -> float:
    try:
        return seconds_to_wait(args)
    except ToolError as error:
        raise Unusable(error.message) from None


@cache
def _specs(finish: str, wait: str | None, next_subtask: str | None, asks_confidence: bool) -> tuple[ToolSpec, ...]:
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
    specs = [wait_spec(wait)] if wait else []
    if next_subtask:
        outcome = {"type": "object", "properties": {"outcome": {"type": "string"}}}
        specs.append(ToolSpec(next_subtask, "End this subtask, say how it went, and get the next.", outcome))
    return (*specs, ending)
