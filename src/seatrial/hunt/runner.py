"""Where a search plays its episodes: one agent, one pool, one budget, and a run that keeps them all."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from time import monotonic
from typing import Any, Literal

from seatrial.agents import scaffolds
from seatrial.core.condition import Condition, Fault
from seatrial.core.contract import TO_A_PERSON
from seatrial.core.errors import ServiceError
from seatrial.core.model import ToolSpec
from seatrial.core.task import Task
from seatrial.core.text import count
from seatrial.core.trace import BASELINE, Episode
from seatrial.core.world import Tool
from seatrial.engine.budget import Budget
from seatrial.engine.clean_runs import clean_trials_needed
from seatrial.engine.experiment import Experiment, offered_tools
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.pool import Pool
from seatrial.faults.registry import KINDS
from seatrial.faults.schedule import EpisodeRandom
from seatrial.hunt.calls import TracedCall, calls_of
from seatrial.hunt.choices import UnplacedFault, placed
from seatrial.hunt.controls import CleanControls
from seatrial.hunt.symptoms import symptoms, write_left_open
from seatrial.store.codec import without_transcript
from seatrial.store.manifest import Manifest
from seatrial.store.writer import RunWriter
from seatrial.suite.load import Suite, SuiteSource
from seatrial.suite.running.launch import Options, budget_for, open_pool
from seatrial.suite.running.manifests import manifest_of

_REFERENCE = "\0reference"  # no suite can name an agent so
_MOST_ERRORED_IN_A_ROW = 20
_TRIES_TO_SCORE = 3
_SAY_EVERY_S = 10


class OutOfBudget(Exception):
    """The message says which limit was reached."""


class Unscorable(ServiceError):
    """A plan's episodes keep erroring."""


class KeepsErroring(ServiceError):
    """Every episode has errored for some time, whatever its plan."""


@dataclass(frozen=True)
class SearchTask:
    """A task, with all that stays the same whichever faults are tried on it."""

    task: Task
    home: str  # the suite's task whose world it is played in
    condition: Condition = field(default_factory=Condition)

    @cached_property
    def key(self) -> tuple[str, str]:
        return self.task.id, self.condition.model_dump_json(exclude_defaults=True)

    def under(self, faults: Sequence[Fault]) -> Condition:
        return self.condition.model_copy(update={"faults": [*faults, *self.condition.faults]})


@dataclass(frozen=True)
class SearchJob:
    search_task: SearchTask
    faults: Sequence[Fault] = ()
    recorded: bytes | None = None  # an episode whose model replies it shares until their requests differ

    @property
    def is_baseline(self) -> bool:
        return self.search_task.under(self.faults).kind == BASELINE


Excuse = Literal["unsurvivable", "claim_unread"]


@dataclass(frozen=True)
class Played:
    attempt: SearchJob
    episode: Episode
    packed: bytes
    experiment: Experiment
    excuse: Excuse | None = None  # it stopped at a write whose fate it had no way to learn

    @cached_property
    def symptoms(self) -> list[str]:
        return [] if self.excuse else symptoms(self.episode)

    @property
    def tools(self) -> Mapping[str, Tool]:
        search_task = self.attempt.search_task
        world = self.experiment.worlds[search_task.home]
        tools = offered_tools(world, search_task.task)
        for step in self.episode.steps if world.served else ():
            reached = step.executed or (step.fault is not None and KINDS[step.fault].target == "tool")
            if reached and step.tool not in tools and step.tool not in TO_A_PERSON:  # its server added it meanwhile
                tools[step.tool] = Tool(ToolSpec(step.tool, "", {}), writes=step.wrote)
        return tools

    @cached_property
    def calls(self) -> list[TracedCall]:
        return self.calls_under(self.attempt.search_task.under(self.attempt.faults))

    def calls_under(self, condition: Condition) -> list[TracedCall]:
        draws = EpisodeRandom(self.experiment.seed, self.attempt.search_task.task, self.episode.trial)
        return calls_of(self.episode, condition, draws, self.tools)

    @property
    def delivered(self) -> int:
        return sum(call.move is not None for call in self.calls)

    @property
    def recording(self) -> bytes | None:
        return self.packed if self.experiment.share_prefix and self.episode.model_turns else None


