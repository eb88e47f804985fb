"""Runs a program to its end, or to its episode's, and leaves nothing of it running."""

import asyncio
import codecs
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import NamedTuple, cast

import psutil

from seatrial.episode.output import Output

_KEPT = {1: 1 << 20, 2: 8000}  # bytes from the end of standard output and error
_GRACE_S = 0.5


class Ended(NamedTuple):
    code: int
    output: str
    errors: str


class _Listener(asyncio.SubprocessProtocol):
    """`Process.wait` also waits for the pipes, which a child left in the background would hold open for ever."""

    def __init__(self, printed: Output) -> None:
        self.exited = asyncio.get_running_loop().create_future()
        self.drained = asyncio.get_running_loop().create_future()
        self.tails = {fd: bytearray() for fd in _KEPT}
        self._decoders = {fd: codecs.getincrementaldecoder("utf-8")("replace") for fd in _KEPT}
        self._printed = printed

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.tails[fd] += data
        del self.tails[fd][: -_KEPT[fd]]
        self._printed.write(self._decoders[fd].decode(data))

    def process_exited(self) -> None:
        self.exited.set_result(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set_result(None)


async def run_process(
    argv: Sequence[str], environment: Mapping[str, str], mark: str, folder: str, given: str, printed: Output
) -> Ended:
    """`mark` names a variable whose value is this process's alone, by which its descendants are known."""
    transport, listener = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Listener(printed), *argv, cwd=folder, env=environment, process_group=0
    )
    leader = transport.get_pid()
    family = []
    try:
        stdin = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
        stdin.write(given.encode(errors="replace"))
        stdin.close()
        await asyncio.wait([listener.exited])
    finally:
        try:
            if not listener.exited.done():
                with suppress(psutil.Error):
                    family = psutil.Process(leader).children(recursive=True)
                _signal_group(leader, signal.SIGTERM)
                await asyncio.wait([listener.exited], timeout=_GRACE_S)
        finally:
            _signal_group(leader, signal.SIGKILL)
            for process in (*family, *_marked(leader, mark, environment[mark])):
                with suppress(psutil.Error):
                    process.kill()
            with closing(transport):
                await asyncio.wait([listener.drained], timeout=_GRACE_S)
    output, errors = (listener.tails[fd].decode(errors="replace") for fd in _KEPT)
    return Ended(transport.get_returncode() or 0, output, errors)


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
