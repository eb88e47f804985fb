"""Starts a service, waits until it is ready, and stops it."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from time import monotonic

from yarl import URL

from seatrial.agents.command import Launch
from seatrial.agents.process import Program, run_process
from seatrial.core.errors import InputError, ServiceError
from seatrial.episode.output import Output
from seatrial.models.proxied import check_reachable
from seatrial.worlds.http.addresses import Server, server_of

STOPPING_S = 40.0  # for all of `stop`
_STOP_COMMAND_S = 30.0
_GRACE_S = 5.0
_POLL_S = 0.05
_PROBE_S = 5.0
_MARK = "SEATRIAL_MCP_URL"

Invocation = Callable[[Launch], tuple[list[str], dict[str, str]]]
"""Gives a command's arguments and its environment."""


class Deployment:
    """Without a `start` command, the service is the user's to run, and is only waited for.

    What `start` began is running until `stop`, even if the command itself has exited, as `docker compose up -d` does.
    Whatever it prints goes to `output`, which is the current episode's.
    """

    def __init__(
        self,
        url: str,
        ready: str | None = None,
        timeout: float = 60,
        start: Launch | None = None,
        stop: Launch | None = None,
        restarts: bool | None = None,
    ) -> None:
        self.restarts = restarts
        self.timeout = timeout
        self.is_ours = start is not None
        self.output = Output()
        self._url = URL(url)
        self._ready = ready
        self._start = start
        self._stop = stop
        self._program: Program | None = None
        self._stopping: tuple[list[str], dict[str, str]] | None = None  # `stop`, as invoked for this start
        self._was_ready = False
        self._never_started: ServiceError | None = None

    def preflight(self) -> None:
        for key, launch in (("start", self._start), ("stop", self._stop)):
            try:
                if launch is not None:
                    launch.check()
            except InputError as error:
                raise InputError(f"`{key}`: {error}") from None
        if self._start is None and self._ready is None:
            check_reachable(str(self._url.origin()), "its service")

    async def is_up(self) -> bool:
        if self._start is None:
            return self._was_ready or self._ready is None
        return self._program is not None and not self._program.so_far.code and await self._listens()

    async def bring_up(self, invocation: Invocation) -> None:
        """Stops first what is left of an earlier start. A service that has never come up isn't tried twice."""
        if self._never_started is not None:
            raise self._never_started
        try:
            if self._start is not None:
                await self.stop()
                await self._launch(self._start, invocation)
            await self._wait_until_ready()
        except ServiceError as error:
            self._never_started = None if self._was_ready else error
            await self.stop()
            raise
        self._was_ready = True

    async def stop(self) -> None:
        program = self._program
        if program is None:
            return
        try:
            if self._stop is not None and self._stopping is not None:
                argv, environment = self._stopping
                with suppress(TimeoutError):
                    stopping = run_process(argv, environment, _MARK, str(self._stop.cwd), "", self._show)
                    await asyncio.wait_for(stopping, _STOP_COMMAND_S)
        finally:
            await program.end(_GRACE_S)
        self._program = None

    async def _launch(self, start: Launch, invocation: Invocation) -> None:
        server = server_of(self._url)
        await _last_started.get(server, self).stop()  # two versions of one service take turns at its port
        _last_started[server] = self
        if await self._listens():
            raise ServiceError(
                f"something is already running at {self._url.origin()}, and it would be tested in place of the service "
                "that `start` starts. Stop it first"
            )
        self._stopping = None if self._stop is None else invocation(self._stop)
        argv, environment = invocation(start)
        starting = Program.start(argv, environment, _MARK, str(start.cwd), "", self._show)
        self._program = await asyncio.create_task(starting, context=Context())  # it outlives this episode

    def _show(self, text: str) -> None:
        self.output.write(text)

    async def _wait_until_ready(self) -> None:
        deadline = monotonic() + self.timeout
        while (problem := await self._why_not_ready()) is not None:
            if self._program is not None and self._program.so_far.code:
                raise ServiceError((await self._program.end()).explain("the service's `start` command"))
            if monotonic() > deadline:
                raise ServiceError(
                    f"the service wasn't ready after {self.timeout:g} s: {problem}. "
                    "Check `url` and `ready`, or raise `start_timeout`"
                )
            await asyncio.sleep(_POLL_S)

    async def _why_not_ready(self) -> str | None:
        import aiohttp

        if not await self._listens():
            return f"nothing listens at {self._url.origin()}"
        if self._ready is None:
            return None
        try:
            patience = aiohttp.ClientTimeout(_PROBE_S)
            async with aiohttp.request("GET", self._ready, timeout=patience, allow_redirects=False) as reply:
                return None if reply.ok else f"{self._ready} answers HTTP {reply.status}"
        except (aiohttp.ClientError, TimeoutError):
            return f"{self._ready} doesn't answer"

    async def _listens(self) -> bool:
        try:
            _, connection = await asyncio.wait_for(asyncio.open_connection(self._url.host, self._url.port), _PROBE_S)
        except OSError:
            return False
        connection.close()
        return True


_last_started: dict[Server, Deployment] = {}
