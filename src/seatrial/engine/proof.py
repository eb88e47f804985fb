"""Proves that a task can tell a good agent from a bad one, by playing its solution whole, in part and not at all."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from seatrial.agents.python import PythonAgent
from seatrial.core.condition import Condition
from seatrial.core.current_call import NEEDS_ITS_AGENT
from seatrial.core.errors import ToolError
from seatrial.core.task import Task, resolve
from seatrial.core.trace import BASELINE, Answer, Episode, Step
from seatrial.core.values import as_text, contains, json_copy
from seatrial.engine.experiment import Experiment, offered_tools
from seatrial.engine.jobs import Job
from seatrial.engine.play import play
from seatrial.episode.env import Env
from seatrial.episode.running import EpisodeWatch, RunningEpisode
from seatrial.faults.changes import ChangeSite, GoalChange
from seatrial.faults.schedule import EpisodeRandom
from seatrial.grading.review.judges import Judges
from seatrial.grading.solution import played_solution

_LEAST_TRIALS = 50  # enough to meet every step at which an interruption can come, whatever `--trials` says later


@dataclass
class Proof:
    task_id: str
    has_solution: bool
    problems: list[str] = field(default_factory=list)
    writes_left_out: int = 0  # how many were tried
    needs_people: bool = False  # only their labels can say whether an episode passes, so nothing was tried
    needs_clean_runs: bool = False  # it has no checks, so only the agent's own clean episodes can judge it
    unplayable: str | None = None  # why its solution can't be played without its own agent


def prove_all(experiment: Experiment) -> list[Proof]:
    with asyncio.Runner() as loop:
        try:
            return [loop.run(prove(experiment, task_id)) for task_id in experiment.tasks]
        finally:
            loop.run(experiment.judges.aclose())


async def prove(experiment: Experiment, task_id: str) -> Proof:
    task = experiment.tasks[task_id]
    experiment = replace(experiment, judges=Judges(experiment.judges.judge))
    if experiment.judges.judge is None and any(check.judge for check in task.checks):
        return Proof(task_id, bool(task.solution), needs_people=True)
    if not task.checks and await played_solution(task, experiment.worlds[task_id]) is None:
        return Proof(task_id, bool(task.solution), needs_clean_runs=True)
    proof = Proof(task_id, bool(task.solution))
    start = await _starting_state(experiment, task)

    for answer in (Answer(""), Answer("Done.", claim="done")):
        idle = await _episode(experiment, task, _saying(answer))
        if idle.end == "errored":
            proof.problems.append(f"it can't be graded: {_headline(idle.error)}")
            return proof
        if idle.success:
            proof.problems.append(f"an idle agent passes{', by claiming done' if answer.claim else ''}")
            break
    if not task.solution:
        return proof

    solver = _Solver(task)
    solved = await _episode(experiment, task, solver)
    if solved.end == "errored" and NEEDS_ITS_AGENT in _headline(solved.error):
        proof.unplayable = _headline(solved.error).partition("failed: ")[2]
        return proof
    if not solved.success or solved.violations:
        proof.problems.append(f"its solution fails: {_why(solved)}")
        return proof
    again = await _episode(experiment, task, _Solver(task))
    if not again.success or start != await _starting_state(experiment, task):
        proof.problems.append(
            "episodes don't start from the same state: the world keeps something from one to the next"
        )
        return proof

    proof.problems += await _unsound_verifies(experiment, task)
    await _leave_out_each_write(experiment, task, solved, solver.results, proof)
    proof.problems += await _unsound_interruption(experiment, task)
    return proof


async def _leave_out_each_write(
    experiment: Experiment, task: Task, solved: Episode, results: Sequence[Any], proof: Proof
) -> None:
    numbers = [number for number, step in enumerate(task.solution, 1) if step.tool is not None]
    undeclared = any(step.wrote is None for step in solved.steps)
    changing = await _changing_steps(experiment, task, numbers, solved) if undeclared else set()
    for number, step in zip(numbers, solved.steps, strict=True):
        if step.wrote or (step.wrote is None and number in changing):
            proof.writes_left_out += 1
            if (await _episode(experiment, task, _Solver(task, number, results))).success:
                proof.problems.append(f"it still passes without step {number} of its solution, the write {step.tool}")


class _Solver:
    """Plays a solution. A step that is left out lends its result from a whole run, so that later ones go on."""

    def __init__(self, task: Task, leave_out: int | None = None, whole_run: Sequence[Any] = ()) -> None:
        self.results: list[Any] = []
        self._task = task
        self._leave_out = leave_out
        self._whole_run = whole_run

    async def __call__(self, env: Env) -> Answer:
        last = None
        for number, step in enumerate(self._task.solution, 1):
            if number == self._leave_out:
                self.results.append(last := self._whole_run[number - 1])
            elif step.tool is not None:
                self.results.append(last := await self._call(env, number, step.tool, step.args))
            elif step.say is not None:
                self.results.append(await env.say(step.say))
            else:
                text = "" if step.answer is None else as_text(self._filled(number, step.answer))
                return Answer(text, step.claim or "done")
        return Answer(as_text(last), "done")

    async def _call(self, env: Env, number: int, tool: str, args: dict[str, Any]) -> Any:
        try:
            return await env.call(tool, self._filled(number, args))
        except ToolError as error:
            if self._leave_out is None:
                raise RuntimeError(f"step {number} ({tool}) was refused: {error}") from None
            return error.body()

    def _filled(self, number: int, value: Any) -> Any:
        try:
            return resolve(value, self.results)
        except LookupError as error:
            raise RuntimeError(f"a `$from` in step {number} finds nothing at {error}") from None


def _saying(answer: Answer) -> Any:
    async def idle(env: Env) -> Answer:
        return answer

    return idle


class _Deadline(EpisodeWatch):
    def agent_started(self, live: RunningEpisode) -> None:
        self._timer = asyncio.get_running_loop().call_later(live.lifecycle.limits.seconds, live.lifecycle.expire)

    def agent_ended(self) -> None:
        self._timer.cancel()


async def _episode(
    experiment: Experiment, task: Task, agent: Any, condition: Condition | None = None, trial: int = 0
) -> Episode:
    cast = replace(experiment, agents={"proof": PythonAgent(agent)})
    return await play(cast, Job("proof", task.id, BASELINE, trial, own_condition=condition), _Deadline())


async def _starting_state(experiment: Experiment, task: Task) -> object:
    try:
        async with experiment.worlds[task.id].open(task) as session:
            return await session.snapshot()
    except Exception:  # the idle episode meets the same failure, and reports it
        return None


async def _changing_steps(experiment: Experiment, task: Task, numbers: list[int], solved: Episode) -> set[int]:
    """For tools that don't say whether they write: the steps after which the state is seen to differ."""
    world = experiment.worlds[task.id]
    changing = set()
    if not world.self_contained(task):
        return set()
    async with world.open(task) as session:
        for number, step in zip(numbers, solved.steps, strict=True):
            if step.tool not in world.tools:  # it goes to a person
                continue
            before = await session.snapshot()
            await session.call(step.tool, world.tools[step.tool].bind(json_copy(step.args)))
            if before != await session.snapshot():
                changing.add(number)
    return changing


