"""One episode from start to verdict: a fresh world, the agent, the checks."""

import asyncio
from contextlib import AsyncExitStack

from seatrial.core.condition import Condition
from seatrial.core.current_call import request_scope
from seatrial.core.errors import ServiceError, describe
from seatrial.core.masking import lacking, restored, secrets_in
from seatrial.core.task import Task
from seatrial.core.trace import BASELINE, Episode, ModelTurn, episode_id
from seatrial.engine.attempt import Attempt
from seatrial.engine.clean_runs import unpacked
from seatrial.engine.experiment import Experiment
from seatrial.engine.jobs import Job, PartialEpisode
from seatrial.engine.regrade import grade_rebuilt
from seatrial.episode.lifecycle import EpisodeOver
from seatrial.episode.running import EpisodeSetup, EpisodeWatch
from seatrial.faults.registry import KINDS
from seatrial.faults.schedule import EpisodeRandom
from seatrial.grading.grade import grade, outcome_of
from seatrial.grading.rules import FINDINGS
from seatrial.store.codec import unpack


async def play(experiment: Experiment, job: Job, watch: EpisodeWatch) -> Episode:
    request_scope.set(None)  # what the world's set-up, a check or a judge asks for is no agent's request
    task = job.own_task or experiment.tasks[job.task_id]
    condition = job.own_condition or experiment.conditions[job.condition]
    episode = Episode(
        episode_id=episode_id(job.agent, task.id, job.condition, job.trial),
        agent=job.agent,
        task_id=task.id,
        condition=job.condition,
        condition_kind=condition.kind,
        trial=job.trial,
        tags=task.tags,
        success=None,
        model=experiment.agents[job.agent].model,
        prompt=task.prompt,
        task=experiment.facts(task),
        own_condition=None if job.own_condition is None else condition.model_dump(by_alias=True, exclude_defaults=True),
        adversarial=experiment.adversarial,
        reruns=job.reruns,
        team=experiment.teams.get(job.agent, {}),
    )
    try:
        if episode.condition_kind != BASELINE:
            stage = experiment.stage(condition)
            world = experiment.worlds[job.task_id]
            seed = EpisodeRandom(experiment.seed, task, job.trial).seed(b"bait")
            episode.bait = stage.canaries(seed, world, task, condition)
            experiment, task = stage.as_judged(experiment, world, task)
            episode.task = experiment.facts(task)
        if job.partial is None:
            await _run(experiment, job, task, condition, episode, watch)
        else:
            await _grade_after_crash(experiment, job, job.partial, task, condition, episode)
        if job.agent in experiment.judges.confidence and episode.end != "errored" and job.own_condition is None:
            await experiment.judges.ask_confidence(episode, task)
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except asyncio.CancelledError as error:
        running = asyncio.current_task()
        if running is not None and running.cancelling() and not error.args:
            raise  # the run is being stopped; a deadline's cancellation gives its reason
        _mark_errored(episode, error)
    except BaseException as error:  # pytest.fail in a check raises no Exception
        _mark_errored(episode, error)
    if experiment.costs is not None:
        experiment.costs.charge(episode, experiment.agents[job.agent].metered)
    if episode.condition_kind != BASELINE:
        kinds = {fault.kind for fault in condition.faults_for(task.id)} | {episode.assigned_fault}
        episode.fault_families = {kind: KINDS[kind].family for kind in sorted(filter(None, kinds)) if kind in KINDS}
    return episode


async def _run(
    experiment: Experiment, job: Job, task: Task, condition: Condition, episode: Episode, watch: EpisodeWatch
) -> None:
    world = experiment.worlds[job.task_id]
    setup = EpisodeSetup(
        episode.episode_id,
        task,
        condition,
        experiment.seed,
        job.trial,
        experiment.limits,
        experiment.offers_wait,
        () if job.recorded is None else _recorded_turns(unpack(job.recorded), task),
        job.recorded_only,
        experiment.rephrasings,
        episode.bait,
        unpacked(job.clean),
    )
    stage = experiment.stage(condition)
    if stage.plays_itself:
        await stage.play(experiment, world, setup, episode, watch)
        return
    async with world.open(task) as session, AsyncExitStack() as stack:
        setup = stage.amend(experiment, world, session, setup, episode)
        attempt = await Attempt.prepare(experiment, world, session, setup, episode, watch, stack)
        watch.agent_started(attempt.live)
        await attempt.run()
        watch.agent_ended()
        grade(await attempt.evidence()).write_to(episode)


def _recorded_turns(recorded: Episode, task: Task) -> list[ModelTurn]:
    """A reply that still has a mask in it is not the one that the model gave, so the model is asked again."""
    if "model_turns" not in recorded.masked:
        return recorded.model_turns
    return [turn for turn in restored(recorded, secrets_in(task.written())).model_turns if not lacking(turn)]


async def _grade_after_crash(
    experiment: Experiment, job: Job, partial: PartialEpisode, task: Task, condition: Condition, episode: Episode
) -> None:
    """Judges an episode whose worker died, on a state rebuilt from its steps where the world allows that."""
    partial.write_to(episode)
    world = experiment.worlds[job.task_id]
    stage = experiment.stage(condition)
    rebuildable = not stage.plays_itself and partial.can_rebuild and partial.end != "errored"
    examiner = experiment.examiner(task, world, unpacked(job.clean))
    if rebuildable and await grade_rebuilt(episode, examiner) is None:
        return
    evidence = await examiner.on_partial_trace(episode)
    evidence.missing |= stage.lost_in_a_crash
    grade(evidence).write_to(episode)


def _mark_errored(episode: Episode, error: BaseException) -> None:
    """Something other than the agent failed. An agent that had already failed by itself keeps that verdict."""
    if episode.success is None and not episode.findings and episode.steps:
        episode.unchecked = sorted(FINDINGS)
    if episode.end in ("finished", "errored"):
        plain = isinstance(error, ServiceError | EpisodeOver | asyncio.CancelledError) and error.args
        reason = str(error) if plain else f"the world or a check failed: {describe(error)}"
        episode.end = "errored"
        episode.success = None
        episode.error = episode.error or reason
    else:
        episode.success = False
    episode.outcome = outcome_of(episode)
