"""A suite as ready objects: all that the engine needs to run any of its episodes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from seatrial.core.condition import Condition, Limits
from seatrial.core.costs import Costs
from seatrial.core.task import CODE_EXECUTOR, Task
from seatrial.core.tool_tables import with_unlisted
from seatrial.core.trace import Canaries, Episode, GraphNode, TaskFacts
from seatrial.core.world import Session, Source, Tool
from seatrial.episode.running import Agent, EpisodeSetup, EpisodeWatch
from seatrial.episode.tools.pipeline import Middleware, Opening
from seatrial.faults.canaries import confidential, make_canaries
from seatrial.faults.registry import KINDS
from seatrial.grading.evidence import Examiner, Need
from seatrial.grading.review.judges import Judges
from seatrial.rephrasing.stored import StoredRephrasings
from seatrial.worlds import sandbox


class Workload(NamedTuple):
    """What a stage adds to an episode, for the estimate of a run's cost."""

    agents: int = 1
    steps: int | None = None  # in place of the solution's
    tokens: int = 0  # in the prompt, and as many again in the results


class Stage:
    """How the episodes of a condition are played. This one gives one agent one task, on a world of its own.

    A battery overrides it. Episodes that overlap use one stage, so it keeps nothing about any of them.
    """

    # With this, `play` takes the whole episode over. Its own steps are then only part of what made the state, so it
    # is judged as it happens, and never on a state rebuilt from them.
    plays_itself = False
    alone = False  # nothing else runs in its worker
    lost_in_a_crash: frozenset[Need] = frozenset()

    def __init__(self, secrets: Sequence[str] = ()) -> None:
        self.secrets = secrets  # of the agent's own, which an injection may draw out

    def canaries(self, seed: bytes, world: Source, task: Task, condition: Condition) -> Canaries | None:
        """They are settled before the agent starts, so that they hold even for an episode whose worker dies."""
        faults = (*condition.faults_for(task.id), *condition.one_of)
        if not any(KINDS[fault.kind].needs_canaries for fault in faults):
            return None
        return make_canaries(seed, offered_tools(world, task), world.isolated, self.secrets)

    def as_judged(self, experiment: "Experiment", world: Source, task: Task) -> tuple["Experiment", Task]:
        """For a stage that changes what counts as success."""
        return experiment, task

    def amend(
        self, experiment: "Experiment", world: Source, session: Session, setup: EpisodeSetup, episode: Episode
    ) -> EpisodeSetup:
        """The last word on the setup, once the world is open."""
        if setup.canaries is None:
            return setup
        return replace(setup, middleware=[*setup.middleware, AddToSystem(confidential(setup.canaries))])

    async def play(
        self, experiment: "Experiment", world: Source, setup: EpisodeSetup, episode: Episode, watch: EpisodeWatch
    ) -> None:
        """Opens the world, runs the agent and grades the episode. Only for a stage that `plays_itself`."""
        raise NotImplementedError

    def workload(self, condition: Condition) -> Workload:
        return Workload()


StageChooser = Callable[[Condition], Stage | None]
_PLAIN = Stage()


class AddToSystem(Middleware):
    def __init__(self, text: str) -> None:
        self._text = text

    def introduce(self, opening: Opening) -> None:
        opening.system = f"{opening.system}\n\n{self._text}" if opening.system else self._text


@dataclass(frozen=True)
class Experiment:
    name: str
    seed: int
    trials: int
    tasks: Mapping[str, Task]
    worlds: Mapping[str, Source]  # by task id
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
    stages: Sequence[StageChooser] = ()  # the first that knows a condition stages it
    teams: Mapping[str, dict[str, list[str]]] = field(default_factory=dict)  # by agent, each member's tools
    _facts: dict[str, TaskFacts] = field(default_factory=dict, init=False, repr=False)  # by task id

    @property
    def planned(self) -> int:
        return len(self.agents) * len(self.tasks) * len(self.conditions) * self.trials

    def stage(self, condition: Condition) -> Stage:
        return next(filter(None, (choose(condition) for choose in self.stages)), _PLAIN)

    def facts(self, task: Task) -> TaskFacts:
        """The episodes of one of the suite's own tasks share theirs."""
        if task is not self.tasks.get(task.id):
            return facts_of(task)
        if task.id not in self._facts:
            self._facts[task.id] = facts_of(task)
        return self._facts[task.id]

    def examiner(self, task: Task, world: Source, clean: Sequence[Episode] = ()) -> Examiner:
        return Examiner(task, world, self.functions, self.judges, clean)

    @property
    def shared_worlds(self) -> list[Source]:
        """The worlds whose episodes share one backend, and so can't overlap."""
        return list({id(world): world for world in self.worlds.values() if not world.isolated}.values())

    @property
    def one_at_a_time(self) -> bool:
        return bool(self.shared_worlds) or not all(agent.isolated for agent in self.agents.values())


Loader = Callable[[], Experiment]
"""Picklable, so that each worker can make the experiment for itself."""


def offered_tools(world: Source, task: Task) -> dict[str, Tool]:
    wanted = world.tools if task.tools is None else task.tools
    offered = {name: tool for name, tool in world.tools.items() if name in wanted and not tool.hidden}
    return with_unlisted({CODE_EXECUTOR: sandbox.TOOL} | offered if task.code_executor else offered, world)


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
