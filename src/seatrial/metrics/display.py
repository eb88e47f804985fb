"""Numbers as people read them."""

from collections.abc import Mapping, Sequence
from math import isinf

from seatrial.metrics.metric import Unit

UNKNOWN = "n/a"
_HIGHEST_RATIO = 1.5


def number(value: float | None, unit: Unit) -> str:
    if value is None:
        return UNKNOWN
    if unit in ("share", "ratio"):
        return f"{_never_rounded_to_an_end(100 * value, 1, 100)}%"
    if unit == "points":
        return f"{100 * value:+.1f}" if abs(value) >= 0.0005 else "0.0"
    if unit == "score":
        return _never_rounded_to_an_end(value, 3, 1)
    if unit == "dollars":
        return f"${value:,.2f}" if value >= 1 or not value else f"${_never_rounded_to_an_end(value, 4, 1)}"
    suffix = {"seconds": " s", "minutes": " min"}.get(unit, "")
    if abs(value) >= 1e12:
        return f"{value:.2g}{suffix}"
    return f"{value:,.0f}{suffix}" if abs(value) >= 100 else f"{round(value, 3) + 0.0:.3g}{suffix}"


def interval(ends: Sequence[float | None] | None, unit: Unit) -> str:
    if ends is None:
        return ""
    low, high = ends
    # Few tasks can't bound a ratio from above, and a retention of 3900% tells a reader only that.
    if high is None or isinf(high) or (unit == "ratio" and (low or 0) <= 1 and high > _HIGHEST_RATIO):
        return f"[{number(low, unit)} or more]"
    return f"[{number(low, unit)}, {number(high, unit)}]"


def outcome_counts(outcomes: Mapping[str, int]) -> str:
    """Always the four outcomes, and the episodes that have none if there are any."""
    shown = {name: episodes for name, episodes in outcomes.items() if episodes or name != "unknown"}
    return ", ".join(f"{episodes:,} {name.replace('_', ' ')}" for name, episodes in shown.items())


def _never_rounded_to_an_end(value: float, places: int, top: float) -> str:
    """One failure in 10,000 must not read as 100%, nor one success as 0%."""
    while places < 8 and round(value, places) in (0, top) and abs(value - round(value, places)) > 1e-7:
        places += 1
    return f"{round(value, places) + 0.0:.{places}f}"
