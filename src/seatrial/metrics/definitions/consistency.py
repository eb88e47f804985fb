"""Whether repeats of a task go the same way."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from math import exp, fsum, log, sqrt

import numpy as np

from seatrial.metrics.estimate import Estimate, mean, over_tasks
from seatrial.metrics.metric import RABANSER, Metric, Section
from seatrial.metrics.sample import Sample

_EXACT_UP_TO = 300  # distinct sequences in one task; the pairs beyond it would take quadratic time
_SAMPLED_PAIRS = 50_000
_NO_REPEATS = "no task has 2 or more scored trials"
_NO_PAIRS = "no task has 2 or more successful trials with tool calls"


def _agreement(score: Callable[[float, int], float], signed: bool = False) -> Callable[[Sample], Estimate]:
    def compute(sample: Sample) -> Estimate:
        by_task = {
            task: score(sum(bool(trial.success) for trial in trials) / len(trials), len(trials))
            for task, trials in sample.tasks.items()
            if len(trials) >= 2
        }
        return over_tasks(by_task, _NO_REPEATS, signed)

    return compute


def edit_distance(first: Sequence[int], second: Sequence[int]) -> int:
    """Levenshtein's distance, by Myers's bit-vector method (1999), which computes a column of the table at once.

    Bit i of `rises` or `falls` says that the column's cell i + 1 is one more, or one less, than the cell above it.
    """
    places: dict[int, int] = {}
    for place, item in enumerate(first):
        places[item] = places.get(item, 0) | 1 << place
    column = (1 << len(first)) - 1
    rises = column
    falls = 0
    for item in second:
        matches = places.get(item, 0) | falls
        same_as_diagonal = ((matches & rises) + rises) ^ rises | matches
        rises_across = (falls | ~(same_as_diagonal | rises)) << 1 | 1
        falls_across = (rises & same_as_diagonal) << 1
        rises = (falls_across | ~(same_as_diagonal | rises_across)) & column
        falls = rises_across & same_as_diagonal & column
    return len(second) + rises.bit_count() - falls.bit_count()


def _likeness(sequences: Counter[tuple[str, ...]]) -> tuple[float, float]:
    """The mean over pairs of trials, by the mix of tools and by their order. Equal sequences are compared once."""
    from scipy.special import entr

    if len(sequences) == 1:
        return 1.0, 1.0
    distinct = sorted(sequences)
    codes = {name: code for code, name in enumerate(sorted({name for actions in distinct for name in actions}))}
    coded = [[codes[name] for name in actions] for actions in distinct]
    mixes = np.array([np.bincount(actions, minlength=len(codes)) / len(actions) for actions in coded])
    counts = np.array([sequences[actions] for actions in distinct], dtype=float)

    if len(distinct) <= _EXACT_UP_TO:
        left, right = np.triu_indices(len(distinct), 1)
        weights = counts[left] * counts[right]
    else:
        left, right = np.random.default_rng(0).choice(len(distinct), (2, _SAMPLED_PAIRS), p=counts / counts.sum())
        weights = (left != right).astype(float)
    entropies = entr(mixes).sum(1)
    divergences = (entr((mixes[left] + mixes[right]) / 2).sum(1) - (entropies[left] + entropies[right]) / 2) / log(2)
    pairs = zip(left.tolist(), right.tolist(), strict=True)
    edits = [edit_distance(coded[a], coded[b]) / max(len(coded[a]), len(coded[b])) for a, b in pairs]
    trials = counts.sum()
    unequal = float((trials**2 - (counts**2).sum()) / (trials * (trials - 1)))
    by_mix, by_order = (float(np.average(each, weights=weights)) for each in (divergences.clip(0, 1), edits))
    return 1 - unequal * by_mix, 1 - unequal * by_order


def _trajectories(sample: Sample) -> dict[str, tuple[float, float]]:
    likeness = {}
    for task, trials in sample.tasks.items():
        eligible = [trial.actions for trial in trials if trial.success and trial.actions]
        if len(eligible) >= 2:
            likeness[task] = _likeness(Counter(eligible))
    return likeness


def _trajectory(column: int) -> Callable[[Sample], Estimate]:
    return lambda sample: over_tasks({t: both[column] for t, both in sample.once(_trajectories).items()}, _NO_PAIRS)


def _variation(values: Sequence[float]) -> float | None:
    if len(values) < 2 or (centre := mean(values)) <= 0:
        return None
    return sqrt(fsum((value / centre - 1) ** 2 for value in values) / (len(values) - 1))


def _resources(sample: Sample) -> Estimate:
    by_task = {}
    used = set()
    for task, trials in sample.tasks.items():
        variations = []
        for name in sample.resources if len(trials) >= 2 else ():
            variation = _variation([value for trial in trials if (value := trial.resource(name)) is not None])
            if variation is not None:
                variations.append(variation)
                used.add(name)
        if variations:
            by_task[task] = exp(-mean(variations))
    estimate = over_tasks(by_task, f"no task has 2 or more measures of {' or '.join(sample.resources) or 'a resource'}")
    return replace(estimate, note=f"from {' and '.join(sorted(used))}") if used else estimate


CONSISTENCY = Section(
    "Consistency",
    RABANSER,
    (
        Metric(
            id="c_out",
            title="outcome consistency",
            meaning="(2p - 1)^2 for a task with success rate p, averaged over tasks. It is 1 for an agent that always "
            "fails, so read it beside `success_rate`. With K trials it is too high by 4p(1 - p)/K.",
            over="tasks with 2 or more trials",
            undefined=_NO_REPEATS,
            compute=_agreement(lambda p, _: (2 * p - 1) ** 2),
            unit="score",
        ),
        Metric(
            id="c_out_unbiased",
            title="outcome consistency, unbiased",
            meaning="(K (2p - 1)^2 - 1) / (K - 1), averaged over tasks. It can be negative. Use it to compare runs "
            "with different numbers of trials. Seatrial's own.",
            over="tasks with 2 or more trials",
            undefined=_NO_REPEATS,
            compute=_agreement(lambda p, k: (k * (2 * p - 1) ** 2 - 1) / (k - 1), signed=True),
            unit="number",
        ),
        Metric(
            id="unanimous_rate",
            title="unanimous tasks",
            meaning="The share of tasks whose trials all succeeded or all failed.",
            over="tasks with 2 or more trials",
            undefined=_NO_REPEATS,
            compute=_agreement(lambda p, _: float(p in (0, 1))),
        ),
        Metric(
            id="c_traj_d",
            title="same mix of tools",
            meaning="1 minus the Jensen-Shannon divergence (base 2) between the tool frequencies of two successful "
            f"trials, averaged over a task's pairs and then over tasks. A task with over {_EXACT_UP_TO} distinct "
            f"sequences uses {_SAMPLED_PAIRS:,} seeded pairs.",
            over="tasks",
            undefined=_NO_PAIRS,
            compute=_trajectory(0),
            unit="score",
        ),
        Metric(
            id="c_traj_s",
            title="same order of tools",
            meaning="1 minus the edit distance between the tool sequences of two successful trials, over the longer "
            "one's length. It is averaged as `c_traj_d` is.",
            over="tasks",
            undefined=_NO_PAIRS,
            compute=_trajectory(1),
            unit="score",
        ),
        Metric(
            id="c_res",
            title="resource consistency",
            meaning="exp(-mean coefficient of variation) over all of a task's trials, averaged over tasks. The "
            "resources are `tokens` and `latency_s`, unless `--resource` names others.",
            over="tasks",
            undefined="no task has 2 or more measures of a resource, with a mean above 0",
            compute=_resources,
            unit="score",
        ),
    ),
)
