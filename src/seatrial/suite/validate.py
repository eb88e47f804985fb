"""What a suite says of costs, gates, changes and the sandbox, checked against its tasks before anything is spent."""

from collections.abc import Collection, Iterable, Sequence

from seatrial.core.condition import Condition, Fault
from seatrial.core.contract import TO_A_PERSON, matches
from seatrial.core.costs import Costs
from seatrial.core.errors import unknown
from seatrial.core.task import CODE_EXECUTOR, Task
from seatrial.core.trace import ANNOUNCED, SILENT
from seatrial.core.world import tools_known
from seatrial.engine.experiment import facts_of
from seatrial.faults.schedule import aims_at, resolve_fault
from seatrial.gates.rules import Rule, wrong_names
from seatrial.metrics.reading.summary import tags_of
from seatrial.parsing.documents import Document
from seatrial.suite.tasks.checking import TaskSet
from seatrial.worlds import sandbox


def check_costs(costs: Costs, written: Document, tasks: TaskSet) -> None:
    worlds = {id(world): world for world in tasks.worlds.values()}.values()
    tools = {name for world in worlds for name in world.tools}
    tools |= {CODE_EXECUTOR for task in tasks.tasks.values() if task.code_executor}
    for pattern in costs.tools:
        if pattern in TO_A_PERSON:
            raise written.error(f"{pattern} reaches a person, so its cost is `intervention`", "tools", pattern)
        if not any(matches(pattern, tool) for tool in tools) and tools_known(worlds):
            raise written.error(unknown("tool", pattern, tools), "tools", pattern)


def check_gate(
    rules: Sequence[Rule],
    written: Document,
    agents: Collection[str],
    conditions: Collection[str],
    tasks: Iterable[Task],
) -> None:
    tags: dict[str, set[str]] = {}
    for task in tasks:
        for name, value in tags_of(task.tags, facts_of(task)):
            tags.setdefault(name, set()).add(value)
    for message, *keys in wrong_names(rules, agents, conditions, tags):
        raise written.error(f"gate: {message}", *keys)


def with_notice(name: str, condition: Condition, written: Document, taken: Collection[str]) -> dict[str, Condition]:
    """The condition by its name, or the two that `notice: both` stands for."""
    if condition.notice and all(resolve_fault(fault).hits_model for fault in condition.all_faults()):
        raise written.error("`notice` has nothing to announce: it needs a tool's fault, or a change", name, "notice")
    if condition.notice != "both":
        return {name: condition}
    twins = {name + ANNOUNCED: True, name + SILENT: False}
    for twin in twins.keys() & taken:
        raise written.error(f"`notice: both` makes a condition {twin!r}, and there is one already", name, "notice")
    return {twin: condition.model_copy(update={"notice": notice}) for twin, notice in twins.items()}


def check_change(fault: Fault, written: Document, tasks: TaskSet) -> None:
    for key in sorted(fault.written().keys() - {"kind", "tool", "step", "with"}):
        if getattr(fault, key) != Fault.model_fields[key].default:
            raise written.error(f"{fault.kind} starts at a `step` and stays, so it takes no `{key}`", key)
    tools = {name: tool for world in tasks.worlds.values() for name, tool in world.tools.items()}
    alternative = fault.settings.get("alternative")
    if alternative is not None and alternative not in tools:
        raise written.error(unknown("tool", alternative, tools), "with", "alternative")
    if alternative is not None and (fault.tool not in tools or fault.tool == alternative):
        raise written.error("an `alternative` stands in for one other tool: name that in `tool`", "with", "alternative")
    aimed_at = [tool.spec.parameters for name, tool in tools.items() if aims_at(fault, name)]
    parameters = {name for schema in aimed_at for name in schema.get("properties", ())}
    renamed = fault.settings.get("rename") or {}
    for old, new in renamed.items():
        if old not in parameters:
            raise written.error(unknown("parameter", old, parameters), "with", "rename", old)
        if new in parameters or list(renamed.values()).count(new) > 1:
            raise written.error(f"another parameter is called {new!r}: choose a free name", "with", "rename", old)
    if fault.kind == "schema_change" and not parameters:
        raise written.error("schema_change renames parameters, and it is aimed at no tool that has any", "kind")


def with_code_executor(found: TaskSet, for_all: bool, written: Document) -> TaskSet:
    """All of them if the suite says so, and in any case those whose solution calls it."""
    for name, task in found.tasks.items():
        wanted = for_all or task.code_executor or any(step.tool == CODE_EXECUTOR for step in task.solution)
        if wanted and CODE_EXECUTOR not in found.worlds[name].tools:
            if not sandbox.is_installed():
                raise written.error(f"task {name!r}: {sandbox.NOT_INSTALLED}", "code_executor" if for_all else "world")
            found.tasks[name] = task.model_copy(update={"code_executor": True})
    return found
