"""A gate that is checked as results arrive. Rechecking an ordinary interval instead would pass on luck."""

import random
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace

from seatrial.core.errors import InputError
from seatrial.core.text import count
from seatrial.core.trace import Episode
from seatrial.gates.gate import notes_on, rulings_on, subjects, withheld
from seatrial.gates.harm import Harm
from seatrial.gates.results import GateVerdict, RuleResult, Status
from seatrial.gates.rules import Rule
from seatrial.metrics.catalog import METRICS
from seatrial.metrics.display import number
from seatrial.metrics.estimate import Estimate
from seatrial.metrics.ledger import Ledger
from seatrial.metrics.reading.summary import EpisodeSummary, read_trial
from seatrial.metrics.results import Results
from seatrial.metrics.sample import AgentSamples, Sample, by_verdict
from seatrial.metrics.stats.betting import DECISIVE, Bet
from seatrial.store.manifest import Drawing, Manifest

# The order of a run that may stop early. The stopping rule holds only if each draw is independent of the last.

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


Cell = tuple[str, str]  # agent and condition


@dataclass
class _Track:
    """One limit for one agent and condition. Once decided, it stays so."""

    bet: Bet
    at_least: bool
    status: Status = "inconclusive"

    def add(self, lowest: float, highest: float) -> None:
        if self.status == "inconclusive":
            self.bet.add(lowest, highest)
            if max(self.bet.above, self.bet.below) >= DECISIVE:
                self.status = "pass" if (self.bet.above >= DECISIVE) == self.at_least else "fail"


class SequentialGate:
    """Takes episodes in any order, and weighs them in the order drawn, so that fast ones don't count first."""

    def __init__(
        self, rules: Sequence[Rule], manifest: Manifest, agents: Sequence[str] = (), excluded: Container[str] = ()
    ) -> None:
        assert manifest.drawing is not None
        self._scope = manifest.drawing.scope
        self._agents, self._conditions = list(agents or manifest.agents), manifest.conditions
        self._limits = [(rule, limit) for rule in rules if rule.agent in (None, *self._agents) for limit in rule.limits]
        self._draws = (draw for draw in draws(manifest) if draw[0] not in excluded)
        self._next = next(self._draws, None)
        self._waiting: dict[tuple[str, int], dict[Cell, EpisodeSummary]] = {}
        self._weighed: dict[Cell, list[EpisodeSummary]] = {}
        self._kinds: dict[str, str | None] = {}
        self._tracks: dict[tuple[int, Cell], _Track] = {}
        self._harms = Counter[tuple[int, Cell, str]]()
        self._failed = False
        self._drawn = 0
        self._confirm_at = 0.0

    def add_episode(self, episode: Episode) -> None:
        self.add(episode.agent, episode.condition, episode.condition_kind, read_trial(episode))

    def add(self, agent: str, condition: str, kind: str | None, trial: EpisodeSummary) -> None:
        if agent not in self._agents:
            return
        self._kinds[condition] = kind
        self._waiting.setdefault((trial.task_id, trial.number), {})[agent, condition] = trial
        cells = len(self._agents) * len(self._conditions)
        while self._next and all(len(self._waiting.get((self._next[0], n), ())) == cells for n in self._next[1]):
            task, numbers = self._next
            rounds = [self._waiting.pop((task, number)) for number in numbers]
            self._weigh({cell: [each[cell] for each in rounds] for cell in rounds[0]})
            self._next = next(self._draws, None)

    def is_decided(self) -> bool:
        if self._failed:
            return True
        all_passed = bool(self._tracks) and all(track.status == "pass" for track in self._tracks.values())
        if not all_passed or self._drawn < self._confirm_at:
            return False
        # Something else may still withhold the pass. Looking takes a pass over the run, so it is done ever less often.
        self._confirm_at = self._drawn * 1.1
        return all(ruling.status == "pass" for ruling in self.rulings(self._results(self._weighed)))

    def rulings(self, results: Results) -> list[RuleResult]:
        """`results` may hold more than was weighed: episodes that were in flight at the stop."""
        rulings = []
        for index, (rule, limit) in enumerate(self._limits):
            if why := why_not_early(rule, limit):
                reason = f"the run was stopped by its results, and this can't be decided on such a run: {why}"
                rulings.append(RuleResult("inconclusive", reason, rule.label(limit)))
            elif is_counted(rule, limit) or not (samples := _samples(rule, limit, results)):
                rulings += rulings_on(rule, limit, results, None)
            else:
                rulings += [withheld(self._ruling(index, sample), sample) for sample in samples]
        if self._next is not None and not self._tracks:
            advice = "`seatrial run --resume --until-decided` goes on"
            rulings.append(RuleResult("inconclusive", "some episodes never ran", "the run is finished", advice=advice))
        return rulings

    def _weigh(self, draw: dict[Cell, list[EpisodeSummary]]) -> None:
        self._drawn += 1
        for cell, trials in draw.items():
            self._weighed.setdefault(cell, []).extend(trials)
        results = self._results(draw)
        for index, (rule, limit) in enumerate(self._limits):
            if is_counted(rule, limit):
                for sample, tags, _ in subjects(rule, limit, results):
                    assert isinstance(sample, Sample)
                    key = index, (sample.agent, sample.condition), str(tags)
                    self._harms[key] += sum(map(Harm(rule).found_in, sample.stored))
                    self._failed |= self._harms[key] > rule.limits[limit]
            elif why_not_early(rule, limit) is None:
                for sample in _samples(rule, limit, results):
                    self._bet_on(index, sample)

    def _bet_on(self, index: int, sample: Sample) -> None:
        rule, limit = self._limits[index]
        threshold = _as_threshold(rule, rule.limits[limit])
        key = index, (sample.agent, sample.condition)
        track = self._tracks.setdefault(key, _Track(Bet(threshold), at_least=limit == "min"))
        lowest, highest = (_score(rule, sample.assuming(extreme), threshold) for extreme in (0, 1))
        if lowest is not None and highest is not None:
            track.add(lowest, highest)
            self._failed |= track.status == "fail"

    def _ruling(self, index: int, sample: Sample) -> RuleResult:
        rule, limit = self._limits[index]
        track, estimate = self._tracks.get((index, (sample.agent, sample.condition))), _estimate(rule, sample)
        ruling = RuleResult("inconclusive", "", rule.label(limit), sample.agent, sample.condition, rule.tags)
        if track is None or estimate.value is None:
            return replace(ruling, measured=f"undefined: {estimate.reason or 'no draw is complete'}")
        if rule.scope == "tasks" and self._scope == "suite":
            return replace(ruling, measured="the run drew trials of these tasks, which says nothing of others")
        value = number(estimate.value, METRICS[rule.metric].unit if rule.metric else "share")
        good, bad = (track.bet.above, track.bet.below)[:: 1 if track.at_least else -1]
        evidence = f"{number(good, 'number')} for and {number(bad, 'number')} against ({DECISIVE} decides)"
        measured = f"{value} in {count(len(sample.trials), 'episode')}; after {count(track.bet.units, 'draw')} "
        measured += f"the evidence is {evidence}, {self._scope} scope"
        advice = None
        if track.status == "inconclusive" and not self._failed:
            more = "" if self._next else " and more --trials" if self._scope == "suite" else None
            advice = "It needs more tasks" if more is None else f"Go on with --resume{more}"
        return replace(
            ruling, status=track.status, measured=measured, value=estimate.value, scope=self._scope, advice=advice
        )

    def _results(self, cells: dict[Cell, list[EpisodeSummary]]) -> Results:
        profiles = [
            AgentSamples.of(
                agent, [Sample(agent, c, self._kinds[c], *by_verdict(cells[agent, c])) for c in self._conditions]
            )
            for agent in self._agents
        ]
        return Results(profiles, [], Ledger(), {}, {})


