"""An episode while its agent runs. Its parts are put together here, and nowhere else."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

from seatrial.core.condition import Condition, Limits
from seatrial.core.errors import ServiceError, describe
from seatrial.core.task import Task
from seatrial.core.trace import Answer, Canaries, Episode, ModelTurn
from seatrial.core.values import as_text
from seatrial.core.world import Session, Tool, User
from seatrial.episode.env import Env
from seatrial.episode.lifecycle import EpisodeListener, EpisodeOver, Lifecycle
from seatrial.episode.model_pipeline import ModelPipeline
from seatrial.episode.output import Output
from seatrial.episode.tools.changes import MidTaskChanges
from seatrial.episode.tools.executor import Executor, WriteWatcher
from seatrial.episode.tools.faults import InjectFaults
from seatrial.episode.tools.human import HumanTools
from seatrial.episode.tools.pipeline import Middleware, Opening, ToolPipeline
from seatrial.episode.tools.reshape.middleware import RenameTools
from seatrial.episode.tools.reshape.shuffle import ShuffleReplies
from seatrial.episode.tools.steps import EnterWorld, RecordSteps
from seatrial.episode.tools.waiting import WaitTool
from seatrial.episode.user import Fallback, UserChannel
from seatrial.episode.wrapped_tools import WrappedToolBridge
from seatrial.faults.injector import FaultCounts, Injector
from seatrial.faults.registry import Target
from seatrial.faults.schedule import EpisodeRandom, ResolvedFault, resolve_fault
from seatrial.rephrasing.choose import reworded_prompt
from seatrial.rephrasing.stored import StoredRephrasings

_CLEAN_UP_S = 2.0

current_episode: ContextVar["RunningEpisode | None"] = ContextVar("current_episode", default=None)


class Agent(Protocol):
    @property
    def model(self) -> str | None:
        """provider/name, when its model's requests pass through Seatrial."""

    @property
    def metered(self) -> bool:
        """Whether its tokens are counted."""

    @property
    def isolated(self) -> bool:
        """Whether its episodes can overlap."""

    @property
    def closing_s(self) -> float:
        """How long `aclose` may take, if that is more than a moment."""

    async def run(self, live: "RunningEpisode") -> Answer: ...

    def preflight(self) -> None:
        """Called once before a run. Raises InputError or ServiceError, and spends no money."""

    async def aclose(self) -> None: ...


class EpisodeWatch(EpisodeListener):
    """A listener that is also told when the agent's part begins and ends. This one sets no deadline."""

    def agent_started(self, live: "RunningEpisode") -> None: ...

    def agent_ended(self) -> None: ...


@dataclass(slots=True)
class EpisodeSetup:
    """All that decides an episode, apart from its agent and its world."""

    episode_id: str
    task: Task
    condition: Condition
    seed: int
    trial: int
    limits: Limits
    offers_wait: bool = False
    recorded_turns: Sequence[ModelTurn] = ()
    recorded_only: bool = False
    rephrasings: StoredRephrasings | None = None
    canaries: Canaries | None = None
    clean: Sequence[Episode] = ()  # what this agent did on this task with no faults
    user: User | None = None  # in place of the task's written turns
    fallback_user: Fallback | None = None
    watchers: Sequence[WriteWatcher] = ()
    middleware: Sequence[Middleware] = ()  # more of it, outermost: it has the last word on what the agent is handed
    own_thread: bool = False  # an async function runs in a thread, as a plain one does


BeneathTools = Callable[["RunningEpisode", Injector | None], Middleware]
"""Makes the middleware that injects faults, for a world whose tools they can strike beneath."""


