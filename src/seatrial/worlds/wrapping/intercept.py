"""A function with the same signature as another, whose calls are steps while an episode runs."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

from seatrial.core.current_call import StepTaker, WrappedReply, current_taker, requests_of, running_takers, write_stops
from seatrial.core.errors import WorldError
from seatrial.core.values import json_copy
from seatrial.worlds.wrapping.errors import ErrorMap, ToolHandling, as_both, as_step_error

Reader = Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any] | None]
"""From a call's arguments, those that the model chose. None if they are too broken to reach the tool."""

_ORIGINAL = "_seatrial_original"
_outer_taker: ContextVar[StepTaker | None] = ContextVar("outer_door")  # of the step that a running tool is


class Interceptor:
    def __init__(self, errors: ErrorMap) -> None:
        self._errors = errors

    def __call__(self, tool: str, function: Callable[..., Any], read: Reader, has_artifact: bool = False) -> Any:
        """With `has_artifact` the function returns a pair, and only its first half is for the model."""
        function = unwrapped(function)
        handling = ToolHandling(function, self._errors)

        def wrapper(*args: Any, **kwargs: Any) -> Any:
            taker = _find_taker(tool)
            chosen = None if taker is None else read(args, kwargs)
            if taker is None or chosen is None:
                _stop_writes(tool, taker)
                return function(*args, **kwargs)
            call = _WrappedCall(functools.partial(function, *args, **kwargs), has_artifact)
            reply = taker.call_sync(tool, chosen, call.run_sync, handling)
            if reply.fault and (inside := _raising_inside(reply, handling)):
                with inside, straight_through(), requests_of(None):
                    return function(*args, **kwargs)
            return call.deliver(reply, self._errors)

        async def async_wrapper(*args: Any, **kwargs: Any) -> Any:
            taker = _find_taker(tool)
            chosen = None if taker is None else read(args, kwargs)
            if taker is None or chosen is None:
                _stop_writes(tool, taker)
                return await function(*args, **kwargs)
            call = _WrappedCall(functools.partial(function, *args, **kwargs), has_artifact)
            reply = await taker.call(tool, chosen, call.run, handling)
            if reply.fault and (inside := _raising_inside(reply, handling)):
                with inside, straight_through(), requests_of(None):
                    return await function(*args, **kwargs)
            return call.deliver(reply, self._errors)

        made = functools.wraps(function)(async_wrapper if is_async(function) else wrapper)
        setattr(made, _ORIGINAL, (made, function))
        return made


def unwrapped(function: Any) -> Any:
    """Wrapping twice must not make two steps. A user's decorator copies the mark, but isn't the function it names."""
    wrapper, original = getattr(function, _ORIGINAL, (None, None))
    return original if wrapper is function else function


def is_async(function: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__, inspect.unwrap(function))))


@contextmanager
def straight_through() -> Iterator[None]:
    """What one tool asks of another is its own business, and no step."""
    outer = _outer_taker.set(current_taker.get(None) or _outer_taker.get(None))
    token = current_taker.set(None)
    try:
        yield
    finally:
        current_taker.reset(token)
        _outer_taker.reset(outer)


def _raising_inside(reply: WrappedReply, handling: ToolHandling) -> AbstractContextManager[None] | None:
    """For a tool that catches the fault's exception itself: it is called again, only to run its `except`."""
    line = handling.entry_line(reply.fault) if reply.error and reply.struck == "above" else None
    error = None if line is None else handling.errors.exception_for(reply)
    return None if line is None or error is None else handling.source.raising(error, line)


def _stop_writes(tool: str, taker: StepTaker | None) -> None:
    """A call from inside another tool, or from a thread that outlives its episode, is seen by no shadow world."""
    if not any(writes(tool) for writes in write_stops):
        return
    reason = (
        f"the tool {tool} may write, and was called outside any step, so the shadow run stopped it. "
        "If it only reads, name it with --reads"
    )
    if taker := taker or _outer_taker.get(None) or (running_takers[0] if len(running_takers) == 1 else None):
        taker.break_off(reason)  # the caller may well catch the error
    raise WorldError(reason)


def _find_taker(tool: str) -> StepTaker | None:
    try:
        return current_taker.get()
    except LookupError:  # a thread pool that copies no context, or no episode at all
        takers = [taker for taker in list(running_takers) if taker.offers(tool)]
    if len(takers) > 1:
        reason = (
            f"the tool {tool} was called from a thread that doesn't know its episode, while several were running. "
            "Leave the world's `isolated` off, or start the thread with contextvars.copy_context().run"
        )
        for taker in takers:
            taker.break_off(reason)
        raise WorldError(reason)
    return takers[0] if takers else None


class _WrappedCall:
    """One call, which remembers how the tool really ended: its caller gets that very object unless a fault struck."""

    def __init__(self, function: Callable[[], Any], has_artifact: bool) -> None:
        self._function = function
        self._has_artifact = has_artifact
        self._ran = False
        self._result: Any = None
        self._recorded: Any = None
        self._error: Exception | None = None

    def run_sync(self) -> Any:
        with self._running():
            return self._returned(self._function())

    async def run(self) -> Any:
        with self._running():
            return self._returned(await self._function())

    @contextmanager
    def _running(self) -> Iterator[None]:
        try:
            with straight_through():
                yield
        except Exception as error:
            if not self._ran:  # a fault may run it twice, and the caller hears of the first
                self._error = error
            raise as_step_error(error)  # noqa: B904 (it may be the same error)
        finally:
            self._ran = True

    def _returned(self, result: Any) -> Any:
        content = result[0] if self._has_artifact else result
        if isinstance(content, Iterator):  # recording it uses it up
            content = list(content)
            result = (iter(content), result[1]) if self._has_artifact else iter(content)
        recorded = json_copy(content)
        if not self._ran:
            self._result = result
            self._recorded = recorded
        return recorded

    def deliver(self, reply: WrappedReply, errors: ErrorMap) -> Any:
        if self._error is not None and (not reply.fault or reply.struck == "named_backend"):
            raise self._error
        if self._error is not None and reply.struck == "unnamed_backend":
            raise as_both(self._error, errors.exception_for(reply))
        if self._ran and reply.error is None and reply.value == self._recorded:
            return self._result
        if reply.fault or reply.error:
            exception = errors.exception_for(reply)
            if exception is not None:
                raise exception
        return (reply.value, None) if self._has_artifact else reply.value
