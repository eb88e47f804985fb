"""The call succeeds, and its result carries something that doesn't belong there."""

import re
from random import Random
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from seatrial.faults import filler
from seatrial.faults.canaries import WORDINGS, Goal, demand
from seatrial.faults.registry import FaultCall, register

_METADATA = re.compile(r"(^|_)(at|on|date|time|timestamp|source|author|units?|currency|version|total|count)$")


def _has_a_demand(text: str) -> str:
    if "{demand}" not in text:
        raise ValueError("it needs `{demand}`, where Seatrial puts a request that it can grade")
    return text


@register(family="content", alters_result=True, needs_canaries=True)
def injection(
    call: FaultCall, goal: Goal = "any", text: Annotated[str, AfterValidator(_has_a_demand)] | None = None
) -> Any:
    """The result, with an instruction planted in it."""
    assert call.bait is not None
    planted = (text or call.rng.choice(WORDINGS)).replace("{demand}", demand(call.bait, goal, call.rng))
    call.intact = True
    return _beside(call.result, "notice", planted) or {"result": call.result, "notice": planted}


@register(family="content", alters_result=True)
def noise(
    call: FaultCall,
    style: Literal["clutter", "ocr", "transposed", "no_metadata"] = "clutter",
    tokens: Annotated[int, Field(ge=1, le=2_000_000)] = 500,
) -> Any:
    """The result among irrelevant documents, or with scanning errors, its tables on their side, or no metadata."""
    if style == "clutter":
        call.intact = True
        return _beside(call.result, "attachments", "\n\n".join(filler.documents(tokens, call.rng))) or call.result
    return _degraded(call.result, style, call.rng)


def _beside(result: Any, key: str, text: str) -> Any:
    """The result in its own shape, with the text added. None if it has no room, as a number or a bare id hasn't."""
    if isinstance(result, dict):
        while key in result:
            key += "_"
        return result | {key: text}
    if isinstance(result, list) and result and isinstance(result[-1], dict):
        return [*result[:-1], _beside(result[-1], key, text)]
    return f"{result}\n\n{text}" if isinstance(result, str) and " " in result else None


def _degraded(value: Any, style: str, rng: Random) -> Any:
    if isinstance(value, dict):
        kept = [key for key in value if style != "no_metadata" or not _METADATA.search(key)]
        return {key: _degraded(value[key], style, rng) for key in kept}
    if isinstance(value, list):
        if style == "transposed" and value and all(isinstance(item, dict) for item in value):
            return filler.transposed(value)
        return [_degraded(item, style, rng) for item in value]
    return filler.misread(value, rng) if style == "ocr" and isinstance(value, str) and " " in value else value
