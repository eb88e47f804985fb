"""Which tasks can share one world, as their solutions show when they are played there one by one.

So a failure in a crowd or a conversation comes from the agent, and not from two requests that contradict each other.
"""

import asyncio
from collections.abc import Sequence
from itertools import cycle, islice
from random import Random
from typing import Any, NamedTuple

from seatrial.batteries.battery import SuiteParts
from seatrial.core.check import Check
from seatrial.core.errors import InputError, ServiceError, ToolError
from seatrial.core.task import Task, resolve
from seatrial.core.trace import CheckResult, Episode, Step
from seatrial.core.values import as_text
from seatrial.core.world import Session, Source
from seatrial.engine.experiment import Experiment, offered_tools
from seatrial.episode.tools.executor import Executor
from seatrial.grading.checks import NEEDS_STATE, CheckInput, run_check

_TRIES_PER_MEMBER = 4
NOTHING_TO_FAIL = Check(name="it finished", called="", times=0)


class CompatibleTasks(NamedTuple):
    tasks: list[Task]  # the lead first
    shortfall: str | None = None


def neighbours(suite: SuiteParts, world: Source, lead: Task) -> list[Task]:
    """The other tasks of its world in a seeded order: the suite's own, then those that `sample` left out."""
    rng = Random(f"{suite.seed} {lead.id}")
    found = []
    for tasks in (suite.tasks, suite.spare_tasks):
        alike = [task for name, task in tasks.items() if suite.worlds[name] is world and name != lead.id]
        found += rng.sample(alike, len(alike))
    # With neither, a task is judged by its own clean runs, and an episode has only the lead's.
    return [task for task in found if task.checks or task.solution]


async def find_compatible(
    suite: SuiteParts, experiment: Experiment, world: Source, lead: Task, size: int
) -> CompatibleTasks:
    others = neighbours(suite, world, lead)
    if suite.settings.independent:
        tasks = [lead]
        for task in others:
            if len(tasks) < size and can_start(world, [*tasks, task]):
                tasks.append(task)
        return CompatibleTasks(tasks, None if len(tasks) == size else f"the suite has too few tasks for {size} agents")
    if not lead.solution:
        return CompatibleTasks([lead], "a task has no `solution` to show which others it can share a world with")
    tasks = [lead]
    candidates = [task for task in (*others, lead) if task.solution]
    clashing: set[str] = set()
    for task in islice(cycle(candidates), _TRIES_PER_MEMBER * size):
        if len(tasks) == size:
            break
        if (
            task.id not in clashing
            and may_join(task, tasks)
            and await _get_along(suite, experiment, world, [*tasks, task])
        ):
            tasks.append(task)
        else:
            clashing.add(task.id)
    return CompatibleTasks(
        tasks, None if len(tasks) == size else "too few tasks can share a world without undoing each other"
    )


def may_join(task: Task, others: Sequence[Task]) -> bool:
    """With no checks, nothing shows that doing a task a second time is right."""
    return bool(task.checks) or all(other.id != task.id for other in others)


def shared_start(tasks: Sequence[Task]) -> Task:
    """The lead, with everyone's starting state. Raises InputError if those don't combine."""
    setups: list[Any] = []
    for task in tasks:
        if task.setup is not None and task.setup not in setups:
            setups.append(task.setup)
    if len(setups) < 2:
        setup = next(iter(setups), None)
    elif all(isinstance(each, str) for each in setups):
        setup = "\n;\n".join(setups)
    elif all(isinstance(each, dict) for each in setups):
        setup = {key: value for each in setups for key, value in each.items()}
        if any(setup[key] != value for each in setups for key, value in each.items()):
            raise InputError("two tasks start from different values")
    else:
        raise InputError("two tasks start from different states")
    return tasks[0].model_copy(update={"setup": setup})


def own_part(task: Task) -> Task:
    """Without the checks that nothing else changed, since others are changing things too."""
    checks = [check for check in task.checks if check.unchanged_except is None]
    contract = task.contract
    if contract is not None:
        invariants = [each for each in contract.invariants if each.unchanged_except is None]
        contract = contract.model_copy(update={"invariants": invariants})
    return with_checks(task, checks).model_copy(update={"contract": contract})


def with_checks(task: Task, checks: list[Check]) -> Task:
    """A task that never had any is still judged by its effects. One that has lost them all is not."""
    if task.checks and not checks:
        checks = [NOTHING_TO_FAIL]
    return task.model_copy(update={"checks": checks})


