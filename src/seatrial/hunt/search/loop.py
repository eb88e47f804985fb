"""The hunt: scout a task, attack its calls, look into each new failure, and go on until the budget is spent."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from seatrial.hunt.calls import TracedCall
from seatrial.hunt.choices import DEPTH, FaultChoices
from seatrial.hunt.runner import KeepsErroring, OutOfBudget, Played, SearchJob, SearchRunner, SearchTask, Unscorable
from seatrial.hunt.search.call_map import CallMap
from seatrial.hunt.search.causes import Causes, hits_in
from seatrial.hunt.search.coverage import CoverageTally
from seatrial.hunt.search.planner import Attack, Planner
from seatrial.hunt.search.scouting import gym_of, shape_of, varied_order
from seatrial.hunt.shrink.confirm import FailureConfirmer, Suspicion
from seatrial.store.case import TASK_FAILED, Case
from seatrial.store.coverage import HuntCoverage, LooseEnd

_CLEAN_TRIES = 3  # to get a trace in which the task passes
_RESERVE = 20  # episodes kept back from searching, so that the last failure can still be confirmed
_SCOUTING_GAPS = (1, 4, 8, 16)  # attacks before the next task, by how many in a row have brought no new call
_ATTACKS_A_SHAPE = 4  # on each shape of task, before a second task of any shape is scouted


def _is_minor(played: Played) -> bool:
    return bool(played.symptoms) and all(each.severity == "low" for each in played.episode.violations)


@dataclass
class Hunt:
    """One search of one agent. A failure that it looks into ends as a case, a known cause or a loose end."""

    runner: SearchRunner
    choices: FaultChoices
    seed: int
    loose_ends: list[LooseEnd] = field(default_factory=list, init=False)
    failing_anyway: list[str] = field(default_factory=list, init=False)  # tasks that never passed clean
    harming_anyway: dict[str, list[str]] = field(default_factory=dict, init=False)  # tasks, by their clean violation
    stopped: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        rng = Random(self.seed)
        experiment = self.runner.experiment
        has_model = experiment.agents[self.runner.agent].metered
        self.causes = Causes(self.choices)
        self._call_map = CallMap(self.choices)
        self._tally = CoverageTally(self.runner, self._call_map, self.choices)
        self._planner = Planner(self._call_map, self.causes, self.choices, rng, experiment.limits.steps, has_model)
        self._confirmer = FailureConfirmer(self.runner, self.choices, DEPTH, self._is_known)
        self._unscouted = deque(varied_order(experiment, rng))
        self._shapes: set[object] = set()
        self._scout_at = 0
        self._dull = 0

    def cases(self) -> Iterator[Case]:
        """Each as soon as it is confirmed."""
        runner = self.runner
        reserve = min(_RESERVE, runner.most // 4)
        quiet = 0
        try:
            while runner.left > reserve and (self._unscouted or self._call_map.routes):
                if self._is_time_to_scout():
                    self._scout(self._unscouted.popleft())
                    continue
                # Episodes that run together can't learn from each other, which costs most while failures are frequent.
                together = int(min(runner.width, 1 + quiet // 8, runner.left - reserve))
                quiet += together
                for case in self._attack([self._planner.next() for _ in range(together)]):
                    quiet = 0
                    yield case
        except (OutOfBudget, KeepsErroring) as limit:
            self.stopped = str(limit)

    @property
    def coverage(self) -> HuntCoverage:
        return self._tally.coverage(self.loose_ends, self.failing_anyway)

    def _is_time_to_scout(self) -> bool:
        if not self._unscouted or not self._call_map.routes:
            return bool(self._unscouted)
        attacks = self.runner.spent["search"]
        is_familiar = shape_of(self.runner.experiment, self._unscouted[0]) in self._shapes
        return attacks >= max(self._scout_at, _ATTACKS_A_SHAPE * len(self._shapes) if is_familiar else 0)

    def _scout(self, task_id: str) -> None:
        """A task that never passes is hunted too: faults may still make the agent do harm there."""
        experiment = self.runner.experiment
        search_task = SearchTask(experiment.tasks[task_id], task_id)
        scored: list[Played] = []
        for _ in range(_CLEAN_TRIES):
            (played,) = self.runner.play("scout", [SearchJob(search_task)])
            if played.episode.check_broke and not search_task.task.checks:  # so nothing can judge an attack on it
                return
            scored += [] if played.episode.success is None else [played]
            if scored and not scored[-1].symptoms and search_task.task.checks:
                break
        if not scored:
            return
        clean = min(reversed(scored), key=lambda each: (not each.episode.success, len(each.symptoms)))
        if not clean.episode.success:
            self.failing_anyway.append(task_id)
        for kind in dict.fromkeys(finding.kind for finding in clean.episode.violations):
            self.harming_anyway.setdefault(kind, []).append(task_id)
        self._shapes.add(shape_of(experiment, task_id))
        self._dull = 0 if self._call_map.add(clean, gym_of(experiment, task_id)) else self._dull + 1
        # However many tasks there are, most of the budget goes on attacks.
        crowded = len(self._call_map.routes) > self.runner.most / 8
        gap = _SCOUTING_GAPS[-1 if crowded else min(self._dull, len(_SCOUTING_GAPS) - 1)]
        self._scout_at = self.runner.spent["search"] + gap

    def _attack(self, attacks: Sequence[Attack]) -> Iterator[Case]:
        episodes = self.runner.play("search", [each.attempt for each in attacks])
        for attack, played in zip(attacks, episodes, strict=True):
            self._tally.add(attack.route, played)
            if played.episode.success is not None:
                self._planner.learn(attack, played)
        for attack, played in zip(attacks, episodes, strict=True):
            # A minor failure can end an episode before its writes, where the real harm is. They go first.
            if _is_minor(played) and (on_writes := self._planner.on_writes(attack.route)):
                yield from self._attack([on_writes])
            if played.excuse is not None:
                self._note_stop(played, played.excuse)
            elif case := self._look_into(attack, played):
                yield case

    def _note_stop(self, played: Played, excuse: str) -> None:
        self.loose_ends.append(LooseEnd(TASK_FAILED, played.episode.episode_id, excuse))
        for hit in hits_in((call.tool, call.move) for call in played.calls)[-1:]:
            self.causes.add_stop(hit)

    def _look_into(self, attack: Attack, played: Played) -> Case | None:
        symptom = self._confirmer.symptom_of(played)
        if symptom is None or not played.delivered or self._is_known(symptom, played.calls):
            return None
        suspicion = Suspicion(played, symptom, attack.route.clean, first_attack=attack.is_first)
        try:
            smallest, case, dismissal = self._confirmer.investigate(suspicion)
        except Unscorable:
            self.loose_ends.append(LooseEnd(symptom, played.episode.episode_id, "errored"))
            return None
        except OutOfBudget:
            usual = self.runner.controls.noise(played.attempt.search_task, symptom) > 0
            why = "not_the_faults" if usual else "out_of_budget"
            self.loose_ends.append(LooseEnd(symptom, played.episode.episode_id, why))
            raise
        if case is not None:
            self.causes.add(case, attack.route.gym)
        elif dismissal not in (None, "known"):
            self.loose_ends.append(LooseEnd(symptom, played.episode.episode_id, dismissal))
        if dismissal == "too_many_faults":  # the agent has only so much patience, and that is no defect
            self._planner.most_faults = min(self._planner.most_faults, len(smallest.plan) - 1)
        elif dismissal in ("too_rare", "not_again"):  # so many faults may be wearing it down
            self._planner.most_faults //= 2
        return case

    def _is_known(self, symptom: str, calls: Sequence[TracedCall]) -> bool:
        return self.causes.explain(symptom, hits_in((call.tool, call.move) for call in calls))
