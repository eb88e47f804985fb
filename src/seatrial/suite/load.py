"""A suite file in, ready objects out."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

from seatrial.batteries import BATTERIES
from seatrial.batteries.battery import SuiteParts
from seatrial.core.condition import Condition
from seatrial.core.errors import InputError, unknown
from seatrial.core.task import Task
from seatrial.core.trace import BASELINE
from seatrial.engine.cluster.shipment import under
from seatrial.engine.experiment import Experiment
from seatrial.episode.running import Agent
from seatrial.gyms.scenarios.generator import Scenarios
from seatrial.models.settings import ModelSettings
from seatrial.parsing.documents import Document, read_document
from seatrial.suite.agents.judges import check_judge, load_judges
from seatrial.suite.agents.loading import check_agent, load_agent
from seatrial.suite.agents.users import give_users, load_team, reach_users
from seatrial.suite.batteries import battery_conditions, parts_for_batteries, stages_of, trials_of
from seatrial.suite.code import Code
from seatrial.suite.conditions.loading import has_timed_faults, load_conditions, refuse_model_faults
from seatrial.suite.conditions.rephrasing import load_rephrasings, write_rephrasings
from seatrial.suite.spec.schema import SuiteSpec
from seatrial.suite.tasks.checking import TaskSet, bind_all
from seatrial.suite.tasks.gathering import gather_tasks, sampled
from seatrial.suite.validate import check_costs, check_gate


@dataclass(frozen=True)
class SuiteSource:
    """Where a suite comes from, and which part of it is wanted. Calling it makes the experiment, in any process."""

    path: Path | None = None
    data: Mapping[str, Any] | None = None  # in place of a file; its paths are relative to the working folder
    tasks: Sequence[str] = ()
    agents: Sequence[str] = ()
    conditions: Sequence[str] = ()
    trials: int | None = None
    folder: Path = field(default_factory=Path.cwd)
    files: Mapping[Path, str] = field(default_factory=dict)  # their hashes, when the supervisor loaded them
    command_folders: Sequence[Path] = ()  # each command's `cwd`

    def __call__(self) -> Experiment:
        for file, before in self.files.items():
            if file_hash(file) != before:
                raise InputError("it changed while the run was going on. Restore it, then use --resume", file)
        suite = load_suite(self)
        os.chdir(suite.workdir)
        return suite.experiment

    def moved_under(self, root: Path) -> "SuiteSource":
        """The same suite, on a machine where its files have been copied under `root`."""
        files = {under(root, file): before for file, before in self.files.items()}
        path = self.path and under(root, self.path.resolve())
        return replace(self, path=path, folder=under(root, self.folder), files=files)


@dataclass(frozen=True)
class Suite:
    source: SuiteSource  # absolute, so that workers can load it wherever they stand
    written: Document
    spec: SuiteSpec
    experiment: Experiment
    folder: Path
    code_files: Sequence[Path]
    generators: Mapping[str, Scenarios]  # by task id, where the world has workflows
    workdir: Path  # for running the user's code
    file_warnings: Sequence[InputError] = ()  # what its files hold that is valid, and unlikely to be meant

    def preflight(self) -> None:
        """Finds a wrong key, model or address before any money is spent, then gets any rephrasings written."""
        for name, world in self.experiment.worlds.items():
            try:
                world.preflight(self.experiment.tasks[name])
            except InputError as error:
                raise self.written.error(f"task {name!r}: {error}", "world") from None
        for name, agent in self.experiment.agents.items():
            try:
                agent.preflight()
            except InputError as error:
                raise self.written.error(f"agent {name!r}: {error}", "agents", name) from None
        check_judge(self.spec, self.written)
        reach_users(self.experiment.tasks.values(), self.written)
        write_rephrasings(self.spec, self.written, self.experiment)


_loading = threading.RLock()  # a load changes sys.path and sys.modules


def load_suite(source: SuiteSource) -> Suite:
    with _loading:
        return _load(source)


def _load(source: SuiteSource) -> Suite:
    if source.path is None:
        written = Document.of(dict(source.data or {}))
        folder = source.folder
    else:
        written = read_document(source.path)
        folder = source.path.resolve().parent
    spec = written.parse(SuiteSpec)

    code = Code(folder)
    for index in range(len(spec.plugins)):
        code.module(written.at("plugins", index))
    # The folder as the user wrote it, so that messages name files as they would.
    base = folder if source.path is None else source.path.parent
    found, everything = _tasks_of(spec, written, base, code)
    parts = parts_for_batteries(spec, written, found, everything, code)
    conditions = _conditions_of(spec, written, found, parts)
    if spec.costs is not None:
        check_costs(spec.costs, written.at("costs"), everything)
    if spec.gate:
        check_gate(spec.gate, written.at("gate"), spec.agents, conditions, found.tasks.values())

    tasks = {name: found.tasks[name] for name in _chosen("task", source.tasks, found.tasks)}
    agents = _agents_of(spec, written, _chosen("agent", source.agents, spec.agents), found, tasks, code)
    wanted = _chosen("condition", source.conditions and [BASELINE, *source.conditions], conditions)
    if source.trials is not None and source.trials < 1:
        raise InputError(f"trials must be 1 or more, not {source.trials}")

    experiment = Experiment(
        name=spec.name or (source.path.stem if source.path else "suite"),
        seed=spec.seed,
        trials=source.trials or trials_of(spec, parts),
        tasks=tasks,
        worlds={name: found.worlds[name] for name in tasks},
        agents=agents,
        conditions={name: conditions[name] for name in wanted},
        limits=spec.limits,
        functions=found.functions,
        costs=spec.costs,
        share_prefix=spec.share_prefix,
        offers_wait=has_timed_faults(conditions),  # of the whole suite, so that narrowing changes no episode
        adversarial=spec.adversarial,
        judges=load_judges(spec, written, found.tasks.values(), folder, code),
        rephrasings=load_rephrasings(spec, written, conditions, found.tasks.values(), folder),
        stages=stages_of(parts),
        teams={
            name: load_team(spec.agents[name].team, _agent_at(written, name).at("team"), found)
            for name in agents
            if spec.agents[name].team
        },
    )
    path = source.path and Path(os.path.abspath(source.path))  # noqa: PTH100
    files = {file.resolve(): file_hash(file) for file in (*code.files, *found.files, *filter(None, [path]))}
    source = replace(source, path=path, files=files, command_folders=sorted(code.folders))
    doubts = [*written.warnings, *found.warnings]
    return Suite(source, written, spec, experiment, folder, sorted(code.files), found.generators, code.workdir, doubts)


def _tasks_of(spec: SuiteSpec, written: Document, folder: Path, code: Code) -> tuple[TaskSet, TaskSet]:
    """The suite's sample, and then all the tasks that its battery may draw on."""
    keeps_spare = spec.battery is not None and BATTERIES[spec.battery].uses_spare_tasks
    found = gather_tasks(spec.model_copy(update={"sample": None}) if keeps_spare else spec, written, folder, code)
    if spec.contract is not None:
        bind_all(spec.contract, written.at("contract"), found, code)
    give_users(spec.user, written, found)
    return sampled(found, spec, written) if keeps_spare else found, found


