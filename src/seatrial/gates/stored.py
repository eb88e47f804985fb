"""A run folder as results."""

from dataclasses import replace

from seatrial.core.errors import InputError
from seatrial.metrics.results import PlannedEpisodes, Results, Selection, collect
from seatrial.store.reader import StoredRun


def read_results(run: StoredRun, selection: Selection | None = None) -> Results:
    manifest = run.manifest
    # A run that stops when its gate is decided planned what it holds, as an imported one did.
    trials = 0 if manifest.drawing else manifest.trials or 0
    plan = PlannedEpisodes(manifest.agents, manifest.tasks, manifest.conditions, trials)
    try:
        return replace(collect(run.episodes(), plan, selection), until_decided=manifest.drawing is not None)
    except InputError as error:
        raise InputError(error.message, error.file or run.path, error.line) from None
