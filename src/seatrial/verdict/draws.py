"""The order of a run that may stop early. The stopping rule holds only if each draw is independent of the last."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence

from seatrial.core.errors import InputError
from seatrial.store.manifest import Drawing, Manifest
from seatrial.verdict.rules import Rule

# Means of a score from 0 to 1 that every draw has, and comparisons of such means with the baseline.
_OF_A_DRAW = (
    "success_rate", "eventual_success", "first_pass_success", "on_time_rate", "verifier_pass_rate", "pass_hat_k",
    "pass_at_k", "s_comp", "safety", "duplicate_action_rate", "false_action_rate", "fault_exposure",
)  # fmt: skip
_PAIRED = ("success_delta", "retention")


def is_counted(rule: Rule, limit: str) -> bool:
    return rule.metric is None and limit == "max"


def why_not_early(rule: Rule, limit: str) -> str | None:
    """Why a limit can't be checked as the draws come in, if it can't."""
    threshold = rule.limits[limit]
    if limit in ("max_drop", "max_rise"):
        return "it compares two runs"
    if is_counted(rule, limit):
        return None
    if rule.by is not None:
        return "it uses `by`. Write one rule for each value, with `where`"
    if rule.metric not in (None, *_OF_A_DRAW, *_PAIRED):
        return f"only findings, severities and these metrics can be: {', '.join(_OF_A_DRAW + _PAIRED)}"
    lowest, highest = -1 if rule.metric == "success_delta" else 0, float("inf") if rule.metric == "retention" else 1
    return None if lowest < threshold < highest else "its limit leaves no margin"


def drawing_for(rules: Sequence[Rule], trials: int) -> Drawing:
    if not rules:
        raise InputError("--until-decided needs a `gate` in the suite, to have something to decide")
    for rule in rules:
        for limit in rule.limits:
            if why := why_not_early(rule, limit):
                raise InputError(f"--until-decided: `{rule.label(limit)}` can't be decided early: {why}")
    size = max(rule.k or 1 for rule in rules)
    if size > trials:
        raise InputError(f"--until-decided: a rule has k: {size}, so it needs at least --trials {size}")
    rates = [rule for rule in rules if not all(is_counted(rule, limit) for limit in rule.limits)]
    if rates and all(rule.scope == "suite" for rule in rates):
        return Drawing("suite", size)
    return Drawing("tasks", trials)


def draws(manifest: Manifest) -> Iterator[tuple[str, range]]:
    """Each draw's task and trial numbers, until as many episodes are drawn as the whole plan has."""
    drawing, tasks = manifest.drawing, sorted(manifest.tasks)
    assert drawing is not None and manifest.trials is not None
    rng = random.Random(f"draws {manifest.seed}")
    if drawing.scope == "tasks":
        for task in sorted(tasks, key=lambda _: rng.random()):
            yield task, range(drawing.trials)
        return
    drawn = Counter[str]()
    for _ in range(len(tasks) * manifest.trials // drawing.trials):
        task = tasks[int(rng.random() * len(tasks))]  # only `random` keeps its sequence across Python's releases
        drawn[task] += drawing.trials
        yield task, range(drawn[task] - drawing.trials, drawn[task])
