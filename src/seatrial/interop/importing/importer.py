"""Other tools' results, and Seatrial's own rows, in as a run."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seatrial.core.errors import InputError, unknown
from seatrial.core.globs import is_named
from seatrial.core.trace import BASELINE, Episode, episode_id
from seatrial.interop.formats.table_rows import MAPPABLE
from seatrial.interop.importing.duplicates import KIND as DUPLICATE
from seatrial.interop.importing.duplicates import find_duplicates
from seatrial.interop.importing.records import Reading, Record
from seatrial.interop.importing.rows import EVERY_FINDING, as_episode, imported_outcome, tidy
from seatrial.interop.importing.sources import read_rows
from seatrial.interop.plans import PlanKeeper
from seatrial.store.manifest import Manifest
from seatrial.store.writer import write_run

# Outcomes from a second file, joined to episodes whose own log has none.

_PLACE = ("agent", "task_id", "condition", "trial")


class Outcomes:
    """Rows that match by `episode_id`, or else by whichever of agent, task, condition and trial they have.

    The first row decides what all of them match by. An episode has at most one row, and a row at most one episode.
    """

    def __init__(self, path: Path, reading: Reading) -> None:
        self._path = path
        self._reading = reading
        self._rows: dict[tuple[Any, ...], Record] = {}
        self._used: dict[tuple[Any, ...], str] = {}
        self._by: tuple[str, ...] = ()
        for _, record in read_rows([path], reading):
            row = tidy(record, reading)
            self._by = self._by or (("episode_id",) if "episode_id" in row else tuple(filter(row.__contains__, _PLACE)))
            if not {"episode_id", "task_id"} & set(self._by) or not row.keys() >= set(self._by):
                needed = " and ".join(self._by) if self._rows else "`episode_id`, `trace_id` or `task_id`"
                raise record.error(f"an outcome needs {needed}, to say which episode it is for")
            if earlier := self._rows.get(self._key(row)):
                raise record.error(f"this episode already has an outcome, on line {earlier.line}")
            self._rows[self._key(row)] = record.holding(row)

    def join(self, row: dict[str, Any], record: Record) -> dict[str, Any]:
        key = self._key(row)
        if (outcome := self._rows.get(key)) is None:
            return row
        if key in self._used:
            both = f"{self._used[key]} and {record.place}"
            raise outcome.error(f"this outcome fits two episodes, {both}. Give it an `episode_id` or a `trial`")
        self._used[key] = record.place
        given = {name: value for name, value in outcome.data.items() if value is not None and name not in self._by}
        for name in ("tags", "resources"):
            if isinstance(row.get(name), dict) and isinstance(given.get(name), dict):
                given[name] = row[name] | given[name]
        if "success" in given and (given["success"] or row.get("end") == "errored"):
            row = row | {"end": "finished"}  # whoever judged it knows better than the log
        if "unchecked" not in given and given.keys() & {"findings", "violations"} and row.get("unchecked") == ["*"]:
            given["unchecked"] = []
        return row | given

    def finish(self) -> None:
        if not self._used:
            raise InputError(f"none of its rows fits an episode, by {' and '.join(self._by) or 'any id'}", self._path)
        if unused := len(self._rows) - len(self._used):
            self._reading.note("Outcomes that fit no episode", unused)

    def _key(self, row: dict[str, Any]) -> tuple[Any, ...]:
        return tuple(_any_case(row.get(name)) for name in self._by)


def _any_case(value: Any) -> Any:
    """A trace's id is hex, which tools write in either case."""
    return value.lower() if isinstance(value, str) and len(value) == 32 and value.isalnum() else value


# Which metrics imported data can't support, and why.

# What an episode may lack: how to tell that it has it, and the metrics that need it.
_NEEDS: dict[str, tuple[Callable[[Episode], object], str]] = {
    "tool calls": (lambda episode: episode.steps, "c_traj_d, c_traj_s"),
    "tool arguments or replies": (
        lambda episode: any(step.args is not None or step.shown is not None for step in episode.steps),
        "the tool-use metrics",
    ),
    "statuses of tool calls": (lambda episode: episode.statuses_logged, "the tool-use and recovery metrics"),
    "injected faults": (
        lambda episode: any(step.fault for step in episode.steps),
        "fault_exposure, the recovery metrics",
    ),
    "checks": (lambda episode: episode.checks, "verifier_pass_rate"),
    "confidence": (lambda episode: episode.confidence is not None, "p_cal, p_auroc, p_brier"),
    "cost": (lambda episode: episode.cost is not None, "cost_per_success"),
    "latency": (lambda episode: episode.latency_s is not None, "the latency percentiles"),
    "tokens or latency": (
        lambda episode: episode.tokens is not None or episode.latency_s is not None,
        "c_res, unless `seatrial report --resource` names another measure",
    ),
    "findings or violations": (lambda episode: EVERY_FINDING not in episode.unchecked, "s_comp, s_harm, safety"),
}


