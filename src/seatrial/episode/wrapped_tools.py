"""The way in for wrapped tools."""

from collections.abc import Callable, Container
from functools import partial
from typing import Any

from seatrial.core.current_call import (
    CallPaused,
    OwnHandling,
    WrappedReply,
    current_taker,
    own_handling,
    requests_of,
    running_takers,
    tool_scope,
    wrapped_call,
)
from seatrial.episode.callers import Run, step_from_loop, step_from_thread
from seatrial.episode.lifecycle import Lifecycle
from seatrial.episode.tools.pipeline import ToolPipeline
from seatrial.faults.registry import KINDS


class WrappedToolBridge:
    """While it is entered, a wrapped tool that the agent calls finds it, and becomes a step of this episode."""

    def __init__(self, lifecycle: Lifecycle, pipeline: ToolPipeline, offered: Container[str]) -> None:
        self._lifecycle = lifecycle
        self._pipeline = pipeline
        self._offered = offered

    def __enter__(self) -> None:
        current_taker.set(self)
        running_takers.append(self)

    def __exit__(self, *_: object) -> None:
        running_takers.remove(self)

    def offers(self, tool: str) -> bool:
        return self._lifecycle.end is None and tool in self._offered

    def break_off(self, reason: str) -> None:
        self._lifecycle.finish("errored", reason)

    async def call(self, tool: str, args: dict[str, Any], run: Run, handling: OwnHandling) -> WrappedReply:
        scopes: list[object] = []

        async def in_scope() -> Any:
            with requests_of(scopes[-1]):
                return await run()

        return await step_from_loop(self._lifecycle, partial(self._step, tool, args, handling, scopes), in_scope)

    def call_sync(self, tool: str, args: dict[str, Any], run: Callable[[], Any], handling: OwnHandling) -> WrappedReply:
        scopes: list[object] = []

        def in_scope() -> Any:
            with requests_of(scopes[-1]):
                return run()

        return step_from_thread(self._lifecycle, partial(self._step, tool, args, handling, scopes), in_scope)

    async def _step(
        self, tool: str, args: dict[str, Any], handling: OwnHandling, scopes: list[object], run: Run
    ) -> WrappedReply:
        """The tool runs in its caller's context, so `scopes` carries the scope of its requests over to it."""

        def scoped() -> Any:
            scopes.append(tool_scope.get())
            return run()

        token = wrapped_call.set((tool, scoped))
        handling_token = own_handling.set(handling)
        try:
            reply = await self._pipeline.call(tool, args)
        except CallPaused:
            return WrappedReply(None, None, ())  # the caller gets the tool's own exception
        finally:
            own_handling.reset(handling_token)
            wrapped_call.reset(token)
        fault = () if reply.fault is None else (reply.fault.kind, KINDS[reply.fault.kind].family)
        return WrappedReply(reply.value, reply.error, fault, reply.struck)
