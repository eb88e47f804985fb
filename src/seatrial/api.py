"""Running a suite from Python."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from seatrial.core.text import safe
from seatrial.core.trace import Episode
from seatrial.store.reader import StoredRun
from seatrial.suite.load import SuiteSource, load_suite
from seatrial.suite.running.launch import Options, launch, warnings


@dataclass(frozen=True)
class Run:
    """A run's folder, at `path`. `stopped` says why it ended before its plan did, or is None."""

    path: Path
    stopped: str | None = None
    """Why it ended before its plan did, as when its budget ran out."""

    def report(self) -> dict[str, Any]:
        """The report as a dict, as `seatrial report --format json` prints it."""
        from seatrial.batteries import preset_gates, sections
        from seatrial.report.load import run_report

        return run_report(StoredRun(self.path), sections=sections(), gates=preset_gates())

    def episodes(self) -> Iterator[Episode]:
        """Each episode in turn, with its fields as attributes."""
        return StoredRun(self.path).episodes()


def run(
    suite: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] | None = None,
    *,
    resume: bool = False,
    workers: int | None = None,
    concurrency: int = 8,
    tasks: Sequence[str] = (),
    agents: Sequence[str] = (),
    conditions: Sequence[str] = (),
    trials: int | None = None,
    max_cost: float | None = None,
    max_tokens: int | None = None,
    ray: str | None = None,
    until_decided: bool = False,
) -> Run:
    """Runs a suite file, or a mapping with a suite's keys. The keywords are the flags of `seatrial run`.

    Raises InputError for a wrong suite, before anything is spent.
    """
    path, data = (None, suite) if isinstance(suite, Mapping) else (Path(suite), None)
    source = SuiteSource(path, data, _names(tasks), _names(agents), _names(conditions), trials)
    options = Options(
        None if out is None else Path(out),
        resume,
        workers,
        concurrency,
        max_cost,
        max_tokens,
        ray,
        until_decided,
    )
    loaded = load_suite(source)
    for warning in warnings(loaded):
        logging.getLogger("seatrial").warning("%s", safe(warning))
    launched = launch(loaded, options)
    return Run(launched.path, launched.stopped)


def _names(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names
