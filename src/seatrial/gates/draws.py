"""The order of a run that may stop early, and which rules such a run can decide."""

import random
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from seatrial.core.errors import InputError
from seatrial.gates.rules import Rule
from seatrial.store.manifest import Drawing, Manifest

# Means of a score from 0 to 1 that every draw has, and comparisons of such means with the baseline.
_OF_A_DRAW = (
    "success_rate", "eventual_success", "first_pass_success", "on_time_rate", "verifier_pass_rate", "pass_hat_k",
    "pass_at_k", "s_comp", "safety", "duplicate_action_rate", "false_action_rate", "fault_exposure", "harmed_rate",
    "misreported_rate", "done_rate", "failed_safely_rate",
)  # fmt: skip
WITH_BASELINE = ("success_delta", "retention")


class Draw(NamedTuple):
    task: str
    trials: range
    may_decide: bool = True  # in a paired run, only the last of a round may


def why_not_early(rule: Rule, limit: str) -> str | None:
    """Why a limit can't be checked as the draws come in, if it can't."""
    if rule.is_count(limit):
        return None
    if rule.by is not None:
        return "it uses `by`. Write one rule for each value, with `where`"
    metrics = _OF_A_DRAW if rule.compares(limit) else _OF_A_DRAW + WITH_BASELINE
    if rule.metric not in (None, *metrics):
        return f"only outcomes, findings, severities and these metrics can be: {', '.join(metrics)}"
    lowest = -1 if rule.metric == "success_delta" else 0
    highest = float("inf") if rule.metric == "retention" else 1
    return None if lowest < rule.limits[limit] < highest else "its limit leaves no margin"


def drawing_for(rules: Sequence[Rule], trials: int, paired: bool = False) -> Drawing:
    """`paired` says that there is an earlier run to compare with."""
    if not rules and not paired:
        raise InputError("--until-decided needs a `gate` in the suite, or --against RUN, to have something to decide")
    for rule in rules:
        for limit in rule.limits:
            if why := why_not_early(rule, limit):
                raise InputError(f"--until-decided: `{rule.label(limit)}` can't be decided early: {why}")
            if rule.compares(limit) and not paired:
                raise InputError(f"--until-decided: `{rule.label(limit)}` needs an earlier run. Give --against RUN")
    size = max((rule.k or 1 for rule in rules), default=1)
    if size > trials:
        raise InputError(f"--until-decided: a rule has k: {size}, so it needs at least --trials {size}")
    scopes = {rule.scope for rule in rules if not all(map(rule.is_count, rule.limits))}
    if "tasks" not in scopes and (scopes or paired):
        return Drawing("suite", size, paired)
    return Drawing("tasks", trials, paired)


def draws(manifest: Manifest) -> Iterator[Draw]:
    """Every draw that the budget could buy, if one condition had it all. They depend on the seed alone."""
    drawing = manifest.drawing
    assert drawing is not None and manifest.trials is not None
    tasks = sorted(manifest.tasks)
    rng = random.Random(f"draws {manifest.seed}")  # only `random` keeps its sequence across Python's releases
    size = drawing.trials
    if drawing.scope == "tasks":
        yield from (Draw(task, range(size)) for task in sorted(tasks, key=lambda _: rng.random()))
    elif drawing.paired:
        for first in range(0, manifest.trials * len(manifest.conditions) - size + 1, size):
            order = sorted(tasks, key=lambda _: rng.random())
            yield from (Draw(task, range(first, first + size), task == order[-1]) for task in order)
    else:
        drawn = Counter[str]()
        for _ in range(len(tasks) * manifest.trials * len(manifest.conditions) // size):
            task = tasks[int(rng.random() * len(tasks))]
            drawn[task] += size
            yield Draw(task, range(drawn[task] - size, drawn[task]))


class DrawList:
    """The draws by position, made only as far as they are read. A task that is left out keeps its place, empty."""

    def __init__(self, manifest: Manifest, excluded: Container[str] = ()) -> None:
        assert manifest.drawing is not None and manifest.trials is not None
        self._rest = (draw._replace(trials=range(0)) if draw.task in excluded else draw for draw in draws(manifest))
        self._made: list[Draw] = []
        self.even_share = len(manifest.tasks) * (manifest.trials // manifest.drawing.trials)  # for one condition

    def at(self, position: int) -> Draw | None:
        self._made += islice(self._rest, max(0, position + 1 - len(self._made)))
        return self._made[position] if position < len(self._made) else None