def _conditions_of(
    spec: SuiteSpec, written: Document, found: TaskSet, parts: dict[str, SuiteParts]
) -> dict[str, Condition]:
    ready = battery_conditions(spec, written, parts)
    conditions = load_conditions(spec.conditions, written.at("conditions"), found, ready)
    if not any(isinstance(agent, ModelSettings) for agent in spec.agents.values()):
        refuse_model_faults(spec.conditions, written.at("conditions"))
    return conditions


def _agents_of(
    spec: SuiteSpec, written: Document, names: Sequence[str], found: TaskSet, tasks: Mapping[str, Task], code: Code
) -> dict[str, Agent]:
    agents = {}
    for name in names:
        agents[name] = load_agent(spec.agents[name], _agent_at(written, name), code, found.worlds.values())
        check_agent(name, spec.agents[name], agents[name], tasks.values(), spec.limits, written)
    return agents


def _agent_at(written: Document, name: str) -> Document:
    """Names such as 2024 are numbers in the file and text in the spec."""
    as_written = {str(key): key for key in written.data["agents"]}
    return written.at("agents", as_written[name])


def _chosen(what: str, wanted: Sequence[str], known: Iterable[str]) -> list[str]:
    names = dict.fromkeys(known)
    for name in wanted:
        if name not in names:
            raise InputError(unknown(what, name, names))
    return [name for name in names if not wanted or name in wanted]


def file_hash(file: Path) -> str:
    try:
        return blake2b(file.read_bytes(), digest_size=12).hexdigest()
    except OSError:
        return "missing"
