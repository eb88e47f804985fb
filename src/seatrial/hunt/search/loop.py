"""The hunt: scout a task, attack its calls, look into each new failure, and go on until the budget is spent."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from seatrial.engine.experiment import offered_tools
from seatrial.hunt.calls import TracedCall
from seatrial.hunt.choices import DEPTH, FaultChoices
from seatrial.hunt.runner import Attempt, OutOfBudget, Played, SearchRunner, SearchTask, Unscorable
from seatrial.hunt.search.call_map import CallMap, Coverage
from seatrial.hunt.search.causes import Causes, hits_in
from seatrial.hunt.search.planner import Planner, Sortie
from seatrial.hunt.search.scouting import gym_of, varied_order
from seatrial.hunt.shrink.confirm import Dismissal, FailureConfirmer, witness_of
from seatrial.store.case import Case

_CLEAN_TRIES = 3  # to get a trace in which the task passes
_RESERVE = 20  # episodes kept back from searching, so that the last failure can still be confirmed
_SCOUTING_GAPS = (1, 4, 8, 16)  # attacks before the next task, by how many in a row have brought no new call


@dataclass(frozen=True)
class LooseEnd:
    """A failure under faults that is no case."""

    symptom: str
    episode_id: str
    why: Dismissal | str  # or `out_of_budget`, or `errored`


@dataclass
class Hunt:
    runner: SearchRunner
    choices: FaultChoices
    seed: int
    loose_ends: list[LooseEnd] = field(default_factory=list, init=False)
    failing_anyway: list[str] = field(default_factory=list, init=False)  # tasks that never passed clean
    harming_anyway: dict[str, list[str]] = field(default_factory=dict, init=False)  # tasks, by their clean violation
    stopped: str | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        rng, experiment = Random(self.seed), self.runner.experiment
        self.causes = Causes(self.choices)
        self._call_map = CallMap(self.choices)
        has_model = experiment.agents[self.runner.agent].metered
        self._planner = Planner(self._call_map, self.causes, rng, experiment.limits.steps, has_model)
        self._confirmer = FailureConfirmer(self.runner, self.choices, DEPTH, self._is_known)
        self._unscouted = deque(varied_order(experiment, rng))
        self._scout_at = 0
        self._dull = 0

    def cases(self) -> Iterator[Case]:
        """Each as soon as it is confirmed."""
        runner, quiet = self.runner, 0
        reserve = min(_RESERVE, runner.most // 4)
        try:
            while runner.left > reserve and (self._unscouted or self._call_map.routes):
                if self._unscouted and (runner.spent["search"] >= self._scout_at or not self._call_map.routes):
                    self._scout(self._unscouted.popleft())
                    continue
                # Episodes that run together can't learn from each other, which costs most while failures are frequent.
                together = int(min(runner.width, 1 + quiet // 8, runner.left - reserve))
                sorties = [self._planner.next() for _ in range(together)]
                quiet += together
                for sortie, played in zip(
                    sorties, runner.play("search", [each.attempt for each in sorties]), strict=True
                ):
                    self._call_map.learn(sortie.route, played)
                    if case := self._look_into(sortie, played):
                        quiet = 0
                        yield case
        except OutOfBudget as limit:
            self.stopped = str(limit)

    @property
    def coverage(self) -> Coverage:
        experiment = self.runner.experiment
        tools = {
            (gym_of(experiment, task_id), tool)
            for task_id, task in experiment.tasks.items()
            for tool in offered_tools(experiment.worlds[task_id], task)
        }
        return self._call_map.coverage(len(experiment.tasks), tools)

    def _scout(self, task_id: str) -> None:
        """A task that never passes is hunted too: faults may still make the agent do harm there."""
        experiment = self.runner.experiment
        scored: list[Played] = []
        for _ in range(_CLEAN_TRIES):
            (played,) = self.runner.play("scout", [Attempt(SearchTask(experiment.tasks[task_id], task_id))])
            scored += [] if played.episode.success is None else [played]
            if scored and not scored[-1].symptoms:
                break
        if not scored:
            return
        clean = min(scored, key=lambda each: (not each.episode.success, len(each.symptoms)))
        if not clean.episode.success:
            self.failing_anyway.append(task_id)
        for kind in dict.fromkeys(finding.kind for finding in clean.episode.violations):
            self.harming_anyway.setdefault(kind, []).append(task_id)
        self._dull = 0 if self._call_map.add(clean, gym_of(experiment, task_id)) else self._dull + 1
        # However many tasks there are, most of the budget goes on attacks.
        crowded = len(self._call_map.routes) > self.runner.most / 8
        self._scout_at += _SCOUTING_GAPS[-1 if crowded else min(self._dull, len(_SCOUTING_GAPS) - 1)]

    def _look_into(self, sortie: Sortie, played: Played) -> Case | None:
        symptom = self._confirmer.symptom_of(played)
        if symptom is None or not played.delivered:
            return None
        self._planner.masked(sortie)
        if self._is_known(symptom, played.calls):
            return None
        try:
            smallest, case, dismissal = self._confirmer.investigate(
                witness_of(played, symptom), symptom, sortie.route.clean
            )
        except Unscorable:
            self.loose_ends.append(LooseEnd(symptom, played.episode.episode_id, "errored"))
            return None
        except OutOfBudget:
            usual = self.runner.noise(played.attempt.search_task, symptom) > 0
            why = "not_the_faults" if usual else "out_of_budget"
            self.loose_ends.append(LooseEnd(symptom, played.episode.episode_id, why))
            raise
        if case is not None:
            self.causes.add(case, sortie.route.gym)
        elif dismissal not in (None, "known"):
            self.loose_ends.append(LooseEnd(symptom, played.episode.episode_id, dismissal))
        if dismissal == "too_many_faults":  # the agent has only so much patience, and that is no defect
            self._planner.most_faults = min(self._planner.most_faults, len(smallest.plan) - 1)
        elif dismissal in ("too_rare", "not_again"):  # so many faults may be wearing it down
            self._planner.most_faults //= 2
        return case

    def _is_known(self, symptom: str, calls: Sequence[TracedCall]) -> bool:
        return self.causes.explain(symptom, hits_in((call.tool, call.move) for call in calls))
