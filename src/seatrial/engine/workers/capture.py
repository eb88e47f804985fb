"""A worker's standard output and error, which go to the episode that wrote them."""

import io
import os
import sys
import warnings
from threading import get_ident
from typing import Any

from seatrial.engine.workers.slot import current_slot


class _ToEpisode(io.RawIOBase):
    def __init__(self, fd: int) -> None:
        self.name = "<stdout>" if fd == 1 else "<stderr>"
        self._fd = fd
        self._loop_thread = get_ident()

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._fd

    def close(self) -> None:
        """Other episodes still print here."""

    def write(self, data: Any) -> int:
        slot = current_slot.get()
        if slot is not None:
            slot.printed(bytes(data).decode(errors="replace"), in_loop=get_ident() == self._loop_thread)
        return len(data)


def capture_prints() -> None:
    """Before the user's code is imported, so that its log handlers take these streams."""
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(_ToEpisode(fd), "utf-8", "backslashreplace", write_through=True) for fd in (1, 2)
    )


def warn_of_every_missing_await() -> None:
    """Python would say it in a worker's first episode only. Call this after the user's code has set its own filters."""
    warnings.filterwarnings("always", "coroutine .* was never awaited", RuntimeWarning)


def discard_raw_errors() -> None:
    """What is written straight to the descriptor has no known episode, and a flood of it would fill the disk."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    os.close(nowhere)
