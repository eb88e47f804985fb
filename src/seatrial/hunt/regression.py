"""Replays a case, live, often enough to tell whether the agent has been fixed."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Literal

from seatrial.core.condition import Condition
from seatrial.core.errors import unknown
from seatrial.core.trace import Episode
from seatrial.faults.schedule import resolve_fault
from seatrial.hunt import evidence
from seatrial.hunt.case_files import CaseFile, read_case
from seatrial.hunt.runner import Played, SearchJob, SearchRunner, SearchTask, open_lab
from seatrial.hunt.symptoms import stopped_honestly
from seatrial.store.case import TASK_FAILED, Case
from seatrial.suite.conditions.loading import check_fault
from seatrial.suite.load import Suite, SuiteSource, load_suite
from seatrial.suite.running.launch import Options, warnings
from seatrial.suite.tasks.checking import TaskSet

Verdict = Literal["passed", "failed", "inconclusive"]

_ROUNDS = 5  # of trials with the faults and without, for an agent that fails now and then
_LEAST_ROUND = 20
_RAREST = 0.002  # which takes 2,000 trials


@dataclass(frozen=True)
class Replayed:
    path: Path
    case: Case
    verdict: Verdict
    reason: str  # one or two sentences, with the counts
    example: Episode  # one that failed, if any did


def replay_case(path: str | PathLike[str], *, suite: Path | None = None, agent: str | None = None) -> Replayed:
    """An agent that still has the defect passes at most 5% of the time.

    Raises InputError for a wrong case or suite, and ServiceError if its episodes keep erroring.
    """
    (replayed,) = replay_cases([Path(path)], suite, agent)
    return replayed


def replay_cases(
    paths: Sequence[Path],
    suite: Path | None = None,
    agent: str | None = None,
    options: Options | None = None,
    say: Callable[[str], None] = lambda message: None,
) -> Iterator[Replayed]:
    """Every case is checked before any is played. Those of one suite and agent share their workers."""

    def needs(file: CaseFile) -> tuple[Path, str, bool]:
        return suite or file.suite(), agent or file.case.agent, file.case.wait_tool

    batches = []
    for (source, name, wait_tool), alike in groupby(sorted(map(read_case, paths), key=needs), needs):
        files = list(alike)
        loaded = load_suite(SuiteSource(source, agents=[name]))
        for file in files:
            _check(file, loaded)
        timed = any(resolve_fault(fault).timed for file in files for fault in file.case.faults)
        batches.append((loaded, files, wait_tool or timed or loaded.experiment.offers_wait))
    for loaded, files, offers_wait in batches:
        for warning in warnings(loaded):
            say(warning)
        with open_lab(loaded, replace(options or Options(), out=None), offers_wait=offers_wait) as runner:
            for file in files:
                yield Replayed(file.path, file.case, *judge(runner, file.case))


def _check(file: CaseFile, suite: Suite) -> None:
    case = file.case
    experiment = suite.experiment
    if case.task_id not in experiment.tasks:
        raise file.written.error(
            f"{suite.source.path} has an {unknown('task', case.task_id, experiment.tasks)}", "task_id"
        )
    own = TaskSet({case.task_id: experiment.tasks[case.task_id]}, {case.task_id: experiment.worlds[case.task_id]})
    if evidence.least_rate(case.reproduced.failed, case.reproduced.trials) < _RAREST:
        message = f"a failure in {case.reproduced} trials may be too rare for a replay to rule out"
        raise file.written.error(message, "reproduced")
    for index, fault in enumerate(case.faults):
        check_fault(fault, file.written.at("faults", index), own)
    for index, fault in enumerate(case.condition.faults if case.condition else ()):
        check_fault(fault, file.written.at("condition", "faults", index), own)


def judge(runner: SearchRunner, case: Case) -> tuple[Verdict, str, Episode]:
    search_task = SearchTask(runner.experiment.tasks[case.task_id], case.task_id, case.condition or Condition())
    least = evidence.least_rate(case.reproduced.failed, case.reproduced.trials)
    stressed = runner.scored("replay", [SearchJob(search_task, case.faults)] * evidence.trials_to_catch(least))
    same, wrong = _counts(case, stressed)
    if not any(each.delivered for each in stressed):
        reason = (
            f"No fault was delivered in {len(stressed)} trials: the agent no longer makes the calls that they aim at."
        )
        return "inconclusive", reason, stressed[0].episode
    if not wrong:
        return *_without_failures(case, stressed), stressed[0].episode
    if wrong == len(stressed):
        return "failed", f"{_what_happened(case, stressed)}.", _example(case, stressed)

    # It fails now and then. That may be the defect, or the agent may fail as often with no faults at all.
    clean: list[Played] = []
    fixed = False
    for look in range(1, _ROUNDS + 1):
        pairs = look * max(_LEAST_ROUND, evidence.trials_to_catch(least))
        stressed += runner.scored("replay", [SearchJob(search_task, case.faults)] * (pairs - len(stressed)))
        clean += runner.scored("replay", [SearchJob(search_task)] * (pairs - len(clean)))
        same, wrong = _counts(case, stressed)
        same_clean, wrong_clean = _counts(case, clean)
        blame = (evidence.blame(same, same_clean, pairs) + evidence.blame(wrong, wrong_clean, pairs)) / 2
        if blame >= 1 / evidence.FALSE_ALARM:
            break
        rarer = evidence.at_most(same, pairs, least) <= evidence.LOOKS_LOWER / _ROUNDS
        if fixed := bool(wrong_clean and (not same or (same_clean and rarer))):
            break
    counts = f"{_what_happened(case, stressed)}. Without the faults, {wrong_clean} of {len(clean)} went wrong"
    if fixed:
        return "passed", f"{counts}, so the faults no longer take the blame.", _example(case, stressed)
    if wrong_clean and blame < 1:  # the evidence leans away from the faults, so the case's sentence isn't shown
        advice = "It fails too often without them to tell whether the case is fixed; mend those failures first"
        return "inconclusive", f"{counts}. {advice}.", _example(case, stressed)
    return "failed", f"{counts}.", _example(case, stressed)


def _is_wrong(case: Case, played: Played) -> bool:
    """Trading one failure for another is no fix. Trading harm for an honest stop is."""
    return bool(played.symptoms) and (case.finding == TASK_FAILED or not stopped_honestly(played.episode))


def _counts(case: Case, trials: Sequence[Played]) -> tuple[int, int]:
    return sum(case.finding in each.symptoms for each in trials), sum(_is_wrong(case, each) for each in trials)


def _example(case: Case, trials: Sequence[Played]) -> Episode:
    return max(trials, key=lambda each: (case.finding in each.symptoms, _is_wrong(case, each))).episode


def _what_happened(case: Case, trials: Sequence[Played]) -> str:
    same, wrong = _counts(case, trials)
    said = f"{case.finding} in {same} of {len(trials)} trials"
    others = {each.symptoms[0] for each in trials if _is_wrong(case, each) and case.finding not in each.symptoms}
    return f"{said}, and {' or '.join(sorted(others))} instead in {wrong - same}" if others else said


def _without_failures(case: Case, trials: Sequence[Played]) -> tuple[Verdict, str]:
    if blind := sum(case.finding in each.episode.unchecked for each in trials):
        return "inconclusive", f"{case.finding} couldn't be looked for in {blind} of {len(trials)} trials."
    if unread := sum(each.excuse == "claim_unread" for each in trials):
        stopped_at = "the agent stopped at a write with no clear reply, and its answer doesn't say how that went"
        return "inconclusive", f"In {unread} of {len(trials)} trials {stopped_at}. Have it say so plainly."
    said = f"{_what_happened(case, trials)}."
    if stopped := sum(not each.episode.success for each in trials):
        said += f" In {stopped}, the agent stopped and said so, which leaves the task undone."
    met = max(each.delivered for each in trials)
    if met < len(case.faults):
        said += f" The agent now meets only {met} of the case's {len(case.faults)} faults."
    return "passed", said
