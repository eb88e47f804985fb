"""A whole run, read once: its samples, and the totals that belong to no one sample."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from seatrial.core.errors import InputError, unknown
from seatrial.core.globs import is_named
from seatrial.core.trace import BASELINE, Episode
from seatrial.metrics.coverage import Untested
from seatrial.metrics.ledger import Ledger
from seatrial.metrics.reading.summary import EpisodeSummary, count_outcomes, read_trial
from seatrial.metrics.sample import DEFAULT_RESOURCES, AgentSamples, Sample, by_verdict

_KINDS_BY_NAME = (BASELINE, "fault", "env", "prompt")
_OWN_RESOURCES = ("tokens", "latency_s", "cost", "tool_calls")

Cell = tuple[str, str, bool]  # an agent, a condition, and whether the episodes are adversarial


@dataclass(frozen=True)
class PlannedEpisodes:
    """Every combination of these was meant to run."""

    agents: Sequence[str] = ()
    tasks: Sequence[str] = ()
    conditions: Sequence[str] = ()
    trials: int = 0


@dataclass(frozen=True)
class Selection:
    """Which episodes to read, and what `c_res` measures."""

    exclude: Sequence[str] = ()  # task ids or globs
    where: dict[str, str] = field(default_factory=dict)  # tags
    resources: Sequence[str] = ()


@dataclass(frozen=True)
class Results:
    profiles: list[AgentSamples]
    adversarial: list[Sample]  # chosen by a search for failures, so kept out of every profile
    ledger: Ledger
    excluded: dict[str, int]  # episodes left out, by task
    where: dict[str, str]
    until_decided: bool = False  # its size depended on its results

    @property
    def samples(self) -> list[Sample]:
        return [sample for profile in self.profiles for sample in profile.samples]

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(sample.agent for sample in self.samples + self.adversarial))

    def profile(self, agent: str) -> AgentSamples | None:
        return next((profile for profile in self.profiles if profile.agent == agent), None)

    def outcomes(self, agent: str) -> dict[str, int]:
        samples = [sample for sample in self.samples + self.adversarial if sample.agent == agent]
        return count_outcomes(trial for sample in samples for trial in sample.stored)

    def untested(self, agent: str) -> list[Untested]:
        coverage = self.ledger.coverage.get(agent)
        return coverage.untested() if coverage else []

    def of_agents(self, agents: Sequence[str]) -> "Results":
        """All of them, if none is named."""
        profiles = [profile for profile in self.profiles if not agents or profile.agent in agents]
        adversarial = [sample for sample in self.adversarial if not agents or sample.agent in agents]
        return replace(self, profiles=profiles, adversarial=adversarial)

    def tags(self) -> dict[str, set[str]]:
        values: dict[str, set[str]] = {}
        for tags in {trial.tags for sample in self.samples + self.adversarial for trial in sample.stored}:
            for name, value in tags:
                values.setdefault(name, set()).add(value)
        return values


class Collector:
    """Reads each episode once and lets it go. Their order makes no difference.

    Every episode is paid for in `_ledger`, and is either counted in `_excluded` or summed up in one of `_cells`. Its
    results share that ledger, so nothing may be added once they have been taken.
    """

    def __init__(self, selection: Selection | None = None) -> None:
        self._selection = selection or Selection()
        self._cells: dict[Cell, list[EpisodeSummary]] = {}
        self._kinds: dict[str, set[str]] = {}  # by condition
        self._ledger = Ledger()
        self._excluded = Counter[str]()

    def add(self, episode: Episode) -> None:
        self._ledger.pay(episode)  # money spent on a task stays spent when the task is left out
        if is_named(episode.task_id, self._selection.exclude):
            self._excluded[episode.task_id] += 1
            return
        self._ledger.note(episode)
        if episode.condition_kind:
            self._kinds.setdefault(episode.condition, set()).add(episode.condition_kind)
        self._cells.setdefault((episode.agent, episode.condition, episode.adversarial), []).append(read_trial(episode))

    def results(self, plan: PlannedEpisodes) -> Results:
        selection = self._selection
        excluded = {task: 0 for task in plan.tasks if is_named(task, selection.exclude)} | self._excluded
        ordinary: dict[str, list[Sample]] = {}
        adversarial = []
        for sample, hunted in self._samples(replace(plan, tasks=[task for task in plan.tasks if task not in excluded])):
            if hunted:
                adversarial.append(sample)
            elif sample.planned:
                ordinary.setdefault(sample.agent, []).append(sample)

        profiles = [AgentSamples.of(*each) for each in ordinary.items()]
        results = Results(profiles, adversarial, self._ledger, dict(excluded), {})
        _check(selection, results)
        if not selection.where:
            return results
        profiles = [profile.where(selection.where) for profile in profiles]
        adversarial = [sample.where(selection.where) for sample in adversarial]
        return replace(results, profiles=profiles, adversarial=adversarial, where=selection.where)

    def _samples(self, plan: PlannedEpisodes) -> Iterator[tuple[Sample, bool]]:
        """Each with whether it is adversarial."""
        cells = self._cells
        resources = tuple(dict.fromkeys(self._selection.resources)) or DEFAULT_RESOURCES
        planned_cells = {(agent, condition, False) for agent in plan.agents for condition in plan.conditions}
        for agent, condition, hunted in sorted(planned_cells.union(cells), key=_order):
            kind = min(self._kinds.get(condition, ()), default=condition if condition in _KINDS_BY_NAME else None)
            # What never ran goes with the ordinary episodes, unless the suite itself is adversarial.
            plain, chosen = (cells.get((agent, condition, each), []) for each in (False, True))
            planned = (agent, condition, False) in planned_cells and hunted == (bool(chosen) and not plain)
            missing = _missing(plain + chosen, plan) if planned else {}
            trials = by_verdict(chosen if hunted else plain)
            yield Sample(agent, condition, kind, *trials, missing, resources=resources), hunted


def check_tags(where: dict[str, str], results: Results) -> None:
    tags = results.tags() if where else {}
    for name, value in where.items():
        if name not in tags:
            raise InputError(unknown("tag", name, tags))
        if value not in tags[name]:
            raise InputError(unknown(f"value of the tag {name}:", value, tags[name]))


def _order(cell: Cell) -> tuple[str, bool, str, bool]:
    agent, condition, hunted = cell
    return agent, condition != BASELINE, condition, hunted


def _missing(trials: list[EpisodeSummary], plan: PlannedEpisodes) -> dict[str, list[int]]:
    stored = {(trial.task_id, trial.number) for trial in trials}
    numbers = range(plan.trials)
    absent = {task: [number for number in numbers if (task, number) not in stored] for task in sorted(plan.tasks)}
    return {task: numbers for task, numbers in absent.items() if numbers}


def _check(selection: Selection, results: Results) -> None:
    """A name that matches nothing is a typo, and must not read as a clean result."""
    check_tags(selection.where, results)
    if selection.resources:
        measured = {name for sample in results.samples for trial in sample.stored for name, _ in trial.resources}
        for name in selection.resources:
            if name not in measured and name not in _OWN_RESOURCES:
                raise InputError(unknown("resource", name, measured.union(_OWN_RESOURCES)))


def check_exclusions(patterns: Sequence[str], *runs: Results) -> None:
    for pattern in patterns:
        if not any(is_named(task, [pattern]) for results in runs for task in results.excluded):
            tasks = {trial.task_id for results in runs for sample in results.samples for trial in sample.stored}
            raise InputError(f"--exclude: {unknown('task', pattern, tasks)}")
