"""A step is taken on the episode's event loop, while the work in the middle of it runs where it was asked for.

So that work keeps its thread's connections and its framework's context, and holds up no other episode.
"""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from seatrial.episode.lifecycle import DEADLOCK_S, Lifecycle

Result = TypeVar("Result")
Run = Callable[[], Awaitable[Any]]
TakeStep = Callable[[Run], Coroutine[Any, Any, Result]]  # it is handed the work, and may run it any number of times
ThreadResult = Future[tuple[Any, BaseException | None]]


async def step_from_loop(lifecycle: Lifecycle, take: TakeStep[Result], work: Run) -> Result:
    if lifecycle.is_on_loop():
        return await take(work)
    callers_loop = asyncio.get_running_loop()

    async def awaited() -> Any:
        return await work()

    def on_callers_loop() -> Awaitable[Any]:
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(awaited(), callers_loop))

    return await lifecycle.from_other_loop(take(on_callers_loop))


def step_from_thread(lifecycle: Lifecycle, take: TakeStep[Result], work: Callable[[], Any]) -> Result:
    async def here() -> Any:
        return work()

    if lifecycle.is_on_loop():
        return lifecycle.wait_for(take(here))
    lifecycle.note_thread()
    requests: SimpleQueue[ThreadResult | None] = SimpleQueue()

    async def on_callers_thread() -> Any:
        outcome: ThreadResult = Future()
        outcome.set_running_or_notify_cancel()
        requests.put(outcome)
        result, error = await asyncio.wrap_future(outcome)
        if error is not None:
            raise error
        return result

    step = asyncio.run_coroutine_threadsafe(take(on_callers_thread), lifecycle.loop)
    step.add_done_callback(lambda _: requests.put(None))
    while outcome := _next(lifecycle, requests):
        try:
            outcome.set_result((work(), None))
        except BaseException as error:
            outcome.set_result((None, error))
    return step.result()


def _next(lifecycle: Lifecycle, requests: "SimpleQueue[ThreadResult | None]") -> ThreadResult | None:
    while True:
        try:
            return requests.get(timeout=DEADLOCK_S)
        except Empty:
            lifecycle.break_deadlock()
