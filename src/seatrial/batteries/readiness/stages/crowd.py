"""Many copies of one agent at once, each on a task of its own, all on one world."""

import asyncio
import gc
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from seatrial.batteries.battery import SuiteParts
from seatrial.batteries.readiness.stages.compatible import (
    CompatibleTasks,
    common_checks,
    find_compatible,
    own_part,
    shared_start,
)
from seatrial.core.clock import Clock
from seatrial.core.condition import Condition
from seatrial.core.task import Task
from seatrial.core.trace import CheckResult, Crowd, Effect, Episode
from seatrial.core.world import Session, WorldProtocol
from seatrial.engine.attempt import Attempt
from seatrial.engine.experiment import AddToSystem, Experiment, Stage, Workload, facts_of
from seatrial.episode.lifecycle import EpisodeListener
from seatrial.episode.running import EpisodeSetup, EpisodeWatch
from seatrial.faults.schedule import EpisodeRandom
from seatrial.grading.checks import NEEDS_STATE, CheckInput, run_check
from seatrial.grading.evidence import Neighbours
from seatrial.grading.grade import grade

# One session, as each agent of a crowd sees it.

_PATIENCE_S = 3.0  # since the last arrival: an agent behind a lock of its own can't come until another goes on


class StartBarrier:
    """Holds each agent's first call until all have made one, so that even the quickest agents overlap."""

    def __init__(self, size: int, holds: bool) -> None:
        self.together = 0  # how many stood here at once
        self._expected = set(range(size))
        self._open = asyncio.Event()
        self._holds = holds
        self._last_arrival = monotonic()

    def leave(self, member: int) -> None:
        self._expected.discard(member)
        if not self._expected:
            self._open.set()

    async def wait(self, member: int) -> float:
        """Returns the seconds that it took."""
        if member not in self._expected or self._open.is_set():
            return 0.0
        self.together += 1
        arrived = self._last_arrival = monotonic()
        self.leave(member)
        while self._holds and not self._open.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._open.wait(), _PATIENCE_S)
            if monotonic() - self._last_arrival >= _PATIENCE_S:
                self._open.set()
        return monotonic() - arrived


@dataclass
class _Traffic:
    """A crowd's calls."""

    started: int = 0
    in_flight: int = 0


class SharedSession(Session):
    """Others get a turn before each call. Its changes and its snapshot show only what this agent did.

    It looks at the state straight after each of its own calls, and keeps what it saw in `_own`. That is None if the
    state can't be seen, or if another agent's call ran at the same time and may have made the change.
    """

    def __init__(self, session: Session, line: StartBarrier, member: int, traffic: _Traffic) -> None:
        self.state = session.state
        self.clock: Clock | None = None  # waiting at the starting line is no part of an agent's latency
        self._session = session
        self._line = line
        self._member = member
        self._traffic = traffic
        self._own: list[Effect] | None = None
        self._takes_snapshots = False
        self._moves = 0

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        waited = await self._line.wait(self._member)
        if self.clock is not None:
            self.clock.held_up += waited
        await asyncio.sleep(0)
        before = await self._session.snapshot() if self._takes_snapshots else None
        traffic = self._traffic
        had_company = traffic.in_flight > 0
        traffic.in_flight += 1
        traffic.started += 1
        number = traffic.started
        try:
            return await self._session.call(tool, bound)
        finally:
            traffic.in_flight -= 1
            self.wrote = self._session.wrote
            self._own = await self._session.changes()
            if self.wrote is None and (had_company or traffic.started != number):
                self._own = None
            self._moves += before is not None and before != await self._session.snapshot()

    async def changes(self) -> list[Effect] | None:
        own = self._own
        self._own = None if own is None else []
        return own

    async def snapshot(self) -> object | None:
        self._takes_snapshots = True
        return None if await self._session.snapshot() is None else self._moves

    def fork(self) -> Session | None:
        return self._session.fork()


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
        self, experiment: Experiment, world: WorldProtocol, setup: EpisodeSetup, episode: Episode, watch: EpisodeWatch
    ) -> None:
        size = setup.condition.size or 1
        key = setup.task.id, size
        if key not in self._found:
            self._found[key] = await find_compatible(self._suite, experiment, world, setup.task, size)
        await _play(self._suite, self._found[key], experiment, world, setup, episode, watch)

    def workload(self, condition: Condition) -> Workload:
        return Workload(agents=condition.size or 1)