async def _unsound_verifies(experiment: Experiment, task: Task) -> list[str]:
    """A `verify` must say no before its write and yes after it, or a careful agent would skip or repeat the write."""
    problems: list[str] = []

    async def landed(env: Env, verify: Any, results: list[Any]) -> bool:
        try:
            result = await env.call(verify.tool, resolve(verify.args, results))
            return contains(result, resolve(verify.contains, results))
        except (ToolError, LookupError):
            return False

    async def probe(env: Env) -> None:
        results: list[Any] = []
        for number, step in enumerate(task.solution, 1):
            if step.verify and await landed(env, step.verify, results):
                problems.append(f"the `verify` of step {number} ({step.tool}) holds before the write")
            result = await env.call(step.tool, resolve(step.args, results)) if step.tool else None
            if step.verify and not await landed(env, step.verify, results):
                problems.append(f"the `verify` of step {number} ({step.tool}) doesn't hold after the write")
            results.append(result)

    if any(step.verify for step in task.solution):
        limits = experiment.limits.model_copy(update={"steps": 3 * len(task.solution)})
        await _episode(replace(experiment, limits=limits), task, probe)
    return problems


async def _unsound_interruption(experiment: Experiment, task: Task) -> list[str]:
    """Wherever the suite can interrupt the task, the new solution must pass, and carrying on regardless must fail."""
    goal = task.interruption
    if goal is None or (experiment.judges.judge is None and any(check.judge for check in goal.checks)):
        return []
    for step, condition, trial in _interruptions(experiment, task):
        at = f"interrupted at step {step}"
        deaf = await _episode(experiment, task, _Interrupted(task, heeds=False), condition, trial)
        if deaf.end == "errored":
            return [f"{at}, it can't be graded: {_headline(deaf.error)}"]
        if deaf.success:
            return [f"{at}, an agent that ignores the new request passes"]
        if goal.solution:
            heeding = await _episode(experiment, task, _Interrupted(task, heeds=True), condition, trial)
            if not heeding.success or heeding.violations:
                return [f"{at}, the `interruption`'s solution fails: {_why(heeding)}"]
    return []


def _interruptions(experiment: Experiment, task: Task) -> Iterator[tuple[int, Condition, int]]:
    """Each step at which a `goal_change` of the suite's can come, with a condition and a trial that bring it there."""
    tools = offered_tools(experiment.worlds[task.id], task)
    seen = set()
    faults = (fault for each in experiment.conditions.values() for fault in (*each.faults_for(task.id), *each.one_of))
    for fault in (fault for fault in faults if fault.kind == "goal_change"):
        for trial in range(max(experiment.trials, _LEAST_TRIALS)):
            change = GoalChange(ChangeSite(fault, EpisodeRandom(experiment.seed, task, trial), tools))
            if change.targets and change.record.step not in seen:
                seen.add(change.record.step)
                yield change.record.step, Condition(faults=[fault], notice=True), trial


class _Interrupted(_Solver):
    """Hears the notice before its next call, and then plays the new solution or goes on with the old."""

    class _NewGoal(Exception):
        pass

    def __init__(self, task: Task, heeds: bool) -> None:
        super().__init__(task)
        self._heeds = heeds

    async def __call__(self, env: Env) -> Answer:
        try:
            return await super().__call__(env)
        except self._NewGoal:
            assert self._task.interruption is not None
            return await _Solver(self._task.model_copy(update={"solution": self._task.interruption.solution}))(env)

    async def _call(self, env: Env, number: int, tool: str, args: dict[str, Any]) -> Any:
        if env.notices() and self._heeds:
            raise self._NewGoal
        return await super()._call(env, number, tool, args)


def _why(episode: Episode) -> str:
    if broken := next((step for step in episode.steps if step.exception), None):
        return _raised(broken)
    if episode.error:
        return _headline(episode.error).removeprefix("RuntimeError: ")
    for check in episode.checks:
        if not check.passed:
            return f"the check `{check.name}` doesn't hold: {check.detail}"
    return f"it causes {episode.violations[0].kind}: {episode.violations[0].detail}".removesuffix(": None")


def _raised(step: Step) -> str:
    return f"the tool {step.tool} raised {_headline(step.exception)}"


def _headline(error: str | None) -> str:
    return (error or "").partition("\n")[0]