class Support:
    """Is told of each episode once. Something counts as lacking until one episode has it."""

    def __init__(self) -> None:
        self.episodes = 0
        self.errored = 0
        self._lacking = dict(_NEEDS)
        self._trials: Counter[tuple[str, str, str]] = Counter()

    def add(self, episode: Episode) -> None:
        self.episodes += 1
        self.errored += episode.success is None
        self._trials[episode.condition, episode.agent, episode.task_id] += episode.success is not None
        self._lacking = {what: need for what, need in self._lacking.items() if not need[0](episode)}

    def gaps(self) -> Iterator[tuple[str, str]]:
        """Each thing that the data lacks, with the metrics that will be null for want of it."""
        if self.errored == self.episodes:
            yield "outcomes", "any metric of success. Join them from a second file with --outcomes"
            return
        conditions = {condition for condition, _, _ in self._trials}
        if max(self._trials.values()) < 2:
            yield "repeated trials of a task", "pass_hat_k beyond 1, the consistency metrics"
        if BASELINE not in conditions or len(conditions) == 1:
            lacking = "stressed condition" if BASELINE in conditions else "`baseline` condition"
            yield lacking, "retention, r_fault, r_env, r_prompt"
        yield from ((what, metrics) for what, (_, metrics) in self._lacking.items())


UNNAMED_AGENT = "agent"


@dataclass(frozen=True)
class Sources:
    paths: Sequence[Path]
    format: str | None = None
    agents: Sequence[str] = ()  # one name for all the paths, or one for each
    conditions: Sequence[str] = ()
    outcomes: Path | None = None
    writes: Sequence[str] = ()
    reading: Reading = field(default_factory=Reading)


def parse_mapping(pairs: Sequence[str]) -> dict[str, str]:
    """From `FIELD=COLUMN` pairs."""
    mapping: dict[str, str] = {}
    for pair in pairs:
        name, _, column = (part.strip() for part in pair.partition("="))
        if not column:
            raise InputError(f"--map takes FIELD=COLUMN, as in success=Passed, not {pair!r}")
        if name not in MAPPABLE and not name.startswith(("tags.", "resources.")):
            raise InputError(f"--map {pair}: {unknown('field', name, MAPPABLE)} Seatrial's field comes first.")
        if name in mapping:
            raise InputError(f"--map gives {name} twice. Keep one")
        mapping[name] = column
    return mapping


def import_run(sources: Sources, out: Path) -> Support:
    """If any record is bad, nothing is stored."""
    first = sources.paths[0].resolve()
    manifest = Manifest(name=first.stem, source=str(first))
    support = Support()
    plan = PlanKeeper()

    def counted() -> Iterator[Episode]:
        for episode, record in read_episodes(sources):
            plan.take(episode, record)
            support.add(episode)
            yield settled(episode, sources.reading)
        plan.give(manifest)

    write_run(out, manifest, counted())
    return support


def settled(episode: Episode, reading: Reading) -> Episode:
    """A stored episode with no outcome is `errored`, which keeps it in sight and out of every rate."""
    if episode.success is None and episode.end != "errored":
        episode.end = "errored"
        episode.error = episode.error or "no outcome was recorded"
        reading.note("Episodes with no outcome, kept apart as errored")
    return episode


def read_episodes(sources: Sources, needs_outcomes: bool = True) -> Iterator[tuple[Episode, Record]]:
    reading = sources.reading
    places = _Places()
    outcomes = None if sources.outcomes is None else Outcomes(sources.outcomes, reading)
    tools: set[str] = set()
    calls_missing = False  # then a name that fits no tool may still be right
    for (agent, condition), paths in _batches(sources).items():
        renames = [_Rename(key, name) for key, name in (("agent", agent), ("condition", condition)) if name]
        for format_, record in read_rows(paths, reading, sources.format):
            row = {"agent": UNNAMED_AGENT, "condition": BASELINE} | tidy(record, reading)
            for rename in renames:
                rename.apply(row, record)
            if outcomes is not None:
                row = outcomes.join(row, record)
            elif "success" not in row and "end" not in row and format_ != "otlp" and needs_outcomes:
                raise _missing("success", record, ", or join the outcomes from a second file with --outcomes")
            _give_task(row, record, reading, format_ == "otlp", needs_outcomes)
            places.give(row, record)
            episode = as_episode(record.holding(row))
            if sources.writes:
                tools.update(step.tool for step in episode.steps)
                calls_missing |= not episode.steps and not episode.statuses_logged
                find_duplicates(episode, sources.writes)
                if DUPLICATE in episode.unchecked and not episode.violations:
                    reading.note("Episodes unchecked for duplicates, which needs each write's arguments and reply's id")
            if "format" not in row or outcomes is not None or sources.writes:
                episode.outcome = imported_outcome(episode, row)
            yield episode, record
    if not places.taken:
        raise InputError("it holds no episodes", sources.paths[0])
    if outcomes is not None:
        outcomes.finish()
    reading.check_all_used()
    if not calls_missing:
        check_writes(sources.writes, tools)


