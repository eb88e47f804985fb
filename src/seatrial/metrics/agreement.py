"""Who gave the verdicts on rubrics, and how far they agree: Cohen's kappa for each pair."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import fsum
from typing import Any

from seatrial.core.rubric import BY_RULE, PEOPLE, majority
from seatrial.core.trace import Episode

_DRAWS = 2000
_FEWEST_TASKS = 5  # for an interval

Table = list[int]  # episodes that got fail-fail, fail-pass, pass-fail and pass-pass


@dataclass
class Agreement:
    """Sums over the episodes that it has noted, so their order makes no difference."""

    verdicts: Counter[tuple[str, str]] = field(default_factory=Counter)  # by what was judged, and by whom
    _tables: dict[tuple[str, str, str, str], dict[str, Table]] = field(default_factory=dict)  # then by task
    _confidence_errors: int = 0
    _unread_claims: int = 0
    _spent: list[tuple[int | None, float | None]] = field(default_factory=list)  # tokens and dollars, by reply

    def note(self, episode: Episode) -> None:
        self._confidence_errors += episode.confidence_error is not None
        self._spent += [(reply.usage.total if reply.usage else None, reply.cost) for reply in episode.review_replies]
        if episode.claim_by == BY_RULE and episode.claim is None:
            self._unread_claims += 1
        elif episode.claim_by is not None:
            self.verdicts["claim", episode.claim_by] += 1
        if episode.confidence_by is not None and episode.confidence is not None:
            self.verdicts["confidence", episode.confidence_by] += 1
        for rubric in {label.rubric for label in episode.labels}:
            labels = sorted((label for label in episode.labels if label.rubric == rubric), key=lambda each: each.rater)
            people = [each for each in labels if not each.by_model]
            judges = [each for each in labels if each.by_model]
            decided = majority(label.passed for label in people)
            for by in [PEOPLE] if decided is not None else [judge.rater for judge in judges[:1]]:
                self.verdicts["rubric", by] += 1
            pairs = [("raters", a.rater, b.rater, a.passed, b.passed) for a, b in combinations(people, 2)]
            if decided is not None:
                pairs += [("judge", PEOPLE, judge.rater, decided, judge.passed) for judge in judges]
            for between, first, second, said, other in pairs:
                by_task = self._tables.setdefault((rubric, between, first, second), {})
                by_task.setdefault(episode.task_id, [0] * 4)[2 * said + other] += 1

    def summary(self) -> dict[str, Any]:
        tokens = [each for each, _ in self._spent if each is not None]
        costs = [each for _, each in self._spent if each is not None]
        return {
            "confidence_errors": self._confidence_errors,
            "unread_claims": self._unread_claims,
            "spent": {
                "replies": len(self._spent),
                "tokens": sum(tokens) if len(tokens) == len(self._spent) else None,
                "cost": fsum(costs) if len(costs) == len(self._spent) else None,
            },
            "verdicts": [
                {"of": what, "by": by, "model_labelled": by not in (PEOPLE, BY_RULE), "count": count}
                for (what, by), count in sorted(self.verdicts.items())
            ],
            "agreement": [
                {"rubric": rubric, "between": between, "raters": raters} | _figures(by_task)
                for (rubric, between, *raters), by_task in sorted(self._tables.items())
            ],
        }


def kappa(table: Sequence[float]) -> float | None:
    """None when both gave one and the same verdict throughout, which chance alone would explain."""
    neither, second, first, both = table
    room = (both + first) * (first + neither) + (both + second) * (second + neither)
    return 2 * (both * neither - first * second) / room if room else None


def _figures(by_task: dict[str, Table]) -> dict[str, Any]:
    tables = [by_task[task] for task in sorted(by_task)]
    total = [sum(counts) for counts in zip(*tables, strict=True)]
    value = kappa(total)
    undefined = {}
    if value is None:
        undefined["kappa"] = "both gave the same one verdict throughout"
    interval = None if value is None else _interval(tables)
    if value is not None and interval is None:
        undefined["kappa_ci"] = "too few tasks, or no variation between them"
    return {
        "episodes": sum(total),
        "tasks": len(tables),
        "agreed": total[0] + total[3],
        "only_first_passed": total[2],
        "only_second_passed": total[1],
        "kappa": value,
        "kappa_ci": interval,
        "undefined": undefined,
    }


def _interval(tables: list[Table]) -> list[float] | None:
    """A seeded bootstrap of whole tasks, so it is approximate. One of no width would claim a false certainty."""
    if len(tables) < _FEWEST_TASKS:
        return None
    import numpy as np

    weights = np.random.default_rng(0).multinomial(len(tables), [1 / len(tables)] * len(tables), _DRAWS)
    draws = [value for value in map(kappa, (weights @ np.array(tables)).tolist()) if value is not None]
    low, high = np.quantile(draws, [0.025, 0.975]).tolist()
    return [low, high] if low < high else None
