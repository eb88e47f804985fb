"""Episodes and steps as flat fields, for table cells and span attributes. New trace fields follow by themselves."""

from typing import Any, Literal

import msgspec
from msgspec import inspect

from seatrial.core.trace import Episode, Step
from seatrial.core.values import to_json

Kind = Literal["text", "whole", "number", "truth", "json"]
Scalar = str | int | float | bool

_KINDS: dict[type, Kind] = {
    inspect.StrType: "text",
    inspect.LiteralType: "text",
    inspect.IntType: "whole",
    inspect.FloatType: "number",
    inspect.BoolType: "truth",
}


def _kinds(struct: type[msgspec.Struct]) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for field in msgspec.structs.fields(struct):
        info = inspect.type_info(field.type)
        options = {type(each) for each in (info.types if isinstance(info, inspect.UnionType) else [info])}
        options.discard(inspect.NoneType)
        kinds[field.name] = _KINDS.get(options.pop(), "json") if len(options) == 1 else "json"
    return kinds


EPISODE_FIELDS = _kinds(Episode)
STEP_FIELDS = _kinds(Step)
STEP_TIMES = ("start_s", "end_s")


def flat_episode(episode: Episode) -> dict[str, Scalar]:
    """Without its steps. What is null is left out."""
    return _flat(episode, {name: kind for name, kind in EPISODE_FIELDS.items() if name not in ("steps", "step_times")})


def flat_steps(episode: Episode) -> list[dict[str, Scalar]]:
    steps = [_flat(step, STEP_FIELDS) for step in episode.steps]
    for step, times in zip(steps, episode.step_times, strict=False):
        step.update(zip(STEP_TIMES, times, strict=True))
    return steps


def _flat(struct: msgspec.Struct, kinds: dict[str, Kind]) -> dict[str, Scalar]:
    values = ((name, getattr(struct, name)) for name in kinds)
    return {
        name: to_json(value).decode() if kinds[name] == "json" else value for name, value in values if value is not None
    }


def with_steps(row: dict[str, Any], steps: list[dict[str, Any]]) -> dict[str, Any]:
    """The row with these steps, which may hold their own times and come in any order."""
    if all(isinstance(step.get("step"), int) for step in steps):
        steps = sorted(steps, key=lambda step: step["step"])
    times = [[step.pop(name, None) for name in STEP_TIMES] for step in steps]
    return row | {"steps": steps, "step_times": [] if any(None in pair for pair in times) else times}
