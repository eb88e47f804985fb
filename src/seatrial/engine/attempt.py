"""One agent's attempt at one task on an open world: built, run, written down and examined, in one way everywhere."""

from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from typing import Self

from seatrial.core.task import PlayedUser, Task
from seatrial.core.trace import Episode
from seatrial.core.world import Session, Source, User
from seatrial.engine.experiment import Experiment, offered_tools
from seatrial.episode.lifecycle import EpisodeListener
from seatrial.episode.played_user import ModelUser
from seatrial.episode.running import Agent, EpisodeSetup, RunningEpisode
from seatrial.gateway.inprocess.call_scope import WatchRequests, has_python_tools
from seatrial.grading.evidence import Evidence, Examiner
from seatrial.grading.invariants import InvariantWatcher


@dataclass(slots=True)
class Attempt:
    episode: Episode
    live: RunningEpisode
    agent: Agent
    session: Session
    examiner: Examiner
    watcher: InvariantWatcher | None

    @classmethod
    async def prepare(
        cls,
        experiment: Experiment,
        world: Source,
        session: Session,
        setup: EpisodeSetup,
        episode: Episode,
        listener: EpisodeListener,
        stack: AsyncExitStack,
        agents_view: Session | None = None,
    ) -> Self:
        """The agent calls through `agents_view` if there is one. Checks always read `session`."""
        task = setup.task
        watcher = await InvariantWatcher.start(task.contract, episode, world, session, experiment.functions)
        if watcher is not None:
            setup = replace(setup, watchers=[*setup.watchers, watcher.after_write])
        if (user := user_for(task, episode, stack)) is not None:
            setup = replace(setup, user=user)
        beneath_tools = WatchRequests if has_python_tools(world) else None
        live = RunningEpisode(setup, agents_view or session, offered_tools(world, task), listener, beneath_tools)
        episode.steps = live.steps  # an invariant in Python may read them as they come
        examiner = experiment.examiner(task, world, setup.clean)
        return cls(episode, live, experiment.agents[episode.agent], session, examiner, watcher)

    async def run(self) -> None:
        await self.live.run(self.agent)
        self.live.record(self.episode)
        self.episode.effects = await self.live.executor.net_effects()

    async def evidence(self) -> Evidence:
        return await self.examiner.on_state(self.episode, self.session, self.watcher)


def user_for(task: Task, episode: Episode, stack: AsyncExitStack) -> User | None:
    """The model that plays the task's user, if one does. What it spends is kept apart from the agent's."""
    if not isinstance(task.user, PlayedUser):
        return None
    user = ModelUser(task, task.user, episode.review_replies)
    stack.push_async_callback(user.aclose)
    return user
