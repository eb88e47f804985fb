"""One failed request, in one shape for every provider: what it means, and whether to send it again."""

import json
import math
import random
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from seatrial.core.values import as_text

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 8.0
LONGEST_RETRY_AFTER = 60.0
PATIENCE = 150.0  # seconds after which no new attempt starts

_OVERFLOW = re.compile(
    r"context[_ ](length|size|window|limit)|prompt is too long|input (is too long|token count)|request_too_large"
    r"|string_above_max_length|maximum (prompt|model) length",
    re.IGNORECASE,
)
_UNPARSED_CALL = re.compile(r"error parsing tool call|Failed to parse input at pos|tool_use_failed")
_jitter = random.Random()  # an agent may have seeded the shared generator


class Failure(Exception):
    """`status` is None when no reply came, and 200 when the reply couldn't be read."""

    def __init__(
        self, text: str, status: int | None = None, headers: Mapping[str, str] | None = None, *, timed_out: bool = False
    ) -> None:
        super().__init__(text)
        self.text = text
        self.status = status
        self.timed_out = timed_out
        self.retry_after = _retry_after(headers or {})

    @property
    def overflowed(self) -> bool:
        return self.status in (400, 413, 422, 500) and _OVERFLOW.search(self.text) is not None

    @property
    def unparsed_call(self) -> bool:
        """The model wrote a call that the server couldn't parse, and the server reports that as its own error."""
        return self.status in (400, 500) and _UNPARSED_CALL.search(self.text) is not None

    @property
    def rate_limited(self) -> bool:
        return self.status == 429 and "insufficient_quota" not in self.text

    @property
    def attempts(self) -> int:
        """How many attempts it deserves in all. A busy server recovers, but some 500s are for ever."""
        if self.overflowed or self.unparsed_call:
            return 1
        if self.timed_out:
            return 3
        if self.rate_limited or self.status in (503, 529):
            return 8
        return 5 if self.status in (None, 200, 408, 409) or (self.status or 0) >= 500 else 1

    def pause(self, attempt: int) -> float:
        backoff = min(FIRST_PAUSE * 2.0 ** (attempt - 1), LONGEST_PAUSE) * _jitter.uniform(0.75, 1)
        return max(backoff, min(self.retry_after or 0, LONGEST_RETRY_AFTER))

    @property
    def reason(self) -> str:
        """The server's own words, without the JSON around them."""
        try:
            said: Any = json.loads(self.text)
        except (ValueError, RecursionError):
            said = self.text
        for key in ("error", "message"):
            said = (said.get(key) or said) if isinstance(said, dict) else said
        words = " ".join(as_text(said).split())
        return words if self.status in (None, 200) else f"HTTP {self.status}: {words}"


def read_body(text: str) -> dict[str, Any]:
    """A 200's JSON object. Gateways also send HTML, half a body, or an error under that status."""
    try:
        body = json.loads(text)
    except (ValueError, RecursionError):
        body = None
    if not isinstance(body, dict):
        raise Failure(f"the reply is not a JSON object: {text}", 200)
    if error := body.get("error"):
        code = error.get("code") if isinstance(error, dict) else None
        raise Failure(text, code if type(code) is int and 400 <= code < 600 else 200)
    return body


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        try:
            seconds = float(headers.get(name, "")) * unit
        except ValueError:
            continue
        return None if math.isnan(seconds) else seconds
    try:
        return parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
