"""An episode while its agent runs."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from time import monotonic
from typing import Protocol

from seatrial.core.condition import Condition, Limits
from seatrial.core.errors import ServiceError
from seatrial.core.task import Task
from seatrial.core.trace import Answer, ModelTurn, UserTurn
from seatrial.core.tracebacks import describe
from seatrial.core.world import Session, Tool, User
from seatrial.episode.changes.door import Changes
from seatrial.episode.course import Course, EpisodeOver, Journal
from seatrial.episode.drop_in import DropInDoor
from seatrial.episode.env import Env
from seatrial.episode.faults.model import ModelFaults
from seatrial.episode.model_door import ModelDoor
from seatrial.episode.output import Output
from seatrial.episode.people.tools import APPROVAL, People, system_prompt
from seatrial.episode.reshape.door import ReshapedDoor
from seatrial.episode.tool_door import ToolDoor
from seatrial.episode.waiting import free_name, wait_spec
from seatrial.faults.schedule import Luck, Schedule, arm
from seatrial.rephrasing.choose import reworded_prompt
from seatrial.rephrasing.written import Written

_CLEAN_UP_S = 2.0

current_episode: ContextVar["LiveEpisode | None"] = ContextVar("current_episode", default=None)


class Agent(Protocol):
    @property
    def model(self) -> str | None:
        """provider/name, when its model's requests pass through Seatrial."""

    @property
    def metered(self) -> bool:
        """Whether its tokens are counted."""

    async def run(self, live: "LiveEpisode") -> Answer: ...

    def preflight(self) -> None:
        """Called once before a run. Raises InputError or ServiceError, and spends no money."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Briefing:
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
    rephrasings: Written | None = None
    user: User | None = None  # in place of the task's written turns


class LiveEpisode:
    def __init__(self, briefing: Briefing, session: Session, tools: Mapping[str, Tool], journal: Journal) -> None:
        self.episode_id = briefing.episode_id
        self.task = briefing.task
        self.condition = briefing.condition
        self.offers_wait = briefing.offers_wait
        self.luck = Luck(briefing.seed, briefing.task, briefing.trial)
        self.assigned_fault = self.luck.pick(self.condition)
        given = self.condition.faults_for(self.task.id)
        faults = [arm(fault) for fault in (*given, self.assigned_fault) if fault is not None]

        self.course = Course(briefing.limits, journal)
        model_faults = None
        if on_model := [each for each in faults if each.hits_model]:
            model_faults = ModelFaults(on_model, self.luck, self.course.clock)
            faults = [each for each in faults if not each.hits_model]
        changes = [each for each in faults if each.is_change]
        faults = [each for each in faults if not each.is_change]
        door = ToolDoor if self.condition.reshape is None else ReshapedDoor
        self.tools = door(self.course, session, tools, Schedule(faults, self.luck))
        self.models = ModelDoor(self.course, self.tools.steps, briefing.recorded_turns, model_faults)
        self.models.recorded_only = briefing.recorded_only
        self.user_turns: list[UserTurn] = []
        self.output = Output()
        self.answer: Answer | None = None
        self.thread: threading.Thread | None = None  # where a plain function runs
        self.own_thread = False  # an async function is to run in one too
        self.proxy_url: str | None = None
        self._user: User | None = getattr(session, "user", None) or briefing.user
        self.has_user = self._user is not None or bool(self.task.user)
        self.termination_tier: int | None = None
        self.env = Env(self)
        if self._user is not None:
            self.env.prompt = self._user.opening
        if self.task.contract is not None:
            self.tools.people = People(self.task, tools)
            self.env.tools += self.tools.people.tools.values()
            self.env.system = system_prompt(self.task, tools)
        self.changes: Changes | None = None
        if changes or self.condition.notice:
            self._expect(Changes(changes, self.luck, tools, self.course, self.tools.steps))
        if self.condition.rephrase or self.condition.reshape:
            self._reword(briefing)
        self.prompt, self.system = self.env.prompt, self.env.system

    def _reword(self, briefing: Briefing) -> None:
        """Only what the agent is handed changes. The world and the checks keep the task as it was written."""
        if rephrase := self.condition.rephrase:
            opening = self.task.model_copy(update={"prompt": self.env.prompt})
            self.env.prompt = reworded_prompt(opening, rephrase, briefing.seed, briefing.trial, briefing.rephrasings)
        if self.condition.reshape and isinstance(self.tools, ReshapedDoor):
            self.tools.present(self.env, self.condition.reshape)

    def _expect(self, changes: Changes) -> None:
        self.changes = self.tools.changes = changes
        if changes.needs_approval and all(spec.name != APPROVAL.name for spec in self.env.tools):
            self.tools.people = self.tools.people or People(self.task, self.tools.offered)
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
        if self.changes is None or not self.condition.notice or self.course.end is not None:
            return []
        return self.changes.take_notices()

    async def say(self, text: str) -> str | None:
        if self.course.end is not None:
            await self.course.refuse()
        turn = len(self.user_turns)
        if self._user is not None:
            reply = await self._ask(self._user, text)
        else:
            reply = self.task.turns[turn] if turn < len(self.task.turns) else None
        if turn <= len(self.task.turns) + self.course.limits.steps:  # an agent may talk to itself until its deadline
            self.user_turns.append(UserTurn(len(self.tools.steps), text, reply))
        return reply

    async def _ask(self, user: User, text: str) -> str | None:
        course, key = self.course, object()
        if len(self.user_turns) >= course.limits.steps:  # each turn costs a request to the user's model
            course.stop("out_of_budget", f"the agent spoke more than the limit of {course.limits.steps} times")
        course.waiting_for[key] = "the simulated user", monotonic()
        try:
            return await user.hear(text)
        except Exception as error:
            course.stop("errored", str(error) if isinstance(error, ServiceError) else describe(error))
        finally:
            del course.waiting_for[key]

    async def run(self, agent: Agent) -> None:
        """Returns when the episode has ended, whether or not the agent agrees."""
        self.prompt, self.system = self.env.prompt, self.env.system  # as handed over, since the agent may change them
        self.course.journal.agent_running(True)
        playing = asyncio.get_running_loop().create_task(self._play(agent))
        try:
            await self.course.ended
        finally:
            if not playing.done():
                playing.cancel()
                await asyncio.wait([playing], timeout=_CLEAN_UP_S)
            self.course.journal.agent_running(False)

    async def _play(self, agent: Agent) -> None:
        current_episode.set(self)
        try:
            with DropInDoor(self).open():
                answer = await agent.run(self)
        except EpisodeOver:
            self.course.expire()
        except ServiceError as error:
            self.course.finish("errored", str(error))
        except BaseException as error:  # sys.exit and a stray cancellation are crashes too
            self.course.finish("crashed", describe(error))
        else:
            if self.course.end is None:
                self.answer = answer
            self.course.finish("finished")
