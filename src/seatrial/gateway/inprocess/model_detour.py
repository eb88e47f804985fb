"""Where a hook sends a request that is shaped like one to a model: the same proxy that a command's would reach."""

import asyncio
import contextvars
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any, TypeVar

from seatrial.core.current_call import request_scope
from seatrial.episode.lifecycle import EpisodeOver
from seatrial.episode.running import RunningEpisode
from seatrial.models.settings import ModelSettings

if TYPE_CHECKING:
    from seatrial.gateway.backend.model_traffic import ModelServers
    from seatrial.gateway.inprocess.model_port import ModelPort

Result = TypeVar("Result")


class ModelDetour:
    """One agent's. It has a thread and an event loop of its own, since the agent may block the episode's.

    Nothing is started, or imported, until a request needs it. `_servers` and each port are used on that loop alone. An
    episode has at most one port, from its first request until `release`.
    """

    def __init__(self, settings: ModelSettings | None) -> None:
        self._settings = settings
        self._opening = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._servers: ModelServers | None = None
        self._ports: dict[RunningEpisode, ModelPort] = {}

    def port_for(self, live: RunningEpisode) -> int:
        """From any thread. Raises EpisodeOver."""
        with self._opening:
            if live.lifecycle.end is not None:
                raise EpisodeOver(live.lifecycle.error)
            if live not in self._ports:
                self._ports[live] = self._submit(self._open(live)).result()
            live.models.caught += 1
            return self._ports[live].number

    async def release(self, live: RunningEpisode) -> None:
        if (port := self._ports.pop(live, None)) is not None:
            await asyncio.wrap_future(self._submit(port.aclose()))

    async def aclose(self) -> None:
        if self._servers is not None:
            await asyncio.wrap_future(self._submit(self._servers.aclose()))
        if self._loop is not None:
            self._loop.call_soon_threadsafe(self._loop.stop)
        self._servers = None
        self._loop = None

    async def _open(self, live: RunningEpisode) -> "ModelPort":
        from seatrial.gateway.backend.model_traffic import ModelServers
        from seatrial.gateway.inprocess.model_port import ModelPort

        self._servers = self._servers or ModelServers(self._settings)
        return ModelPort(live, self._servers)

    def _submit(self, work: Coroutine[Any, Any, Result]) -> Future[Result]:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=_serve, args=(self._loop,), name="seatrial-models", daemon=True).start()
        context = contextvars.Context()
        context.run(request_scope.set, None)  # or the proxy's own request would be caught in turn
        return context.run(asyncio.run_coroutine_threadsafe, work, self._loop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.get_loop().run_forever()
