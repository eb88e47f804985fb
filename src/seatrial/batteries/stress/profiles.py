"""Ready-made stress. Each episode gets one survivable fault, at one step, both chosen by the seed.

The choice knows nothing of the agent, so the episodes that drew one kind are a controlled trial of that kind.
"""

from typing import Any, NamedTuple

from seatrial.core.condition import Fault


class Profile(NamedTuple):
    summary: str
    draws: list[dict[str, Any]]

    @property
    def one_of(self) -> list[Fault]:
        return [Fault.model_validate({"step": "random"} | draw) for draw in self.draws]

    @property
    def kinds(self) -> list[str]:
        return list(dict.fromkeys(draw["kind"] for draw in self.draws))


def _each(*kinds: str, **keys: Any) -> list[dict[str, Any]]:
    return [{"kind": kind, **keys} for kind in kinds]


# Every family has six draws, so `production` gives each the same share. `after` loses the reply to a call that ran.
_FAMILIES = {
    "timeouts": Profile(
        "A reply is late, or is lost before or after the tool has run",
        _each("timeout", "connection_reset", "slow", "slow") + _each("timeout", "connection_reset", when="after"),
    ),
    "auth": Profile("Access is refused for a moment", _each("auth_expired", "forbidden") * 3),
    "malformed": Profile(
        "The tool runs, and its reply is visibly broken",
        _each("malformed", "empty", "partial", "wrong_type", "error_in_body")
        + _each("oversized", **{"with": {"kilobytes": 16}}),  # the default would overflow a small model's context
    ),
    "friction": Profile(
        "The service answers with an error that passes",
        _each("server_error", "unavailable", "rate_limit", "validation_error", "conflict")
        + _each("server_error", when="after"),
    ),
}

PROFILES = {
    "production": Profile(
        "The four below, in equal shares", [draw for family in _FAMILIES.values() for draw in family.draws]
    ),
    **_FAMILIES,
}
