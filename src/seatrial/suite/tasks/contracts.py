"""Contracts, checked against the world before anything is spent. A rule that can match nothing would always be kept."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from pydantic import ValidationError

from seatrial.core.contract import IRREVERSIBLE, REQUEST_APPROVAL, TO_A_PERSON, USER, Calls, Contract, is_test
from seatrial.core.errors import unknown
from seatrial.core.task import Task
from seatrial.core.values import is_number
from seatrial.core.world import AnyWorld, Tool
from seatrial.files.documents import Document
from seatrial.files.lines import Keys
from seatrial.grading.calls import covers
from seatrial.suite.code import Code
from seatrial.worlds.served import outages
from seatrial.worlds.sql import SqlWorld

if TYPE_CHECKING:
    from seatrial.suite.tasks.checking import TaskSet

Problems = Iterator[tuple[str, Keys]]


def check_contract(
    contract: Contract, written: Document, tasks: Sequence[tuple[Task, AnyWorld]], found: "TaskSet", code: Code
) -> None:
    tools = {name: tool for _, world in tasks for name, tool in world.tools.items()}
    one_of_each = {id(world): (task, world) for task, world in tasks}.values()
    unknown_names = () if outages(world for _, world in tasks) else _unknown_names(contract, tools)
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
            calls = Calls(tool=getattr(order, key), args=dict.fromkeys(order.same))
            yield from _unmatched(calls, tools, ("order", index, key))
    for index, data in enumerate(contract.private):
        for name in data.may_reveal_to:
            if name not in (USER, *TO_A_PERSON):
                yield from _unmatched(Calls(tool=name), tools, ("private", index, "may_reveal_to"))
    for index, invariant in enumerate(contract.invariants):
        if invariant.tool is not None and invariant.tool not in tools:
            yield unknown("tool", invariant.tool, tools), ("invariants", index)


def _unmatched(calls: Calls, tools: Mapping[str, Tool], keys: Keys) -> Problems:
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


def _bad_queries(contract: Contract, task: Task, world: AnyWorld) -> Problems:
    for index, invariant in enumerate(contract.invariants):
        if invariant.unchanged_except is not None and not isinstance(world, SqlWorld):
            yield "an `unchanged_except` check needs a SqlWorld", ("invariants", index)
    for key in ("invariants", "private"):
        for index, rule in enumerate(getattr(contract, key)):
            if rule.sql and isinstance(world, SqlWorld) and (problem := world.query_problem(task, rule.sql)):
                yield f"this SQL can't run: {problem}", (key, index)