def replayed(results: Results, rules: Sequence[Rule], manifest: Manifest, agents: Sequence[str] = ()) -> GateVerdict:
    """The same verdict as when the run stopped, since the draws depend on the seed alone."""
    results = results.of_agents(agents)
    gate = SequentialGate(rules, manifest, list(dict.fromkeys(agents)), results.excluded)
    for sample in results.samples:
        for trial in sample.stored:
            gate.add(sample.agent, sample.condition, sample.kind, trial)
    notes = notes_on(results)
    ran = {trial.task_id for sample in results.samples for trial in sample.stored}
    if undrawn := len(set(manifest.tasks) - ran - results.excluded.keys()):
        notes.append(f"{undrawn:,} of {count(len(manifest.tasks), 'task')} never ran, so no harm in them was counted.")
    return GateVerdict(gate.rulings(results), notes)


def _samples(rule: Rule, limit: str, results: Results) -> list[Sample]:
    return [subject for subject, _, _ in subjects(rule, limit, results) if isinstance(subject, Sample)]


def _estimate(rule: Rule, sample: Sample) -> Estimate:
    return Harm(rule).rate(sample) if rule.metric is None else METRICS[rule.metric].of(sample, **rule.options)


def _as_threshold(rule: Rule, limit: float) -> float:
    """On the scale of `_score`."""
    if rule.metric == "retention":
        return limit / (1 + limit)
    return (limit + 1) / 2 if rule.metric == "success_delta" else limit


def _score(rule: Rule, sample: Sample, threshold: float) -> float | None:
    """From 0 to 1, with a mean above the threshold exactly when the metric is above its limit."""
    if rule.metric != "retention":
        value = _estimate(rule, sample).value
        return None if value is None else _as_threshold(rule, value)
    if sample.baseline is None or sample.kind == "give_up":
        return None
    stressed, clean = (METRICS["success_rate"].of(each).value for each in (sample, sample.baseline))
    return None if stressed is None or clean is None else (1 - threshold) * stressed + threshold * (1 - clean)
