"""An episode while its agent runs."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Protocol

from seatrial.core.condition import Condition, Limits
from seatrial.core.errors import ServiceError, describe
from seatrial.core.task import Task
from seatrial.core.trace import Answer, ModelTurn, UserTurn
from seatrial.core.world import Session, Tool, User
from seatrial.episode.env import Env
from seatrial.episode.lifecycle import EpisodeListener, EpisodeOver, Lifecycle
from seatrial.episode.model_pipeline import ModelFaults, ModelPipeline
from seatrial.episode.output import Output
from seatrial.episode.tools.changes import MidTaskChanges
from seatrial.episode.tools.human import APPROVAL, HumanTools, system_prompt
from seatrial.episode.tools.pipeline import ToolPipeline
from seatrial.episode.tools.reshape.middleware import RenameTools
from seatrial.episode.tools.waiting import free_name, wait_spec
from seatrial.episode.wrapped_tools import WrappedToolBridge
from seatrial.faults.schedule import EpisodeRandom, Schedule, resolve_fault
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

    async def run(self, live: "RunningEpisode") -> Answer: ...

    def preflight(self) -> None:
        """Called once before a run. Raises InputError or ServiceError, and spends no money."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True, slots=True)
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
    user: User | None = None  # in place of the task's written turns


class RunningEpisode:
    def __init__(
        self, setup: EpisodeSetup, session: Session, tools: Mapping[str, Tool], journal: EpisodeListener
    ) -> None:
        self.episode_id = setup.episode_id
        self.task = setup.task
        self.condition = setup.condition
        self.offers_wait = setup.offers_wait
        self.draws = EpisodeRandom(setup.seed, setup.task, setup.trial)
        self.assigned_fault = self.draws.pick(self.condition)
        given = self.condition.faults_for(self.task.id)
        faults = [resolve_fault(fault) for fault in (*given, self.assigned_fault) if fault is not None]

        self.lifecycle = Lifecycle(setup.limits, journal)
        model_faults = None
        if on_model := [each for each in faults if each.hits_model]:
            model_faults = ModelFaults(on_model, self.draws, self.lifecycle.clock)
            faults = [each for each in faults if not each.hits_model]
        changes = [each for each in faults if each.is_change]
        faults = [each for each in faults if not each.is_change]
        door = ToolPipeline if self.condition.reshape is None else RenameTools
        self.tools = door(self.lifecycle, session, tools, Schedule(faults, self.draws))
        self.models = ModelPipeline(self.lifecycle, self.tools.steps, setup.recorded_turns, model_faults)
        self.models.recorded_only = setup.recorded_only
        self.user_turns: list[UserTurn] = []
        self.output = Output()
        self.answer: Answer | None = None
        self.thread: threading.Thread | None = None  # where a plain function runs
        self.own_thread = False  # an async function is to run in one too
        self.proxy_url: str | None = None
        self._user: User | None = getattr(session, "user", None) or setup.user
        self.has_user = self._user is not None or bool(self.task.user)
        self.termination_tier: int | None = None
        self.env = Env(self)
        if self._user is not None:
            self.env.prompt = self._user.opening
        if self.task.contract is not None:
            self.tools.people = HumanTools(self.task, tools)
            self.env.tools += self.tools.people.tools.values()
            self.env.system = system_prompt(self.task, tools)
        self.changes: MidTaskChanges | None = None
        if changes or self.condition.notice:
            self._expect(MidTaskChanges(changes, self.draws, tools, self.lifecycle, self.tools.steps))
        if self.condition.rephrase or self.condition.reshape:
            self._reword(setup)
        self.prompt, self.system = self.env.prompt, self.env.system

    def _reword(self, setup: EpisodeSetup) -> None:
        """Only what the agent is handed changes. The world and the checks keep the task as it was written."""
        if rephrase := self.condition.rephrase:
            opening = self.task.model_copy(update={"prompt": self.env.prompt})
            self.env.prompt = reworded_prompt(opening, rephrase, setup.seed, setup.trial, setup.rephrasings)
        if self.condition.reshape and isinstance(self.tools, RenameTools):
            self.tools.present(self.env, self.condition.reshape)

    def _expect(self, changes: MidTaskChanges) -> None:
        self.changes = self.tools.changes = changes
        if changes.needs_approval and all(spec.name != APPROVAL.name for spec in self.env.tools):
            self.tools.people = self.tools.people or HumanTools(self.task, self.tools.offered)
            self.tools.people.tools[APPROVAL.name] = APPROVAL
            self.env.tools.append(APPROVAL)
        changes.offer(self.env.tools)

    @property
    def faults_planned(self) -> int:
        changes = self.changes.planned if self.changes else 0
        return (
            self.tools.schedule.planned + changes + (self.models.faults.schedule.planned if self.models.faults else 0)
        )

    @property
    def faults_delivered(self) -> int:
        changes = self.changes.delivered if self.changes else 0
        return self.tools.delivered + changes + (self.models.faults.delivered if self.models.faults else 0)

    @property
    def depends_on_timing(self) -> bool:
        on_model = self.models.faults
        return self.tools.holds.depends_on_timing or (on_model is not None and on_model.holds.depends_on_timing)

    def offer_wait(self) -> None:
        """Adds the `wait` tool, for an agent that has a model and a loop of its own."""
        self.tools.wait_tool = free_name("wait", self.tools.offered)
        self.env.tools.append(wait_spec(self.tools.wait_tool))

    async def notices(self) -> list[str]:
        if self.changes is None or not self.condition.notice or self.lifecycle.end is not None:
            return []
        return self.changes.take_notices()

    async def say(self, text: str) -> str | None:
        if self.lifecycle.end is not None:
            await self.lifecycle.refuse()
        turn = len(self.user_turns)
        if self._user is not None:
            reply = await self._ask(self._user, text)
        else:
            reply = self.task.turns[turn] if turn < len(self.task.turns) else None
        if turn <= len(self.task.turns) + self.lifecycle.limits.steps:  # an agent may talk to itself until its deadline
            self.user_turns.append(UserTurn(len(self.tools.steps), text, reply))
        return reply

    async def _ask(self, user: User, text: str) -> str | None:
        lifecycle, key = self.lifecycle, object()
        if len(self.user_turns) >= lifecycle.limits.steps:  # each turn costs a request to the user's model
            lifecycle.stop("out_of_budget", f"the agent spoke more than the limit of {lifecycle.limits.steps} times")
        lifecycle.waiting_for[key] = "the simulated user", monotonic()
        try:
            return await user.hear(text)
        except Exception as error:
            lifecycle.stop("errored", str(error) if isinstance(error, ServiceError) else describe(error))
        finally:
            del lifecycle.waiting_for[key]

    async def run(self, agent: Agent) -> None:
        """Returns when the episode has ended, whether or not the agent agrees."""
        self.prompt, self.system = self.env.prompt, self.env.system  # as handed over, since the agent may change them
        self.lifecycle.journal.agent_running(True)
        playing = asyncio.get_running_loop().create_task(self._play(agent))
        try:
            await self.lifecycle.ended
        finally:
            if not playing.done():
                playing.cancel()
                await asyncio.wait([playing], timeout=_CLEAN_UP_S)
            self.lifecycle.journal.agent_running(False)

    async def _play(self, agent: Agent) -> None:
        current_episode.set(self)
        try:
            with WrappedToolBridge(self).open():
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
