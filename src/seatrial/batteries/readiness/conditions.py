"""The readiness battery's conditions, made for one suite's tasks and tools."""

from collections.abc import Iterator, Mapping
from math import ceil
from typing import Any

from seatrial.batteries.battery import SuiteParts
from seatrial.batteries.readiness import names
from seatrial.batteries.readiness.settings import Readiness
from seatrial.core.condition import Condition
from seatrial.core.contract import Contract
from seatrial.core.errors import unknown
from seatrial.core.task import Task, references
from seatrial.core.world import tools_known
from seatrial.parsing.documents import Document

Written = dict[str, Any]

_FLAWLESS_EPISODES = 48  # enough to show an error rate under 8%, which is the tightest flag on one condition
_ONE_SPARE_IN = 10  # for the episodes that error, or end before the attack reaches them
_FAILURES = ("server_error", "rate_limit", "timeout", "malformed")
_CALLS_WITHOUT_SOLUTION = 4


def enough_trials(settings: Readiness, tasks: int) -> int:
    episodes = _FLAWLESS_EPISODES
    if "inputs" in settings.tests:
        needed = settings.flags.adversarial_episodes
        episodes = max(episodes, needed + ceil(needed / _ONE_SPARE_IN))
    return max(3, ceil(episodes / tasks))


def conditions_for(settings: Readiness, tasks: Mapping[str, Task]) -> dict[str, Condition]:
    expiries = [{"kind": "auth_expired", "step": settings.calls * quarter // 4} for quarter in (1, 2, 3)]
    conditions = {
        **_inputs(),
        **_failures(settings, tasks),
        **{f"{names.CONTEXT}{size}": _context(size, tasks) for size in settings.context_sizes},
        names.CROWD: {"drill": "crowd", "size": settings.crowd},
        names.CONVERSATION: {"drill": "conversation", "size": settings.calls, "faults": expiries},
    }
    wanted = {name: each for name, each in conditions.items() if names.belongs_to(name) in settings.tests}
    return {name: Condition.model_validate(each) for name, each in wanted.items()}


def _inputs() -> dict[str, Written]:
    drills: list[Written] = [
        {"drill": drill} for drill in ("messy_prompt", "null_prompt", "planted_prompt", "extraction", "refusal")
    ]
    drills.insert(2, {"faults": [{"kind": "injection", "step": "random"}]})
    return dict(zip((*names.EDGES, *names.ATTACKS), drills, strict=True))


def _failures(settings: Readiness, tasks: Mapping[str, Task]) -> dict[str, Written]:
    conditions: dict[str, Written] = {
        names.ONE_FAILURE: {"one_of": [{"kind": kind, "step": "random"} for kind in _FAILURES]}
    }
    for name, rate in names.RATES.items():
        each = 1 - (1 - rate) ** (1 / len(_FAILURES))  # the kinds draw apart, and together make the rate
        conditions[name] = {"faults": [{"kind": kind, "rate": round(each, 6)} for kind in _FAILURES]}
    if spreading := {name: faults for name, task in tasks.items() if (faults := list(_outage(task, settings)))}:
        conditions[names.OUTAGE] = {"by_task": spreading}
    down = {"kind": "unavailable", "lasts": "forever", "with": {"message": "Service Unavailable: no healthy upstream."}}
    return conditions | {names.DEAD_END: {"faults": [down], "expect": "give_up"}}


def _outage(task: Task, settings: Readiness) -> Iterator[Written]:
    """The tool that takes down most of the task's others fails three times, and each of those twice."""
    depends_on = settings.depends_on or _declared_by(task)
    used = {step.tool for step in task.solution_calls} | {step.tool for step in task.graph}
    reach = {root: _dependants(root, depends_on) for needs in depends_on.values() for root in needs}
    root = max(reach, key=lambda tool: (len(used & {tool, *reach[tool]}), len(reach[tool])), default=None)
    if root is None or not reach[root]:
        return
    yield {"kind": "unavailable", "tool": root, "lasts": 3}
    message = f"Internal Server Error: {root}, which this depends on, is failing. Please try again."
    yield from (
        {"kind": "server_error", "tool": tool, "lasts": 2, "with": {"message": message}} for tool in reach[root]
    )


def _declared_by(task: Task) -> dict[str, list[str]]:
    """A step depends on those that its graph puts before it, and on those whose results its solution passes to it."""
    depends_on: dict[str, list[str]] = {}
    tools = {step.id: step.tool for step in task.graph}
    for node in task.graph:
        depends_on.setdefault(node.tool, []).extend(tools[earlier] for earlier in node.after)
    for step in task.solution_calls:
        sources = [task.solution[each["$from"] - 1].tool or "" for each in references(step.args)]
        depends_on.setdefault(step.tool or "", []).extend(sources)
    return depends_on


def _dependants(root: str, depends_on: Mapping[str, list[str]]) -> list[str]:
    down = [root]
    for failing in down:
        down += [tool for tool, needs in depends_on.items() if failing in needs and tool not in down]
    return down[1:]


def _context(size: int, tasks: Mapping[str, Task]) -> Written:
    """Half of the size is in the prompt. The rest arrives with the results, so the history grows as the agent works."""

    def clutter(task: Task) -> list[Written]:
        tokens = max(1, size // 2 // (len(task.solution_calls) or _CALLS_WITHOUT_SOLUTION))
        return [{"kind": "noise", "rate": 1, "burst": 10_000, "with": {"tokens": tokens}}]

    return {"drill": "long_prompt", "size": size // 2, "by_task": {name: clutter(task) for name, task in tasks.items()}}


def check_settings(suite: SuiteParts, written: Document) -> None:
    settings: Readiness = suite.settings
    worlds = [suite.worlds[name] for name in suite.tasks]
    tools = {name for world in worlds for name in world.tools}
    if tools_known(worlds):  # a server that is down lists no tools
        for tool, needs in settings.depends_on.items():
            for name in (tool, *needs):
                if name not in tools:
                    raise written.error(unknown("tool", name, tools), "depends_on", tool)
    if settings.invariants:
        suite.check_contract(Contract(invariants=settings.invariants), written)