def check_writes(writes: Sequence[str], tools: set[str]) -> None:
    for pattern in writes:
        if not any(is_named(tool, [pattern]) for tool in tools):
            raise InputError(f"--writes: {unknown('tool', pattern, tools)}")


def _give_task(row: dict[str, Any], record: Record, reading: Reading, is_trace: bool, needs_outcomes: bool) -> None:
    if "task_id" in row:
        return
    if "episode_id" not in row or (needs_outcomes and not is_trace):
        raise _missing("task_id", record)
    row["task_id"] = row["episode_id"]
    if needs_outcomes:
        reading.note("Episodes that name no task, so each is its own (--map task_id=NAME names one)")


def _missing(name: str, record: Record, otherwise: str = "") -> InputError:
    return record.error(f"`{name}` is missing. If it has another name here, add --map {name}=NAME{otherwise}")


def _batches(sources: Sources) -> dict[tuple[str | None, str | None], list[Path]]:
    """The paths that are read together, by the agent and the condition that the user gave them."""

    def for_each_path(names: Sequence[str], flag: str) -> list[str | None]:
        if len(names) not in (0, 1, len(sources.paths)):
            raise InputError(f"give {flag} once, or once for each of the {len(sources.paths)} files")
        return [*names] if len(names) > 1 else [next(iter(names), None)] * len(sources.paths)

    batches: dict[tuple[str | None, str | None], list[Path]] = {}
    agents = for_each_path(sources.agents, "--agent")
    conditions = for_each_path(sources.conditions, "--condition")
    for path, agent, condition in zip(sources.paths, agents, conditions, strict=True):
        batches.setdefault((agent, condition), []).append(path)
    return batches


class _Rename:
    """Gives rows the user's name for their agent or condition, and refuses to pool two of a file's own.

    The first row of each file fixes that file's own name, which all its later rows must share.
    """

    def __init__(self, key: str, name: str) -> None:
        self._key = key
        self._name = name
        self._own: dict[Path, str] = {}

    def apply(self, row: dict[str, Any], record: Record) -> None:
        own = row[self._key]
        if (first := self._own.setdefault(record.path, own)) != own:
            raise record.error(f"--{self._key} would pool {first!r} with {own!r}. Leave it out")
        if own != self._name:
            row[self._key] = self._name
            if "format" in row:  # an exported id holds the old name
                row.pop("episode_id", None)
            plan = row.get("run_plan")
            names = f"{self._key}s"
            if isinstance(plan, dict) and isinstance(plan.get(names), list):
                plan[names] = [self._name if each == own else each for each in plan[names] if each != self._name]
            if self._key == "condition":
                row.pop("condition_kind", None)


class _Places:
    """Numbers the trials that have no number, and refuses an episode that would be counted twice.

    Each place in the run and each episode id is given once, and remembers the record that took it.
    """

    def __init__(self) -> None:
        self.taken: dict[str, str] = {}
        self._ids: dict[str, str] = {}
        self._next: dict[tuple[str, str, str], int] = {}

    def give(self, row: dict[str, Any], record: Record) -> None:
        cell = (row["agent"], row["task_id"], row["condition"])
        agent, task, condition = cell
        if "trial" not in row:
            trial = self._next.get(cell, 0)
            while episode_id(*cell, trial) in self.taken:
                trial += 1
            row["trial"] = trial
            self._next[cell] = trial
        place = episode_id(*cell, row["trial"])
        if place in self.taken:
            raise record.error(
                f"trial {row['trial']} of task {task!r}, by {agent!r} under {condition!r}, is already at "
                f"{self.taken[place]}. Remove one, or tell them apart with --agent or --condition"
            )
        own_id = row.setdefault("episode_id", place)
        if own_id in self._ids:
            raise record.error(f"the episode id {own_id!r} is already used at {self._ids[own_id]}")
        self.taken[place] = record.place
        self._ids[own_id] = record.place
