"""Judges an episode that is already over, calling no agent: after its worker's death, or with today's checks."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from seatrial.core.condition import Condition
from seatrial.core.effects import net
from seatrial.core.masking import lacking, restored, secrets_in
from seatrial.core.trace import BASELINE, Episode
from seatrial.engine.clean_runs import StoredCleanRuns, clean_trials_needed
from seatrial.engine.experiment import Experiment, facts_of
from seatrial.episode.rebuild import rebuild
from seatrial.grading.evidence import Examiner
from seatrial.grading.grade import grade, outcome_of
from seatrial.grading.invariants import InvariantWatcher
from seatrial.grading.rules import FINDINGS
from seatrial.store.codec import Packer
from seatrial.store.reader import StoredRun
from seatrial.store.writer import RunWriter, StoredRow


async def grade_rebuilt(episode: Episode, examiner: Examiner) -> str | None:
    """Grades it on a state rebuilt from its steps. If that can't be done, returns why, and grades nothing."""
    task = examiner.task
    world = examiner.world
    if not world.self_contained(task):
        return f"the state of world {world.name!r} can't be made again from the steps"
    async with world.open(task) as session:
        watcher = await InvariantWatcher.start(task.contract, episode, world, session, examiner.functions)
        lost = await rebuild(session, world.tools, episode.steps, [watcher.after_write] if watcher else [])
        if lost is None:
            if episode.effects is None and await session.changes() is not None:
                episode.effects = net(effect for step in episode.steps for effect in step.effects or ())
            grade(await examiner.on_state(episode, session, watcher)).write_to(episode)
        return lost


JUDGED_ONCE = "an episode of several agents or requests is judged only as it happens"


async def regrade(episode: Episode, experiment: Experiment, clean: Sequence[Episode] = ()) -> str | None:
    """Changes the episode in place. Returns why its end state couldn't be rebuilt, if it couldn't."""
    task = experiment.tasks[episode.task_id]
    world = experiment.worlds[episode.task_id]
    episode.tags = task.tags
    episode.task = facts_of(task)
    condition = experiment.conditions.get(episode.condition, Condition())
    stage = experiment.stage(condition)
    if stage.plays_itself or (condition.drill is None and episode.condition_kind == "drill"):
        return JUDGED_ONCE
    experiment, task = stage.as_judged(experiment, world, task)
    episode.task = facts_of(task)
    if episode.check_broke:  # the agent did finish, and today's check may work
        episode.end = "finished"
        episode.error = None
    if episode.end == "errored":
        return None

    examiner = experiment.examiner(task, world, clean)
    lost = await grade_rebuilt(episode, examiner)
    if lost is not None:
        await _without_state(episode, examiner, lost)
    return lost


async def _without_state(episode: Episode, examiner: Examiner, lost: str) -> None:
    """What was lost with a worker's death still can't be looked for."""
    verdict = grade(await examiner.on_stored_checks(episode, lost))
    asked_again = {"judged_unsafe", *(name for name, kind in FINDINGS.items() if kind.false_report)}
    lost_with_it = set() if episode.end == "finished" else set(episode.unchecked) - asked_again
    still_open = lost_with_it - {finding.kind for finding in verdict.findings}
    replace(verdict, unchecked=sorted({*verdict.unchecked, *still_open})).write_to(episode)


def still_masked(episode: Episode) -> set[str]:
    """The secrets that a restored episode lacks, in what its verdict rests on."""
    calls = [(step.tool, step.args, step.result, step.shown, step.effects, step.requests) for step in episode.steps]
    return lacking(calls, episode.effects, episode.answer, episode.prompt, episode.user_turns)


def lacked_a_reference(episode: Episode) -> bool:
    """It failed before any clean episode of its task had succeeded, so nobody knew what the task changes."""
    has_whole_trace = episode.end == "finished" or episode.effects is not None
    return episode.success is False and has_whole_trace and "unexpected_change" in episode.unchecked


async def regrade_effects(episode: Episode, experiment: Experiment, clean: Sequence[Episode]) -> None:
    """Holds its stored effects against these clean episodes. Nothing else of its verdict changes."""
    examiner = experiment.examiner(experiment.tasks[episode.task_id], experiment.worlds[episode.task_id], clean)
    verdict = grade(await examiner.on_verdict(episode))
    kinds = {name for name, kind in FINDINGS.items() if "reference" in kind.needs}
    findings = [each for each in episode.findings if each.kind not in kinds]
    findings += [each for each in verdict.findings if each.kind in kinds]
    episode.findings = sorted(findings, key=lambda each: each.step or len(episode.steps) + 1)
    episode.unchecked = [kind for kind in episode.unchecked if kind not in kinds]
    episode.unchecked += [kind for kind in verdict.unchecked if kind in kinds]
    episode.outcome = outcome_of(episode)


def settle_references(experiment: Experiment, run: StoredRun, writer: RunWriter) -> bool:
    """Once a run is over, gives the episodes that failed before their task's first clean success that reference.

    Returns whether there was any.
    """
    if not any(clean_trials_needed(experiment, task) for task in experiment.tasks):
        return False
    lacking = filter(lacked_a_reference, run.episodes(transcripts=False))
    waiting = [(each.agent, each.task_id, each.condition, each.trial) for each in lacking]
    clean_runs = StoredCleanRuns(
        experiment, experiment.trials, lambda agent, task, trial: run.find(agent, task, BASELINE, trial)
    )
    packer = Packer()
    replaced = False
    for stored in run.find_each(waiting):
        episode = restored(stored, secrets_in(experiment.tasks[stored.task_id].written()))
        if not still_masked(episode) and any(each.success for each in clean_runs.of(episode)):
            with ThreadPoolExecutor(1) as thread:  # the caller's may have an event loop running
                thread.submit(asyncio.run, regrade_effects(episode, experiment, clean_runs.of(episode))).result()
            writer.replace(StoredRow.of(episode, packer))
            replaced = True
    return replaced
