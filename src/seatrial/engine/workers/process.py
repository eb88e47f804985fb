"""One worker process, as the supervisor sees it."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
from collections import deque
from contextlib import suppress
from time import monotonic

from seatrial.core.errors import ServiceError
from seatrial.engine.experiment import Loader
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.workers import journal as on
from seatrial.engine.workers.channel import Channel
from seatrial.engine.workers.journal import SharedJournal
from seatrial.engine.workers.reaper import guard, sweep
from seatrial.store.writer import StoredRow

_START = """
import gc, json, sys
sys.path[:], arguments = json.loads(sys.argv.pop())
gc.disable()  # importing leaves next to no garbage
from seatrial.engine.workers.main import main
gc.freeze()
gc.enable()
main(*arguments)
"""
_GRACE_S = 2.0  # between asking a stalled worker to unwind and killing it
_LOOK_AHEAD_S = 0.1
_MOST_AHEAD = 512


class WorkerProcess:
    """A job stays in `jobs` from when it is sent until its result is read, so the worker's death loses none.

    `spilled` has the start of a journal only for such a job. After `bury`, nothing that the worker started is left.
    """

    def __init__(self, loader: Loader, concurrency: int) -> None:
        self.jobs: dict[int, Job] = {}  # sent, and not yet back
        self.spilled: dict[int, bytes] = {}
        self.doubted: list[tuple[int, Job]] = []  # a neighbour may have used up their time
        self.ready = False
        self.retiring = False
        self.closing_s = 0.0  # the extra time that its agents need once it has been dismissed
        self.stalled = False  # the supervisor killed it
        self._recent: deque[float] = deque(maxlen=_MOST_AHEAD)
        self._nudged: tuple[float, float] | None = None  # the deadline that it missed, and when it was told
        self._mark = f"SEATRIAL_WORKER_{secrets.token_hex(8).upper()}"
        ours, theirs = socket.socketpair()
        try:
            self.shared = SharedJournal(concurrency)
            self._last_words = tempfile.TemporaryFile()  # noqa: SIM115
            arguments = json.dumps([list(map(str, sys.path)), [theirs.fileno(), self.shared.fd, concurrency]])
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._last_words,
                pass_fds=(theirs.fileno(), self.shared.fd),
                env=os.environ | {self._mark: "1"},
                start_new_session=True,
            )
            self._guardian = guard(self.process.pid, self._mark)
        except OSError as error:
            ours.close()
            raise ServiceError(f"a worker couldn't be started: {error}") from None
        finally:
            theirs.close()
        os.close(self.shared.fd)
        ours.setblocking(False)
        self.channel = Channel(ours)
        self.channel.send(loader)

    @property
    def pace(self) -> int:
        """How many jobs it has just finished, and so how many more it needs in hand to stay busy."""
        since = monotonic() - _LOOK_AHEAD_S
        while self._recent and self._recent[0] < since:
            self._recent.popleft()
        return len(self._recent)

    def give(self, jobs: list[tuple[int, Job]]) -> None:
        self.jobs.update(jobs)
        self.channel.send(jobs)

    def collect(self) -> list[tuple[int, JobResult]]:
        self.channel.flush()
        finished = []
        now = monotonic()
        for message in self.channel.receive():
            match message:
                case ("done", ticket, row, success, tokens, cost, files):
                    finished.append((ticket, JobResult(StoredRow._make(row), success, tokens, cost, files)))
                    del self.jobs[ticket]
                    self.spilled.pop(ticket, None)
                    self._recent.append(now)
                case ("doubted", ticket):
                    job = self.jobs.pop(ticket)
                    self.doubted.append((ticket, job._replace(alone=True, reruns=job.reruns + 1)))
                    self.spilled.pop(ticket, None)
                case ("spill", ticket, events):
                    self.spilled[ticket] = self.spilled.get(ticket, b"") + events
                case ("ready",):
                    self.ready = True
                case ("closing", seconds):
                    self.closing_s = seconds
                case ("retire",):
                    self.retiring = True
                case ("failed", reason):
                    raise ServiceError(reason)
        return finished

    def watch(self) -> None:
        """Enforces the deadline from outside, for code that never gives the worker's own loop a turn."""
        deadline = self.shared.worker[on.DEADLINE]
        now = monotonic()
        if not self.jobs or not 0 < deadline < now:
            return
        if self._nudged is None or self._nudged[0] != deadline:
            self._nudged = deadline, now
            self.process.send_signal(signal.SIGUSR1)
        elif now > self._nudged[1] + _GRACE_S:
            self.stalled = True
            self.process.kill()

    def hang_up(self) -> None:
        with suppress(OSError):
            self.channel.socket.shutdown(socket.SHUT_WR)

    def bury(self) -> str:
        """Ends it and all that it started. Returns what it wrote as it died."""
        sweep(self.process.pid, self._mark)
        self.process.kill()
        self.process.wait()
        self._guardian.kill()
        self._guardian.communicate()
        self.channel.socket.close()
        with self._last_words as file:
            file.seek(0)
            return file.read(1 << 20).decode(errors="replace")
