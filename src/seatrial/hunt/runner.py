"""Where a search plays its episodes: one agent, one pool, one budget, and a run that keeps them all."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import inf
from time import monotonic
from typing import Any

from seatrial.agents import scaffolds
from seatrial.core.condition import Condition, Fault
from seatrial.core.errors import ServiceError
from seatrial.core.task import Task
from seatrial.core.trace import BASELINE, Episode
from seatrial.engine.budget import Budget
from seatrial.engine.experiment import Experiment, offered_tools
from seatrial.engine.jobs import Job, JobResult
from seatrial.engine.pool import Pool
from seatrial.faults.schedule import EpisodeRandom
from seatrial.hunt.calls import TracedCall, calls_of
from seatrial.hunt.symptoms import symptoms
from seatrial.store.case import TrialCount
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
_LIKE_OTHERS = 5  # what other tasks' clean rate counts for, in episodes


class OutOfBudget(Exception):
    """The message says which limit was reached."""


class Unscorable(ServiceError):
    """A plan's episodes keep erroring."""


@dataclass(frozen=True)
class SearchTask:
    """A task, with all that stays the same whichever faults are tried on it."""

    task: Task
    home: str  # the suite's task whose world it is played in
    condition: Condition = field(default_factory=Condition)

    def under(self, faults: Sequence[Fault]) -> Condition:
        return self.condition.model_copy(update={"faults": [*faults, *self.condition.faults]})


@dataclass(frozen=True)
class Attempt:
    search_task: SearchTask
    faults: Sequence[Fault] = ()
    recorded: bytes | None = None  # an episode whose model replies it shares until their requests differ


@dataclass(frozen=True)
class Played:
    attempt: Attempt
    episode: Episode
    packed: bytes
    experiment: Experiment

    @cached_property
    def symptoms(self) -> list[str]:
        return symptoms(self.episode)

    @cached_property
    def calls(self) -> list[TracedCall]:
        return self.calls_under(self.attempt.search_task.under(self.attempt.faults))

    def calls_under(self, condition: Condition) -> list[TracedCall]:
        search_task, experiment = self.attempt.search_task, self.experiment
        draws = EpisodeRandom(experiment.seed, search_task.task, self.episode.trial)
        return calls_of(
            self.episode, condition, draws, offered_tools(experiment.worlds[search_task.home], search_task.task)
        )

    @property
    def delivered(self) -> int:
        return sum(call.move is not None for call in self.calls)

    @property
    def recording(self) -> bytes | None:
        return self.packed if self.experiment.share_prefix and self.episode.model_turns else None


