"""The questions that a run which may stop early keeps asking, each answered by betting on the draws in turn."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from seatrial.core.text import count
from seatrial.gates.draws import WITH_BASELINE, Draw
from seatrial.gates.harm import Harm
from seatrial.gates.regression import ALL_CONDITIONS, MARGIN, RULED_OUT, SUCCESS, WATCHED, Watched
from seatrial.gates.results import RuleResult, Status
from seatrial.gates.rules import Rule
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.display import number
from seatrial.metrics.estimate import Estimate
from seatrial.metrics.reading.summary import EpisodeSummary
from seatrial.metrics.sample import Sample
from seatrial.metrics.stats.betting import DECISIVE, Bet

Drawn = Callable[[str], Sample | None]
"""One draw's episodes under a condition. None until they are all there."""


def _has_unknowns(*samples: Sample | None) -> bool:
    """Without any, both ends of a draw's score are the same."""
    trials = [trial for sample in samples if sample for trial in sample.stored]
    return any(
        trial.success is None or trial.unchecked or (trial.calls and trial.calls.false_action is None)
        for trial in trials
    )


class LimitTrack:
    """One limit for one agent and condition.

    It has weighed exactly the draws before `position`, in order, so that fast episodes don't count first. Once its
    `status` is decided it weighs no more, so its answer is the same whatever else was run.
    """

    def __init__(self, rule: Rule, limit: str, condition: str, baseline: str, fails_at: float) -> None:
        self.rule = rule
        self.limit = limit
        self.condition = condition
        self.status: Status = "inconclusive"
        self.position = 0
        self._baseline = baseline if rule.metric in WITH_BASELINE else None
        self.conditions = {condition, self._baseline or condition}  # those that it needs
        self._at_least = limit in ("min", "max_drop")
        self._fails_at = fails_at
        self._bet = Bet(self._scaled(-rule.limits[limit] if limit == "max_drop" else rule.limits[limit]))
        self.evidence = 1.0, 1.0  # for the limit, and against it

    def weigh(self, draw: Draw, now: Drawn, earlier: Drawn) -> bool:
        """False if it must wait for episodes, or the earlier run has none for this draw."""
        sample = now(self.condition)
        baseline = now(self._baseline) if self._baseline else None
        twin = earlier(self.condition) if self.rule.compares(self.limit) else None
        if sample is None or (self._baseline and baseline is None) or (self.rule.compares(self.limit) and not twin):
            return False
        sample = replace(sample.where(self.rule.tags), baseline=baseline and baseline.where(self.rule.tags))
        lowest = self._score(sample, twin, 0)
        highest = self._score(sample, twin, 1) if _has_unknowns(sample, baseline, twin) else lowest
        if lowest is not None and highest is not None:
            self._bet.add(lowest, highest)
        above = self._bet.above
        below = self._bet.below
        self.evidence = (above, below) if self._at_least else (below, above)
        if draw.may_decide and self.evidence[0] >= DECISIVE:
            self.status = "pass"
        elif draw.may_decide and self.evidence[1] >= self._fails_at:
            self.status = "fail"
        self.position += 1
        return True

    def ruling(self, sample: Sample, scope: str) -> RuleResult:
        """`sample` may hold more than was weighed."""
        rule = self.rule
        estimate = self._estimate(sample)
        ruling = RuleResult("inconclusive", "", rule.label(self.limit), sample.agent, sample.condition, rule.tags)
        if not self._bet.units or estimate.value is None:
            return replace(ruling, measured=f"undefined: {estimate.reason or 'no draw could be weighed'}")
        if rule.scope == "tasks" and scope == "suite":
            return replace(ruling, measured="the run drew trials of these tasks, which says nothing of others")
        value = number(estimate.value, METRICS[rule.metric].unit if rule.metric else "share")
        good, bad = (number(each, "number") for each in self.evidence)
        measured = (
            f"{value} in {count(len(sample.trials), 'episode')}; after {count(self._bet.units, 'draw')}, "
            f"the evidence that the rule holds is {good} (a pass needs {DECISIVE}), "
            f"and that it is broken is {bad} (a failure needs {self._fails_at:,.0f})"
        )
        return replace(
            ruling, status=self.status, measured=f"{measured}, {scope} scope", value=estimate.value, scope=scope
        )

    def _estimate(self, sample: Sample) -> Estimate:
        rule = self.rule
        return Harm(rule).rate(sample) if rule.metric is None else METRICS[rule.metric].of(sample, **rule.options)

    def _scaled(self, value: float) -> float:
        """On the scale of `_score`."""
        if self.rule.metric == "retention":
            return value / (1 + value)
        return (value + 1) / 2 if self.rule.metric == "success_delta" or self.rule.compares(self.limit) else value

    def _score(self, sample: Sample, twin: Sample | None, assumed: int) -> float | None:
        """From 0 to 1, with a mean above the bet's threshold exactly when the metric is above its limit."""
        sample = sample.assuming(assumed)
        if self.rule.metric == "retention":
            if sample.baseline is None or sample.kind == "give_up":
                return None
            stressed, clean = (METRICS["success_rate"].of(each).value for each in (sample, sample.baseline))
            weight = self._bet.threshold
            return None if stressed is None or clean is None else (1 - weight) * stressed + weight * (1 - clean)
        value = self._estimate(sample).value
        before = 0 if twin is None else self._estimate(twin.where(self.rule.tags).assuming(1 - assumed)).value
        return None if value is None or before is None else self._scaled(value - before)


