"""An agent that is a Python function, async or plain."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from msgspec.structs import replace

from seatrial.agents.frameworks.unwrapped import watch_for_unwrapped_tools
from seatrial.core.trace import Answer
from seatrial.core.values import as_text, json_copy
from seatrial.episode.running import RunningEpisode
from seatrial.gateway.inprocess.agent_scope import AgentScope
from seatrial.gateway.inprocess.model_detour import ModelDetour
from seatrial.models.settings import ModelSettings

_UNWINDING_S = 0.2


class PythonAgent:
    """It keeps nothing of an episode, so many can run at once. `use_model` is called before the first, if at all."""

    model: str | None = None
    isolated = True
    closing_s = 0.0

    def __init__(self, function: Callable[..., Any], metered: bool = False) -> None:
        self.metered = metered
        self._function = function
        self._models = None if metered else ModelDetour(None)
        self._is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))

    def use_model(self, settings: ModelSettings) -> None:
        """Its own clients' requests go to this model, wherever they were bound."""
        self._models = ModelDetour(settings)

    async def run(self, live: RunningEpisode) -> Answer:
        async with AgentScope(live, self._models):
            return await self._answer(live)

    async def _answer(self, live: RunningEpisode) -> Answer:
        # Frameworks rewrite schemas in place, and the world's own are shared by every episode in the worker.
        live.env.tools[:] = [replace(tool, parameters=json_copy(tool.parameters)) for tool in live.env.tools]
        watch_for_unwrapped_tools(live)
        result = (
            self._function(live.env) if self._is_async and not live.setup.own_thread else await self._in_thread(live)
        )
        if inspect.isawaitable(result):
            result = await result
        if isinstance(result, Answer):
            return result
        return Answer("" if result is None else as_text(result))

    async def _in_thread(self, live: RunningEpisode) -> Any:
        """A thread of its own, and a daemon, since one that never returns can't be stopped or given back to a pool."""
        outcome: Future[tuple[Any, BaseException | None]] = Future()
        outcome.set_running_or_notify_cancel()

        def work() -> None:
            live.lifecycle.listener.agent_thread()
            try:
                result = self._function(live.env)
                outcome.set_result((asyncio.run(result) if self._is_async else result, None))
            except BaseException as error:
                outcome.set_result((None, error))

        live.lifecycle.agent_thread = threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)
        live.lifecycle.agent_thread.start()
        try:
            result, error = await asyncio.wrap_future(outcome)
        except asyncio.CancelledError:
            await asyncio.wait([asyncio.wrap_future(outcome)], timeout=_UNWINDING_S)
            raise
        finally:
            if outcome.done():
                live.lifecycle.agent_thread = None
        if error is not None:
            raise error
        return result

    def preflight(self) -> None:
        pass

    async def aclose(self) -> None:
        if self._models is not None:
            await self._models.aclose()
