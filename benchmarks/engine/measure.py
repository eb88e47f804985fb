"""Runs a command, and says what it and all its processes used."""

import os
import resource
import signal
import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

SETTINGS = {
    "DO_NOT_TRACK": "1",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "PYDANTIC_AI_NO_BANNER": "1",
    "PYTHONDONTWRITEBYTECODE": "",  # or start-up would be mostly compiling
}


class Used(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float  # all its processes together; 0 unless asked for, since watching costs CPU


def measure(*command, watch_memory=False):
    before, started, peak = _children_cpu(), time.perf_counter(), 0
    with _started(command) as process:
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.05)
        errors = process.communicate()[1]
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{errors.decode()}")
    return Used(time.perf_counter() - started, _children_cpu() - before, peak / 1e6)


def in_turns(*commands, turn_s=0.5):
    """The CPU time of each command. They run in turns, with the others stopped, so a host's drift meets them alike.

    They share one core, since two virtual ones can differ in speed. That needs Linux.
    """
    waiting = [_started(("taskset", "--cpu-list", min(os.sched_getaffinity(0)), *command)) for command in commands]
    cpu = dict.fromkeys(waiting, 0.0)
    for process in waiting:
        _signal_all(process, signal.SIGSTOP)
    try:
        while waiting:
            _signal_all(waiting[0], signal.SIGCONT)
            before = _children_cpu()
            try:
                errors = waiting[0].communicate(timeout=turn_s)[1]
            except subprocess.TimeoutExpired:
                _signal_all(waiting[0], signal.SIGSTOP)
                waiting.append(waiting.pop(0))
                continue
            process = waiting.pop(0)
            if process.returncode:
                raise SystemExit(f"{process.args} failed:\n{errors.decode()}")
            cpu[process] = _children_cpu() - before
    finally:
        for process in waiting:
            _signal_all(process, signal.SIGKILL)
    return list(cpu.values())


def _started(command):
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    return psutil.Popen(list(map(str, command)), env=os.environ | SETTINGS, **output)


def _signal_all(process, number):
    for each in (process, *process.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            each.send_signal(number)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
