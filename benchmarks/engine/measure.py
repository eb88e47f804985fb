"""Runs a command, and says what it and all its processes used."""

import os
import resource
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
    output = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with psutil.Popen(list(map(str, command)), env=os.environ | SETTINGS, **output) as process:
        while watch_memory and process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(0.05)
        errors = process.communicate()[1]
    if process.returncode:
        raise SystemExit(f"{command} failed:\n{errors.decode()}")
    return Used(time.perf_counter() - started, _children_cpu() - before, peak / 1e6)


def _children_cpu():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