class _RiseBets:
    """Whether one mishap rose, over some conditions. Scores are 0.5 for no change and 1 for the worst.

    A pass can still become a failure while the track goes on for its other bets, and a failure stays.
    """

    def __init__(self, watched: Watched, conditions: list[str], allowance: float, ruled_out: float | None) -> None:
        self.watched = watched
        self.conditions = conditions
        self.ruled_out = ruled_out
        self.status: Status = "inconclusive" if ruled_out else "pass"
        self.example: tuple[str, str] | None = None
        self._fails_at = 1 / allowance
        self._worse = Bet(0.5)
        self._no_worse = Bet((1 + (ruled_out or 0)) / 2)
        self._before = 0
        self._after = 0
        self._pairs = 0

    def weigh(self, pairs: Mapping[str, list[tuple[EpisodeSummary, EpisodeSummary]]], may_pass: bool) -> None:
        mishap = self.watched.mishap
        sides = [(old, new, mishap(old), mishap(new)) for name in self.conditions for old, new in pairs[name]]
        known = [(old, new, was, now) for old, new, was, now in sides if was is not None and now is not None]
        if not sides:
            return
        before = sum(was for _, _, was, _ in known)
        after = sum(now for _, _, _, now in known)
        self._before += before
        self._after += after
        self._pairs += len(known)
        worsened = ((old.episode_id, new.episode_id) for old, new, was, now in known if now and not was)
        self.example = self.example or next(worsened, None)
        if after != before:
            self._worse.add((1 + (after - before) / len(sides)) / 2)
            if self._after - self._before > self.watched.margin * self._pairs and self._worse.above >= self._fails_at:
                self.status = "fail"
        if self.status == "inconclusive":
            most = sum((now is not False) - bool(was) for _, _, was, now in sides)
            self._no_worse.add((1 + (after - before if self.watched.may_be_unknown else most) / len(sides)) / 2)
            if may_pass and self._no_worse.below >= DECISIVE:
                self.status = "pass"

    def ruling(self, agent: str, draws: int) -> RuleResult:
        is_success = self.watched is SUCCESS
        counts = [self._pairs - each if is_success else each for each in (self._before, self._after)]
        change = (counts[1] - counts[0]) / max(self._pairs, 1)
        measured = f"from {counts[0]:,} to {counts[1]:,} of {count(self._pairs, 'episode')}, "
        measured += f"{number(change, 'points')} points, after {count(draws, 'draw')}"
        condition = ALL_CONDITIONS if len(self.conditions) > 1 else self.conditions[0]
        ruling = RuleResult(self.status, measured, self.watched.rule, agent, condition, value=change, scope="suite")
        if self.status == "fail" and self.example:
            return replace(ruling, earlier_id=self.example[0], episode_id=self.example[1])
        return ruling.seeing(self.ruled_out, "drop" if is_success else "rise")


class RegressionTrack:
    """The default regression gate for one agent, with the same invariants as a `LimitTrack`.

    It fails on any evidence that beats the allowance. It passes early only once it has ruled out the margin over all
    conditions, and a collapse in each. Otherwise the run goes on, and the test for a fixed size has the last word.
    """

    def __init__(self, conditions: list[str], allowance: float) -> None:
        self.conditions = conditions
        self.status: Status = "inconclusive"
        self.position = 0
        self._bets = []
        for watched in WATCHED:
            self._bets.append(_RiseBets(watched, conditions, allowance * (watched.pooled + watched.each_task), MARGIN))
            share = allowance * watched.each_condition / len(conditions)
            ruled_out = RULED_OUT if watched is SUCCESS else None
            self._bets += [_RiseBets(watched, [name], share, ruled_out) for name in conditions if len(conditions) > 1]

    def weigh(self, draw: Draw, now: Drawn, earlier: Drawn) -> bool:
        pairs = {}
        for condition in self.conditions:
            before = earlier(condition)
            after = now(condition)
            if before is None or after is None:
                return False
            olds, news = (sorted(each.stored, key=lambda trial: trial.number) for each in (before, after))
            pairs[condition] = list(zip(olds, news, strict=True))
        for bets in self._bets:
            bets.weigh(pairs, draw.may_decide)
        statuses = {bets.status for bets in self._bets}
        if "fail" in statuses:
            self.status = "fail"
        elif statuses == {"pass"}:
            self.status = "pass"
        self.position += 1
        return True

    def rulings(self, agent: str) -> list[RuleResult]:
        """Only for one that is decided."""
        shown = [
            bets for bets in self._bets if bets.status == self.status and (bets.ruled_out or self.status == "fail")
        ]
        return [bets.ruling(agent, self.position) for bets in shown]
