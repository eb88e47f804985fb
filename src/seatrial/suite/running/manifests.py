"""What a run records of its suite, and the way back from a run to its suite."""

import os
from pathlib import Path, PurePosixPath
from typing import Any

from seatrial.core.errors import InputError
from seatrial.core.masking import lacking, secrets_in, why_unknown, with_secrets
from seatrial.core.secrets import Secret
from seatrial.core.spec import Spec
from seatrial.core.values import digest, json_copy
from seatrial.core.world import Source
from seatrial.store.manifest import Manifest
from seatrial.store.reader import StoredRun
from seatrial.suite.batteries import settings_that_shape_episodes
from seatrial.suite.conditions.rephrasing import used_rephrasings
from seatrial.suite.load import Suite, SuiteSource, file_hash


def manifest_of(suite: Suite) -> Manifest:
    experiment = suite.experiment
    source = suite.source
    resolved = _in_full(suite.spec, leave_out={"json_schema", "tasks", "agents", "conditions"}) | {
        "name": experiment.name,
        "trials": experiment.trials,
        "agents": {name: _in_full(suite.spec.agents[name]) for name in experiment.agents},
        "conditions": {name: _in_full(condition) for name, condition in experiment.conditions.items()},
        "tasks": [task.written() for task in experiment.tasks.values()],
    }
    return Manifest(
        name=experiment.name,
        source=None if source.path is None else str(source.path),
        written=None if source.data is None else json_copy(source.data),
        seed=experiment.seed,
        trials=experiment.trials,
        agents=list(experiment.agents),
        tasks=list(experiment.tasks),
        conditions=list(experiment.conditions),
        narrowed=[part for part in ("tasks", "conditions") if getattr(source, part)],
        suite=resolved,
        hashes=_hashes(suite),
    )


def _in_full(spec: Spec, leave_out: set[str] | None = None) -> dict[str, Any]:
    return spec.model_dump(by_alias=True, exclude_none=True, exclude=leave_out)


def _hashes(suite: Suite) -> dict[str, dict[str, str]]:
    """Defaults are left out, so that a later release's new keys don't look like changes."""
    experiment = suite.experiment
    worlds = {world.name: world for world in experiment.worlds.values()}
    tools = {
        f"{world.name}.{name}": (tool.spec, tool.writes, tool.idempotent, tool.irreversible, tool.same)
        for world in worlds.values()
        if not world.served
        for name, tool in world.tools.items()
    }
    settings: dict[str, Any] = {
        "seed": experiment.seed,
        "limits": _chosen_values(experiment.limits),
        "share_prefix": experiment.share_prefix,
        "wait tool": experiment.offers_wait and any(agent.model for agent in experiment.agents.values()),
    }
    if suite.spec.judge is not None:
        judge = suite.spec.judge
        settings["judge"] = _chosen_values(judge) if isinstance(judge, Spec) else judge, suite.spec.safety
    settings |= settings_that_shape_episodes(suite.spec)
    if experiment.costs is not None:
        settings["costs"] = list(experiment.costs.tools.items()), experiment.costs.intervention
    if rephrasings := used_rephrasings(experiment):
        settings["rephrased prompts"] = rephrasings
    parts: dict[str, dict[str, Any]] = {
        "tasks": {name: task.written() for name, task in experiment.tasks.items()},
        "prompts": {name: (task.system, task.prompt, task.user) for name, task in experiment.tasks.items()},
        "tools": tools,
        "served tools": {name: each for name, world in worlds.items() if (each := _served_tools(world))},
        "worlds": {name: world.setup for name, world in worlds.items()},
        "agents": {name: _chosen_values(suite.spec.agents[name]) for name in experiment.agents},
        "conditions": {name: _chosen_values(condition) for name, condition in experiment.conditions.items()},
        "settings": settings,
    }
    hashes = {part: {name: digest(value) for name, value in values.items()} for part, values in parts.items()}
    return hashes | {"code": {os.path.relpath(file, suite.folder): file_hash(file) for file in suite.code_files}}


def _served_tools(world: Source) -> list[Any]:
    """Nothing while the server is down, so that a run which met an outage can be resumed."""
    tools = world.tools.values() if world.served else ()
    return [(tool.spec, tool.writes, tool.idempotent, tool.irreversible, tool.same, tool.hidden) for tool in tools]


def _chosen_values(spec: Spec) -> dict[str, Any]:
    return spec.model_dump(by_alias=True, exclude_defaults=True)


def source_of(run: StoredRun, suite: Path | None = None) -> SuiteSource:
    """The suite that made a run, as it is today. `suite` says where, if it has moved."""
    manifest = run.manifest
    if suite is not None:
        return SuiteSource(suite)
    if manifest.written is not None:
        written = with_secrets(manifest.written)
        if sources := lacking(written):
            raise InputError(f"in its suite, {why_unknown(sources)}. Name the suite's file with --suite", run.path)
        return SuiteSource(data=written)
    if manifest.suite is None:
        raise InputError("an imported run has no suite of its own; name one with --suite", run.path)
    found = next((place for place in _places(manifest.source or "") if place.is_file()), None)
    if found is None:
        raise InputError(f"its suite is no longer at {manifest.source}; say where it is with --suite", run.path)
    return SuiteSource(found)


def secrets_of(suite: Suite) -> set[Secret]:
    """The URL passwords in its tasks, conditions, worlds and code, which its stored episodes may lack."""
    experiment = suite.experiment
    code = [file.read_text(errors="replace") for file in suite.code_files if file.is_file()]
    setups = [world.setup for world in set(experiment.worlds.values())]
    return secrets_in(suite.written.data, [task.written() for task in experiment.tasks.values()], setups, code)


def _places(source: str) -> list[Path]:
    """Where it was, then each ending of that path in the working folder, as for a run that was made in CI."""
    parts = PurePosixPath(source.replace("\\", "/")).parts
    return [Path(source), *(Path.cwd().joinpath(*parts[start:]) for start in range(1, len(parts)))]
