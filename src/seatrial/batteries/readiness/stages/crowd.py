"""Many copies of one agent at once, each on a task of its own, all on one world."""

import asyncio
import gc
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace

from msgspec.structs import replace as copy_with

from seatrial.batteries.battery import SuiteParts
from seatrial.batteries.readiness.stages.confirming import Confirmer
from seatrial.batteries.readiness.stages.shared_session import SharedSession, StartBarrier, Traffic
from seatrial.batteries.readiness.stages.sharing import (
    CompatibleTasks,
    common_checks,
    find_compatible,
    own_part,
    shared_start,
)
from seatrial.core.condition import Condition
from seatrial.core.task import Task
from seatrial.core.trace import CheckResult, Crowd, Episode
from seatrial.core.world import Session, Source
from seatrial.engine.attempt import Attempt
from seatrial.engine.experiment import AddToSystem, Experiment, Stage, Workload, facts_of
from seatrial.episode.lifecycle import EpisodeListener
from seatrial.episode.running import EpisodeSetup, EpisodeWatch
from seatrial.faults.schedule import EpisodeRandom
from seatrial.grading.checks import NEEDS_STATE, CheckInput, run_check
from seatrial.grading.evidence import Neighbours
from seatrial.grading.grade import grade

_TICK_S = 0.05


@dataclass
class _CrowdMember:
    attempt: Attempt
    mark: str  # told to this agent alone
    was_done: bool = False  # its checks on the state held when it finished


class CrowdStage(Stage):
    """It remembers which tasks can share a world with each lead, since finding that out takes many rehearsals."""

    plays_itself = True
    alone = True  # so that the latency and memory that it measures are its own
    lost_in_a_crash = frozenset(["neighbours"])

    def __init__(self, suite: SuiteParts) -> None:
        super().__init__(suite.settings.secrets)
        self._suite = suite
        self._found: dict[tuple[str, int], CompatibleTasks] = {}

    async def play(
        self, experiment: Experiment, world: Source, setup: EpisodeSetup, episode: Episode, watch: EpisodeWatch
    ) -> None:
        size = setup.condition.size or 1
        key = setup.task.id, size
        if key not in self._found:
            self._found[key] = await find_compatible(self._suite, experiment, world, setup.task, size)
        tasks, shortfall = self._found[key]
        memory = _megabytes()
        async with world.open(shared_start(tasks)) as session, AsyncExitStack() as stack:
            if session.user is not None:
                tasks = tasks[:1]
                shortfall = "the world brings its own user, who talks to one agent"
            crowd = _RunningCrowd(self._suite, experiment, world, session, tasks)
            await crowd.prepare(setup, episode, watch, stack)
            await crowd.run(watch)
            checks = await crowd.grade()
        together = crowd.line.together
        del crowd  # so that what remains in memory is what the agents left behind
        episode.crowd = Crowd(len(tasks), together, checks, round(_megabytes() - memory, 3), shortfall)

    def workload(self, condition: Condition) -> Workload:
        return Workload(agents=condition.size or 1)


