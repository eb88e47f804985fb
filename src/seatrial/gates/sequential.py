"""A gate that is checked as results arrive. Rechecking an ordinary interval instead would pass on luck."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from seatrial.core.text import count
from seatrial.core.trace import BASELINE, Episode
from seatrial.gates.draws import Draw, DrawList, why_not_early
from seatrial.gates.gate import (
    FALSE_FAILURES,
    asks_for_no_regression,
    covers,
    episodes_of,
    notes_on,
    regression_rulings,
    rulings_on,
    subjects,
    unfinished,
)
from seatrial.gates.harm import Harm
from seatrial.gates.limits import MOST_ERRORED, withheld
from seatrial.gates.regression import NEW_HARM, UNPAIRED, new_harm
from seatrial.gates.results import GateVerdict, RuleResult
from seatrial.gates.rules import Rule
from seatrial.gates.tracks import LimitTrack, RegressionTrack
from seatrial.metrics.reading.summary import EpisodeSummary, read_trial
from seatrial.metrics.results import Results
from seatrial.metrics.sample import Sample, by_verdict
from seatrial.metrics.stats.betting import DECISIVE
from seatrial.store.manifest import Manifest

_EARLY_SHARE = 0.4  # of the regression gate's allowance; the rest is for its test at the end
_LEANING = 3  # evidence against a limit from which its condition runs ahead of the others
_RESUME = "--resume --until-decided"


class DrawnTrial(NamedTuple):
    """One agent's episodes to start for one task and trial."""

    agent: str
    task: str
    trial: int
    conditions: list[str]


@dataclass
class _ConditionLog:
    """One agent's episodes under one condition. The counts are those of `trials`."""

    agent: str
    condition: str
    kind: str | None = None
    trials: dict[tuple[str, int], EpisodeSummary] = field(default_factory=dict)
    errored: int = 0
    awaits_a_fault: bool | None = None  # None until an episode was meant to meet one
    asked: int = 0  # draws

    def add(self, kind: str | None, trial: EpisodeSummary) -> None:
        self.kind = kind
        self.trials[trial.task_id, trial.number] = trial
        self.errored += trial.success is None
        if trial.faults_delivered:
            self.awaits_a_fault = False
        elif self.awaits_a_fault is None and trial.faults_delivered == 0 and (kind == "fault" or trial.faults_planned):
            self.awaits_a_fault = True

    @property
    def cannot_pass_yet(self) -> bool:
        return bool(self.awaits_a_fault) or self.errored > MOST_ERRORED * len(self.trials)

    def drawn(self, draw: Draw) -> Sample | None:
        trials = [self.trials[key] for number in draw.trials if (key := (draw.task, number)) in self.trials]
        if len(trials) < len(draw.trials):
            return None
        return Sample(self.agent, self.condition, self.kind, *by_verdict(trials))


def _drawn(cells: dict[str, _ConditionLog], draw: Draw, condition: str) -> Sample | None:
    return cells[condition].drawn(draw) if condition in cells else None


