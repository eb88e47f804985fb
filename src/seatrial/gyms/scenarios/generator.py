"""Draws parameters for each workflow, and makes the task that they describe."""

import inspect
import sqlite3
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from traceback import extract_tb
from typing import Any, TypeVar

from pydantic import ValidationError

from seatrial.core.errors import InputError, unknown
from seatrial.core.task import Task
from seatrial.core.values import digest
from seatrial.core.world import Source
from seatrial.gyms.scenarios.rehearsal import Start
from seatrial.gyms.scenarios.scenario import ReadBack, Scenario, Unsuitable

Write = TypeVar("Write", bound=Callable[..., None])
Choices = str | Sequence[Any]  # a query whose first column lists the values, or the values

DIFFICULTIES = ("easy", "medium", "hard")
_DRAWS_PER_TASK = 40  # before a workflow is taken to have no more to give


@dataclass(frozen=True)
class Recipe:
    """All that decides a task. It is plain data, so it can be stored, changed and made again."""

    workflow: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True)
class Workflow:
    write: Callable[..., None]
    choices: Mapping[str, Choices]
    risk: str

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.write) or "").partition("\n")[0]


class Scenarios:
    """A world's workflows. Each gives up to `per_workflow` tasks, with `system` as their system prompt.

    A task follows from its workflow and parameters alone, so any process makes the same one under the same id. All
    that is remembered is the recipe of each task made, and one starting state that nothing writes to.
    """

    def __init__(self, world: Source, *, system: str | None = None, per_workflow: int = 16) -> None:
        self.world = world
        self.system = system
        self.per_workflow = per_workflow
        self.workflows: dict[str, Workflow] = {}
        self._verifiers: dict[str, ReadBack] = {}
        self._recipes: dict[str, Recipe] = {}

    def workflow(self, *, risk: str = "low", **choices: Choices) -> Callable[[Write], Write]:
        """Makes a function a workflow. It gets a `Scenario`, and one value for each parameter.

        A parameter's choices are a list, or a query that may use an earlier parameter as `:name`.
        """

        def register(write: Write) -> Write:
            name = write.__name__
            if name in self.workflows:
                raise InputError(f"world {self.world.name!r} already has a workflow called {name!r}")
            if list(inspect.signature(write).parameters)[1:] != list(choices):
                raise InputError(f"workflow {name!r} must take a scenario, then: {', '.join(choices) or 'nothing'}")
            self.workflows[name] = Workflow(write, choices, risk)
            return write

        return register

    def verify(self, write: str, read: str, /, *arguments: str, **values: Any) -> None:
        """Names the read that shows whether `write` took effect.

        `read` is called with those of the write's arguments that it takes. Its result must hold a record with the named
        `arguments` and these `values`.
        """
        for tool in {write, read} - self.world.tools.keys():
            raise InputError(f"`verify` names an {unknown('tool', tool, self.world.tools)}")
        takes = self.world.tools[write].spec.parameters.get("properties", {})
        for argument in set(arguments) - takes.keys():
            raise InputError(f"`verify` for {write!r} names an {unknown('argument', argument, takes)}")
        if not arguments and not values:
            raise InputError(f"`verify` for {write!r} needs an argument or a value to look for")
        self._verifiers[write] = ReadBack(read, arguments, values)

    def include(self, *others: "Scenarios") -> None:
        """Takes over the others' `verify` reads, for a world that includes their tools."""
        for other in others:
            self._verifiers |= other._verifiers

    def tasks(self, seed: int = 0, per_workflow: int | None = None) -> list[Task]:
        """The tasks of every workflow. Asking for more keeps the earlier ones."""
        count = self.per_workflow if per_workflow is None else per_workflow
        return [task for name in self.workflows for task in self._tasks_of(name, count, seed)]

    def task(self, recipe: Recipe) -> Task | None:
        """The recipe's task, or None if its parameters don't suit each other."""
        if recipe.workflow not in self.workflows:
            raise InputError(unknown("workflow", recipe.workflow, self.workflows))
        workflow = self.workflows[recipe.workflow]
        task_id = f"{self.world.name}-{recipe.workflow}-{digest(dict(recipe.parameters))[:8]}"
        scenario = Scenario(self.world, lambda: self._start, self._verifiers, task_id)
        scenario.system = self.system
        try:
            workflow.write(scenario, **recipe.parameters)
            written = scenario._task()
            tags = {"gym": self.world.name, "workflow": recipe.workflow, "risk": workflow.risk, "challenge": "none"}
            tags |= scenario.tags
            steps = sum("tool" in step for step in written["solution"])
            tags.setdefault("difficulty", _difficulty(steps, challenging=tags["challenge"] != "none"))
            task = Task.model_validate(written | {"tags": tags})
        except Unsuitable:
            return None
        except Exception as error:
            raise _broken(workflow, f"with {dict(recipe.parameters)}: {_cause(error)}", error) from error
        finally:
            scenario._close()
        self._recipes[task_id] = recipe
        return task

    def recipe(self, task_id: str) -> Recipe | None:
        """The `workflow` and `parameters` of a task that this object has made."""
        return self._recipes.get(task_id)

    def mutate(self, recipe: Recipe, rng: Random) -> Task | None:
        """A neighbouring task: one parameter is drawn again, and so is any later one that no longer fits."""
        names = list(recipe.parameters)
        for _ in range(_DRAWS_PER_TASK if names else 0):
            dropped = rng.choice(names)
            kept = {name: value for name, value in recipe.parameters.items() if name != dropped}
            drawn = self._draw(recipe.workflow, rng, kept)
            if drawn is not None and drawn != recipe and (task := self.task(drawn)):
                return task
        return None

    def _tasks_of(self, name: str, count: int, seed: int) -> list[Task]:
        rng = Random(f"{seed} {self.world.name} {name}")
        tasks: list[Task] = []
        tried = set()
        requests = set()  # two recipes can differ only in a parameter that their branch of the workflow ignores
        for _ in range(count * _DRAWS_PER_TASK):
            recipe = self._draw(name, rng, {})
            if recipe is None or repr(recipe) in tried:
                continue
            tried.add(repr(recipe))
            if (task := self.task(recipe)) and (request := (task.prompt, repr(task.setup))) not in requests:
                requests.add(request)
                tasks.append(task)
                if len(tasks) == count:
                    break
        if count and not tasks:
            raise _broken(self.workflows[name], "made no task: none of the parameters drawn for it were suitable")
        return tasks

    def _draw(self, name: str, rng: Random, kept: Mapping[str, Any]) -> Recipe | None:
        workflow = self.workflows[name]
        drawn: dict[str, Any] = {}
        for parameter, choices in workflow.choices.items():
            try:
                values = self._start.column(choices, drawn) if isinstance(choices, str) else choices
            except (InputError, sqlite3.Error) as error:
                raise _broken(workflow, f"can't list the choices for {parameter!r}: {error}") from error
            if not values:
                return None
            drawn[parameter] = (
                kept[parameter] if parameter in kept and kept[parameter] in values else rng.choice(values)
            )
        return Recipe(name, drawn)

    @cached_property
    def _start(self) -> Start:
        return Start(self.world)


def _difficulty(steps: int, *, challenging: bool) -> str:
    """Up to 4 steps is easy and 8 or more is hard. A challenge makes a task one level harder."""
    return DIFFICULTIES[min((steps > 4) + (steps > 7) + challenging, 2)]


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg'].removeprefix('Value error, ')}"
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _broken(workflow: Workflow, problem: str, error: Exception | None = None) -> InputError:
    """At the last line of the workflow's file that ran."""
    code = workflow.write.__code__
    frames = extract_tb(error.__traceback__ if error else None)
    lines = [code.co_firstlineno, *(frame.lineno for frame in frames if frame.filename == code.co_filename)]
    return InputError(f"workflow {workflow.write.__name__!r} {problem}", code.co_filename, lines[-1])