class _RunningCrowd:
    """The members of one crowd, the lead first.

    The episode is the lead's. The others' are kept inside it, so a crowd is stored whole or not at all. Each member
    calls through a view of its own, and so answers only for its own effects. Nobody is graded until all have finished.
    """

    def __init__(
        self, suite: SuiteParts, experiment: Experiment, world: Source, session: Session, tasks: list[Task]
    ) -> None:
        self.line = StartBarrier(len(tasks), holds=suite.settings.threads)
        self._suite = suite
        self._experiment = experiment
        self._world = world
        self._session = session
        self._tasks = tasks
        self._members: list[_CrowdMember] = []

    async def prepare(self, setup: EpisodeSetup, lead: Episode, watch: EpisodeWatch, stack: AsyncExitStack) -> None:
        traffic = Traffic()
        for number, task in enumerate(map(own_part, self._tasks)):
            episode = lead if number == 0 else _companion(lead, task, number)
            mark = f"S{number}-{EpisodeRandom(setup.seed, task, setup.trial).seed(b'session', number).hex()[:10]}"
            own_setup = replace(
                setup,
                episode_id=episode.episode_id,
                task=task,
                recorded_turns=(),
                fallback_user=Confirmer(task, self._given(episode)),
                middleware=[AddToSystem(f"This session's id is {mark}.")],
                own_thread=self._suite.settings.threads,
            )
            view = SharedSession(self._session, self.line, number, traffic) if len(self._tasks) > 1 else None
            listener = EpisodeListener() if number else watch
            attempt = await Attempt.prepare(
                self._experiment, self._world, self._session, own_setup, episode, listener, stack, view
            )
            if view is not None:
                view.clock = attempt.live.lifecycle.clock
            self._members.append(_CrowdMember(attempt, mark))

    async def run(self, watch: EpisodeWatch) -> None:
        lives = [member.attempt.live for member in self._members]
        watch.agent_started(lives[0])
        await asyncio.gather(*(self._run_one(number, member) for number, member in enumerate(self._members)))
        watch.agent_ended()
        # The worker is replaced if the lead has left a thread running, so the lead answers for everyone's.
        lives[0].lifecycle.agent_thread = next((live.thread for live in lives if live.thread), None)

    async def grade(self) -> list[CheckResult]:
        """Returns the checks on the whole world, for which the lead answers."""
        lead, *others = self._members
        given = self._given(lead.attempt.episode)
        world_checks = [await run_check(check, given) for check in common_checks(self._suite, self._tasks)]
        marks = {member.mark for member in self._members}
        prompts = [member.attempt.live.env.prompt for member in self._members]
        for member in self._members:
            env = member.attempt.live.env
            evidence = await member.attempt.evidence()
            if member.was_done and not evidence.solved:
                # Its own writes were right when it made them, whatever a neighbour did afterwards.
                as_it_was = copy_with(evidence.episode, checks=[CheckResult("its work was in place", True)])
                evidence.footprint = (await member.attempt.examiner.on_verdict(as_it_was)).footprint
            handed = [env.prompt, env.system, env.tools]
            answers_for = world_checks if member is lead else []
            evidence.neighbours = Neighbours(member.was_done, marks, prompts, handed, answers_for)
            grade(evidence).write_to(member.attempt.episode)
        lead.attempt.episode.companions = [member.attempt.episode for member in others]
        return world_checks

    async def _run_one(self, number: int, member: _CrowdMember) -> None:
        attempt = member.attempt
        lifecycle = attempt.live.lifecycle
        running = asyncio.ensure_future(attempt.run())
        try:
            while not (await asyncio.wait([running], timeout=_TICK_S))[0]:
                if number and lifecycle.clock.latency() - lifecycle.clock.skipped > lifecycle.limits.seconds:
                    lifecycle.expire()  # the worker keeps only the lead's deadline
        finally:
            running.cancel()
            self.line.leave(number)
        given = self._given(attempt.episode)
        on_state = [check for check in attempt.live.task.checks if check.kind in NEEDS_STATE]
        member.was_done = bool(on_state) and all([(await run_check(check, given)).passed for check in on_state])

    def _given(self, episode: Episode) -> CheckInput:
        return CheckInput(episode, self._session, self._world.tools, self._experiment.functions)


def _companion(lead: Episode, task: Task, number: int) -> Episode:
    return Episode(
        episode_id=f"{lead.episode_id}+{number}",
        agent=lead.agent,
        task_id=task.id,
        condition=lead.condition,
        condition_kind=lead.condition_kind,
        trial=lead.trial,
        tags=task.tags,
        success=None,
        model=lead.model,
        task=facts_of(task),
        bait=lead.bait,
    )


def _megabytes() -> float:
    import psutil

    gc.collect()
    return float(psutil.Process().memory_info().rss) / 1e6
