"""A run folder as results."""

from seatrial.core.errors import InputError
from seatrial.metrics.results import Plan, Results, Selection, collect
from seatrial.store.reader import StoredRun


def read_results(run: StoredRun, selection: Selection | None = None) -> Results:
    manifest = run.manifest
    plan = Plan(manifest.agents, manifest.tasks, manifest.conditions, manifest.trials) if manifest.trials else None
    try:
        return collect(run.episodes(), plan, selection)
    except InputError as error:
        raise InputError(error.message, error.file or run.path, error.line) from None