class RunningEpisode:
    """One agent's turn at one task.

    The pipelines are fixed once it is made, so a feature takes part through `EpisodeSetup`, and never by changing a
    running episode. Steps are taken on the event loop that made it. After `lifecycle` has ended no call is answered,
    and `record` gives the same episode however long the agent lingers.
    """

    def __init__(
        self,
        setup: EpisodeSetup,
        session: Session,
        tools: dict[str, Tool],
        listener: EpisodeListener,
        beneath_tools: BeneathTools | None = None,
    ) -> None:
        self.setup = setup
        self.episode_id = setup.episode_id
        self.task = setup.task
        self.condition = setup.condition
        self.offered = tools
        self.lifecycle = Lifecycle(setup.limits, listener)
        self.draws = EpisodeRandom(setup.seed, setup.task, setup.trial)
        self.output = Output()
        self.answer: Answer | None = None
        self.termination_tier: int | None = None
        self.recorders: list[Callable[[Episode], None]] = []  # for what only the agent's transport knows

        self._assigned = self.draws.pick(self.condition)
        given = self.condition.faults_for(self.task.id)
        self._faults: dict[Target, list[ResolvedFault]] = {}
        for each in map(resolve_fault, filter(None, (*given, self._assigned))):
            self._faults.setdefault(each.kind.target, []).append(each)
        self._injectors: list[Injector] = []

        self._recorder = RecordSteps(self.lifecycle)
        self.steps = self._recorder.steps
        self.times = self._recorder.times
        self.tools = self._tool_pipeline(session, beneath_tools)
        self.models = ModelPipeline(
            self.lifecycle, self.steps, setup.recorded_turns, setup.recorded_only, self._injector("model")
        )
        self.user = UserChannel(self.lifecycle, self.task, session.user or setup.user, self.steps, setup.fallback_user)
        self.opening = self._introduce(session)
        self.env = Env(self.episode_id, self.opening, self.lifecycle, self.tools, self.models, self.user, self.changes)
        session.follow_tools(self._revise_tools)

    def _tool_pipeline(self, session: Session, beneath_tools: BeneathTools | None) -> ToolPipeline:
        """Outermost first. What an episode doesn't use is left out, so that it costs nothing."""
        setup = self.setup
        lifecycle = self.lifecycle
        tools = self.offered
        keeps_history = any(each.kind.needs_history for faults in self._faults.values() for each in faults)
        self.executor = Executor(session, tools, keeps_history, setup.watchers)

        self._wait_tool = WaitTool(lifecycle.clock) if setup.offers_wait else None
        self.changes = None
        if (changes := self._faults.get("world", [])) or self.condition.notice:
            self.changes = MidTaskChanges(
                changes, self.draws, tools, lifecycle, self.steps, bool(self.condition.notice)
            )
        needs_approval = self.changes is not None and self.changes.needs_approval
        self.human = None
        if self.task.contract is not None or needs_approval:
            self.human = HumanTools(self.task, tools, needs_approval)
        injector = self._injector("tool")
        faults: Middleware | None = None
        if beneath_tools is not None:
            faults = beneath_tools(self, injector)
        elif injector is not None:
            faults = InjectFaults(injector, self.executor, setup.canaries)

        middleware = [
            *setup.middleware,
            self._wait_tool,
            self._reshaping(),
            self._recorder,
            self.changes,
            self.human,
            EnterWorld(lifecycle, tools),
            faults,
        ]
        return ToolPipeline(lifecycle, list(filter(None, middleware)), self.executor.execute)

    def _reshaping(self) -> Middleware | None:
        level = self.condition.reshape
        if level == "shuffle":
            return ShuffleReplies(self.offered, self.draws, self.lifecycle.clock)
        return None if level is None else RenameTools(level, self.offered)

    def _injector(self, target: Target) -> Injector | None:
        faults = self._faults.get(target)
        if not faults:
            return None
        renewing = [name for name, tool in self.offered.items() if tool.renews_access]
        self._injectors.append(Injector(faults, self.draws, self.lifecycle.clock, renewing))
        return self._injectors[-1]

    def _introduce(self, session: Session) -> Opening:
        """Only what the agent is handed changes. The world and the checks keep the task as it was written."""
        setup = self.setup
        specs = [tool.spec for tool in self.offered.values()]
        opening = Opening(self.user.opening, self.task.system, specs, session.instructions)
        if rephrase := self.condition.rephrase:
            as_said = self.task.model_copy(update={"prompt": opening.prompt})
            opening.prompt = reworded_prompt(as_said, rephrase, setup.seed, setup.trial, setup.rephrasings)
        for each in reversed(self.tools.middleware):
            each.introduce(opening)
        return opening

    def _revise_tools(self, changed: Sequence[Tool], gone: Sequence[str]) -> None:
        """A tool that is gone leaves only the agent's list. A call of it still reaches the world, which refuses it."""
        allowed = self.task.tools
        shown = {self.opening.renamed.get(spec.name, spec.name): spec for spec in self.env.tools}
        for tool in changed:
            name = tool.spec.name
            if tool.hidden or (allowed is not None and name not in allowed):
                continue
            self.offered[name] = tool
            if name not in self.opening.renamed.values():
                shown[name] = tool.spec
        self.env.tools[:] = [spec for name, spec in shown.items() if name not in gone]

    def offer_wait(self) -> None:
        """Adds the `wait` tool if the suite calls for one, for an agent that has a model and a loop of its own."""
        if self._wait_tool is not None:
            self.env.tools.append(self._wait_tool.offer(taken=self.offered))

    @property
    def thread(self) -> threading.Thread | None:
        """Where a plain function runs, until it returns."""
        return self.lifecycle.agent_thread

    @property
    def fault_counts(self) -> FaultCounts:
        planned = 0
        delivered = 0
        counters: list[Injector | MidTaskChanges] = [*self._injectors, *filter(None, [self.changes])]
        for each in counters:
            planned += each.planned
            delivered += each.delivered
        return FaultCounts(None if self._assigned is None else self._assigned.kind, planned, delivered)

    async def run(self, agent: Agent) -> None:
        """Returns when the episode has ended, whether or not the agent agrees."""
        self.lifecycle.listener.agent_running(True)
        playing = asyncio.get_running_loop().create_task(self._play(agent))
        try:
            await self.lifecycle.ended
        finally:
            if not playing.done():
                playing.cancel()
                await asyncio.wait([playing], timeout=_CLEAN_UP_S)
            self.lifecycle.listener.agent_running(False)

    async def _play(self, agent: Agent) -> None:
        current_episode.set(self)
        try:
            with WrappedToolBridge(self.lifecycle, self.tools, self.offered):
                answer = await agent.run(self)
        except EpisodeOver:
            self.lifecycle.expire()
        except ServiceError as error:
            self.lifecycle.finish("errored", str(error))
        except BaseException as error:  # sys.exit and a stray cancellation are crashes too
            self.lifecycle.finish("crashed", describe(error))
        else:
            if self.lifecycle.end is None:
                self.answer = answer
            self.lifecycle.finish("finished")

    def record(self, episode: Episode) -> None:
        """Writes down what happened. The verdict is not part of that."""
        lifecycle = self.lifecycle
        episode.prompt = self.opening.prompt
        briefing = " ".join(filter(None, (self.opening.system, self.opening.instructions)))
        episode.system_figures = _figures(briefing) if briefing else self.opening.system
        episode.end = lifecycle.end or "errored"
        episode.error = lifecycle.error
        episode.latency_s = round(lifecycle.latency, 6)
        episode.output = str(self.output)
        episode.termination_tier = self.termination_tier
        episode.user_turns = self.user.turns
        episode.assigned_fault, episode.faults_planned, episode.faults_delivered = self.fault_counts
        episode.depends_on_timing = any(each.depends_on_timing for each in self._injectors)
        self.models.write_down(episode, wait_tool=None if self._wait_tool is None else self._wait_tool.name)

        answer = self.answer
        if answer is not None and lifecycle.end in ("finished", "out_of_budget"):  # a scaffold builds the second's
            episode.answer = "" if answer.text is None else as_text(answer.text)
            episode.claim = answer.claim
            episode.confidence = None if answer.confidence is None else float(answer.confidence)
        for each in self.tools.middleware:
            each.record(episode)
        for record in self.recorders:
            record(episode)


@lru_cache(maxsize=64)
def _figures(system: str) -> str:
    """The whole of a long system prompt would be most of every stored episode."""
    return " ".join(dict.fromkeys(word for word in system.split() if any(map(str.isdigit, word))))