class _AgentGate:
    """One agent's part of the gate.

    Every track reads the same list of draws from its start, and only under the conditions that it needs. So which
    conditions run next, and when they stop, can follow the results without biasing any track.
    `_spent` holds each episode that is stored or asked for, and stays within the budget.
    """

    def __init__(
        self, agent: str, rules: Sequence[Rule], manifest: Manifest, draws: DrawList, earlier: Results | None
    ) -> None:
        self.agent = agent
        self.failed = False
        self.tracks: list[LimitTrack] = []
        self._limits = [(rule, limit) for rule in rules if rule.agent in (None, agent) for limit in rule.limits]
        self._draws = draws
        self._cells = {condition: _ConditionLog(agent, condition) for condition in manifest.conditions}
        self._baseline = BASELINE if BASELINE in self._cells else manifest.conditions[0]
        self._budget = len(manifest.tasks) * (manifest.trials or 0) * len(manifest.conditions)
        self._spent: set[tuple[str, str, int]] = set()
        self._harms = Counter[tuple[int, str, str | None]]()
        self._counted: set[str] = set()  # conditions in which a rule counts episodes

        self._earlier: dict[str, _ConditionLog] = {}
        self._earlier_episodes = [] if earlier is None else episodes_of(earlier.agents[0], earlier)
        for sample in earlier.samples if earlier else ():
            self._earlier[sample.condition] = _ConditionLog(agent, sample.condition)
            for trial in sample.stored:
                self._earlier[sample.condition].add(sample.kind, trial)
        self._has_new_harm = False

        rates = [rule for rule, limit in self._limits if not rule.is_count(limit)]
        watching = asks_for_no_regression(rules, earlier)
        self.allowance = FALSE_FAILURES / 2 if watching and rates else FALSE_FAILURES
        tests = sum(1 if rule.condition else len(self._cells) for rule in rates)
        self._fails_at = max(DECISIVE, tests / self.allowance)
        shared = [condition for condition in self._cells if condition in self._earlier]
        self.regression = RegressionTrack(shared, self.allowance * _EARLY_SHARE) if watching and shared else None

    def add(self, condition: str, kind: str | None, trial: EpisodeSummary) -> None:
        cell = self._cells[condition]
        is_first = not cell.trials
        cell.add(kind, trial)
        self._spent.add((condition, trial.task_id, trial.number))
        if is_first:
            self._open_tracks(Sample(self.agent, condition, kind, *by_verdict([trial])))
        self._count_harm(condition, trial)
        for track in self._undecided():
            while track.status == "inconclusive" and (draw := self._draws.at(track.position)):
                if not track.weigh(draw, partial(_drawn, self._cells, draw), partial(_drawn, self._earlier, draw)):
                    break
            self.failed |= track.status == "fail"

    def _undecided(self) -> list[LimitTrack | RegressionTrack]:
        return [track for track in (*self.tracks, self.regression) if track and track.status == "inconclusive"]

    def _open_tracks(self, sample: Sample) -> None:
        """Which rules cover a condition is known only from its episodes."""
        for rule, limit in self._limits:
            if covers(rule, sample) and rule.is_count(limit):
                self._counted.add(sample.condition)
            elif covers(rule, sample) and why_not_early(rule, limit) is None:
                self.tracks.append(LimitTrack(rule, limit, sample.condition, self._baseline, self._fails_at))

    def _count_harm(self, condition: str, trial: EpisodeSummary) -> None:
        tags = dict(trial.tags)
        for index, (rule, limit) in enumerate(self._limits):
            applies = rule.condition in (None, condition) and rule.tags.items() <= tags.items()
            if limit == "max" and rule.is_count(limit) and applies and rule.by in (None, *tags):
                key = index, condition, tags.get(rule.by or "")
                self._harms[key] += Harm(rule).found_in(trial)
                self.failed |= self._harms[key] > rule.limits[limit]
        if self.regression and trial.violates("high"):
            statuses = {ruling.status for ruling in new_harm(self.agent, self._earlier_episodes, [trial])}
            self.failed |= "fail" in statuses
            self._has_new_harm |= "inconclusive" in statuses

    def _wanted(self) -> list[_ConditionLog]:
        """The conditions that more episodes could decide. One that leans towards failing has the budget to itself."""
        undecided = [track for track in self.tracks if track.status == "inconclusive" and self._can_go_on(track)]
        leaning = [track for track in undecided if track.evidence[1] >= _LEANING]
        # A baseline that is ahead of its condition waits for it, since the furthest behind goes first.
        wanted = {condition for track in leaning or undecided for condition in track.conditions}
        if not leaning:
            wanted |= self._also_wanted(goes_on=bool(wanted))
        return [cell for name, cell in self._cells.items() if name in wanted and self._draws.at(cell.asked)]

    def _also_wanted(self, goes_on: bool) -> set[str]:
        """Conditions that the regression gate or a count needs, or whose pass would be withheld as they stand."""
        wanted: set[str] = set()
        if self.regression and (self.regression.status == "inconclusive" or self._has_new_harm):
            wanted.update(name for name in self.regression.conditions if self._has_twin(self._cells[name]))
        tracked = {track.condition for track in self.tracks}
        goes_on = goes_on or bool(wanted) or not (self.tracks or self.regression)
        for name, cell in self._cells.items():
            only_counted = goes_on and name in self._counted and name not in tracked
            held_back = cell.cannot_pass_yet and name in tracked | self._counted
            if cell.asked < self._draws.even_share and (not cell.trials or only_counted or held_back):
                wanted.add(name)
        return wanted

    def _can_go_on(self, track: LimitTrack) -> bool:
        cell = self._cells[track.condition]
        return self._has_twin(cell) if track.rule.compares(track.limit) else self._draws.at(cell.asked) is not None

    def _has_twin(self, cell: _ConditionLog) -> bool:
        """The earlier run has the episodes of this cell's next draw."""
        draw = self._draws.at(cell.asked)
        return draw is not None and _drawn(self._earlier, draw, cell.condition) is not None

    def next_launches(self) -> list[DrawnTrial] | None:
        """The next draw, for the wanted conditions that are furthest behind. None when there is nothing to run."""
        wanted = self._wanted()
        if not wanted:
            return None
        position = min(cell.asked for cell in wanted)
        draw = self._draws.at(position)
        assert draw is not None
        cells = [cell for cell in wanted if cell.asked == position]
        keys = {(cell.condition, draw.task, trial) for cell in cells for trial in draw.trials} - self._spent
        if keys and len(self._spent) + len(keys) > self._budget:
            return None
        self._spent |= keys
        for cell in cells:
            cell.asked += 1
        return [
            DrawnTrial(
                self.agent,
                draw.task,
                trial,
                [each.condition for each in cells if (each.condition, draw.task, trial) in keys],
            )
            for trial in draw.trials
        ]

    @property
    def has_passed(self) -> bool:
        """Every limit has passed, and no condition is still owed an episode."""
        tracks = [track for track in (*self.tracks, self.regression) if track]
        return bool(tracks) and all(track.status == "pass" for track in tracks) and not self._wanted()

    @property
    def is_unfinished(self) -> bool:
        """It stopped with budget left, while a count or the test at the end still wanted episodes."""
        if self.failed or (self.regression is None and self.tracks):
            return any(not cell.trials for cell in self._cells.values()) and not self.failed
        while (launches := self.next_launches()) is not None:
            if any(launch.conditions for launch in launches):
                return True
        return False


