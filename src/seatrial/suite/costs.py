"""A suite's declared costs, checked against its tools."""

from seatrial.core.contract import TO_A_PERSON, names
from seatrial.core.costs import Costs
from seatrial.core.errors import unknown
from seatrial.core.task import CODE_EXECUTOR
from seatrial.files.documents import Document
from seatrial.suite.tasks.checking import TaskSet
from seatrial.worlds.served import outages


def check_costs(costs: Costs, written: Document, tasks: TaskSet) -> None:
    worlds = {id(world): world for world in tasks.worlds.values()}.values()
    tools = {name for world in worlds for name in world.tools}
    tools |= {CODE_EXECUTOR for task in tasks.tasks.values() if task.code_executor}
    for pattern in costs.tools:
        if pattern in TO_A_PERSON:
            raise written.error(f"{pattern} reaches a person, so its cost is `intervention`", "tools", pattern)
        if not any(names(pattern, tool) for tool in tools) and not outages(worlds):
            raise written.error(unknown("tool", pattern, tools), "tools", pattern)
