"""The same replies in another order: a result's items, and replies to parallel calls. Neither order was promised."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any

from seatrial.core.clock import Clock
from seatrial.core.values import json_copy
from seatrial.core.world import Tool
from seatrial.episode.tools.pipeline import Middleware, Next, ToolReply, ToolRequest
from seatrial.faults.schedule import EpisodeRandom

_PROMISES_ORDER = re.compile(
    r"\b(sort\w*|ordered|order by|in (\w+ )?order|rank\w*|chronolog\w*|alphabet\w*|ascending|descending"
    r"|newest|oldest|latest|earliest|most recent|top|best|first)\b",
    re.IGNORECASE,
)
_LONGEST_DELAY_S = 0.001


class ShuffleReplies(Middleware):
    def __init__(self, offered: Mapping[str, Tool], draws: EpisodeRandom, clock: Clock) -> None:
        self._offered = offered
        self._draws = draws
        self._clock = clock

    async def handle(self, proceed: Next, request: ToolRequest) -> ToolReply:
        reply = await proceed(request)
        step = request.step
        rng = Random(self._draws.seed(b"shuffle", step.step))
        await self._clock.sleep(rng.random() * _LONGEST_DELAY_S)  # sleepers wake in order of their delays
        tool = self._offered.get(step.tool)
        if reply.error is None and tool is not None and not _promises_order(tool, step.args):
            reply.value = _shuffled(reply.value, rng)
            if reply.value != step.shown:
                step.received = json_copy(reply.value)
        return reply


def _promises_order(tool: Tool, args: Any) -> bool:
    """By its name, its description, or what this call asked for, as with `sort` or an `ORDER BY`."""
    asked = " ".join(f"{name} {value}" for name, value in args.items()) if isinstance(args, dict) else ""
    said = f"{tool.spec.name} {tool.spec.description} {asked}".replace("_", " ")
    return _PROMISES_ORDER.search(said) is not None


def _shuffled(value: Any, rng: Random, is_outermost: bool = True) -> Any:
    """A list that is the result, or a list of records in it. A record's own lists, such as coordinates, stay."""
    if isinstance(value, dict) and is_outermost:
        return {name: _shuffled(item, rng, is_outermost=False) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    are_items = all(isinstance(item, dict) for item in value) or (
        is_outermost and all(type(item) is str for item in value)
    )
    return rng.sample(value, len(value)) if are_items else value
