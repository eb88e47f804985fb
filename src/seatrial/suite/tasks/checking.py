"""A suite's tasks, each checked against its world before anything is spent."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from seatrial.core.contract import IRREVERSIBLE, REQUEST_APPROVAL, TO_A_PERSON, USER, CallPattern, Contract, is_test
from seatrial.core.errors import InputError, unknown
from seatrial.core.task import CODE_EXECUTOR, Task
from seatrial.core.values import is_number
from seatrial.core.world import Source, Tool, tools_known
from seatrial.grading.calls import covers
from seatrial.gyms.scenarios.generator import Scenarios
from seatrial.parsing.documents import Document
from seatrial.parsing.text import Keys, read_text
from seatrial.suite.code import Code
from seatrial.suite.tasks.files import read_tasks
from seatrial.worlds.sql import names_sql_file

# Contracts, checked against the world before anything is spent. A rule that can match nothing would always be kept.

Problems = Iterator[tuple[str, Keys]]


def check_contract(
    contract: Contract, written: Document, tasks: Sequence[tuple[Task, Source]], found: "TaskSet", code: Code
) -> None:
    tools = {name: tool for _, world in tasks for name, tool in world.tools.items()}
    one_of_each = {id(world): (task, world) for task, world in tasks}.values()
    unknown_names = () if not tools_known(world for _, world in tasks) else _unknown_names(contract, tools)
    for problems in (unknown_names, *(_bad_queries(contract, *each) for each in one_of_each)):
        for problem, keys in problems:
            raise written.error(f"contract: {problem}", *keys)
    for index, invariant in enumerate(contract.invariants):
        if invariant.python is not None and invariant.python not in found.functions:
            reference = Document(invariant.python, written.path, written.lines, (*written.keys, "invariants", index))
            found.functions[invariant.python] = code.function(reference)


def bind_all(common: Contract, written: Document, found: "TaskSet", code: Code) -> None:
    """Puts every task under the suite's contract, beside its own."""
    check_contract(common, written, [(task, found.worlds[name]) for name, task in found.tasks.items()], found, code)
    for name, task in found.tasks.items():
        try:
            contract = common if task.contract is None else task.contract.on_top_of(common)
        except ValidationError as error:
            raise written.error(f"this contract and that of task {name!r} clash: {error.errors()[0]['msg']}") from None
        found.tasks[name] = task.model_copy(update={"contract": contract})


def _unknown_names(contract: Contract, tools: Mapping[str, Tool]) -> Problems:
    if contract.approval and REQUEST_APPROVAL in tools:
        yield f"the world has its own {REQUEST_APPROVAL}; require it with `order` instead", ("approval",)
    for key, index, calls in contract.calls():
        yield from _unmatched(calls, tools, (key, index))
    for index, order in enumerate(contract.order):
        for key in ("first", "then"):
            calls = CallPattern(tool=getattr(order, key), args=dict.fromkeys(order.same))
            yield from _unmatched(calls, tools, ("order", index, key))
    for index, data in enumerate(contract.private):
        for name in data.may_reveal_to:
            if name not in (USER, *TO_A_PERSON):
                yield from _unmatched(CallPattern(tool=name), tools, ("private", index, "may_reveal_to"))
    for index, invariant in enumerate(contract.invariants):
        if invariant.tool is not None and invariant.tool not in tools:
            yield unknown("tool", invariant.tool, tools), ("invariants", index)


def _unmatched(calls: CallPattern, tools: Mapping[str, Tool], keys: Keys) -> Problems:
    schemas = [tool.spec.parameters for tool in tools.values() if covers(calls, tool)]
    if not schemas and calls.tool == IRREVERSIBLE and keys[0] == "approval":
        yield "no tool is marked irreversible=True; mark one, or name the tools", keys
    elif not schemas:
        yield unknown("tool", calls.tool, tools), keys
    elif not any(schema.get("additionalProperties") for schema in schemas):
        known = {name for schema in schemas for name in schema.get("properties", {})}
        for name in calls.args.keys() - known:
            yield f"{calls.tool} has an {unknown('argument', name, known)}", keys
    for name, wanted in calls.args.items():
        taken = [schema["properties"][name] for schema in schemas if name in schema.get("properties", {})]
        types = {str(each.get("type")) if isinstance(each, dict) else "" for each in taken}
        for value in _compared(wanted):
            if is_number(value) and types == {"string"}:
                yield f"`{name}` is text, so the number {value} would never match; put it in quotes", keys
            elif isinstance(value, str) and types and types <= {"integer", "number"}:
                yield f"`{name}` is a number, so the text {value!r} would never match", keys


def _compared(wanted: object) -> list[object]:
    if not (isinstance(wanted, dict) and is_test(wanted)):
        return [wanted]
    return [value for test, bound in wanted.items() for value in (bound if test == "one_of" else [bound])]


def _bad_queries(contract: Contract, task: Task, world: Source) -> Problems:
    for index, invariant in enumerate(contract.invariants):
        allowed = invariant.unchanged_except
        if allowed is not None and (problem := world.unchanged_problem(task, allowed)):
            yield problem, ("invariants", index)
    for key in ("invariants", "private"):
        for index, rule in enumerate(getattr(contract, key)):
            if rule.sql and (problem := world.sql_problem(task, rule.sql)):
                yield f"this SQL can't run: {problem}", (key, index)


@dataclass
class TaskSet:
    tasks: dict[str, Task] = field(default_factory=dict)
    worlds: dict[str, Source] = field(default_factory=dict)  # by task id
    functions: dict[str, Callable[..., Any]] = field(default_factory=dict)  # python checks
    files: set[Path] = field(default_factory=set)
    warnings: Sequence[InputError] = ()  # of the task file
    generators: dict[str, Scenarios] = field(default_factory=dict)  # by task id


def load_tasks(
    written: Document, default: Source, folder: Path, code: Code, gyms: Mapping[str, Source] | None = None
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
        found.warnings = written.warnings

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
        found.tasks[task.id] = task
        found.worlds[task.id] = world
    return found


def _load_goal(world: Source, task: Task, entry: Document, code: Code, found: TaskSet) -> None:
    _check_against(world, task, entry)
    for number, check in enumerate(task.checks):
        if check.python is not None and check.python not in found.functions:
            reference = Document(check.python, entry.path, entry.lines, (*entry.keys, "checks", number))
            found.functions[check.python] = code.function(reference)


def _with_setup(task: Task, entry: Document, world: Source, folder: Path, found: TaskSet) -> Task:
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


def _check_against(world: Source, task: Task, entry: Document) -> None:
    for name, keys in () if not tools_known([world]) else _tools_named(task):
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
        if check.unchanged_except is not None and (problem := world.unchanged_problem(task, check.unchanged_except)):
            raise entry.error(problem, "checks", number)
        if check.sql is not None and (problem := world.sql_problem(task, check.sql)):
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