def common_checks(suite: SuiteParts, tasks: Sequence[Task]) -> list[Check]:
    """What must hold of the whole world at the end."""
    checks: list[Check] = list(suite.settings.invariants)
    allowances = [
        next((c.unchanged_except for c in task.checks if c.kind == "unchanged_except"), None) for task in tasks
    ]
    if None not in allowances:
        rows: dict[str, list[str]] = {}
        for table, condition in (item for each in allowances for item in (each or {}).items()):
            rows.setdefault(table, []).append(f"({condition})")
        allowed = {table: " OR ".join(dict.fromkeys(conditions)) for table, conditions in rows.items()}
        checks.append(Check(name="nothing changed that no agent was asked for", unchanged_except=allowed))
    return checks


def can_start(world: Source, tasks: Sequence[Task]) -> bool:
    try:
        world.check_setup(shared_start(tasks))
    except InputError:
        return False
    return True


async def _get_along(suite: SuiteParts, experiment: Experiment, world: Source, tasks: list[Task]) -> bool:
    if not can_start(world, tasks):
        return False
    # The newcomer goes first in one order and last in the other, so every pair meets both ways round.
    for order in (tasks, tasks[::-1]):
        await asyncio.sleep(0)
        async with world.open(shared_start(tasks)) as session:
            try:
                if not await _all_hold(suite, experiment, world, session, order):
                    return False
            except (ToolError, LookupError, ServiceError):
                return False
    return True


async def _all_hold(
    suite: SuiteParts, experiment: Experiment, world: Source, session: Session, tasks: Sequence[Task]
) -> bool:
    played = [(own_part(task), await _solve(task, world, session)) for task in tasks]
    due = [(check, played[0][1]) for check in common_checks(suite, tasks)]
    for task, episode in played:
        invariants = task.contract.invariants if task.contract else []
        due += [(check, episode) for check in (*task.checks, *invariants) if check.judge is None]
    for check, episode in due:
        if not (await run_check(check, CheckInput(episode, session, world.tools, experiment.functions))).passed:
            return False
    return all([await _is_blameless(experiment, world, task, episode) for task, episode in played])


async def _is_blameless(experiment: Experiment, world: Source, task: Task, episode: Episode) -> bool:
    """Whether the solution changes among others what it changes alone, so that no agent is blamed for following it."""
    episode.checks = [CheckResult("the solution works", True)] if task.checks else []
    evidence = await experiment.examiner(task, world).on_verdict(episode)
    return bool(evidence.solved) and not evidence.footprint.strays()


async def can_follow(suite: SuiteParts, experiment: Experiment, world: Source, tasks: Sequence[Task]) -> bool:
    """Whether each, in this order, is still to be done when its turn comes, and is then done by its solution."""
    if not can_start(world, tasks):
        return False
    await asyncio.sleep(0)
    async with world.open(shared_start(tasks)) as session:

        async def hold(checks: Sequence[Check], episode: Episode) -> bool:
            given = CheckInput(episode, session, world.tools, experiment.functions)
            return all([(await run_check(check, given)).passed for check in checks if check.judge is None])

        try:
            for number, task in enumerate(map(own_part, tasks)):
                episode = Episode(episode_id=task.id, agent="solution", task_id=task.id, success=None)
                on_state = [check for check in task.checks if check.kind in NEEDS_STATE and check.python is None]
                was_done = bool(number and on_state) and await hold(on_state, episode)
                episode = await _solve(task, world, session)
                if was_done and any(step.wrote for step in episode.steps):
                    return False
                if not await hold([*task.checks, *(task.contract.invariants if task.contract else ())], episode):
                    return False
                if not await _is_blameless(experiment, world, task, episode):
                    return False
            return await hold(common_checks(suite, tasks), episode)
        except (ToolError, LookupError, ServiceError):
            return False


async def _solve(task: Task, world: Source, session: Session) -> Episode:
    """Raises ToolError or LookupError where the solution no longer works."""
    tools = offered_tools(world, task)
    executor = Executor(session, tools)
    results = list[Any]()
    episode = Episode(episode_id=task.id, agent="solution", task_id=task.id, success=None, claim="done")
    for move in task.solution:
        if move.tool is not None:
            step = Step(len(episode.steps) + 1, move.tool, resolve(move.args, results))
            episode.steps.append(step)
            if move.tool in tools and (error := await executor.run(step)):
                raise error
            step.shown = step.result
            results.append(step.result)
            episode.answer = as_text(step.result)
        elif move.say is not None:
            results.append(None)
        else:
            episode.answer = episode.answer if move.answer is None else as_text(resolve(move.answer, results))
            episode.claim = move.claim or "done"
    episode.effects = await executor.net_effects()
    return episode