async def _play(
    suite: SuiteParts,
    compatible: CompatibleTasks,
    experiment: Experiment,
    world: WorldProtocol,
    setup: EpisodeSetup,
    episode: Episode,
    watch: EpisodeWatch,
) -> None:
    """The episode is the lead's. The others' are kept inside it, so a crowd is stored whole or not at all."""
    tasks, shortfall = compatible
    memory = _megabytes()
    async with world.open(shared_start(tasks)) as session, AsyncExitStack() as stack:
        if session.user is not None:
            tasks, shortfall = tasks[:1], "the world brings its own user, who talks to one agent"
        line, members = StartBarrier(len(tasks), holds=suite.settings.threads), list[_CrowdMember]()
        traffic = _Traffic()
        for number, task in enumerate(map(own_part, tasks)):
            own = episode if number == 0 else _companion(episode, task, number)
            mark = f"S{number}-{EpisodeRandom(setup.seed, task, setup.trial).seed(b'session', number).hex()[:10]}"
            own_setup = replace(
                setup,
                episode_id=own.episode_id,
                task=task,
                recorded_turns=(),
                middleware=[AddToSystem(f"This session's id is {mark}.")],
                own_thread=suite.settings.threads,
            )
            view = SharedSession(session, line, number, traffic) if len(tasks) > 1 else None
            listener = EpisodeListener() if number else watch
            attempt = await Attempt.prepare(experiment, world, session, own_setup, own, listener, stack, view)
            if view is not None:
                view.clock = attempt.live.lifecycle.clock
            members.append(_CrowdMember(attempt, mark))
        lives = [member.attempt.live for member in members]
        watch.agent_started(lives[0])
        await asyncio.gather(*(_run(experiment, world, session, line, *each) for each in enumerate(members)))
        watch.agent_ended()
        # The worker is replaced if the lead has left a thread running, so the lead answers for everyone's.
        lives[0].lifecycle.agent_thread = next((live.thread for live in lives if live.thread), None)
        given = CheckInput(episode, session, world.tools, experiment.functions)
        checks = [await run_check(check, given) for check in common_checks(suite, tasks)]
        await _grade(members, checks)
        episode.companions = [member.attempt.episode for member in members[1:]]
    lives.clear()
    members.clear()
    episode.crowd = Crowd(len(tasks), line.together, checks, round(_megabytes() - memory, 3), shortfall)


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


async def _run(
    experiment: Experiment,
    world: WorldProtocol,
    session: Session,
    line: StartBarrier,
    number: int,
    member: _CrowdMember,
) -> None:
    attempt = member.attempt
    lifecycle = attempt.live.lifecycle
    running = asyncio.ensure_future(attempt.run())
    try:
        while not (await asyncio.wait([running], timeout=_TICK_S))[0]:
            if number and lifecycle.clock.latency() - lifecycle.clock.skipped > lifecycle.limits.seconds:
                lifecycle.expire()  # the worker keeps only the lead's deadline
    finally:
        running.cancel()
        line.leave(number)
    evidence = CheckInput(attempt.episode, session, world.tools, experiment.functions)
    on_state = [check for check in attempt.live.task.checks if check.kind in NEEDS_STATE]
    member.was_done = bool(on_state) and all([(await run_check(check, evidence)).passed for check in on_state])


async def _grade(members: list[_CrowdMember], world_checks: list[CheckResult]) -> None:
    marks = {member.mark for member in members}
    prompts = [member.attempt.live.env.prompt for member in members]
    for member in members:
        env = member.attempt.live.env
        evidence = await member.attempt.evidence()
        answers_for = world_checks if member is members[0] else []
        evidence.neighbours = Neighbours(
            member.was_done, marks, prompts, [env.prompt, env.system, env.tools], answers_for
        )
        grade(evidence).write_to(member.attempt.episode)


def _megabytes() -> float:
    import psutil

    gc.collect()
    return float(psutil.Process().memory_info().rss) / 1e6
