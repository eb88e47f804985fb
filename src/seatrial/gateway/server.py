"""The gateway: one loopback port, behind which each running episode has an address of its own.

It has its own thread and event loop, so the model proxy still answers while an agent blocks the episode's loop.
"""

import asyncio
import secrets
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import unquote, urlsplit

from aiohttp import web

from seatrial.core.condition import ErrorForm
from seatrial.core.errors import ServiceError, describe
from seatrial.episode.lifecycle import EpisodeOver
from seatrial.episode.running import RunningEpisode
from seatrial.gateway import plain
from seatrial.gateway.mcp import endpoint as mcp
from seatrial.gateway.proxy.proxy import Proxy
from seatrial.gateway.proxy.upstream import Upstream
from seatrial.gateway.replies import Refusal, drop
from seatrial.gateway.served import Served
from seatrial.models.proxied import LOOPBACK_NAMES
from seatrial.models.settings import ModelSettings

HOST = "127.0.0.1"
_OVER = "This episode has ended."


class Gateway:
    """A loopback server on a thread of its own, so that it answers even while an agent blocks the episode's loop.

    It holds its port from when it is made until `aclose`. `_episodes` has a token only while its `serving` block lasts,
    and a request with any other token reaches no episode.
    """

    def __init__(self, model: ModelSettings | None = None, errors: ErrorForm = "flagged", port: int = 0) -> None:
        """With a `model`, each episode also gets a proxy in front of it. Raises OSError if the port is taken."""
        self._socket = socket.create_server((HOST, port), backlog=1024)
        self.port: int = self._socket.getsockname()[1]
        self._hosts = {f"{HOST}:{self.port}", f"localhost:{self.port}"}
        self._model = model
        self._upstream = None if model is None or model.scripted else Upstream(model)
        self._errors = errors
        self._episodes: dict[str, tuple[Served, Proxy | None]] = {}
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="seatrial-gateway", daemon=True)
        self._thread.start()

    @asynccontextmanager
    async def serving(self, live: RunningEpisode, token: str | None = None) -> AsyncIterator[Served]:
        """Opens the episode's address. Once this block is left, nothing reaches the episode through it."""
        token = token or secrets.token_urlsafe(24)
        served = Served(live, f"http://{HOST}:{self.port}/{token}", self._errors)
        proxy = None if self._model is None else Proxy(served, self._model, self._upstream)
        live.models.proxy_url = served.model_url if proxy else None
        self._episodes[token] = served, proxy
        try:
            yield served
        finally:
            del self._episodes[token]
            await served.close(self._loop)

    async def aclose(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._closing.set)
            await asyncio.to_thread(self._thread.join)

    def _run(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._listen())

    async def _listen(self) -> None:
        app = web.Application()
        app.router.add_route("*", "/{path:[\\s\\S]*}", self._handle)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.SockSite(runner, self._socket, backlog=1024).start()
            await self._closing.wait()
        finally:
            await runner.cleanup()
            if self._upstream is not None:
                await self._upstream.aclose()

    async def _handle(self, request: web.Request) -> web.StreamResponse:
        token, service, path = [*request.rel_url.raw_path[1:].split("/", 2), "", ""][:3]
        try:
            self._check_caller(request)
            if token not in self._episodes:
                raise Refusal(404, "No episode is running at this address.")
            return await self._enter(request, *self._episodes[token], service, path)
        except Refusal as refusal:
            return (mcp.refuse if service == "mcp" else plain.refuse)(refusal)

    def _check_caller(self, request: web.Request) -> None:
        """A web page can make a browser call loopback, under its own name if it rebinds its DNS."""
        if request.headers.get("Host", "").lower() not in self._hosts:
            raise Refusal(403, f"The Host header must be {HOST}:{self.port}.")
        if "Origin" in request.headers:
            try:
                local = urlsplit(request.headers["Origin"]).hostname in LOOPBACK_NAMES
            except ValueError:
                local = False
            if not local:
                raise Refusal(403, "Requests from other sites' pages are refused.")

    async def _enter(
        self, request: web.Request, served: Served, proxy: Proxy | None, service: str, path: str
    ) -> web.StreamResponse:
        lifecycle = served.live.lifecycle
        if lifecycle.end is not None:
            raise Refusal(410, _OVER)
        try:
            with served.handling():
                match service:
                    case "model" if proxy is not None:
                        return await proxy.handle(request, path)
                    case "mcp":
                        return await mcp.handle(request, served, unquote(path) or None)
                    case "tools":
                        return await plain.tools(request, served, unquote(path))
                    case "user" if not path:
                        return await plain.user(request, served)
        except Refusal:
            raise
        except ConnectionError:  # the agent left
            return drop(request)
        except EpisodeOver:
            pass
        except Exception as error:
            known = isinstance(error, ServiceError)
            lifecycle.finish("errored", str(error) if known else f"the gateway failed: {describe(error)}")
        else:
            raise Refusal(404, "There is nothing at this path.")
        if request.writer.output_size:
            return drop(request)
        raise Refusal(410, _OVER)
