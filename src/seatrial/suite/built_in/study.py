"""The clean-against-stressed study that `seatrial demo` runs."""

from typing import Any

from seatrial.models.settings import SCRIPTED

OUTPUT_TOKENS = 8192  # for each task, when the model is real


def study(model: str | None, base_url: str | None, sample: int, trials: int) -> dict[str, Any]:
    """The suite, on one model or else on the three scripted ones."""
    suite = {"name": "demo", "world": "gym:all", "sample": sample, "trials": trials, "battery": "stress"}
    if model is None:
        return suite | {"agents": {name: {"model": f"scripted/{name}"} for name in SCRIPTED}}
    agent = {"model": model} | ({"base_url": base_url} if base_url else {})
    return suite | {"agents": {model: agent}, "limits": {"output_tokens": OUTPUT_TOKENS}}
