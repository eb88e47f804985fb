"""Ready sets of conditions, written as a suite would write them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from seatrial.suite.profiles import PROFILES


class Battery(NamedTuple):
    summary: str
    conditions: Mapping[str, Mapping[str, Any]]


BATTERIES = {
    "stress": Battery(
        "How much clean success survives, and which faults cost the most",
        {name: {"profile": name} for name in PROFILES},
    ),
}
