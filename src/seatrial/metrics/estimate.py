"""A metric's value with its evidence, and the few ways in which trials become one."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from math import fsum
from typing import Literal

from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats import intervals
from seatrial.metrics.stats.intervals import IntervalData

Scope = Literal["suite", "tasks"]
Score = Callable[[EpisodeSummary], float | None]  # None where the metric doesn't apply to the trial
Blind = Callable[[EpisodeSummary], bool]  # it applies, but couldn't be fully measured


@dataclass(frozen=True)
class Estimate:
    value: float | None
    over: int = 0  # the size of the denominator
    reason: str | None = None  # why there is no value
    tasks: IntervalData | None = None  # about tasks like these
    suite: IntervalData | None = None  # about exactly these tasks
    by_task: Mapping[str, float] = field(default_factory=dict)
    by_trial: Mapping[tuple[str, int], float] = field(default_factory=dict)  # only where suite scope holds
    note: str | None = None

    def evidence(self, scope: Scope) -> tuple[IntervalData | None, Scope]:
        """In the scope asked for if there is any, and otherwise about tasks, which is the more cautious."""
        return (self.suite, "suite") if scope == "suite" and self.suite else (self.tasks, "tasks")


def undefined(reason: str) -> Estimate:
    return Estimate(None, reason=reason)


def mean(values: Iterable[float]) -> float:
    listed = list(values)
    return fsum(listed) / len(listed)


def scores_by_task(sample: Sample, score: Score, blind: Blind | None = None) -> dict[str, dict[int, float]]:
    """By task and trial number. Under a gate's assumption, trials with an unknown score get the assumed one."""
    scores: dict[str, dict[int, float]] = {}
    assumed = sample.assumed
    for trial in sample.trials:
        value = assumed if assumed is not None and blind is not None and blind(trial) else score(trial)
        if value is not None:
            scores.setdefault(trial.task_id, {})[trial.number] = float(value)
    if assumed is not None:
        for task, number in sample.lost():
            scores.setdefault(task, {})[number] = assumed
    return scores


def task_mean(sample: Sample, score: Score, reason: str, blind: Blind | None = None) -> Estimate:
    """For scores from 0 to 1: the mean within each task, then over tasks."""
    scores = scores_by_task(sample, score, blind)
    if not scores:
        return undefined(reason)
    by_task = {task: fsum(trials.values()) / len(trials) for task, trials in scores.items()}
    suite = None
    by_trial = {}
    if sample.balanced:
        by_trial = {(task, number): value for task, trials in scores.items() for number, value in trials.items()}
        # Where a metric applies to only some trials, each weighs as much as it does in the task mean.
        weights = [1 / len(scores[task]) for task, _ in by_trial]
        suite = intervals.of_pooled([x * w for x, w in zip(by_trial.values(), weights, strict=True)], weights)
    tasks = intervals.of_mean(list(by_task.values()))
    return Estimate(mean(by_task.values()), len(by_task), None, tasks, suite, by_task, by_trial)


def over_tasks(by_task: Mapping[str, float], reason: str, signed: bool = False) -> Estimate:
    """For a score from 0 (or, if `signed`, -1) to 1 that only a task's trials together have."""
    if not by_task:
        return undefined(reason)
    evidence = (intervals.of_signed_mean if signed else intervals.of_mean)(list(by_task.values()))
    return Estimate(mean(by_task.values()), len(by_task), tasks=evidence, by_task=by_task)


