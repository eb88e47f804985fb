"""Puts a backend that outlives its episodes back to its starting state."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from seatrial.core.errors import WorldError
from seatrial.core.secrets import redact
from seatrial.core.task import Task
from seatrial.core.values import to_json
from seatrial.worlds.settings import Reset
from seatrial.worlds.wrapping.intercept import straight_through


class ResetHook:
    def __init__(
        self,
        reset: Reset,
        function: Callable[..., Any] | None,
        folder: Path,
        headers: dict[str, str] | None = None,
        timeout: float = 60,
    ) -> None:
        self._reset = reset
        self._function = function
        self._folder = folder
        self._headers = headers or {}
        self._timeout = reset.timeout or timeout

    async def run(self, task: Task) -> None:
        timeout = self._timeout
        body = to_json({"task_id": task.id, "setup": task.setup})
        try:
            async with asyncio.timeout(timeout):
                if self._function is not None:
                    await self._call(self._function, task)
                elif self._reset.url is not None:
                    await self._post(self._reset.url, body)
                elif self._reset.command is not None:
                    await self._execute(self._reset.command, body)
        except TimeoutError:
            raise WorldError(f"the world's reset took over {timeout:g} s. If it is slow, raise `timeout`") from None
        except Exception as error:
            cause = error if isinstance(error, WorldError) else f"{type(error).__name__}: {error}"
            raise WorldError(redact(f"the world's reset failed: {cause}")) from None

    async def _call(self, function: Callable[..., Any], task: Task) -> None:
        with straight_through():  # it may use wrapped tools
            result = await asyncio.to_thread(function, *([task] if inspect.signature(function).parameters else []))
            if inspect.isawaitable(result):
                await result

    async def _post(self, url: str, body: bytes) -> None:
        import aiohttp

        headers = self._headers | {"Content-Type": "application/json"}
        async with aiohttp.request("POST", url, data=body, headers=headers, allow_redirects=False) as reply:
            if reply.status >= 300:
                raise WorldError(f"{url} answered {reply.status}: {(await reply.text(errors='replace'))[:300]}")

    async def _execute(self, argv: list[str], body: bytes) -> None:
        pipe = asyncio.subprocess.PIPE
        process = await asyncio.create_subprocess_exec(
            *argv, cwd=self._folder, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.STDOUT
        )
        try:
            printed, _ = await process.communicate(body)
        finally:
            if process.returncode is None:
                with suppress(psutil.Error):  # a script's children would go on resetting under the next episode
                    script = psutil.Process(process.pid)
                    for each in (script, *script.children(recursive=True)):
                        with suppress(psutil.Error):
                            each.kill()
                with suppress(TimeoutError):  # which also waits for pipes, and a daemon may hold those
                    await asyncio.wait_for(process.wait(), 1)
        if process.returncode:
            raise WorldError(f"{argv[0]} exited with {process.returncode}: {printed.decode(errors='replace')[-500:]}")
