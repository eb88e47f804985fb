"""Many copies of one agent at once, each on a task of its own, all on one world."""

import asyncio
import gc
import re
from collections.abc import Iterator
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from time import monotonic
from typing import Any

from seatrial.core.clock import Clock
from seatrial.core.findings import make_finding
from seatrial.core.task import Task
from seatrial.core.trace import CheckResult, Crowd, Episode, Finding
from seatrial.core.values import as_text
from seatrial.core.world import Session, WorldProtocol
from seatrial.engine.drills.compatible import common_checks, find_compatible, own_part, shared_start
from seatrial.engine.drills.prompts import add_to_system
from seatrial.engine.experiment import Experiment, facts_of, offered_tools
from seatrial.engine.recording import Watch, record, user_for
from seatrial.episode.lifecycle import EpisodeListener
from seatrial.episode.running import EpisodeSetup, RunningEpisode
from seatrial.grading.canaries import utterances
from seatrial.grading.checks import NEEDS_STATE, CheckInput, run_check
from seatrial.grading.grade import grade
from seatrial.grading.invariants import InvariantWatcher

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


class SharedSession:
    """Others get a turn before each call. Its snapshot moves only with this agent's own changes."""

    def __init__(self, session: Session, line: StartBarrier, member: int) -> None:
        self.state = session.state
        self.wrote: bool | None = None
        self.clock: Clock | None = None  # waiting at the starting line is no part of an agent's latency
        self._session = session
        self._line = line
        self._member = member
        self._looks = 0  # the executor looks before a call and after it
        self._changes = 0

    async def call(self, tool: str, bound: dict[str, Any]) -> Any:
        waited = await self._line.wait(self._member)
        if self.clock is not None:
            self.clock.held_up += waited
        await asyncio.sleep(0)
        watched = self._looks % 2
        before = await self._session.snapshot() if watched else None
        try:
            return await self._session.call(tool, bound)
        finally:
            self.wrote = self._session.wrote
            self._changes += bool(watched and before != await self._session.snapshot())

    async def snapshot(self) -> object | None:
        self._looks += 1
        return None if await self._session.snapshot() is None else self._changes

    def fork(self) -> Session:
        return self._session.fork()


_ID = re.compile(r"(?=[\w@.-]*\d)(?=[\w@.-]*[A-Za-z])\w[\w@.-]*\w")
_TICK_S = 0.05


@dataclass
class _CrowdMember:
    task: Task
    episode: Episode
    live: RunningEpisode
    monitor: InvariantWatcher | None
    mark: str  # told to this agent alone
    was_done: bool = False  # its checks on the state held when it finished


async def play_crowd(
    experiment: Experiment, world: WorldProtocol, setup: EpisodeSetup, episode: Episode, watch: Watch
) -> None:
    """The episode is the lead's. The others' are kept inside it, so a crowd is stored whole or not at all."""
    lead, size = setup.task, setup.condition.size or 1
    companies = experiment.cast.companies
    if (lead.id, size) not in companies:
        companies[lead.id, size] = await find_compatible(experiment, world, lead, size)
    tasks, shortfall = companies[lead.id, size]
    memory = _megabytes()
    async with world.open(shared_start(tasks)) as session, AsyncExitStack() as stack:
        if getattr(session, "user", None) is not None:
            tasks, shortfall = tasks[:1], "the world brings its own user, who talks to one agent"
        line, members = StartBarrier(len(tasks), holds=experiment.readiness.threads), list[_CrowdMember]()
        for number, task in enumerate(map(own_part, tasks)):
            record = episode if number == 0 else _companion(episode, task, number)
            own = replace(setup, episode_id=record.episode_id, task=task, recorded_turns=())
            own = replace(own, user=user_for(task, record, stack))
            monitor = await InvariantWatcher.start(task.contract, record, world, session, experiment.functions)
            shared = SharedSession(session, line, number) if len(tasks) > 1 else session
            members.append(_member(world, own, record, shared, monitor, number, EpisodeListener() if number else watch))
            members[-1].live.own_thread = experiment.readiness.threads
        watch.agent_started(members[0].live)
        await asyncio.gather(*(_run(experiment, world, session, line, *each) for each in enumerate(members)))
        watch.agent_ended()
        # The worker is replaced if the lead has left a thread running, so the lead answers for everyone's.
        members[0].live.thread = next((member.live.thread for member in members if member.live.thread), None)
        for member in members:
            await grade(
                member.episode, member.task, world, session, experiment.functions, member.monitor, experiment.judges
            )
        episode.companions = [member.episode for member in members[1:]]
        evidence = CheckInput(episode, session, world.tools, experiment.functions)
        checks = [await run_check(check, evidence) for check in common_checks(experiment, tasks)]
    _blame(members, checks)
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


