"""Memory that a worker shares with the supervisor. It outlives the worker, and a write costs no system call.

It is a row of numbers for the worker, then a row for each episode in flight, then each episode's journal.
"""

import mmap
import os
import tempfile
from typing import Any

# The worker's row.
DEADLINE = 0  # when the code that is now running has had long enough, on the monotonic clock
ON_CPU = 1  # the ticket of the episode that the event loop is running, or 0
THREADED = 2  # other threads existed, so the episode on the CPU needn't be the one that crashed
EXITING = 3  # the ticket of the episode that called os._exit

# An episode's row.
TICKET = 0  # 0 while the slot is free
USED = 1  # bytes of its journal
AGENT_RUNNING = 2
THREAD = 3  # the thread that runs a plain-function agent
ORIGIN = 4  # the monotonic time that its own clock calls 0

JOURNAL_BYTES = 1 << 15
_ROW_BYTES = 64


class SharedJournal:
    def __init__(self, indexes: int, fd: int | None = None) -> None:
        self.indexes = indexes
        self._journals = _ROW_BYTES * (1 + indexes)
        size = self._journals + JOURNAL_BYTES * indexes
        self.fd = _blank_file(size) if fd is None else fd
        self._memory = memoryview(mmap.mmap(self.fd, size))
        self.worker = self.row(-1)

    def row(self, index: int) -> "memoryview[Any]":
        start = _ROW_BYTES * (1 + index)
        return self._memory[start : start + _ROW_BYTES].cast("d")

    def journal(self, index: int) -> memoryview:
        start = self._journals + JOURNAL_BYTES * index
        return self._memory[start : start + JOURNAL_BYTES]

    def in_flight(self) -> dict[int, int]:
        """Each started episode's slot, by its ticket."""
        return {ticket: index for index in range(self.indexes) if (ticket := int(self.row(index)[TICKET]))}


def _blank_file(size: int) -> int:
    if hasattr(os, "memfd_create"):
        fd = os.memfd_create("seatrial-journal")
    else:
        with tempfile.TemporaryFile() as file:
            fd = os.dup(file.fileno())
    os.ftruncate(fd, size)
    return fd
