"""A suite's tasks, each checked against its world before anything is spent."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seatrial.core.contract import TO_A_PERSON
from seatrial.core.errors import InputError, unknown
from seatrial.core.task import CODE_EXECUTOR, Task
from seatrial.core.world import AnyWorld
from seatrial.files.documents import Document
from seatrial.files.text import read_text
from seatrial.gyms.scenarios.generator import Scenarios
from seatrial.suite.code import Code
from seatrial.suite.tasks.contracts import check_contract
from seatrial.suite.tasks.files import read_tasks
from seatrial.worlds.served import ServedWorld, outages
from seatrial.worlds.sql import SqlWorld, names_sql_file


@dataclass
class TaskSet:
    tasks: dict[str, Task] = field(default_factory=dict)
    worlds: dict[str, AnyWorld] = field(default_factory=dict)  # by task id
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)  # python checks
    files: set[Path] = field(default_factory=set)
    generators: dict[str, Scenarios] = field(default_factory=dict)  # by task id


def load_tasks(
    written: Document, default: AnyWorld, folder: Path, code: Code, gyms: Mapping[str, AnyWorld] | None = None
) -> TaskSet:
    """A task runs in the one of `gyms` that its `gym` tag names, and otherwise in the default world."""
    found = TaskSet()
    if not written.data:
        raise written.error("the suite has no tasks: give `tasks` a list, or the name of a file")
    if isinstance(written.data, str):
        file = folder / Path(written.data.replace("\\", "/")).expanduser()
        if not file.is_file():
            siblings = [each.name for each in file.parent.glob("*") if each.is_file()]
            raise written.error(f"{unknown('file', file.name, siblings)} Paths are relative to the suite file.")
        found.files.add(file)
        written = read_tasks(file)

    first_seen: dict[str, Document] = {}
    for index in range(len(written.data)):
        entry = written.at(index)
        task = entry.parse(Task)
        world = (gyms or {}).get(str(task.tags.get("gym")), default)
        task = _with_setup(task, entry, world, folder, found)
        if task.id in first_seen:
            line = first_seen[task.id].line("id")
            raise entry.error(f"duplicate task id {task.id!r}" + (f", first used on line {line}" if line else ""), "id")
        first_seen[task.id] = entry
        _load_goal(world, task, entry, code, found)
        if task.interruption is not None:
            goal = entry.at("interruption")
            as_task = Document(task.written() | {"solution": []} | goal.data, goal.path, goal.lines, goal.keys)
            _load_goal(world, as_task.parse(Task), goal, code, found)
        if task.contract is not None:
            check_contract(task.contract, entry.at("contract"), [(task, world)], found, code)
        found.tasks[task.id], found.worlds[task.id] = task, world
    return found


def _load_goal(world: AnyWorld, task: Task, entry: Document, code: Code, found: TaskSet) -> None:
    _check_against(world, task, entry)
    for number, check in enumerate(task.checks):
        if check.python is not None and check.python not in found.functions:
            reference = Document(check.python, entry.path, entry.lines, (*entry.keys, "checks", number))
            found.functions[check.python] = code.function(reference)


def _with_setup(task: Task, entry: Document, world: AnyWorld, folder: Path, found: TaskSet) -> Task:
    try:
        if isinstance(task.setup, str) and names_sql_file(task.setup):
            found.files.add(folder / task.setup)
            task = task.model_copy(update={"setup": read_text(folder / task.setup)})
        world.check_setup(task)
    except InputError as error:
        if error.file is not None and error.line is not None:
            raise
        raise entry.error(f"task {task.id!r}: {error}", "setup") from None
    return task


def _check_against(world: AnyWorld, task: Task, entry: Document) -> None:
    for name, keys in () if outages([world]) else _tools_named(task):
        if name in TO_A_PERSON and name not in world.tools:
            if task.contract is None or not task.contract.people:
                raise entry.error(f"task {task.id!r}: {name} comes with a contract; give it `contract: {{}}`", *keys)
            continue
        if name == CODE_EXECUTOR and name not in world.tools and keys[0] != "tools":
            continue
        if name not in world.tools:
            raise entry.error(f"task {task.id!r}: {unknown('tool', name, world.tools)}", *keys)
        if keys[0] == "solution" and task.tools is not None and name not in task.tools:
            raise entry.error(f"task {task.id!r}: its solution calls {name!r}, which its `tools` leave out", *keys)
    for number, check in enumerate(task.checks):
        if check.verifier is not None:
            raise entry.error("a `verifier` check comes only with an outside benchmark's own tasks", "checks", number)
        if check.sql is not None and isinstance(world, ServedWorld):
            raise entry.error(
                "an MCP world has no SQL; check it with one of its tools, as {tool, equals}", "checks", number
            )
        if check.unchanged_except is not None and not isinstance(world, SqlWorld):
            raise entry.error("an `unchanged_except` check needs a SqlWorld", "checks", number)
        if check.sql is not None and isinstance(world, SqlWorld) and (problem := world.query_problem(task, check.sql)):
            raise entry.error(f"task {task.id!r}: this check's SQL can't run: {problem}", "checks", number)


def _tools_named(task: Task) -> Iterator[tuple[str, tuple[Hashable, ...]]]:
    for number, name in enumerate(task.tools or ()):
        yield name, ("tools", number)
    for number, name in enumerate(task.relevant_tools or ()):
        yield name, ("relevant_tools", number)
    for number, node in enumerate(task.graph):
        yield node.tool, ("graph", number, "tool")
    for number, check in enumerate(task.checks):
        if called := check.tool or check.called:
            yield called, ("checks", number)
    for number, step in enumerate(task.solution):
        if step.tool is not None:
            yield step.tool, ("solution", number, "tool")
        if step.verify is not None:
            yield step.verify.tool, ("solution", number, "verify")
