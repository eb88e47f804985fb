"""How a command speaks: its exit code, its output and its messages."""

import io
import sys
from enum import IntEnum
from typing import Any

from seatrial.core.text import safe


class Exit(IntEnum):
    PASSED = 0
    FAILED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    BROKEN = 4
    INTERRUPTED = 130


class _Pipe(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:  # as after `| head`; the exit code must still be the verdict
            return len(data)


def prepare_output() -> None:
    """Files and pipes get UTF-8, and a terminal what it can show."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if sys.stdout is sys.__stdout__ and not sys.stdout.isatty():
        pipe = io.BufferedWriter(_Pipe(sys.stdout.fileno(), "w", closefd=False))
        sys.stdout = io.TextIOWrapper(pipe, line_buffering=True)
    sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")


def say(message: str) -> None:
    print(safe(message), file=sys.stderr, flush=True)
