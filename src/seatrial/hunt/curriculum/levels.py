"""A level is a task with a fault plan. These are the ways to make one, and to vary it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle
from random import Random

from seatrial.core.condition import Fault
from seatrial.core.task import Task
from seatrial.hunt.calls import TracedCall, plan_of
from seatrial.hunt.choices import DEPTH, MODEL, FaultChoices, within_burst
from seatrial.hunt.runner import Played, SearchJob, SearchTask
from seatrial.hunt.search.scouting import varied_order
from seatrial.hunt.symptoms import gravity, severity_of
from seatrial.suite.load import Suite
from seatrial.suite.spec.schema import Distractors
from seatrial.suite.tasks.sampling import narrowed

_WRITE_WEIGHT = 3
_TRIES = 10


@dataclass
class Level:
    search_task: SearchTask
    faults: Sequence[Fault]
    trials: list[Played] = field(default_factory=list)  # the agent's, once the reference has survived it

    @property
    def attempt(self) -> SearchJob:
        return SearchJob(self.search_task, self.faults)

    @property
    def key(self) -> tuple[str, frozenset[bytes]]:
        return self.search_task.task.id, frozenset(fault.key for fault in self.faults)

    @property
    def failures(self) -> int:
        return sum(bool(each.symptoms) for each in self.trials)

    @property
    def regret(self) -> float:
        """The reference's success, which is 1, less the agent's. A violation counts as a failure."""
        return self.failures / len(self.trials)

    @property
    def rank(self) -> tuple[float, int, int]:
        """Of two with the same regret, the one that does more harm, and then the simpler."""
        failed = [each for each in self.trials if each.symptoms]
        harm = max((gravity(severity_of(each.episode, each.symptoms[0])) for each in failed), default=-1)
        return self.regret, harm, -len(self.faults)


class Breeder:
    def __init__(self, suite: Suite, choices: FaultChoices, rng: Random) -> None:
        self._suite = suite
        self._choices = choices
        self._rng = rng
        tasks = suite.experiment.tasks
        self._homes = cycle([name for name in varied_order(suite.experiment, rng) if tasks[name].solution])

    def new(self) -> Level:
        """The suite's next task, with one fault on a call of its solution."""
        home = next(self._homes)
        task = self._suite.experiment.tasks[home]
        tools = self._suite.experiment.worlds[home].tools
        names = [step.tool for step in task.solution if step.tool is not None and step.tool in tools]
        calls = [TracedCall(name, None, 0, tools[name].writes is not False, False, None) for name in names]
        return Level(
            SearchTask(task, home), self._other_plan([*calls, TracedCall(MODEL, None, 0, False, False, None)]) or []
        )

    def vary(self, parent: Level) -> Level | None:
        """Another task with the same faults, or the same task with one fault added, changed or dropped."""
        # A level that always fails has nothing to gain from more faults, so it is spread to other tasks.
        if self._rng.random() < (0.8 if parent.regret == 1 else 0.4) and (
            search_task := self._neighbour(parent.search_task)
        ):
            return Level(search_task, parent.faults)
        plan = self._other_plan(self._rng.choice(parent.trials).calls)
        return None if plan is None else Level(parent.search_task, plan)

    def unseen_twins(self, levels: Sequence[Level], seen: set[str], seed: int) -> Iterator[list[Level]]:
        """For each level, tasks of its workflow that the search never played, with its faults."""
        drawn: dict[int, list[Task]] = {}
        shared_out = Counter[tuple[int, object]]()
        for level in levels:
            generator = self._suite.generators.get(level.search_task.home)
            workflow = level.search_task.task.tags.get("workflow")
            if generator is None or generator.recipe(level.search_task.task.id) is None:
                continue
            if id(generator) not in drawn:
                drawn[id(generator)] = [task for task in generator.tasks(seed) if task.id not in seen]
            alike = [task for task in drawn[id(generator)] if task.tags["workflow"] == workflow]
            start = shared_out[id(generator), workflow]
            shared_out[id(generator), workflow] += 1
            yield [
                Level(self._search_task(task, level.search_task.home), level.faults)
                for task in alike[start:] + alike[:start]
            ]

    def _neighbour(self, search_task: SearchTask) -> SearchTask | None:
        generator = self._suite.generators.get(search_task.home)
        recipe = generator and generator.recipe(search_task.task.id)
        task = generator.mutate(recipe, self._rng) if generator and recipe else None
        return None if task is None else self._search_task(task, search_task.home)

    def _search_task(self, task: Task, home: str) -> SearchTask:
        """A new task gets what the suite gives to all of its own."""
        spec = self._suite.spec
        experiment = self._suite.experiment
        if spec.offer != "all":
            distractors = spec.offer.distractors if isinstance(spec.offer, Distractors) else 0
            task = narrowed(task, experiment.worlds[home], distractors, spec.seed)
        given = {key: getattr(experiment.tasks[home], key) for key in ("contract", "code_executor")}
        return SearchTask(task.model_copy(update={key: value for key, value in given.items() if value}), home)

    def _other_plan(self, calls: Sequence[TracedCall]) -> list[Fault] | None:
        """The calls come from a trace where there is one, so those that recover from a fault are targets too."""
        weights = [
            bool(self._choices.on(call.tool, call.writes, call.suited))
            * (_WRITE_WEIGHT if call.writes or (index and calls[index - 1].spoiled) else 1)
            for index, call in enumerate(calls)
        ]
        for _ in range(_TRIES if any(weights) else 0):
            (index,) = self._rng.choices(range(len(calls)), weights)
            call = calls[index]
            moves = self._choices.on(call.tool, call.writes, call.suited)
            look = self._rng.choice(sorted({move.look for move in moves}))
            move = self._rng.choice([move for move in moves if move.look == look])
            changed = call._replace(move=None if call.move and self._rng.random() < 0.5 else move)
            plan = plan_of([*calls[:index], changed, *calls[index + 1 :]])
            if len(plan) <= DEPTH and within_burst(plan):
                return plan
        return None
