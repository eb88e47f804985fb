"""The way in for wrapped tools.

The step is taken on the episode's event loop, but the tool runs where it was called. So it keeps its thread's
connections and its framework's context, and a slow one holds up no other episode.
"""

import asyncio
from collections.abc import Awaitable, Callable, Container
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any

from seatrial.core.current_call import CallPaused, WrappedReply, current_taker, running_takers, wrapped_call
from seatrial.episode.lifecycle import DEADLOCK_S, Lifecycle
from seatrial.episode.tools.pipeline import ToolPipeline
from seatrial.faults.registry import KINDS

ThreadResult = Future[tuple[Any, BaseException | None]]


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

    async def call(self, tool: str, args: dict[str, Any], run: Callable[[], Awaitable[Any]]) -> WrappedReply:
        if self._lifecycle.is_on_loop():
            return await self._step(tool, args, run)
        callers_loop = asyncio.get_running_loop()

        async def awaited() -> Any:
            return await run()

        def on_callers_loop() -> Awaitable[Any]:
            return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(awaited(), callers_loop))

        return await self._lifecycle.from_other_loop(self._step(tool, args, on_callers_loop))

    def call_sync(self, tool: str, args: dict[str, Any], run: Callable[[], Any]) -> WrappedReply:
        async def here() -> Any:
            return run()

        if self._lifecycle.is_on_loop():
            return self._lifecycle.wait_for(self._step(tool, args, here))
        self._lifecycle.note_thread()
        requests: SimpleQueue[ThreadResult | None] = SimpleQueue()

        async def on_callers_thread() -> Any:
            outcome: ThreadResult = Future()
            outcome.set_running_or_notify_cancel()
            requests.put(outcome)
            result, error = await asyncio.wrap_future(outcome)
            if error is not None:
                raise error
            return result

        step = asyncio.run_coroutine_threadsafe(self._step(tool, args, on_callers_thread), self._lifecycle.loop)
        step.add_done_callback(lambda _: requests.put(None))
        while outcome := self._next(requests):
            try:
                outcome.set_result((run(), None))
            except BaseException as error:
                outcome.set_result((None, error))
        return step.result()

    def _next(self, requests: "SimpleQueue[ThreadResult | None]") -> ThreadResult | None:
        while True:
            try:
                return requests.get(timeout=DEADLOCK_S)
            except Empty:
                self._lifecycle.break_deadlock()

    async def _step(self, tool: str, args: dict[str, Any], run: Callable[[], Awaitable[Any]]) -> WrappedReply:
        token = wrapped_call.set((tool, run))
        try:
            reply = await self._pipeline.call(tool, args)
        except CallPaused:
            return WrappedReply(None, None, ())  # the caller gets the tool's own exception
        finally:
            wrapped_call.reset(token)
        fault = () if reply.fault is None else (reply.fault.kind, KINDS[reply.fault.kind].family)
        return WrappedReply(reply.value, reply.error, fault)
