"""No process outlives a run, even when the supervisor is killed outright.

A worker leads its own session and has a mark in its environment, which what it starts inherits. A guardian, a shell
that reads a pipe from the supervisor, sweeps all of those away when that pipe closes.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress

import psutil

_LAST_WORDS_S = 1.0  # an orphaned worker sees that the supervisor has gone, and tears its worlds down


def guard(worker: int, mark: str) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read _; exec "$@"', "seatrial-guardian", sys.executable, "-P", __file__, str(worker), mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )


def sweep(worker: int, mark: str) -> None:
    """Again and again, since a process can start another while it is being looked for."""
    for _ in range(20):
        found = [process for process in psutil.process_iter() if _belongs(process, worker, mark)]
        if not found:
            return
        for process in list(found):
            with suppress(psutil.Error):
                found += process.children(recursive=True)
        _kill(found)
        time.sleep(0.005)


def end_descendants() -> None:
    """The worker's own last act: once it has gone, a child with a new session and environment can't be traced."""
    _kill(psutil.Process().children(recursive=True))


def _belongs(process: psutil.Process, worker: int, mark: str) -> bool:
    try:
        ours = os.getsid(process.pid) == worker or mark in process.environ()
        return ours and process.status() != psutil.STATUS_ZOMBIE
    except (psutil.Error, OSError):
        return False


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


if __name__ == "__main__":
    with suppress(psutil.Error):
        psutil.Process(int(sys.argv[1])).wait(_LAST_WORDS_S)
    sweep(int(sys.argv[1]), sys.argv[2])