@dataclass
class SearchRunner:
    experiment: Experiment
    pool: Pool
    agent: str
    most: float = inf  # episodes
    money: Budget = field(default_factory=Budget)
    writer: RunWriter | None = None
    width: int = 8  # episodes that can run at once
    first_trial: int = 0
    progress: Callable[[str], None] | None = None
    cost_is_known: bool = field(default=True, init=False)
    spent: Counter[str] = field(default_factory=Counter, init=False)  # episodes, by condition
    errors: list[str] = field(default_factory=list, init=False)
    _trials: Counter[tuple[str, str]] = field(default_factory=Counter, init=False)
    _clean: defaultdict[str, Counter[str | None]] = field(default_factory=lambda: defaultdict(Counter), init=False)
    _errored_in_a_row: int = field(default=0, init=False)
    _last_said: float = field(default_factory=monotonic, init=False)

    @property
    def left(self) -> float:
        return self.most - self.spent.total()

    def play(self, purpose: str, attempts: Sequence[Attempt]) -> list[Played]:
        """Stores each under the condition `purpose`, or the baseline, with a trial number that is new there."""
        if len(attempts) > self.left:
            raise OutOfBudget(f"its budget of {self.most:g} episodes ran out")
        played: list[Played] = []
        while len(played) < len(attempts):
            if reason := self.money.exhausted:
                raise OutOfBudget(reason)
            batch = attempts[len(played) : len(played) + int(min(self.money.affordable, len(attempts)))]
            outcomes = self.pool.run([self._job(purpose, attempt) for attempt in batch])
            if self.writer is not None:
                self.writer.add(outcome.row for outcome in outcomes)
            played += map(self._take, batch, outcomes)
        if self.progress is not None and monotonic() - self._last_said > _SAY_EVERY_S:
            self._last_said = monotonic()
            self.progress(f"{self.spent.total():,} episodes so far")
        return played

    def scored(self, purpose: str, attempts: Sequence[Attempt]) -> list[Played]:
        """Like `play`, with another try in place of each that errored."""
        played = self.play(purpose, attempts)
        for tries in range(1, _TRIES_TO_SCORE + 1):
            errored = [index for index, each in enumerate(played) if each.episode.success is None]
            if errored and tries == _TRIES_TO_SCORE:
                raise Unscorable(f"episodes keep erroring, so they say nothing of the agent: {self.errors[-1]}")
            for index, again in zip(errored, self.play(purpose, [attempts[each] for each in errored]), strict=True):
                played[index] = again
        return played

    def background(self, search_task: SearchTask, symptom: str) -> float:
        """The share of the task's clean episodes so far that showed it."""
        seen = self._clean[search_task.task.id]
        return seen[symptom] / max(seen[None], 1)

    def noise(self, search_task: SearchTask, symptom: str) -> float:
        """The same, as an estimate: a task with few clean episodes is taken to be like others that sometimes pass."""
        alike = [seen for seen in self._clean.values() if seen[symptom] < seen[None]]
        usual = sum(seen[symptom] for seen in alike) / max(sum(seen[None] for seen in alike), 1)
        seen = self._clean[search_task.task.id]
        return (seen[symptom] + _LIKE_OTHERS * usual) / (seen[None] + _LIKE_OTHERS)

    def without_faults(self, search_task: SearchTask, symptom: str) -> TrialCount | None:
        seen = self._clean[search_task.task.id]
        return TrialCount(failed=seen[symptom], trials=seen[None]) if seen[None] else None

    def reference_survives(self, attempts: Sequence[Attempt]) -> list[bool]:
        """Whether the task's solution, played by `scripted/careful`, comes through. That costs no budget."""
        jobs = [self._job(_REFERENCE, attempt)._replace(agent=_REFERENCE, recorded=None) for attempt in attempts]
        return [bool(outcome.success) and not outcome.episode().violations for outcome in self.pool.run(jobs)]

    def _job(self, purpose: str, attempt: Attempt) -> Job:
        search_task = attempt.search_task
        condition = search_task.under(attempt.faults)
        name = BASELINE if condition.kind == BASELINE and purpose != _REFERENCE else purpose
        trial = self.first_trial + self._trials[name, search_task.task.id]
        self._trials[name, search_task.task.id] += 1
        own_task = None if self.experiment.tasks.get(search_task.task.id) is search_task.task else search_task.task
        return Job(self.agent, search_task.home, name, trial, attempt.recorded, condition, own_task)

    def _take(self, attempt: Attempt, outcome: JobResult) -> Played:
        played = Played(attempt, outcome.episode(), without_transcript(outcome.row.packed), self.experiment)
        self.money.charge(outcome)
        self.cost_is_known &= outcome.cost_spent is not None
        self.spent[outcome.row.condition] += 1
        if outcome.success is None:
            self.errors.append((played.episode.error or "").partition("\n")[0])
            self._errored_in_a_row += 1
            if self._errored_in_a_row >= _MOST_ERRORED_IN_A_ROW:
                raise ServiceError(f"{self._errored_in_a_row} episodes in a row errored: {self.errors[-1]}")
        else:
            self._errored_in_a_row = 0
            if not attempt.faults:
                self._clean[attempt.search_task.task.id].update([None, *played.symptoms])
        return played


@dataclass(frozen=True)
class _Rigged(SuiteSource):
    """Loads a suite in a worker, with some settings changed and the reference agent added."""

    changes: Mapping[str, Any] = field(default_factory=dict)

    def __call__(self) -> Experiment:
        experiment = replace(super().__call__(), **self.changes)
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
            writer = stack.enter_context(RunWriter(options.out))
            writer.save_manifest(unplanned_manifest(suite, changes))
        pool = stack.enter_context(rigged_pool(suite, options, changes))
        width = 1 if experiment.shared_worlds else (options.workers or 1) * options.concurrency
        yield SearchRunner(experiment, pool, agent, most, money, writer, width)
