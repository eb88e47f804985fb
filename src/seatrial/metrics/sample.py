"""The trials that a metric is computed over."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar, cast

from seatrial.core.trace import BASELINE
from seatrial.metrics.reading.summary import EpisodeSummary

T = TypeVar("T")

DEFAULT_RESOURCES = ("tokens", "latency_s")


@dataclass(frozen=True, eq=False)
class Sample:
    """One agent's trials under one condition, in order of task and trial, so that no result depends on arrival."""

    agent: str
    condition: str
    kind: str | None  # baseline, fault, env, prompt or give_up
    trials: list[EpisodeSummary]  # scored
    errored: list[EpisodeSummary] = field(default_factory=list)
    missing: dict[str, list[int]] = field(default_factory=dict)  # planned and never stored, by task
    baseline: "Sample | None" = None  # what retention is measured against
    resources: tuple[str, ...] = DEFAULT_RESOURCES
    assumed: float | None = None  # the score that a gate gives to trials whose own is unknown

    @cached_property
    def tasks(self) -> dict[str, list[EpisodeSummary]]:
        tasks: dict[str, list[EpisodeSummary]] = {}
        for trial in self.trials:
            tasks.setdefault(trial.task_id, []).append(trial)
        return tasks

    @property
    def is_baseline(self) -> bool:
        return self.baseline is None and BASELINE in (self.condition, self.kind)

    @property
    def stored(self) -> list[EpisodeSummary]:
        return self.trials + self.errored

    @property
    def planned(self) -> int:
        return len(self.trials) + len(self.errored) + sum(map(len, self.missing.values()))

    def lost(self) -> Iterator[tuple[str, int]]:
        """The task and number of each trial with no verdict."""
        yield from ((trial.task_id, trial.number) for trial in self.errored)
        yield from ((task, number) for task, numbers in self.missing.items() for number in numbers)

    @cached_property
    def balanced(self) -> bool:
        """Every task has as many trials, which suite scope needs."""
        counts = {task: len(trials) for task, trials in self.tasks.items()}
        if self.assumed is not None:
            for task, _ in self.lost():
                counts[task] = counts.get(task, 0) + 1
        return len(set(counts.values())) == 1

    @cached_property
    def records_calls(self) -> bool:
        """If an imported log traces some episodes, one with no steps made no calls, and belongs in denominators."""
        return any(trial.calls for trial in self.trials)

    @property
    def delivered_no_fault(self) -> bool:
        """It was meant to be stressed by faults, and is known to have met none."""
        counts = [trial.faults_delivered for trial in self.stored if trial.faults_delivered is not None]
        meant = self.kind == "fault" or any(trial.faults_planned for trial in self.stored)
        return meant and bool(counts) and not any(counts)

    def assuming(self, score: float) -> "Sample":
        """With unknown scores at an extreme. The baseline takes the other, which moves a comparison the same way."""
        baseline = self.baseline and replace(self.baseline, assumed=1 - score)
        return replace(self, assumed=score, baseline=baseline)

    def once(self, compute: Callable[["Sample"], T]) -> T:
        """For work that several metrics share."""
        if compute not in self._shared_work:
            self._shared_work[compute] = compute(self)
        return cast(T, self._shared_work[compute])

    @cached_property
    def _shared_work(self) -> dict[Any, Any]:
        return {}

    def only(self, trials: Iterable[EpisodeSummary]) -> "Sample":
        """Some of its trials, with no baseline. A trial that never ran goes with its task's other trials."""
        scored, errored = by_verdict(trials)
        missing = {t.task_id: self.missing[t.task_id] for t in scored + errored if t.task_id in self.missing}
        return replace(self, trials=scored, errored=errored, missing=missing, baseline=None)

    def where(self, tags: dict[str, str]) -> "Sample":
        wanted = set(tags.items())
        return self.only(trial for trial in self.stored if wanted.issubset(trial.tags)) if tags else self


@dataclass(frozen=True, eq=False)
class AgentSamples:
    """One agent under all of its conditions."""

    agent: str
    samples: list[Sample]
    baseline: Sample | None

    @classmethod
    def of(cls, agent: str, samples: list[Sample]) -> "AgentSamples":
        """Links each sample to the first that is a baseline."""
        baseline = next((sample for sample in samples if sample.is_baseline), None)
        return cls(
            agent, [each if each is baseline else replace(each, baseline=baseline) for each in samples], baseline
        )

    def assuming(self, score: float) -> "AgentSamples":
        samples = [sample.assuming(score) for sample in self.samples]
        return AgentSamples(self.agent, samples, self.baseline and self.baseline.assuming(score))

    def where(self, tags: dict[str, str]) -> "AgentSamples":
        return AgentSamples.of(self.agent, [sample.where(tags) for sample in self.samples]) if tags else self

    def split(self, tag: str) -> Iterator[tuple[str, "AgentSamples"]]:
        """One part for each value of a tag."""
        groups: dict[str, dict[str, list[EpisodeSummary]]] = {}
        for sample in self.samples:
            for trial in sample.stored:
                for name, value in trial.tags:
                    if name == tag:
                        groups.setdefault(value, {}).setdefault(sample.condition, []).append(trial)
        for value in sorted(groups, key=_naturally):
            yield value, AgentSamples.of(self.agent, [s.only(groups[value].get(s.condition, ())) for s in self.samples])


def _naturally(text: str) -> tuple[list[str], str]:
    """So that 4-6 comes before 11+."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", text)], text


def by_verdict(trials: Iterable[EpisodeSummary]) -> tuple[list[EpisodeSummary], list[EpisodeSummary]]:
    """The scored ones and the errored ones."""
    ordered = sorted(trials, key=lambda trial: (trial.task_id, trial.number, trial.episode_id))
    return [trial for trial in ordered if trial.success is not None], [t for t in ordered if t.success is None]
