"""Runs a program to its end, or to its episode's, and leaves nothing of it running."""

import asyncio
import codecs
import os
import re
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, Self, cast

import psutil

from seatrial.core.errors import ServiceError

_KEPT = {1: 1 << 20, 2: 8000}  # bytes from the end of standard output and error
_GRACE_S = 0.5
_NAMES_AN_ERROR = re.compile(r"[\w.]*(Error|Exception|panic)\b")

Show = Callable[[str], None]
"""Is given what a program prints, as it comes."""


class Ended(NamedTuple):
    code: int
    output: str
    errors: str

    def explain(self, who: str) -> str:
        """Its first line heads a report, so it quotes the error, which is seldom the last thing printed."""
        how = f"exited with code {self.code}" if self.code >= 0 else f"was killed ({signal.strsignal(-self.code)})"
        lines = [line.strip(" |\t") for line in self.errors.splitlines() if line.strip()]
        telling = [line for line in lines if _NAMES_AN_ERROR.match(line)] or lines
        return f"{who} {how}: {telling[-1][:300]}\n{self.errors}" if telling else f"{who} {how}"


class _Listener(asyncio.SubprocessProtocol):
    """`Process.wait` also waits for the pipes, which a child left in the background would hold open for ever.

    So `exited` and `drained` are set apart, once each. `tails` holds only the end of each stream, though all is shown.
    """

    def __init__(self, show: Show) -> None:
        self.exited = asyncio.get_running_loop().create_future()
        self.drained = asyncio.get_running_loop().create_future()
        self.tails = {fd: bytearray() for fd in _KEPT}
        self._decoders = {fd: codecs.getincrementaldecoder("utf-8")("replace") for fd in _KEPT}
        self._show = show

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.tails[fd] += data
        del self.tails[fd][: -_KEPT[fd]]
        self._show(self._decoders[fd].decode(data))

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)


class Program:
    """A program in a process group of its own. After `end`, nothing that it started is running.

    `mark` names a variable whose value is this program's alone, by which its descendants are known.
    """

    def __init__(self, transport: asyncio.SubprocessTransport, listener: _Listener, mark: tuple[str, str]) -> None:
        self.exited = listener.exited
        self._transport = transport
        self._listener = listener
        self._mark = mark

    @classmethod
    async def start(
        cls, argv: Sequence[str], environment: Mapping[str, str], mark: str, folder: str, given: str, show: Show
    ) -> Self:
        try:
            transport, listener = await asyncio.get_running_loop().subprocess_exec(
                lambda: _Listener(show), *argv, cwd=folder, env={**environment, "PWD": folder}, process_group=0
            )
        except (OSError, ValueError) as error:
            raise ServiceError(f"{argv[0]} couldn't be started: {error}") from None
        stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        stdin.write(given.encode(errors="replace"))
        stdin.close()
        return cls(transport, listener, (mark, environment[mark]))

    @property
    def so_far(self) -> Ended:
        """The code is 0 while it runs."""
        output, errors = (self._listener.tails[fd].decode(errors="replace") for fd in _KEPT)
        return Ended(self._transport.get_returncode() or 0, output, errors)

    async def end(self, grace: float = _GRACE_S) -> Ended:
        leader = self._transport.get_pid()
        family = []
        try:
            if not self.exited.done():
                with suppress(psutil.Error):
                    family = psutil.Process(leader).children(recursive=True)
                _signal_group(leader, signal.SIGTERM)
                await asyncio.wait([self.exited], timeout=grace)
        finally:
            _signal_group(leader, signal.SIGKILL)
            for process in (*family, *_marked(leader, *self._mark)):
                with suppress(psutil.Error):
                    process.kill()
            with closing(self._transport):
                await asyncio.wait([self._listener.drained], timeout=_GRACE_S)
        return self.so_far


async def run_process(
    argv: Sequence[str], environment: Mapping[str, str], mark: str, folder: str, given: str, show: Show
) -> Ended:
    program = await Program.start(argv, environment, mark, folder, given, show)
    try:
        await asyncio.wait([program.exited])
    finally:
        ended = await program.end()
    return ended


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def _marked(leader: int, name: str, value: str) -> list[psutil.Process]:
    """Descendants that left the group, as an MCP client's servers do. Only later ids are looked at, to be quick."""
    found = []
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid > leader and (process := psutil.Process(pid)).environ().get(name) == value:
                found += [process, *process.children(recursive=True)]
    return found
