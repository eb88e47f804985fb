"""The parameters that Seatrial adds to a request, fitted to what the model turns out to accept."""

import re
from typing import Any

from seatrial.models.failure import Failure

CHAT_LIMITS = ("max_tokens", "max_completion_tokens")
_LIMITS = (*CHAT_LIMITS, "max_output_tokens")
_OWN = ("cache_control", "stream_options", "include", "store")  # no suite asked for these, so none is missed
_CEILING = re.compile(r"max_tokens: \d+ > (\d+)|supports at most (\d+) completion tokens")


class AcceptedParameters:
    """What one model has refused so far. A refusal costs no tokens, and is remembered for every later request.

    `learn` returns True only when `fit` will now give something else, so a loop of the two always ends.
    """

    def __init__(self) -> None:
        self._refused: set[str] = set()
        self._most_tokens: int | None = None

    def fit(self, wanted: dict[str, Any]) -> dict[str, Any]:
        fitted = {}
        for name, value in wanted.items():
            if name in _LIMITS and self._most_tokens is not None:
                value = min(value, self._most_tokens)
            if accepted := self._name_for(name):
                fitted[accepted] = value
        return fitted

    def left_out(self, wanted: dict[str, Any]) -> tuple[str, ...]:
        """The suite's settings that the model won't take under any name."""
        return tuple(name for name in wanted if name not in _OWN and self._name_for(name) is None)

    def learn(self, failure: Failure, sent: dict[str, Any]) -> bool:
        """Whether the failure was the refusal of one of the parameters that were sent."""
        if found := _CEILING.search(failure.text):
            most = int(found[1] or found[2])
            if any(sent.get(name, 0) > most for name in _LIMITS):
                self._most_tokens = most
                return True
        for name in sent:
            if failure.names(name) and (failure.unsupported or name in ("cache_control", "stream_options")):
                self._refused.add(name)
                return True
        return False

    def _name_for(self, name: str) -> str | None:
        """OpenAI's reasoning models refuse the old name of the token limit, and older servers refuse the new one."""
        names = (name, *CHAT_LIMITS) if name in CHAT_LIMITS else (name,)
        return next((each for each in names if each not in self._refused), None)
