"""A run's plan, carried by the first episode of its export, so that what never ran is still missed after an import."""

from collections.abc import Iterator

from msgspec.structs import asdict

from seatrial.core.trace import Episode, RunPlan
from seatrial.interop.importing.records import Record
from seatrial.store.manifest import Manifest
from seatrial.store.reader import StoredRun

_MOST_PLANNED = 100_000_000


def with_plan(run: StoredRun) -> Iterator[Episode]:
    """A run that holds all that it planned needs none."""
    manifest = run.manifest
    plan = None
    if manifest.drawing is not None or (manifest.planned or 0) > len(run):
        plan = RunPlan(**{name: getattr(manifest, name) for name in RunPlan.__struct_fields__})
    for episode in run.episodes():
        episode.run_plan = plan
        plan = None
        yield episode


class PlanKeeper:
    """Takes the plan off the episodes that are imported, and gives it to their manifest.

    One import has at most one plan. Every episode passes through `take` before `give` is called.
    """

    def __init__(self) -> None:
        self._found: tuple[RunPlan, Record] | None = None
        self._cells: set[tuple[str, str, str]] = set()

    def take(self, episode: Episode, record: Record) -> None:
        plan = episode.run_plan
        episode.run_plan = None
        self._cells.add((episode.agent, episode.task_id, episode.condition))
        if plan is None:
            return
        if self._found is not None and self._found[0] != plan:
            raise record.error(f"this run is unfinished, as is another at {self._found[1].place}. Import them apart")
        if len(plan.agents) * len(plan.tasks) * len(plan.conditions) * plan.trials > _MOST_PLANNED:
            raise record.error(f"run_plan: it plans more than {_MOST_PLANNED:,} episodes")
        self._found = plan, record

    def give(self, manifest: Manifest) -> None:
        if self._found is None:
            return
        plan, record = self._found
        planned = set(plan.agents), set(plan.tasks), set(plan.conditions)
        if plan.drawing and not all(all(map(set.__contains__, planned, cell)) for cell in self._cells):
            raise record.error("this run stopped when its gate was decided, so it can't be pooled. Import it alone")
        for name, value in asdict(plan).items():
            setattr(manifest, name, value)
