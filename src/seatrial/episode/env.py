"""What an agent is handed."""

import math
from collections.abc import Mapping
from typing import Any

from seatrial.core.model import ModelReply, ToolSpec, Usage
from seatrial.core.values import is_number
from seatrial.episode.lifecycle import Lifecycle
from seatrial.episode.model_pipeline import ModelPipeline
from seatrial.episode.tools.changes import MidTaskChanges
from seatrial.episode.tools.pipeline import Opening, ToolPipeline, ToolRequest
from seatrial.episode.user import UserChannel


class Env:
    """One episode, as its agent sees it.

    `prompt` is the task's prompt, `system` its system prompt or None, and `episode_id` an opaque id. `tools` lists the
    tools on offer, each with a `name`, a `description` and `parameters` as a JSON Schema. `instructions`
    is what the world's MCP servers say about using them, or None.
    """

    def __init__(
        self,
        episode_id: str,
        opening: Opening,
        lifecycle: Lifecycle,
        tools: ToolPipeline,
        models: ModelPipeline,
        user: UserChannel,
        changes: MidTaskChanges | None,
    ) -> None:
        self.prompt: str = opening.prompt
        self.system: str | None = opening.system
        self.instructions: str | None = opening.instructions
        self.episode_id: str = episode_id
        self.tools: list[ToolSpec] = opening.tools
        self._lifecycle = lifecycle
        self._pipeline = tools
        self._models = models
        self._user = user
        self._changes = changes

    @property
    def openai_base_url(self) -> str:
        """The address of this episode's model proxy, for an OpenAI client. The agent needs a `model`."""
        return f"{self.anthropic_base_url}/v1"

    @property
    def anthropic_base_url(self) -> str:
        """The same address, for an Anthropic client."""
        if self._models.proxy_url is None:
            raise AttributeError("this agent has no model proxy; in the suite, add `model:` beside its `python:`")
        return self._models.proxy_url

    async def call(self, name: str, args: Mapping[str, Any] | None = None) -> Any:
        """Calls a tool and returns its result as JSON values, or raises `ToolError`."""
        if not self._lifecycle.is_on_loop():
            return await self._lifecycle.from_other_loop(self.call(name, args))
        reply = await self._pipeline.send(ToolRequest(name, {} if args is None else args))
        if reply.error is not None:
            raise reply.error
        return reply.value

    async def sleep(self, seconds: float) -> None:
        """Advances the episode's clock, at no real cost."""
        if not is_number(seconds) or not math.isfinite(seconds):
            raise ValueError(f"can't sleep for {seconds!r} seconds")
        if not self._lifecycle.is_on_loop():
            return await self._lifecycle.from_other_loop(self.sleep(seconds))
        if self._lifecycle.end is not None:
            await self._lifecycle.refuse()
        return await self._lifecycle.clock.sleep(max(seconds, 0))

    async def say(self, text: str) -> str | None:
        """Says this to the user. Returns their next message, or None when they have no more."""
        if not self._lifecycle.is_on_loop():
            return await self._lifecycle.from_other_loop(self.say(text))
        return await self._user.say(str(text))

    def notices(self) -> list[str]:
        """The notices that have come since the last call. It is empty unless the condition has `notice`."""
        return [] if self._changes is None else self._lifecycle.wait_for(self._changes.take_notices())

    def call_sync(self, name: str, args: Mapping[str, Any] | None = None) -> Any:
        """`call`, for an agent that is a plain function."""
        return self._lifecycle.wait_for(self.call(name, args))

    def sleep_sync(self, seconds: float) -> None:
        """`sleep`, for an agent that is a plain function."""
        self._lifecycle.wait_for(self.sleep(seconds))

    def say_sync(self, text: str) -> str | None:
        """`say`, for an agent that is a plain function."""
        return self._lifecycle.wait_for(self.say(text))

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
        self._lifecycle.wait_for(self._record(ModelReply(usage=usage, cost=cost)))

    async def _record(self, reply: ModelReply) -> None:
        if self._lifecycle.end is not None:
            await self._lifecycle.refuse()
        self._models.record_own(reply)