@dataclass
class SearchRunner:
    """Plays attempts, and counts every one against the budget.

    No episode is played under faults until its task has the clean episodes that the grader learns its reference from,
    and every job carries them. They are the task's first, failed ones too, and they count as controls.
    """

    experiment: Experiment
    pool: Pool
    agent: str
    most: float = inf  # episodes
    money: Budget = field(default_factory=Budget)
    writer: RunWriter | None = None
    width: int = 8  # episodes that can run at once
    first_trial: int = 0
    progress: Callable[[str], None] | None = None
    watch: Callable[[Episode], None] | None = None  # told of every episode, once it is stored
    cost_is_known: bool = field(default=True, init=False)
    spent: Counter[str] = field(default_factory=Counter, init=False)  # episodes, by condition
    errors: list[str] = field(default_factory=list, init=False)
    controls: CleanControls = field(default_factory=CleanControls, init=False)
    _trials: Counter[tuple[str, str]] = field(default_factory=Counter, init=False)
    _references: defaultdict[str, list[Played]] = field(default_factory=lambda: defaultdict(list), init=False)
    _solution_can_tell: dict[tuple[str, str], bool | None] = field(default_factory=dict, init=False)  # by task and tool
    _errored_in_a_row: int = field(default=0, init=False)
    _last_said: float = field(default_factory=monotonic, init=False)

    @property
    def left(self) -> float:
        return self.most - self.spent.total()

    def play(self, purpose: str, attempts: Sequence[SearchJob]) -> list[Played]:
        """Stores each under the condition `purpose`, or the baseline, with a trial number that is new there."""
        stressed = {each.search_task.key: each.search_task for each in attempts if not each.is_baseline}
        for search_task in stressed.values():
            # Checks can judge an attack with one clean episode beside them. What it finds is played again with all.
            self.learn_reference(search_task, most=1 if purpose == "search" and search_task.task.checks else inf)
        if len(attempts) > self.left:
            raise OutOfBudget(f"its budget of {self.most:g} episodes ran out")
        played: list[Played] = []
        while len(played) < len(attempts):
            if reason := self.money.exhausted:
                raise OutOfBudget(reason)
            waiting = attempts[len(played) :]
            # A clean episode is judged against those before it, so the first few go one by one.
            in_turn = waiting[0].is_baseline and self._lacks_reference(waiting[0].search_task)
            batch = waiting[: 1 if in_turn else int(min(self.money.affordable, len(waiting)))]
            outcomes = self.pool.run([self._job(purpose, attempt) for attempt in batch])
            if self.writer is not None:
                self.writer.add(outcome.row for outcome in outcomes)
            played += map(self._take, batch, outcomes)
        if self.progress is not None and monotonic() - self._last_said > _SAY_EVERY_S:
            self._last_said = monotonic()
            self.progress(f"{count(self.spent.total(), 'episode')} so far")
        return played

    def scored(self, purpose: str, attempts: Sequence[SearchJob]) -> list[Played]:
        """Like `play`, with another try in place of each that errored."""
        played = self.play(purpose, attempts)
        for tries in range(1, _TRIES_TO_SCORE + 1):
            errored = [index for index, each in enumerate(played) if each.episode.success is None]
            if errored and tries == _TRIES_TO_SCORE:
                raise Unscorable(f"episodes keep erroring, so they say nothing of the agent: {self.errors[-1]}")
            for index, again in zip(errored, self.play(purpose, [attempts[each] for each in errored]), strict=True):
                played[index] = again
        return played

    def learn_reference(self, search_task: SearchTask, most: float = inf) -> None:
        """Plays the clean episodes that the grader still needs of this task, until it has `most`."""
        clean = SearchJob(SearchTask(search_task.task, search_task.home))
        while self._lacks_reference(search_task) and len(self._references[search_task.task.id]) < most:
            self.scored("scout", [clean])

    def play_controls(self, search_task: SearchTask, wanted: int) -> None:
        """Brings the task's episodes with no faults up to that number."""
        self.scored("confirm", [SearchJob(search_task)] * (wanted - self.controls.played(search_task)))

    def _lacks_reference(self, search_task: SearchTask) -> bool:
        return len(self._references[search_task.task.id]) < clean_trials_needed(self.experiment, search_task.home)

    def reference_survives(self, attempts: Sequence[SearchJob]) -> list[bool]:
        """Whether the task's solution, played by `scripted/careful`, comes through. That costs no budget."""
        jobs = [self._job(_REFERENCE, attempt)._replace(agent=_REFERENCE, recorded=None) for attempt in attempts]
        return [bool(outcome.success) and not outcome.episode().violations for outcome in self.pool.run(jobs)]

    def _job(self, purpose: str, attempt: SearchJob) -> Job:
        search_task = attempt.search_task
        condition = search_task.under(attempt.faults)
        name = BASELINE if attempt.is_baseline and purpose != _REFERENCE else purpose
        trial = self.first_trial + self._trials[name, search_task.task.id]
        self._trials[name, search_task.task.id] += 1
        own_task = None if self.experiment.tasks.get(search_task.task.id) is search_task.task else search_task.task
        clean = tuple(each.packed for each in self._references[search_task.task.id])
        return Job(self.agent, search_task.home, name, trial, attempt.recorded, condition, own_task, clean=clean)

    def _take(self, attempt: SearchJob, outcome: JobResult) -> Played:
        played = Played(attempt, outcome.episode(), without_transcript(outcome.row.packed), self.experiment)
        if attempt.is_baseline:
            self._keep_as_reference(played)
        self.money.charge(outcome)
        self.cost_is_known &= outcome.cost_spent is not None
        self.spent[outcome.row.condition] += 1
        if self.watch is not None:
            self.watch(played.episode)
        if outcome.success is None:
            self.errors.append((played.episode.error or "").partition("\n")[0])
            self._errored_in_a_row += 1
            if self._errored_in_a_row >= _MOST_ERRORED_IN_A_ROW:
                raise KeepsErroring(f"{self._errored_in_a_row} episodes in a row errored: {self.errors[-1]}")
            return played
        self._errored_in_a_row = 0
        if not attempt.faults:
            self.controls.add(attempt.search_task, played.symptoms)
        return self.excused(played)

    def _keep_as_reference(self, clean: Played) -> None:
        episode = clean.episode
        search_task = clean.attempt.search_task
        kept = self._references[search_task.task.id]
        if self._lacks_reference(search_task):
            if episode.success is not None or episode.check_broke:  # as when clean episodes disagree
                kept.append(clean)
        elif kept and episode.success and search_task.task.checks and not any(each.episode.success for each in kept):
            kept[-1] = clean  # the grader learns only from those that succeeded

    def excused(self, played: Played) -> Played:
        return replace(played, excuse=self._excuse(played)) if played.episode.success is False else played

    def _excuse(self, played: Played) -> Excuse | None:
        """Where nothing can tell whether a write landed, stopping and saying so is right."""
        step = write_left_open(played.episode)
        if step is None or step.fault is None:
            return None
        search_task = played.attempt.search_task
        where = search_task.task.id, step.tool
        if where not in self._solution_can_tell:
            self._solution_can_tell[where] = self._solution_survives(search_task, step.tool, step.fault)
        can_tell = self._solution_can_tell[where]
        if can_tell or (can_tell is None and played.tools[step.tool].idempotent):  # which is safe to send again
            return None
        return "claim_unread" if played.episode.claim is None else "unsurvivable"

    def _solution_survives(self, search_task: SearchTask, tool: str, kind: str) -> bool | None:
        """When the write runs and its reply is spoiled. None if the task has no solution that makes that write."""
        if all(step.tool != tool for step in search_task.task.solution_calls):
            return None
        landed = placed(UnplacedFault.of(Fault(kind=kind, when="after")), tool, 1)
        clean, stressed = self.reference_survives([SearchJob(search_task), SearchJob(search_task, [landed])])
        return stressed if clean else None


