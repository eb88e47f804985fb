"""Changes in mid-task and their notices, checked before anything is spent."""

from collections.abc import Collection

from seatrial.core.condition import Condition, Fault
from seatrial.core.errors import unknown
from seatrial.core.trace import ANNOUNCED, SILENT
from seatrial.faults.schedule import aims_at, arm
from seatrial.files.documents import Document
from seatrial.suite.tasks.checking import TaskSet


def with_notice(name: str, condition: Condition, written: Document, taken: Collection[str]) -> dict[str, Condition]:
    """The condition by its name, or the two that `notice: both` stands for."""
    if condition.notice and all(arm(fault).hits_model for fault in condition.all_faults()):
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
