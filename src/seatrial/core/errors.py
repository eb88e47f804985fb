"""Whose fault it was: the user's input, a tool call, or a service that an episode depends on."""

import math
import traceback
from collections.abc import Iterable
from datetime import timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from seatrial.core.origins import is_seatrial
from seatrial.core.secrets import redact
from seatrial.core.text import first_of


class InputError(Exception):
    """Something that the user wrote is wrong. The message says where, why, and what to do."""

    def __init__(self, message: str, file: Path | str | None = None, line: int | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.file = file
        self.line = line

    def __str__(self) -> str:
        if self.file is None:
            return self.message
        return f"{self.file}: {self.message}" if self.line is None else f"{self.file}:{self.line}: {self.message}"


class ToolError(Exception):
    """A tool call failed. Injected and real errors look alike.

    It has a `message`, an HTTP-like `status`, and `retry_after` in seconds or None.
    """

    def __init__(self, message: str, status: int = 400, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.message = message
        # Both often come straight from a real reply, as text or None.
        self.status = 400 if status is None else int(_number("status", status))
        self.retry_after = None if retry_after is None else max(_number("retry_after", retry_after), 0)

    def body(self) -> dict[str, object]:
        """The error as a trace records it and a model reads it."""
        body: dict[str, object] = {"error": str(self.message), "status": self.status}
        if self.retry_after is not None:
            body["retry_after"] = self.retry_after
        return body


def _number(name: str, given: Any) -> float:
    try:
        number = given.total_seconds() if isinstance(given, timedelta) else float(given)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"a ToolError's {name} must be a number, not {given!r}")
    return given if type(given) is int else number


class ServiceError(Exception):
    """Something other than the agent failed. An episode that meets one is `errored`, not failed."""


class WorldError(ServiceError):
    """The world itself is broken. A tool raises this to have the episode errored, and not scored."""


class ModelError(ServiceError):
    """A real model server failed, and trying again didn't help."""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that doesn't exist, with the nearest one that does."""
    names = sorted(known)
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5) or [
        each for each in names if each.casefold() == str(name).casefold()
    ]
    if nearest:
        return f"unknown {what} {name!r}; did you mean {nearest[0]!r}?"
    return f"unknown {what} {name!r}; " + (f"choose from: {first_of(names, 30)}" if names else "there are none")


class ContextOverflow(Exception):
    """The conversation outgrew the model. The agent let it grow, so this fails the episode: it is no ServiceError."""


class RequestRejected(ModelError):
    """The request itself is wrong, as with a provider's 400, so sending it again can't help."""


def describe(error: BaseException) -> str:
    """The error's own line, then its traceback without Seatrial's frames."""
    report = traceback.TracebackException.from_exception(error)
    theirs = [frame for frame in report.stack if not is_seatrial(frame.filename)]
    report.stack[:] = theirs or report.stack
    headline = f"{type(error).__name__}: {report}".partition("\n")[0].removesuffix(": ")
    return f"{redact(headline)[:500]}\n{redact(''.join(report.format()))[-20_000:]}"
