"""Errors in both directions: a fault as the user's exception, and the user's exception as a step's error."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any

from seatrial.core.current_call import CallPaused, WrappedReply
from seatrial.core.errors import InputError, ToolError
from seatrial.worlds.wrapping.handling import ToolSource

Raiser = type[Exception] | Exception | Callable[[ToolError], Exception]
ANY_ERROR = "*"

# What a tool raises on purpose, to turn a call down or to hand control back to its framework.
_REFUSALS = {
    "ValueError": 400,
    "LookupError": 404,
    "FileNotFoundError": 404,
    "PermissionError": 403,
    "ToolException": 400,
    "ModelRetry": 400,
    "ModelBehaviorError": 400,
    "GraphBubbleUp": 409,
    "CallDeferred": 409,
}
_PAUSES = {"GraphInterrupt", "ApprovalRequired", "InterruptException"}  # LangGraph's, Pydantic AI's and Strands'


class ErrorMap:
    def __init__(self, raisers: Mapping[str, Raiser]) -> None:
        self._raisers = dict(raisers)
        for kind, raiser in raisers.items():
            try:
                _make(raiser, ToolError("a sample", status=503, retry_after=1))
            except Exception as error:
                raise InputError(
                    f"`errors` can't make an exception for {kind!r}: {error}. Give an exception class that takes a "
                    "message, or a function that takes the ToolError and returns an exception"
                ) from None

    def type_for(self, fault: tuple[str, ...]) -> type[Exception] | None:
        """What the user says that the fault is raised as."""
        key = next((key for key in (*fault, ANY_ERROR) if key in self._raisers), None)
        return None if key is None else type(_make(self._raisers[key], ToolError("a sample", 503, retry_after=1)))

    def exception_for(self, reply: WrappedReply) -> Exception | None:
        """By the fault's kind, then its family. A spoiled result raises only if one of those is named."""
        error = reply.error or ToolError(f"The reply could not be read: {reply.value!r:.200}", status=502)
        for key in (*reply.fault, *([ANY_ERROR] if reply.error else [])):
            if key in self._raisers:
                return _make(self._raisers[key], error)
        return reply.error


class ToolHandling:
    """One tool's source, read in the light of its `errors`."""

    def __init__(self, function: Callable[..., Any], errors: ErrorMap) -> None:
        self.source = ToolSource(function)
        self.errors = errors

    def retries(self, fault: tuple[str, ...]) -> bool:
        mapped = self.errors.type_for(fault)
        return any(map(self.source.retries, [mapped] if mapped else [TimeoutError, ConnectionError]))

    def is_out_of_reach(self, fault: tuple[str, ...]) -> bool:
        mapped = self.errors.type_for(fault)
        return mapped is not None and self.source.swallows(mapped) and self.source.entry_line(mapped) is None

    def entry_line(self, fault: tuple[str, ...]) -> int | None:
        """Where to raise the fault inside a tool that would never let it out."""
        mapped = self.errors.type_for(fault)
        return self.source.entry_line(mapped) if mapped and self.source.swallows(mapped) else None


def as_both(real: Exception, expected: Exception | None) -> Exception:
    """The tool's real exception, which an agent written for a ToolError or for its `errors` can catch as well."""
    if expected is None or isinstance(real, type(expected)):
        return real
    kind = type(real)
    bases = (type(expected),) if isinstance(expected, kind) else (kind, type(expected))
    try:
        both_kinds: Any = type(kind.__name__, bases, {"__module__": kind.__module__})
        both: Exception = (OSError if issubclass(both_kinds, OSError) else Exception).__new__(both_kinds)
    except TypeError:  # Python can't join every two classes
        return expected
    both.args = real.args
    vars(both).update(vars(expected) | vars(real))
    both.__cause__ = real.__cause__
    return both.with_traceback(real.__traceback__)


def _make(raiser: Raiser, error: ToolError) -> Exception:
    if isinstance(raiser, Exception):
        return copy(raiser)  # raising one object twice would join the tracebacks
    made = raiser(error.message) if isinstance(raiser, type) else raiser(error)
    if not isinstance(made, Exception):
        raise TypeError(f"it gave a {type(made).__name__}")
    return made


def as_step_error(error: Exception) -> Exception:
    """A refusal or an HTTP error becomes a ToolError. Any other stays itself, and the report flags it as a bug."""
    if isinstance(error, ToolError):
        return error
    if any(base.__name__ in _PAUSES for base in type(error).__mro__):
        return CallPaused(f"{type(error).__name__}: {error}")
    statuses = [
        getattr(holder, name, None)
        for holder in (error, getattr(error, "response", None))
        for name in ("status_code", "status")
    ] + [_REFUSALS.get(base.__name__) for base in type(error).__mro__]
    status = next((int(each) for each in statuses if isinstance(each, int) and 400 <= each < 600), None)
    return error if status is None else ToolError(f"{type(error).__name__}: {error}", status=status)
