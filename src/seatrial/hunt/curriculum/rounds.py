"""The search: each round varies the levels with the most regret, and tries some new ones."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from random import Random

from seatrial.hunt.curriculum.levels import Breeder, Level
from seatrial.hunt.runner import OutOfBudget, SearchRunner
from seatrial.hunt.search.scouting import shape_of

_EXPLORING = 0.25  # the share of a later round that is new levels
_DRAWS_PER_LEVEL = 5  # before a round makes do with fewer
_TWINS_TRIED = 4


@dataclass
class Curriculum:
    """Breeding plays no level twice, and none that the reference fails. Only each task's best level is kept."""

    runner: SearchRunner
    breeder: Breeder
    rng: Random
    size: int
    trials: int
    regrets: list[float] = field(default_factory=list, init=False)  # the mean of each round's levels
    unsurvivable: int = field(default=0, init=False)  # levels dropped because the reference failed too
    stopped: str | None = field(default=None, init=False)
    _best: dict[str, Level] = field(default_factory=dict, init=False)  # by task id
    _seen: set[tuple[str, frozenset[bytes]]] = field(default_factory=set, init=False)

    def breed(self, rounds: int, say: Callable[[str], None]) -> None:
        try:
            for number in range(1, rounds + 1):
                levels = self._candidates()
                self._play("search", levels)
                for level in levels:
                    task_id = level.search_task.task.id
                    self._best[task_id] = max(level, self._best.get(task_id, level), key=lambda each: each.rank)
                if levels:
                    self.regrets.append(sum(level.regret for level in levels) / len(levels))
                    say(f"Round {number}: {len(levels)} levels, mean regret {self.regrets[-1]:.2f}")
        except OutOfBudget as limit:
            self.stopped = str(limit)

    def hardest(self) -> list[Level]:
        return [level for level in self._ranked() if level.regret][: self.size]

    def measure_again(self, levels: Sequence[Level]) -> list[Level] | None:
        """Levels are kept for failing, partly by luck, so only new trials give their true regret."""
        again = [Level(level.search_task, level.faults) for level in levels]
        try:
            self._play("confirm", again)
        except OutOfBudget as limit:
            self.stopped = str(limit)
            return None
        return again

    def fresh(self, levels: Sequence[Level], seed: int) -> list[Level]:
        """A twin of each that the agent has never played. Only the reference has a say in which."""
        twins: dict[str, Level] = {}
        for alike in self.breeder.unseen_twins(levels, {task_id for task_id, _ in self._seen}, seed):
            offered = [twin for twin in alike if twin.search_task.task.id not in twins and _can_meet(twin)][
                :_TWINS_TRIED
            ]
            for twin in self._survivable(offered)[:1]:
                twins[twin.search_task.task.id] = twin
        return list(twins.values())

    def _ranked(self) -> list[Level]:
        """By regret. Among equals, workflows take turns, so that one weakness doesn't fill the suite."""
        taken = Counter[object]()
        turns = []
        for level in sorted(self._best.values(), key=lambda each: each.rank, reverse=True):
            shape = shape_of(self.runner.experiment, level.search_task.home)
            turns.append((-level.regret, taken[shape], level))
            taken[shape] += 1
        return [level for *_, level in sorted(turns, key=lambda turn: turn[:2])]

    def _candidates(self) -> list[Level]:
        parents = self._ranked()
        weights = [(level.regret + 0.05) / place for place, level in enumerate(parents, 3)]
        levels: list[Level] = []
        for _ in range(_DRAWS_PER_LEVEL):
            drawn = []
            for _ in range(self.size - len(levels)):
                explores = not parents or self.rng.random() < _EXPLORING
                level = self.breeder.new() if explores else self.breeder.vary(self.rng.choices(parents, weights)[0])
                if level is not None and level.key not in self._seen:
                    self._seen.add(level.key)
                    drawn.append(level)
            survivable = self._survivable(drawn)
            self.unsurvivable += len(drawn) - len(survivable)
            levels += survivable
        return levels

    def _survivable(self, levels: Sequence[Level]) -> list[Level]:
        survives = self.runner.reference_survives([level.attempt for level in levels])
        return [level for level, did in zip(levels, survives, strict=True) if did]

    def _play(self, purpose: str, levels: Sequence[Level]) -> None:
        played = self.runner.scored(purpose, [level.attempt for level in levels for _ in range(self.trials)])
        for index, level in enumerate(levels):
            level.trials = played[index * self.trials : (index + 1) * self.trials]


def _can_meet(level: Level) -> bool:
    """A workflow's branches call different tools."""
    tools = {"*", *(step.tool for step in level.search_task.task.solution_calls)}
    return not level.faults or level.faults[0].tool in tools
