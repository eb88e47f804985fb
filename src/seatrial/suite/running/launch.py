"""Starts or resumes a run of a suite."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import NamedTuple

from seatrial.core.errors import InputError
from seatrial.core.world import outages
from seatrial.engine.budget import Budget
from seatrial.engine.cluster.pool import RayPool
from seatrial.engine.cluster.shipment import Shipment, gather
from seatrial.engine.jobs import JobResult
from seatrial.engine.plan import Plan
from seatrial.engine.pool import Pool
from seatrial.engine.regrade import settle_references
from seatrial.engine.resume import continued
from seatrial.engine.runner import Chore, FirstErrors, Sink, execute
from seatrial.engine.workers.pool import LocalPool
from seatrial.gates.stored import VERDICT
from seatrial.models.settings import ModelSettings
from seatrial.store.reader import MANIFEST, StoredRun
from seatrial.store.writer import RunWriter
from seatrial.suite.agents.loading import why_unmetered
from seatrial.suite.load import Suite
from seatrial.suite.running.deciding import DECIDED, Decider, drawing_of
from seatrial.suite.running.inputs import InputRecorder, inputs_today
from seatrial.suite.running.manifests import manifest_of

RUNS = Path("runs")


@dataclass(frozen=True)
class Options:
    """How to run a suite. None of it changes an episode."""

    out: Path | None = None
    resume: bool = False
    workers: int | None = None  # one here, and one for each CPU on Ray
    concurrency: int = 8
    max_cost: float | None = None
    max_tokens: int | None = None
    ray: str | None = None  # a cluster's address, or `local`
    until_decided: bool = False
    against: Path | None = None  # an earlier run, for the gate to compare with

    def __post_init__(self) -> None:
        for name in ("workers", "concurrency", "max_cost", "max_tokens"):
            value = getattr(self, name)
            if value is not None and not value > 0:
                raise InputError(f"--{name.replace('_', '-')} must be more than 0, not {value}")


class Launched(NamedTuple):
    path: Path
    stopped: str | None  # why it ended before its plan did
    broken: bool = False  # an agent was given up on, since its episodes only errored
    regraded: bool = False  # an episode was judged again, after the sinks had been told of it


def launch(
    suite: Suite,
    options: Options,
    sinks: Sequence[Sink] = (),
    started: Callable[[Path, int], None] | None = None,
    chores: Iterable[Chore] = (),
) -> Launched:
    """`started` is told the run's folder, and how many episodes it already holds."""
    budget = budget_for(suite, options)
    against = None if options.against is None else StoredRun(options.against)
    drawing = drawing_of(suite, against) if options.until_decided else None
    suite.preflight()
    manifest = manifest_of(suite)
    manifest.drawing = drawing
    path = options.out or default_folder(manifest.name, options.resume)
    with RunWriter(path, options.resume) as writer:
        if (path / MANIFEST).exists():
            earlier = StoredRun(path)
            manifest.hashes["code"] |= inputs_today(earlier.manifest, suite)
            manifest = continued(earlier, manifest)
        writer.save_manifest(manifest)
        inputs = InputRecorder(suite, manifest, writer)

        def store(results: Sequence[JobResult]) -> None:
            inputs.note(results)
            writer.add(result.row for result in results)

        (path / VERDICT).unlink(missing_ok=True)  # it was of fewer episodes
        scored = writer.scored()
        if started is not None:
            started(path, len(scored))
        decider = Decider(suite, StoredRun(path), against) if options.until_decided else None
        plan = Plan(suite.experiment, scored, writer.packed, decider.order() if decider else None)
        errors = FirstErrors(suite.experiment.agents, {agent for agent, *_ in scored})
        with open_pool(suite, options) as pool:
            stopped = execute(plan, pool, store, budget, errors, [*sinks, decider] if decider else sinks, chores)
        regraded = bool(plan.saw_failure or scored) and settle_references(suite.experiment, StoredRun(path), writer)
        return Launched(path, None if stopped == DECIDED else stopped, bool(errors.given_up), regraded)


def open_pool(suite: Suite, options: Options) -> Pool:
    workers, concurrency = (1, 1) if suite.experiment.one_at_a_time else (options.workers, options.concurrency)
    look_ahead = options.max_cost is None and options.max_tokens is None and not options.until_decided
    if options.ray is None:
        return LocalPool(suite.source, workers or 1, concurrency, look_ahead)
    files = gather(suite.folder, suite.source.files)
    for folder in suite.source.command_folders:
        files |= gather(folder, ())
    shipment = Shipment(files, Path.cwd(), suite.source.moved_under)
    return RayPool(options.ray, shipment, workers, concurrency, look_ahead)


def warnings(suite: Suite) -> list[str]:
    """What a person should hear before episodes start."""
    worlds = suite.experiment.worlds.values()
    said = [f"{warning}." for warning in suite.file_warnings]
    said += dict.fromkeys(note for world in worlds for note in world.notes)
    said += [f"Episodes will be errored while {outage}" for outage in outages(worlds)]
    for world in suite.experiment.shared_worlds:
        writes = [name for name, tool in world.tools.items() if tool.writes is not False]
        listed = f" Tools that may write there: {', '.join(writes) or 'none'}." if world.knows_tools else ""
        said.append(f"Episodes run one at a time, since they share the real backend of {world.name!r}.{listed}")
    for name, agent in suite.experiment.agents.items():
        if not agent.isolated:
            said.append(f"Agent {name!r} is one service at fixed addresses, so episodes run one at a time.")
    return said


def models(suite: Suite) -> dict[str, ModelSettings]:
    return {name: spec for name, spec in suite.spec.agents.items() if isinstance(spec, ModelSettings)}


def budget_for(suite: Suite, options: Options) -> Budget:
    for name, agent in suite.experiment.agents.items():
        if options.max_tokens is not None and (problem := why_unmetered(name, agent, None)):
            raise InputError(f"--max-tokens can't be kept: {problem}")
        if options.max_cost is None or (agent.model or "").startswith("scripted/"):  # which spends nothing
            continue
        if problem := why_unmetered(name, agent, models(suite).get(name)):
            raise InputError(f"--max-cost can't be kept: {problem}")
    return Budget(options.max_cost, options.max_tokens)


def default_folder(name: str, resume: bool) -> Path:
    stem = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "run"
    if resume:
        earlier = [run for run in RUNS.glob(f"{stem}-*") if re.fullmatch(r"-\d{8}-\d{6}(-\d+)?", run.name[len(stem) :])]
        if not earlier:
            raise InputError(f"there is no run of {name!r} in {RUNS}/ to resume; name its folder with --out")
        return max(earlier)
    first = f"{stem}-{datetime.now():%Y%m%d-%H%M%S}"
    return next(path for n in count(1) if not (path := RUNS / (first if n == 1 else f"{first}-{n}")).exists())