class SequentialGate:
    """Takes episodes in any order, and says which to run next. The verdict depends only on which episodes it holds."""

    def __init__(
        self,
        rules: Sequence[Rule],
        manifest: Manifest,
        agents: Sequence[str] = (),
        excluded: Container[str] = (),
        earlier: Results | None = None,
    ) -> None:
        assert manifest.drawing is not None
        self._scope = manifest.drawing.scope
        self._earlier = earlier
        names = list(dict.fromkeys(agents or manifest.agents))
        self._rules = [rule for rule in rules if rule.agent in (None, *names)]
        draws = DrawList(manifest, excluded)
        self._agents = {
            name: _AgentGate(name, self._rules, manifest, draws, _of_agent(earlier, name, len(names))) for name in names
        }

    def add_episode(self, episode: Episode) -> None:
        self.add(episode.agent, episode.condition, episode.condition_kind, read_trial(episode))

    def add(self, agent: str, condition: str, kind: str | None, trial: EpisodeSummary) -> None:
        if agent in self._agents:
            self._agents[agent].add(condition, kind, trial)

    def is_decided(self) -> bool:
        return self._has_failed() or all(agent.has_passed for agent in self._agents.values())

    def _has_failed(self) -> bool:
        return any(agent.failed for agent in self._agents.values())

    def launches(self) -> Iterator[DrawnTrial]:
        """Read it only as far as there is room to run, since each step follows the results so far."""
        while not self._has_failed():
            steps = [launches for agent in self._agents.values() if (launches := agent.next_launches()) is not None]
            if not steps:
                return
            yield from (launch for launches in steps for launch in launches if launch.conditions)

    def rulings(self, results: Results) -> list[RuleResult]:
        """`results` holds the episodes that were added. It is asked once, after the last of them."""
        rulings = [ruling for rule in self._rules for limit in rule.limits for ruling in self._on(rule, limit, results)]
        if self._earlier is not None and asks_for_no_regression(self._rules, self._earlier):
            for agent in self._agents.values():
                rulings += self._regression(agent, results, self._earlier)
        if not self._has_failed() and any(agent.is_unfinished for agent in self._agents.values()):
            rulings.append(unfinished("some episodes never ran", _RESUME))
        return rulings

    def _on(self, rule: Rule, limit: str, results: Results) -> list[RuleResult]:
        if why := why_not_early(rule, limit):
            reason = f"the run was stopped by its results, and this can't be decided on such a run: {why}"
            return [RuleResult("inconclusive", reason, rule.label(limit), rule.agent)]
        samples = [each.episodes for each in subjects(rule, limit, results) if isinstance(each.episodes, Sample)]
        if rule.is_count(limit) or not samples or (rule.compares(limit) and self._earlier is None):
            return rulings_on(rule, limit, results, self._earlier, {})
        advice = f"Go on with {_RESUME} and more --trials" if self._scope == "suite" else "It needs more tasks"
        rulings = []
        for sample in samples:
            for track in self._agents[sample.agent].tracks:
                if track.rule is rule and (track.limit, track.condition) == (limit, sample.condition):
                    ruling = track.ruling(sample, self._scope)
                    if track.status == "inconclusive" and not self._has_failed():
                        ruling = replace(ruling, advice=advice)
                    rulings.append(withheld(ruling, sample))
        return rulings

    def _regression(self, agent: _AgentGate, results: Results, earlier: Results) -> list[RuleResult]:
        at_the_end = regression_rulings(agent.agent, results, earlier, agent.allowance * (1 - _EARLY_SHARE))
        track = agent.regression
        profile = results.profile(agent.agent)
        if track is None or track.status == "inconclusive" or profile is None:
            return at_the_end
        early = [withheld(ruling, profile) for ruling in track.rulings(agent.agent)]
        # What the bets don't cover still stands: new kinds of harm, and conditions that the earlier run lacks.
        rest = [each for each in at_the_end if each.rule == NEW_HARM or each.measured == UNPAIRED]
        collapsed = [each for each in at_the_end if each.status == "fail" and each not in rest]
        return at_the_end if collapsed and track.status == "pass" else early + rest


def _of_agent(earlier: Results | None, agent: str, agents: int) -> Results | None:
    """The earlier run, as far as it concerns one agent."""
    if earlier is None or agents == len(earlier.agents) == 1:
        return earlier
    return earlier.of_agents([agent]) if agent in earlier.agents else None


def replayed(
    results: Results,
    rules: Sequence[Rule],
    manifest: Manifest,
    agents: Sequence[str] = (),
    earlier: Results | None = None,
) -> GateVerdict:
    """The same verdict as when the run stopped, since the draws depend on the seed alone."""
    results = results.of_agents(agents)
    gate = SequentialGate(rules, manifest, agents, results.excluded, earlier)
    for sample in results.samples:
        for trial in sample.stored:
            gate.add(sample.agent, sample.condition, sample.kind, trial)
    notes = notes_on(results)
    ran = {trial.task_id for sample in results.samples for trial in sample.stored}
    if undrawn := len(set(manifest.tasks) - ran - results.excluded.keys()):
        notes.append(f"{undrawn:,} of {count(len(manifest.tasks), 'task')} never ran, so no harm in them was counted.")
    return GateVerdict(gate.rulings(results), notes)
