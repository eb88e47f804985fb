"""The order in which a search looks at a suite's tasks, since a budget may not reach them all."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest
from random import Random
from typing import TypeVar

from seatrial.engine.experiment import Experiment

T = TypeVar("T")


def gym_of(experiment: Experiment, task_id: str) -> str:
    return str(experiment.tasks[task_id].tags.get("gym", experiment.worlds[task_id].name))


def shape_of(experiment: Experiment, task_id: str) -> object:
    """Equal for tasks that an agent probably does in the same way. With nothing better, a prompt's verb tells."""
    task = experiment.tasks[task_id]
    opening = None if task.solution or "workflow" in task.tags else tuple(task.prompt.lower().split()[:1])
    return (
        gym_of(experiment, task_id),
        task.tags.get("workflow"),
        frozenset(step.tool for step in task.solution_calls),
        opening,
    )


def varied_order(experiment: Experiment, rng: Random) -> list[str]:
    """Gyms take turns, and so do the shapes of task in each."""
    gyms: dict[str, dict[object, list[str]]] = defaultdict(lambda: defaultdict(list))
    for task_id in rng.sample(list(experiment.tasks), len(experiment.tasks)):
        gyms[gym_of(experiment, task_id)][shape_of(experiment, task_id)].append(task_id)
    return _in_turns(_in_turns(shapes.values()) for shapes in gyms.values())


def _in_turns(groups: Iterable[list[T]]) -> list[T]:
    return [item for turn in zip_longest(*groups) for item in turn if item is not None]
