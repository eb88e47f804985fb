"""What an agent is handed."""

import asyncio
import math
import threading
from collections.abc import Coroutine, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from seatrial.core.model import ModelReply, ToolSpec, Usage
from seatrial.core.trace import ModelTurn
from seatrial.core.values import is_number
from seatrial.episode.lifecycle import DEADLOCK_S

if TYPE_CHECKING:
    from seatrial.episode.running import RunningEpisode

Result = TypeVar("Result")


class Env:
    """One episode, as its agent sees it: the prompt, the tools, the clock and the user."""

    def __init__(self, live: "RunningEpisode") -> None:
        self.prompt: str = live.task.prompt
        self.system: str | None = live.task.system
        self.episode_id: str = live.episode_id
        self.tools: list[ToolSpec] = [tool.spec for tool in live.tools.offered.values()]
        self._live = live
        self._loop = asyncio.get_running_loop()
        self._loop_thread = threading.get_ident()

    @property
    def openai_base_url(self) -> str:
        """This episode's model proxy, for a client of Chat Completions or Responses."""
        return f"{self.anthropic_base_url}/v1"

    @property
    def anthropic_base_url(self) -> str:
        """This episode's model proxy, for a client of Anthropic's Messages."""
        if self._live.proxy_url is None:
            raise AttributeError("this agent has no model proxy; in the suite, add `model:` beside its `python:`")
        return self._live.proxy_url

    async def call(self, name: str, args: Mapping[str, Any] | None = None) -> Any:
        """The tool's result. Raises ToolError."""
        if threading.get_ident() != self._loop_thread:
            return await self._from_other_loop(self.call(name, args))
        reply = await self._live.tools.attempt(name, {} if args is None else args)
        if reply.error is not None:
            raise reply.error
        return reply.value

    async def sleep(self, seconds: float) -> None:
        """Advances the episode's clock, at no real cost."""
        if not is_number(seconds) or not math.isfinite(seconds):
            raise ValueError(f"can't sleep for {seconds!r} seconds")
        if threading.get_ident() != self._loop_thread:
            return await self._from_other_loop(self.sleep(seconds))
        if self._live.lifecycle.end is not None:
            await self._live.lifecycle.refuse()
        return await self._live.lifecycle.clock.sleep(max(seconds, 0))

    async def say(self, text: str) -> str | None:
        """The user's next message, or None when they have no more."""
        if threading.get_ident() != self._loop_thread:
            return await self._from_other_loop(self.say(text))
        return await self._live.say(str(text))

    def notices(self) -> list[str]:
        """What has been announced since this was last called. Always empty unless the condition has `notice`."""
        return self._wait(self._live.notices()) if self._live.condition.notice else []

    def call_sync(self, name: str, args: Mapping[str, Any] | None = None) -> Any:
        return self._wait(self.call(name, args))

    def sleep_sync(self, seconds: float) -> None:
        self._wait(self.sleep(seconds))

    def say_sync(self, text: str) -> str | None:
        return self._wait(self.say(text))

    def record_usage(
        self,
        input_tokens: int = 0,
        output_tokens: int = 0,
        *,
        cache_read_tokens: int = 0,
        cache_write_tokens: int = 0,
        model: str | None = None,
        cost: float | None = None,
    ) -> None:
        """Counts a model request that the agent made by itself. `input_tokens` leaves out cached ones.

        Give its `cost` in US dollars, or the `model` as provider/name to have the price looked up.
        """
        counts = input_tokens, cache_read_tokens, cache_write_tokens, output_tokens
        if any(type(count) is not int or count < 0 for count in counts):
            raise ValueError(f"token counts must be whole numbers, 0 or more, not {counts}")
        if cost is not None and not (is_number(cost) and 0 <= cost < math.inf):
            raise ValueError(f"cost must be a number of dollars, 0 or more, not {cost!r}")
        usage = Usage(*counts)
        if cost is None and model is not None:
            from seatrial.models.prices import price

            cost = price(model, usage)
        self._wait(self._record(ModelReply(usage=usage, cost=cost)))

    async def _record(self, reply: ModelReply) -> None:
        if self._live.lifecycle.end is not None:
            await self._live.lifecycle.refuse()
        self._live.models.record(ModelTurn("", reply, len(self._live.tools.steps)))

    async def _from_other_loop(self, work: Coroutine[Any, Any, Result]) -> Result:
        """For an agent that runs an event loop of its own in a thread, as `asyncio.run` in a plain function does."""
        self._live.lifecycle.clock.expect_threads()
        call = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))
        try:
            while not (await asyncio.wait([call], timeout=DEADLOCK_S))[0]:
                self._live.lifecycle.break_deadlock()
        finally:
            call.cancel()
        return call.result()

    def _wait(self, work: Coroutine[Any, Any, Result]) -> Result:
        if threading.get_ident() != self._loop_thread:
            if threading.current_thread() is not self._live.thread:
                self._live.lifecycle.clock.expect_threads()
            call = asyncio.run_coroutine_threadsafe(work, self._loop)
            while not call.done():
                try:
                    call.exception(DEADLOCK_S)
                except TimeoutError:
                    self._live.lifecycle.break_deadlock()
            return call.result()
        with self._live.lifecycle.clock.alone():
            return _drive(work)


def _drive(work: Coroutine[Any, Any, Result]) -> Result:
    """Finishes a coroutine without the event loop, which the caller is blocking."""
    try:
        while work.send(None) is None:
            pass
    except StopIteration as done:
        result: Result = done.value
        return result
    work.close()
    raise RuntimeError("this call has to wait, and would block the event loop; use `await env.call(...)` in async code")
