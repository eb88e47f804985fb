"""After a worker's death: which episode is to blame, what is left of it, and what must run again.

An episode that is known to be the cause gets no second chance, since that would flatter an agent that crashes at
random. Where the cause isn't known, every episode that was in flight runs again alone.
"""

import re
import signal
from time import monotonic
from typing import Any

import msgspec

from seatrial.core.errors import ServiceError
from seatrial.core.trace import NO_REPLY, Change, End, ModelTurn, Notice, Step
from seatrial.core.values import from_json
from seatrial.engine.jobs import Job, PartialEpisode
from seatrial.engine.workers import journal as on
from seatrial.engine.workers.process import WorkerProcess
from seatrial.faults.injector import FaultCounts

_FROM_OUTSIDE = {-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP}  # as from an operator, or for lack of memory
_LATEST_ONLY = ("faults", "changes")
_CRASHED_THREAD = re.compile(r"Current thread 0x([0-9a-f]+).*\n((?:  .*\n)*)")


def what_next(worker: WorkerProcess, last_words: str) -> list[tuple[int, Job]]:
    """The dead worker's jobs, each as it should now be run."""
    indexes = {ticket: index for ticket, index in worker.shared.in_flight().items() if ticket in worker.jobs}
    culprit = _culprit(worker, indexes, last_words)
    jobs = []
    for ticket, job in worker.jobs.items():
        if ticket == culprit:
            job = job._replace(partial=_partial_episode(worker, ticket, indexes[ticket], last_words), alone=False)
        elif ticket in indexes:
            job = job._replace(reruns=job.reruns + (job.partial is None), alone=job.alone or culprit is None)
        jobs.append((ticket, job))
    return jobs


def _culprit(worker: WorkerProcess, indexes: dict[int, int], last_words: str) -> int | None:
    row = worker.shared.worker
    from_outside = worker.process.returncode in _FROM_OUTSIDE and not worker.stalled
    for ticket in indexes:
        job = worker.jobs[ticket]
        is_suspect = job.reruns or job.partial is not None  # or it is alone only because its stage asks
        if job.alone and (is_suspect or not from_outside):
            return ticket
    if from_outside:
        return None
    named = int(row[on.EXITING]) or (0 if row[on.THREADED] else int(row[on.ON_CPU]))
    if not named and (crashed := _CRASHED_THREAD.search(last_words)):
        threads = {int(worker.shared.row(index)[on.THREAD]): ticket for ticket, index in indexes.items()}
        named = threads.get(int(crashed[1], 16), 0)
    return named if named in indexes else None


def _partial_episode(worker: WorkerProcess, ticket: int, index: int, last_words: str) -> PartialEpisode:
    earlier = worker.jobs[ticket].partial
    if earlier is not None:  # judging it took a worker down too
        if not earlier.can_rebuild:
            raise ServiceError(f"workers keep dying, even with no agent running: {how_it_died(worker, last_words)}")
        return msgspec.structs.replace(earlier, can_rebuild=False)

    row = worker.shared.row(index)
    events: dict[str, dict[int, Any]] = {"step": {}, "turn": {}, "output": {}, "faults": {}, "changes": {}}
    for line in (worker.spilled.get(ticket, b"") + worker.shared.journal(index)[: int(row[on.USED])]).splitlines():
        kind, *event = from_json(line)
        position = event[0][0] if kind == "step" else event[0]
        events[kind][0 if kind in _LATEST_ONLY else position] = event
    # A parallel call that was still in flight leaves a gap, and later steps must keep their places.
    steps: list[Step] = []
    times: list[tuple[float, float]] = []
    for number in range(1, max(events["step"], default=0) + 1):
        step, (start, end) = events["step"].get(number, (None, times[-1] if times else (0.0, 0.0)))
        steps.append(_step_of(step) if step else Step(number, "?", executed=False, status=NO_REPLY))
        times.append((start, end))

    changes, notices = events["changes"].get(0, ([], []))
    ending, error = _ending(worker, bool(row[on.AGENT_RUNNING]), last_words)
    return PartialEpisode(
        end=ending,
        error=error,
        latency=round(monotonic() - row[on.ORIGIN], 6) if row[on.ORIGIN] else None,
        steps=steps,
        step_times=times,
        model_turns=[msgspec.convert(turn, ModelTurn) for _, turn in events["turn"].values()],
        output="".join(text for _, text in events["output"].values()),
        faults=FaultCounts(*events["faults"].get(0, [()])[0]),
        changes=msgspec.convert(changes, list[Change]),
        notices=msgspec.convert(notices, list[Notice]),
        can_rebuild=len(steps) == len(events["step"]),
    )


def _step_of(values: list[Any]) -> Step:
    return msgspec.convert(dict(zip(Step.__struct_fields__, values, strict=True)), Step)


def _ending(worker: WorkerProcess, agent_running: bool, last_words: str) -> tuple[End, str]:
    who = "the agent" if agent_running else "the world or a check"
    if worker.stalled:
        error = f"{who} was still running after its time limit, and its process had to be killed"
    else:
        error = f"{who} ended its process: {how_it_died(worker, last_words)}"
    if not agent_running:
        return "errored", error
    return ("timed_out" if worker.stalled else "crashed"), error


def how_it_died(worker: WorkerProcess, last_words: str) -> str:
    code = worker.process.returncode
    cause = f"exit status {code}" if code >= 0 else f"signal {-code} ({signal.strsignal(-code)})"
    crashed = _CRASHED_THREAD.search(last_words)
    if crashed:
        return f"{cause}\nMost recent call first:\n{crashed[2]}".rstrip()
    return cause if worker.ready else f"{cause}\n{last_words[-2000:]}".rstrip()
