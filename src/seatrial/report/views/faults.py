"""Which fault cost an agent most, in words."""

from typing import Any

from seatrial.metrics.display import number

_MOST_TIES = 3


def costliest(ranking: dict[str, Any]) -> str | None:
    """None if no fault cost anything. It says `family` or `fault`, since a condition may have the same name."""
    by_family = len(ranking["by_family"]) > 1
    faults = ranking["by_family" if by_family else "by_kind"]
    if not faults or faults[0]["success_lost"] <= 0:
        return None
    top = faults[0]
    name = f"The {top['name']} family of faults" if by_family else f"The fault {top['name']}"
    cost = f"{name} cost {number(top['success_lost'], 'points').lstrip('+')} points of success"
    if top["success_lost_ci_suite"][0] <= 0:
        return f"{cost}, which may be luck"
    ties = top["tied_with"]
    if len(ties) > _MOST_TIES:
        return f"{cost}, tied with {len(ties)} others"
    return f"{cost}, tied with {', '.join(ties)}" if ties else cost
