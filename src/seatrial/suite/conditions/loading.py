"""A suite's conditions, with each fault checked against the worlds that it will meet."""

from collections.abc import Iterator, Mapping

from seatrial.batteries.battery import Conditions
from seatrial.core.condition import Condition, Fault
from seatrial.core.errors import unknown
from seatrial.core.task import CODE_EXECUTOR
from seatrial.core.trace import BASELINE
from seatrial.core.world import tools_known
from seatrial.faults.registry import KINDS
from seatrial.faults.schedule import aims_at, names_a_request, resolve_fault
from seatrial.gateway.inprocess.call_scope import has_python_tools
from seatrial.parsing.documents import Document
from seatrial.suite.spec.schema import ConditionSpec
from seatrial.suite.tasks.checking import TaskSet
from seatrial.suite.validate import check_change, with_notice


def load_conditions(
    specs: Mapping[str, ConditionSpec | None], written: Document, tasks: TaskSet, ready: Conditions
) -> dict[str, Condition]:
    """`ready` are those of the suite's battery."""
    conditions = {BASELINE: Condition()}
    to_check: dict[str, ConditionSpec | None] = {}
    for name, each in ready.items():
        if isinstance(each, Condition):
            conditions[name] = each
        else:
            to_check[name] = ConditionSpec.model_validate(each)
    for name, spec in {**to_check, **specs}.items():
        condition = spec and spec.resolved()
        changes_nothing = condition is None or condition == conditions[BASELINE]
        if name == BASELINE and not changes_nothing:
            raise written.error("`baseline` is the clean run, and takes no settings; use another name", name)
        if name == BASELINE:
            continue
        if condition is None or changes_nothing:
            raise written.error(
                f"condition {name!r} changes nothing: give it `faults`, a `profile`, `reshape` or `rephrase`", name
            )
        for task_id in condition.by_task:
            if task_id not in tasks.tasks:
                raise written.error(unknown("task", task_id, tasks.tasks), name, "by_task", task_id)
        for fault, place in _located(condition, written.at(name)):
            check_fault(fault, place, tasks)
        if condition.reshape is not None:
            _check_reshape(condition, written.at(name))
        conditions |= with_notice(name, condition, written, taken=specs)
    return conditions


def _located(condition: Condition, written: Document) -> Iterator[tuple[Fault, Document]]:
    """Each of `all_faults`, with its place in the file."""
    for key in ("faults", "one_of"):
        for index, fault in enumerate(getattr(condition, key)):
            yield fault, written.at(key, index)
    for task_id, faults in condition.by_task.items():
        for index, fault in enumerate(faults):
            yield fault, written.at("by_task", task_id, index)


def _check_reshape(condition: Condition, written: Document) -> None:
    for fault in condition.all_faults():
        if resolve_fault(fault).is_change:
            raise written.error(f"`reshape` and {fault.kind} both rewrite the tools; use two conditions", "reshape")


def check_fault(fault: Fault, written: Document, tasks: TaskSet) -> None:
    if fault.kind not in KINDS:
        raise written.error(unknown("fault kind", fault.kind, KINDS), "kind")
    kind = KINDS[fault.kind]
    Document(fault.settings, written.path, written.lines, (*written.keys, "with")).parse(kind.settings)
    if kind.target == "model" and fault.tool != "*":
        raise written.error(f"{kind.name} counts requests to the model, so it takes no `tool`", "tool")
    worlds = {id(world): world for world in tasks.worlds.values()}.values()
    tools = {name for world in worlds for name in world.tools}
    tools |= {CODE_EXECUTOR for task in tasks.tasks.values() if task.code_executor}
    is_beneath = names_a_request(fault) and any(map(has_python_tools, worlds))
    if fault.tool != "*" and not any(aims_at(fault, name) for name in tools) and tools_known(worlds) and not is_beneath:
        raise written.error(unknown("tool", fault.tool, tools), "tool")
    if resolve_fault(fault).is_change:
        check_change(fault, written, tasks)
    if kind.needs_copy:
        for task_id, world in tasks.worlds.items():
            if not world.can_copy(tasks.tasks[task_id]):
                message = f"{kind.name} needs a copy of the state, and that of world {world.name!r} can't be copied"
                raise written.error(f"{message}. It works on a SqlWorld, or a World whose state is plain data", "kind")


def refuse_model_faults(specs: Mapping[str, ConditionSpec | None], written: Document) -> None:
    """For a suite in which no request to a model passes through Seatrial."""
    for name, spec in specs.items():
        for fault, place in _located(spec or Condition(), written.at(name)):
            if resolve_fault(fault).hits_model:
                message = f"{fault.kind} can reach nothing, since no agent has a `model`; give one that key"
                raise place.error(message, "kind")


def has_timed_faults(conditions: Mapping[str, Condition]) -> bool:
    return any(resolve_fault(fault).timed for each in conditions.values() for fault in each.all_faults())
