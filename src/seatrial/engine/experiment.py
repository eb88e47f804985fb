"""A suite as ready objects: all that the engine needs to run any of its episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from seatrial.core.condition import Condition, Limits
from seatrial.core.costs import Costs
from seatrial.core.readiness import Readiness
from seatrial.core.task import CODE_EXECUTOR, Task
from seatrial.core.trace import GraphNode, TaskFacts
from seatrial.core.world import Tool, WorldProtocol
from seatrial.episode.running import Agent
from seatrial.grading.evidence import Examiner
from seatrial.grading.review.judges import Judges
from seatrial.rephrasing.stored import StoredRephrasings
from seatrial.worlds import sandbox


@dataclass(frozen=True)
class TaskPool:
    """The tasks that crowds and long conversations draw on, however a run is narrowed."""

    chosen: Sequence[tuple[Task, WorldProtocol]] = ()
    spare: Sequence[tuple[Task, WorldProtocol]] = ()  # those that `sample` left out
    companies: dict[tuple[str, int], Any] = field(default_factory=dict)  # worked out once in each worker


@dataclass(frozen=True)
class Experiment:
    name: str
    seed: int
    trials: int
    tasks: Mapping[str, Task]
    worlds: Mapping[str, WorldProtocol]  # by task id
    agents: Mapping[str, Agent]
    conditions: Mapping[str, Condition]  # the baseline first
    limits: Limits = field(default_factory=Limits)
    functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # python checks, by their reference
    costs: Costs | None = None
    share_prefix: bool = True
    offers_wait: bool = False
    adversarial: bool = False  # its tasks or faults were chosen to make an agent fail
    judges: Judges = field(default_factory=Judges)
    rephrasings: StoredRephrasings | None = None
    readiness: Readiness = field(default_factory=Readiness)
    cast: TaskPool = field(default_factory=TaskPool)
    teams: Mapping[str, dict[str, list[str]]] = field(default_factory=dict)  # by agent, each member's tools

    @property
    def planned(self) -> int:
        return len(self.agents) * len(self.tasks) * len(self.conditions) * self.trials

    def examiner(self, task: Task, world: WorldProtocol) -> Examiner:
        return Examiner(task, world, self.functions, self.judges)

    @property
    def shared_worlds(self) -> list[WorldProtocol]:
        """The worlds whose episodes share one backend, and so can't overlap."""
        return list({id(world): world for world in self.worlds.values() if not world.isolated}.values())


Loader = Callable[[], Experiment]
"""Picklable, so that each worker can make the experiment for itself."""


def offered_tools(world: WorldProtocol, task: Task) -> Mapping[str, Tool]:
    wanted = world.tools if task.tools is None else task.tools
    offered = {name: tool for name, tool in world.tools.items() if name in wanted and not tool.hidden}
    return {CODE_EXECUTOR: sandbox.TOOL} | offered if task.code_executor else offered


def facts_of(task: Task) -> TaskFacts:
    calls = task.solution_calls
    tools = {step.tool for step in calls if step.tool} | {step.verify.tool for step in calls if step.verify}
    tools = tools | {step.tool for step in task.graph} if task.relevant_tools is None else set(task.relevant_tools)
    declared = task.solution or task.graph or task.relevant_tools is not None
    claims: list[str | None] = [check.claim for check in task.checks if check.claim] or [
        step.claim for step in task.solution[-1:]
    ]
    return TaskFacts(
        human_minutes=task.human_minutes,
        solution_steps=len(calls) if task.solution else None,
        relevant_tools=sorted(tools) if declared else None,
        needs_escalation="escalated" in claims if claims else None,
        solution_tools=list(dict.fromkeys(step.tool for step in calls if step.tool)) if task.solution else None,
        within=task.within,
        graph=[GraphNode(**dict(step)) for step in task.graph] or None,
    )
