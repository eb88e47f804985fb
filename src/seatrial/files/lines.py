"""What the YAML and JSON readers share: where each value was written, and how deep values may go."""

from collections.abc import Hashable
from typing import Protocol

Keys = tuple[Hashable, ...]  # the way to a value: mapping keys and list positions

MAX_DEPTH = 100
TOO_DEEP = f"it is nested deeper than the limit of {MAX_DEPTH} levels"


class Lines(Protocol):
    def get(self, keys: Keys, /) -> int | None:
        """The line of exactly this value, if it is known."""
