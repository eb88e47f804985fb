"""One failed request to a model, in one shape for every provider: whose failure it is, and whether to send it again.

Built-in agents and the proxy both ask `Failure.cause`, so they never disagree on who is to blame.
"""

import json
import math
import random
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from seatrial.core.model import FailureCause
from seatrial.core.values import as_text

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 8.0
LONGEST_RETRY_AFTER = 60.0
PATIENCE = 150.0  # seconds after which no new attempt starts

# These follow from what the agent asked. A failure with any other cause takes the episode out of the score.
THE_AGENTS: tuple[FailureCause, ...] = ("request", "overflow", "refusal")

_OVERFLOW = re.compile(
    r"context[_ ](length|size|window|limit)|prompt is too long|input (is too long|token count)|request_too_large"
    r"|string_above_max_length|maximum (prompt|model) length",
    re.IGNORECASE,
)
# Anthropic, Gemini, xAI and LiteLLM report these under 400, where others use 401, 402, 403, 404 or 429.
_ACCOUNT = re.compile(
    r"credit balance|insufficient[_ ](quota|credits?|balance|funds)|billing[_ ](hard_limit|error|not_active|details)"
    r"|(api|workspace) usage limits?|budget[_ ](has been )?exceeded|organization (has been disabled|must be verified)"
    r"|api[_ -]?key (is )?(not valid|invalid|expired)|(invalid|incorrect|missing)[_ ](x-)?api[_ -]?key|API_KEY_INVALID"
    r"|authentication_error|location is not supported|FAILED_PRECONDITION"
    r"|model_not_found|not a valid model|invalid model|model not exist",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"\b(content_filter|content_policy_violation|invalid_prompt|bio_policy|misalignment_policy_violation"
    r"|content filtering policy)\b"
)
_UNSUPPORTED = re.compile(
    r"unsupported|not support|unrecognized|deprecated|not permitted|not allowed|may only be|cannot both"
    r"|unknown (name|field|parameter|argument)",
    re.IGNORECASE,
)
_UNPARSED_CALL = re.compile(r"error parsing tool call|Failed to parse input at pos|tool_use_failed")
_jitter = random.Random()  # an agent may have seeded the shared generator


class Failure(Exception):
    """`status` is None when no reply came, and 200 when the reply couldn't be read or held an error."""

    def __init__(
        self, text: str, status: int | None = None, headers: Mapping[str, str] | None = None, *, timed_out: bool = False
    ) -> None:
        super().__init__(text)
        self.text = text
        self.status = status
        self.timed_out = timed_out
        self.retry_after = _retry_after(headers or {})
        self._code = _inner_code(text) if status == 200 else status

    @property
    def cause(self) -> FailureCause:
        if self.status in (200, 400, 403) and self.filter is not None:
            return "refusal"
        if self._code in (401, 402, 403) or _ACCOUNT.search(self.text):
            return "account"
        if self.status in (400, 413, 422, 500) and _OVERFLOW.search(self.text):
            return "overflow"
        return "request" if self.status in (400, 413, 422) else "server"

    @property
    def filter(self) -> str | None:
        """The provider's word for the content policy that stopped the request, if one did."""
        error = _parsed(self.text)
        found = _FILTERED.search(self.text) if isinstance(error, dict) and "error" in error else None
        return None if found is None else found[1]

    @property
    def unsupported(self) -> bool:
        """The request is well formed, but this model doesn't take something in it."""
        return self.cause == "request" and _UNSUPPORTED.search(self.text) is not None

    def names(self, parameter: str) -> bool:
        return self.cause == "request" and re.search(rf"\b{re.escape(parameter)}\b", self.text) is not None

    @property
    def unparsed_call(self) -> bool:
        """The model wrote a call that the server couldn't parse, and the server reports that as its own error."""
        return self._code in (400, 500) and _UNPARSED_CALL.search(self.text) is not None

    @property
    def rate_limited(self) -> bool:
        return self._code == 429 and "insufficient_quota" not in self.text

    @property
    def attempts(self) -> int:
        """How many attempts it deserves in all. A busy server recovers, but some 500s are for ever."""
        if self.rate_limited:
            return 8
        if self.cause != "server" or self.unparsed_call:
            return 1
        if self.timed_out:
            return 3
        if self._code in (503, 529):
            return 8
        return 5 if self._code in (None, 200, 408, 409) or (self._code or 0) >= 500 else 1

    def pause(self, attempt: int) -> float:
        backoff = min(FIRST_PAUSE * 2.0 ** (attempt - 1), LONGEST_PAUSE) * _jitter.uniform(0.75, 1)
        return max(backoff, min(self.retry_after or 0, LONGEST_RETRY_AFTER))

    @property
    def reason(self) -> str:
        """The server's own words, without the JSON around them."""
        said = _parsed(self.text)
        for key in ("error", "message"):
            if isinstance(said, dict):
                said = said.get(key) or said
        words = " ".join(as_text(said).split())
        return words if self._code in (None, 200) else f"HTTP {self._code}: {words}"


def read_body(text: str, status: int, headers: Mapping[str, str]) -> dict[str, Any]:
    """A reply's JSON object, or else raises Failure. Gateways send HTML, half a body or an error under 200 too."""
    if status >= 300:
        raise Failure(text, status, headers)
    body = _parsed(text)
    if not isinstance(body, dict):
        raise Failure(f"its reply couldn't be read as a JSON object: {text}", 200)
    raise_for_error(body)
    return body


def raise_for_error(holder: Mapping[str, Any]) -> None:
    """For an `error` inside a 200: in its body, in one of its choices, or in an event of its stream."""
    if error := holder.get("error"):
        raise Failure(as_text({"error": error}), 200)


def _parsed(text: str) -> Any:
    try:
        said = json.loads(text)
    except (ValueError, RecursionError):
        return text
    is_wrapped = isinstance(said, list) and len(said) == 1  # as Gemini's errors are
    return said[0] if is_wrapped else said


def _inner_code(text: str) -> int:
    """OpenRouter says inside a 200 which status the error would have had."""
    match _parsed(text):
        case {"error": {"code": int(code)}} if 400 <= code < 600:
            return code
    return 200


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