def pooled(
    sample: Sample,
    count: Callable[[EpisodeSummary], tuple[float, float] | None],
    reason: str,
    blind: Blind | None = None,
) -> Estimate:
    """All parts over all wholes, where `count` gives a trial's part and whole."""
    counts: dict[tuple[str, int], tuple[float, float]] = {}
    assumed = sample.assumed
    unknown = []
    for trial in sample.trials:
        if assumed is not None and blind is not None and blind(trial):
            unknown.append((trial.task_id, trial.number))
        elif (counted := count(trial)) is not None and counted[1]:
            counts[trial.task_id, trial.number] = counted
    if assumed is not None:
        usual = mean(whole for _, whole in counts.values()) if counts else 1
        counts |= dict.fromkeys([*unknown, *sample.lost()], (assumed * usual, usual))
    if not counts:
        return undefined(reason)
    parts: dict[str, float] = {}
    wholes: dict[str, float] = {}
    for (task, _), (part, whole) in counts.items():
        parts[task] = parts.get(task, 0) + part
        wholes[task] = wholes.get(task, 0) + whole
    return Estimate(
        fsum(parts.values()) / fsum(wholes.values()),
        round(fsum(wholes.values())),
        tasks=intervals.of_pooled(list(parts.values()), list(wholes.values())),
        suite=intervals.of_pooled(*zip(*counts.values(), strict=True)) if sample.balanced else None,
        by_task={task: parts[task] / wholes[task] for task in parts},
        by_trial={key: part / whole for key, (part, whole) in counts.items()} if sample.balanced else {},
    )


def share(sample: Sample, score: Score, reason: str, blind: Blind | None = None) -> Estimate:
    """The mean of scores from 0 to 1, over all trials that have one."""
    return pooled(sample, lambda trial: None if (value := score(trial)) is None else (value, 1), reason, blind)


def amount(sample: Sample, measure: Score, reason: str) -> Estimate:
    """A task mean of something with no upper bound, such as seconds."""
    by_task = {}
    for task, trials in sample.tasks.items():
        if values := [value for trial in trials if (value := measure(trial)) is not None]:
            by_task[task] = fsum(values) / len(values)
    if not by_task:
        return undefined(reason)
    evidence = _of_unbounded_mean(list(by_task.values()))
    return Estimate(mean(by_task.values()), len(by_task), tasks=evidence, by_task=by_task)


def difference(before: Estimate, after: Estimate, bounded: bool = True) -> Estimate:
    """The mean of `after - before` over the tasks that both have. `bounded` says that scores run from 0 to 1."""
    if before.value is None or after.value is None:
        return undefined(after.reason or before.reason or "undefined")
    if not before.by_task or not after.by_task:
        return Estimate(after.value - before.value, min(before.over, after.over))
    by_task = {task: value - before.by_task[task] for task, value in after.by_task.items() if task in before.by_task}
    if not by_task:
        return undefined("no shared task")
    changes = list(by_task.values())
    if not bounded:
        return Estimate(mean(changes), len(changes), tasks=_of_unbounded_mean(changes), by_task=by_task)
    pairs = _pairs(before, after)
    suite = intervals.of_signed_mean([new - old for old, new in pairs]) if pairs else None
    return Estimate(mean(changes), len(changes), None, intervals.of_signed_mean(changes), suite, by_task)


def retained(before: Estimate, after: Estimate, reason: str) -> Estimate:
    """The sum of `after` over the sum of `before`, on the tasks that both have."""
    if before.value is None or after.value is None:
        return undefined(after.reason or before.reason or "undefined")
    shared = [task for task in after.by_task if task in before.by_task]
    olds = [before.by_task[task] for task in shared]
    news = [after.by_task[task] for task in shared]
    if not any(olds):
        return undefined(reason if shared else "no shared task")
    pairs = _pairs(before, after)
    suite = intervals.of_ratio([new for _, new in pairs], [old for old, _ in pairs]) if pairs else None
    return Estimate(fsum(news) / fsum(olds), len(shared), None, intervals.of_ratio(news, olds), suite)


def _of_unbounded_mean(values: list[float]) -> IntervalData | None:
    from seatrial.metrics.stats.bootstrap import of_quotient  # it loads numpy, which a run can start without

    return of_quotient(values, [1] * len(values)).evidence()


def _pairs(before: Estimate, after: Estimate) -> list[tuple[float, float]]:
    """Scores matched by task and trial number. Empty unless the shared tasks match trial for trial, and equally."""
    olds = {key: value for key, value in before.by_trial.items() if key[0] in after.by_task}
    news = {key: value for key, value in after.by_trial.items() if key[0] in before.by_task}
    counts: dict[str, int] = {}
    for task, _ in news:
        counts[task] = counts.get(task, 0) + 1
    if olds.keys() != news.keys() or len(set(counts.values())) != 1:
        return []
    return [(olds[key], new) for key, new in news.items()]
