"""An episode behind its address. Requests arrive on the gateway's thread; its tools and user live on its own."""

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from time import monotonic
from typing import Any, TypeVar

from seatrial.core.condition import ErrorForm
from seatrial.episode.lifecycle import EpisodeOver
from seatrial.episode.running import RunningEpisode
from seatrial.episode.tools.pipeline import ToolReply

Result = TypeVar("Result")

_LAST_WORDS_S = 0.5  # for a model's reply that the agent stopped reading, whose tokens still count


class Served:
    """One episode, as the gateway's thread reaches it.

    It is made on the episode's loop, and calls run there, through `in_episode`. `_calls` is touched only on that loop,
    and `_handlers` only on the gateway's. Once it is closed no call starts, and `close` cancels what is left in both.
    """

    def __init__(self, live: RunningEpisode, url: str, errors: ErrorForm) -> None:
        self.live = live
        self.errors = errors
        self.mcp_url = f"{url}/mcp"
        self.tools_url = f"{url}/tools"
        self.user_url = f"{url}/user"
        self.model_url = f"{url}/model"
        self._loop = asyncio.get_running_loop()
        self._context = contextvars.copy_context()
        self._closed = False
        self._released = asyncio.Event()
        self._calls: set[asyncio.Task[Any]] = set()  # on the episode's loop
        self._handlers: set[asyncio.Task[Any]] = set()  # on the gateway's

    @property
    def addresses(self) -> dict[str, str]:
        addresses = {"mcp_url": self.mcp_url, "tools_url": self.tools_url, "user_url": self.user_url}
        if self.live.models.proxy_url is not None:
            env = self.live.env
            addresses |= {"openai_base_url": env.openai_base_url, "anthropic_base_url": env.anthropic_base_url}
        return addresses

    async def call(self, name: str, args: Any, before: Callable[[], object] = object) -> ToolReply:
        """`before` runs in the call's own context."""

        def take_step() -> Awaitable[ToolReply]:
            before()
            return self.live.tools.call(name, args, on_wire=True)

        self.live.lifecycle.clock.expect_threads()
        return await self.in_episode(take_step)

    async def notices(self) -> list[str]:
        """What to announce beside a reply that is about to be sent."""

        async def after_parallel_calls() -> list[str]:
            await self.live.lifecycle.clock.sleep(0)  # they were issued before the agent could have heard
            return [] if self.live.changes is None else await self.live.changes.take_notices()

        return await self.in_episode(after_parallel_calls) if self.live.condition.notice else []

    async def say(self, text: str) -> str | None:
        return await self.in_episode(lambda: self.live.user.say(text))

    async def stall(self, seconds: float | None = None) -> None:
        """Really waits, but never past the episode's end. An agent that blocks its loop is let go at the deadline."""
        lifecycle = self.live.lifecycle
        left = lifecycle.limits.seconds + lifecycle.clock.held_up - (monotonic() - lifecycle.clock.started)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._released.wait(), left if seconds is None else min(seconds, left))
        if not self._closed and (seconds is None or left < seconds):
            lifecycle.expire()

    def handling(self) -> AbstractContextManager[None]:
        return _listed(self._handlers)

    async def close(self, gateway_loop: asyncio.AbstractEventLoop) -> None:
        self._closed = True
        await _cancel(self._calls)
        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._see_handlers_out(), gateway_loop))

    async def _see_handlers_out(self) -> None:
        self._released.set()
        deadline = monotonic() + _LAST_WORDS_S
        while self._handlers and monotonic() < deadline:
            await asyncio.sleep(0.001)
        await _cancel(self._handlers)

    async def in_episode(self, work: Callable[[], Awaitable[Result]]) -> Result:
        async def guarded() -> tuple[Result] | None:
            if self._closed or self.live.lifecycle.end is not None:
                return None
            with _listed(self._calls), suppress(EpisodeOver, asyncio.CancelledError):
                return (await work(),)
            return None

        outcome = await asyncio.wrap_future(
            self._context.copy().run(asyncio.run_coroutine_threadsafe, guarded(), self._loop)
        )
        if outcome is None:
            raise EpisodeOver
        return outcome[0]


@contextmanager
def _listed(tasks: set[asyncio.Task[Any]]) -> Iterator[None]:
    task = asyncio.current_task()
    assert task is not None
    tasks.add(task)
    try:
        yield
    finally:
        tasks.discard(task)


async def _cancel(tasks: set[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(set(tasks), timeout=_LAST_WORDS_S)