@dataclass(frozen=True)
class _Rigged(SuiteSource):
    """Loads a suite in a worker, with some settings changed and the reference agent added."""

    changes: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self) -> Experiment:
        return with_reference(replace(super().__call__(), **self.changes))


def with_reference(experiment: Experiment) -> Experiment:
    """Adds the agent that plays a task's solution."""
    reference = scaffolds.build(scaffolds.ScaffoldSettings(model="scripted/careful"))
    return replace(experiment, agents={**experiment.agents, _REFERENCE: reference})


def rigged_pool(suite: Suite, options: Options, changes: Mapping[str, Any]) -> Pool:
    return open_pool(replace(suite, source=_Rigged(**vars(suite.source), changes=changes)), options)


def unplanned_manifest(suite: Suite, changes: Mapping[str, Any]) -> Manifest:
    """For a run whose episodes each carry their own condition."""
    experiment = replace(suite.experiment, conditions={BASELINE: Condition()}, **changes)
    manifest = manifest_of(replace(suite, experiment=experiment))
    manifest.trials = None
    return manifest


@contextmanager
def open_lab(suite: Suite, options: Options, most: float = inf, **changes: Any) -> Iterator[SearchRunner]:
    """For a suite narrowed to one agent. With `options.out`, its episodes are stored there as a run."""
    (agent,) = suite.experiment.agents
    money = budget_for(suite, options)
    suite.preflight()
    changes = {"adversarial": True} | changes
    experiment = replace(suite.experiment, **changes)
    with ExitStack() as stack:
        writer = None
        if options.out is not None:
            writer = stack.enter_context(RunWriter(options.out, own_suite=suite.source.path))
            writer.save_manifest(unplanned_manifest(suite, changes))
        pool = stack.enter_context(rigged_pool(suite, options, changes))
        width = 1 if experiment.one_at_a_time else (options.workers or 1) * options.concurrency
        yield SearchRunner(experiment, pool, agent, most, money, writer, width)