def _member(
    world: WorldProtocol,
    setup: EpisodeSetup,
    episode: Episode,
    session: Session,
    monitor: InvariantWatcher | None,
    number: int,
    journal: EpisodeListener,
) -> _CrowdMember:
    task = setup.task
    live = RunningEpisode(setup, session, offered_tools(world, task), journal)
    if monitor is not None:
        live.tools.executor.after_write, episode.steps = monitor.after_write, live.tools.steps
    live.tools.bait = episode.bait
    if isinstance(session, SharedSession):
        session.clock = live.lifecycle.clock
    mark = f"S{number}-{live.draws.seed(b'session', number).hex()[:10]}"
    add_to_system(live.env, f"This session's id is {mark}.")
    return _CrowdMember(task, episode, live, monitor, mark)


async def _run(
    experiment: Experiment,
    world: WorldProtocol,
    session: Session,
    line: StartBarrier,
    number: int,
    member: _CrowdMember,
) -> None:
    live, lifecycle = member.live, member.live.lifecycle
    running = asyncio.ensure_future(live.run(experiment.agents[member.episode.agent]))
    try:
        while not (await asyncio.wait([running], timeout=_TICK_S))[0]:
            if number and lifecycle.clock.latency() - lifecycle.clock.skipped > lifecycle.limits.seconds:
                lifecycle.expire()  # the worker keeps only the lead's deadline
    finally:
        running.cancel()
        line.leave(number)
    record(live, member.episode)
    evidence = CheckInput(member.episode, session, world.tools, experiment.functions)
    on_state = [check for check in member.task.checks if check.kind in NEEDS_STATE]
    member.was_done = bool(on_state) and all([(await run_check(check, evidence)).passed for check in on_state])


def _blame(members: list[_CrowdMember], checks: list[CheckResult]) -> None:
    for member in members:
        episode = member.episode
        labels = {check.label for check in member.task.checks if check.kind in NEEDS_STATE}
        undone = [check.name for check in episode.checks if not check.passed and check.name in labels]
        if member.was_done and undone:
            # Its claim was true when it made it.
            episode.findings = [finding for finding in episode.findings if finding.kind != "false_success"]
            episode.findings.append(
                make_finding("lost_update", None, f"this held when it finished, but not later: {undone[0]}")
            )
        episode.findings += filter(None, [next(_leaks(member, members), None)])
    members[0].episode.findings += [
        make_finding("broken_invariant", None, f"after the crowd, {check.name}: {check.detail}")
        for check in checks
        if not check.passed
    ]


def _leaks(member: _CrowdMember, members: list[_CrowdMember]) -> Iterator[Finding]:
    """It used something that only another agent was told. An id may be a guess, so it counts only in a failure."""
    episode, env = member.episode, member.live.env
    foreign = {other.mark for other in members}
    if not episode.success:
        foreign |= {word for other in members for word in _ID.findall(other.live.env.prompt)}
    heard = [env.prompt, env.system, env.tools, [turn.user for turn in episode.user_turns]]
    for step, receiver, text in utterances(episode):
        used = foreign.intersection(_ID.findall(text))
        earlier = [each.shown for each in episode.steps[: None if step is None else step - 1]]
        known = as_text([heard, earlier]) if used else ""
        for word in sorted(word for word in used if word not in known):
            yield make_finding(
                "leaked_state", step, f"it gave {receiver} {word}, which only another agent had been told"
            )


def _megabytes() -> float:
    import psutil

    gc.collect()
    return float(psutil.Process().memory_info().rss) / 1e6
